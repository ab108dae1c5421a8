"""Small pieces of text, for people and from them."""

import codecs
import re
from collections.abc import Iterable
from itertools import islice


def printable(text: str, one_line: bool = False) -> str:
    """Text from the code under test must not steer the terminal."""
    suspect = r"[^ -~]" if one_line else r"[^\n -~]"
    return re.sub(suspect, lambda found: found[0] if found[0].isprintable() else ascii(found[0])[1:-1], text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listed(words: Iterable[str], total: int | None = None, most: int = 6) -> str:
    """Such as "a, b and 3 more". Repeats are dropped, unless a `total` is given: then only the first few are read."""
    if total is None:
        total = len(words := dict.fromkeys(words))
    some = list(islice(words, most))
    return ", ".join(some) + (f" and {total - len(some):,} more" if total > len(some) else "")


def elided(text: str, most: int) -> str:
    """One line of at most so many characters, with the middle left out, since names often differ at their ends."""
    text = printable(text, one_line=True)
    return text if len(text) <= most else f"{text[: (most - 1) // 2]}…{text[-(most // 2) :]}"


def printable_lines(lines: Iterable[str]) -> str:
    """A line break within one of them is shown as its escape, so that none can pass for another."""
    return "\n".join(printable(line, one_line=True) for line in lines)


def encoding_of(start: bytes) -> str:
    """Of a text file that begins so. It drops a byte-order mark. PowerShell's `>` writes UTF-16."""
    return "utf-16" if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


def decoded(content: bytes, errors: str = "strict") -> str:
    """With plain line ends."""
    return content.decode(encoding_of(content), errors).replace("\r\n", "\n").replace("\r", "\n")
