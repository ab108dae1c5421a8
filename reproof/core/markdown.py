"""An outline as Markdown, in which all text stays text."""

import html
import re
from collections.abc import Iterator

from reproof.core.outlines import Block, Facts, Grid, Heading, Item, Paragraph
from reproof.core.text import printable

_LINKED = re.compile(r"(?<![^\W_])@|@(?=[\w-]+\.)|(?:\\[#!]|&amp;|\bGH-)(?=\d)|(?<!\w)%(?=[\w\"])", re.IGNORECASE)


def escaped(text: str) -> str:
    """Also against what GitHub and GitLab add: tables, mathematics, emoji, mentions, links and quick actions."""
    marks = r"[\\`*\[\]#|~$!]|(?<![^\W_])_|_(?![^\W_])|:(?=[^\s\d])|(?<=www)\.|^[-+=/]"
    escaped = re.sub(
        marks, r"\\\g<0>", html.escape(printable(" ".join(text.split())), quote=False), flags=re.IGNORECASE
    )
    escaped = re.sub(r"^(\d+)([.)] )", r"\1\\\2", escaped)
    # An escape does not keep an address, a mention or a reference from being linked, but a character of no width does.
    return re.sub(_LINKED, r"\g<0>&#8203;", escaped)


def _item(item: Item) -> str:
    links = [f"[{escaped(text)}](<{re.sub(_UNSAFE, _quoted, address)}>)" for text, address in item.links]
    return " ".join(filter(None, [escaped(item.text), ", ".join(links)]))


_UNSAFE = r"[\x00-\x20<>|\\]"


def _quoted(found: re.Match[str]) -> str:
    return f"%{ord(found[0]):02X}"


def lines(block: Block) -> Iterator[str]:
    match block:
        case Heading():
            yield f"{'#' * block.level} {escaped(block.text)}"
        case Paragraph():
            yield "> " * block.warning + escaped(block.text)
        case Facts():
            yield from (f"- **{name}:** {_item(item)}" for name, item in block.facts)
        case Grid():
            if block.folded:
                yield f"{escaped(block.folded)}\n"
            yield f"| {' | '.join(map(escaped, block.headings))} |"
            yield "|" + "---|" * len(block.headings)
            yield from (f"| {' | '.join(map(_item, row))} |" for row in block.rows)
