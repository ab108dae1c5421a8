"""What keeps names and secrets from the model."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import re2

from reproof.core.secrecy import SECRET_WORDS
from reproof.core.specs import CREDENTIALS

MASK = "[withheld]"
# A shorter text is more likely a setting than a secret, and masking it would garble everything else.
_SHORTEST_SECRET = 8
# RE2 takes linear time, whatever a repository holds. No pattern passes a line's end, so lines keep their numbers.
_TOKEN = re2.compile(
    r"\b(?:sk-[\w-]{20,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|hf_[A-Za-z0-9]{30,}|A[KS]IA[A-Z0-9]{16}"
    r"|AIza[\w-]{35}|xox[abprs]-[\w-]{10,}|pypi-[\w-]{50,}|reproof_[\w-]{43}|eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]{10,}"
    r"|ya29\.[\w.-]{20,})"
)
_ASSIGNED = re2.compile(
    rf"""(?i)({SECRET_WORDS}["']?\]?[ \t]*[:=][ \t]*)"""
    r"""(?:"[^"\s]{8,}"|'[^'\s]{8,}'|[a-z+/_-]*[0-9][\w+/=-]{11,})"""
)
# A password with an unescaped slash, which `CREDENTIALS` takes for a path. A port starts with a digit.
_SLASHED = re2.compile(r"://[^\s/@:]*:[^\s@\d][^\s@]*@")


def hidden(value: Any, secrets: Sequence[str], more: Callable[[str], str] = str) -> Any:
    """A value of JSON's kinds without `secrets`, and without halves of surrogate pairs."""
    if isinstance(value, dict):
        return {hidden(key, secrets, more): hidden(inner, secrets, more) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [hidden(inner, secrets, more) for inner in value]
    if not isinstance(value, str):
        return value
    text = value.encode(errors="replace").decode()
    for secret in (each for each in secrets if len(each) >= _SHORTEST_SECRET):
        text = text.replace(secret, MASK)
    return more(text)


def masked(value: Any, secrets: Sequence[str] = ()) -> Any:
    """Also without logins in URLs, tokens of well-known forms, and what is assigned to a name such as `token`."""

    def mask(text: str) -> str:
        text = CREDENTIALS.sub(f"{MASK}@", _SLASHED.sub(f"://{MASK}@", _TOKEN.sub(MASK, text)))
        return str(_ASSIGNED.sub(rf"\1{MASK}", text))

    return hidden(value, secrets, mask)


class Aliases:
    """Stand-ins such as `name_1` for the user's names. The model's text gets the real names back."""

    def __init__(self, *, withhold: bool = False, question: str | None = None) -> None:
        self._withhold, self._question = withhold, question or ""
        self._aliases: dict[str, str] = {}
        self._names: dict[str, str] = {}

    def of(self, name: str) -> str:
        """A name that the user has put in the question is sent anyway, and the model must be able to match it."""
        if not self._withhold or not name or re.search(rf"(?<![\w.-]){re.escape(name)}(?!\.?[\w-])", self._question):
            return name
        alias = self._aliases.setdefault(name, f"name_{len(self._aliases) + 1}")
        self._names[alias] = name
        return alias

    def restored(self, text: str) -> str:
        return re.sub(r"\b[Nn]ame_\d+\b", lambda found: self._names.get(found[0].lower(), found[0]), text)
