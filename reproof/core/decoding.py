"""Text as editors and shells save it."""

import codecs


def encoding_of(content: bytes) -> str:
    """UTF-8, with a byte-order mark or without. But PowerShell's `>` writes UTF-16."""
    return "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


def decoded(content: bytes, errors: str = "strict") -> str:
    """With plain line ends."""
    return content.decode(encoding_of(content), errors).replace("\r\n", "\n").replace("\r", "\n")
