"""The key for the assistant's provider, which no other process may inherit."""

import os

VARIABLE = "REPROOF_ASSISTANT_KEY"
_withheld: dict[str, str] = {}


def assistant_key() -> str:
    """The first call takes it out of this process's variables, so that Ray, builds and children never get it."""
    if VARIABLE in os.environ:
        _withheld[VARIABLE] = os.environ.pop(VARIABLE).strip()
    return _withheld.get(VARIABLE, "")
