"""What commands write beside their result: notices that need no terminal, and reports in files that the user names."""

import sys
from pathlib import Path

from reproof.core.errors import InputError
from reproof.core.text import printable

PAGE = (".html", ".htm")


def notice(text: str) -> None:
    print(printable(text), file=sys.stderr)


def check_place(option: str, path: Path | None, endings: tuple[str, ...]) -> None:
    """So that a slip of the hand cannot put a report in the place of the user's own file, or waste the work."""
    if path and path.suffix.lower() not in endings:
        raise InputError(f"{option}: {path} is no name for this report; end it with {endings[0]}")
    if path and not path.parent.is_dir():
        raise InputError(f"{option}: there is no folder {path.parent}; make it, or give another path")


def write_report(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}; give another path") from None
