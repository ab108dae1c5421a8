"""Small text files that come with a request, as editors and shells save them."""

from pathlib import Path

from reproof.core.errors import InputError
from reproof.core.text import encoding_of


def read_text(path: Path, most: int) -> str:
    """With plain line ends. UTF-16 may take two bytes for each of `most`."""
    try:
        with path.open("rb") as file:
            content = file.read(2 * most + 3)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}; check the path") from None
    wide = (encoding := encoding_of(content)) == "utf-16"
    if len(content) > (2 * most + 2 if wide else most):
        raise InputError(f"{path}: it is larger than {most >> 10} KiB; make it smaller")
    try:
        if "\0" in (text := content.decode(encoding)):
            raise UnicodeError
    except UnicodeError:
        raise InputError(f"{path}: the text is not UTF-8; save it with that encoding") from None
    return text.replace("\r\n", "\n")
