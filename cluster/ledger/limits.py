"""What the ledger accepts. Redis does nothing else during a step, so these also bound how long one can take."""

import re

from reproof.core.errors import InputError

MAX_AMOUNT = 10**15
"""Lua counts in doubles, which hold integers exactly up to nine times this."""
MAX_JOBS = 50_000
MAX_DEPENDENCIES = 200_000
MAX_LABELS = 16
MAX_PRIORITY = 100
MAX_WEIGHT = 1000
MAX_ATTEMPTS = 100
MAX_PAGE = 1000
MAX_DELAY_SECONDS = 86_400

# Lengths of text, in characters.
MAX_WORD = 256
MAX_NAME = 1024
MAX_CAUSE = 16_384
MAX_PROGRESS = 16_384
MAX_DOCUMENT = 2**20
MAX_SPECS = 2**27

MAX_CHECKPOINT_BYTES = 2**26

# These become parts of keys, where a colon separates the parts.
IDENTIFIER = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")


def require_within(field: str, value: object, least: int, most: int) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or not least <= value <= most:
        raise InputError(f"{field}: must be a whole number from {least:,} to {most:,}, not {value!r}")


def require_short(field: str, text: str | bytes | None, most: int) -> None:
    if text is not None and len(text) > most:
        raise InputError(f"{field}: its length is {len(text):,} and the limit is {most:,}; shorten it")


def require_identifier(field: str, text: str) -> None:
    if not IDENTIFIER.fullmatch(text):
        raise InputError(
            f"{field}: {text[:80]!r} is not valid; use 1 to 64 letters, digits, '_', '.' or '-', "
            "starting with a letter or digit"
        )
