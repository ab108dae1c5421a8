"""Telling a plan from a contract, or from any other file, without checking it."""

from contextlib import suppress
from pathlib import Path

from reproof.core.documents import MAX_BYTES, read_document
from reproof.core.errors import InputError
from reproof.core.paths import PathLike


def is_about_a_paper(file: PathLike) -> bool:
    """Whether it is a plan, or the result of one."""
    if (path := Path(file)).suffix.lower() in (".yaml", ".yml", ".toml", ".json") and path.is_file():
        with suppress(InputError, OSError):
            if path.stat().st_size <= MAX_BYTES and b"paper" in path.read_bytes():
                keys = document.keys() if isinstance(document := read_document(path), dict) else set()
                return "paper" in keys and not keys.isdisjoint({"claims", "experiments"})
    return False
