"""A paper's text."""

import logging
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from reproof.core.errors import InputError

MAX_BYTES = 64 << 20
MAX_PAGES = 300


@dataclass(frozen=True)
class Paper:
    name: str
    pages: list[str]
    """Each on one line, with words that were split between lines joined again."""


def read_paper(path: Path, name: str | None = None) -> Paper:
    from pypdf import PdfReader

    name = name or path.name
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise InputError(f"{name}: this is no file of at most {MAX_BYTES >> 20} MiB; give the paper as a PDF")
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    try:
        pages = PdfReader(path).pages
        texts = [page.extract_text() for page in pages] if len(pages) <= MAX_PAGES else None
    except Exception as error:  # For a damaged file, pypdf raises errors of many kinds.
        raise InputError(f"{name}: it cannot be read as a PDF ({str(error)[:100]}); export it again") from None
    if texts is None:
        raise InputError(f"{name}: it has more than {MAX_PAGES} pages; give the part that describes the experiments")
    if not any(text.strip() for text in texts):
        raise InputError(f"{name}: it has no text, as a scan has none; give a PDF whose text can be selected")
    whole = (re.sub(r"(?<=[a-z])-\n(?=[a-z])", "", unicodedata.normalize("NFKC", text)) for text in texts)
    return Paper(name, [" ".join(text.split()) for text in whole])
