"""Keys that no other process may inherit.

The first call for each takes it out of this process's variables, so that Ray, builds and children never get it.
"""

import os

VARIABLE = "REPROOF_ASSISTANT_KEY"
SECRET_KEY = "REPROOF_SECRET_KEY"
_withheld: dict[str, str] = {}


def _withhold(name: str) -> str:
    if name in os.environ:
        _withheld[name] = os.environ.pop(name).strip()
    return _withheld.get(name, "")


def assistant_key() -> str:
    """For the assistant's provider."""
    return _withhold(VARIABLE)


def secret_key() -> str:
    """With which a server encrypts its connections' secrets."""
    return _withhold(SECRET_KEY)


def withhold_keys() -> dict[str, str]:
    """Those that are set, for a process that is meant to have them."""
    return {name: key for name in (VARIABLE, SECRET_KEY) if (key := _withhold(name))}
