"""Texts that the model may read, quote and propose changes to. They are in memory, so a path leads nowhere else."""

import ast
import difflib
import re
import unicodedata
import warnings
from array import array
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Annotated

from pydantic import BaseModel, Field

from reproof.core.text import counted
from reproof.workflows.assistant.discretion import masked
from reproof.workflows.assistant.journals import Answer, Name, Refusal, Tool
from reproof.workflows.repairs.diffs import unified_diff

# These are arbitrary: the characters in one answer and in one of its lines, and the paths or matches in one.
_PAGE, _LINE, _LISTED = 16_000, 4000, 60
_SHORTEST_QUOTATION = 8
# With these, a terminal or an editor would show other code than the patch holds.
_HIDING = re.compile(r"[\x00-\x08\r\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_PLAIN = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2013\u2014\u2212", "''\"\"----", "\u00ad")


class Edit(BaseModel):
    """Replace `old`, which must stand in the file exactly once, with `new`."""

    path: Name
    old: Annotated[str, Field(min_length=1, max_length=20_000)]
    new: Annotated[str, Field(max_length=20_000)]


Edits = Annotated[list[Edit], Field(min_length=1, max_length=20)]


@dataclass(frozen=True)
class Place:
    path: str
    line: int
    quotation: str
    """The file's own text, with what it takes to begin and end between words."""


class Files:
    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = {path: re.sub("\r\n?", "\n", text.removeprefix("\ufeff")) for path, text in texts.items()}
        self._masked: dict[str, str] = {}
        self._folded = lru_cache(4)(_folded)
        self.opened: set[str] = set()

    def __contains__(self, path: str) -> bool:
        return path in self._texts

    def __len__(self) -> int:
        return len(self._texts)

    @property
    def tools(self) -> list[Tool]:
        return [self.list_files, self.read_file, self.search_files] if self._texts else []

    def text(self, path: str) -> str:
        if path not in self._texts:
            close = difflib.get_close_matches(path, self._texts, n=1)
            raise Refusal("there is no such file" + (f"; did you mean {close[0]}?" if close else ""))
        if path not in self._masked:
            self._masked[path] = masked(self._texts[path])
        return self._masked[path]

    def lines(self, path: str) -> list[str]:
        return self.text(path).removesuffix("\n").split("\n")

    def list_files(self, containing: str = "") -> Answer:
        """List the files whose paths contain this text, the shallowest first."""
        paths = sorted((path for path in self._texts if containing in path), key=lambda path: (path.count("/"), path))
        return Answer(counted(len(paths), "file"), {"files": paths[:_LISTED], "count": len(paths)})

    def read_file(self, path: Name, first_line: Annotated[int, Field(ge=1)] = 1) -> Answer:
        """Read a file from this line on. Each line comes after its number and a colon."""
        lines, page, size = self.lines(path), list[str](), 0
        if first_line > len(lines):
            raise Refusal(f"the file has {counted(len(lines), 'line')}")
        for number, line in enumerate(lines[first_line - 1 :], first_line):
            if (size := size + len(line[:_LINE]) + 8) > _PAGE:
                break
            page.append(f"{number}:{line[:_LINE]}")
        self.opened.add(path)
        shown = f"lines {first_line} to {first_line + len(page) - 1} of {len(lines)}"
        return Answer(shown, {"path": path, "shown": shown, "text": "\n".join(page)})

    def search_files(self, text: Name) -> Answer:
        """Find the lines of all files that contain this plain text, in any case."""

        def matches() -> Iterator[str]:
            for path in (path for path, whole in self._texts.items() if text.lower() in whole.lower()):
                for number, line in enumerate(self.lines(path), 1):
                    if (at := line.lower().find(text.lower())) >= 0:
                        yield f"{path}:{number}:{line[max(0, at - 100) : at + 200]}"

        found = list(islice(matches(), _LISTED + 1))
        shown = f"more than {_LISTED} lines" if len(found) > _LISTED else counted(len(found), "line")
        return Answer(shown, {"found": shown, "lines": found[:_LISTED]})

    def locate(self, path: str, quotation: str) -> Place:
        """Blanks, line breaks, ligatures, and the forms of accents, dashes and quotes may differ. Raises Refusal."""
        text = self.text(path)
        if len(quotation.strip()) < _SHORTEST_QUOTATION:
            raise Refusal(f"quote at least {_SHORTEST_QUOTATION} characters")
        for joined in (False, True):
            (folded, origins), wanted = self._folded(text, joined), _folded(quotation, joined)[0].strip()
            if wanted and (at := folded.find(wanted)) >= 0:
                start, end = origins[at], origins[at + len(wanted) - 1] + 1
                # Otherwise "7.4" could be quoted out of "-87.45".
                start -= len(re.split(r"\s", text[max(0, start - 80) : start])[-1])
                end += len(re.split(r"\s", text[end : end + 80])[0])
                return Place(path, text.count("\n", 0, start) + 1, text[start:end])
        raise Refusal(f"that quotation is not in {path}; copy it exactly")

    def at_line(self, path: str, line: int, quotation: str) -> Place:
        """Raises Refusal unless the quotation is on that line."""
        lines, wanted = self.lines(path), " ".join(quotation.split())
        if not 1 <= line <= len(lines):
            raise Refusal(f"{path} has {counted(len(lines), 'line')}")
        if not wanted or wanted not in " ".join(lines[line - 1].split()):
            raise Refusal(f"that quotation is not on line {line} of {path}; copy it exactly, and check the line")
        return Place(path, line, lines[line - 1].strip()[:_LINE])

    def diff(self, edits: Sequence[Edit], *, keep: bool = False) -> str:
        """A unified diff that applies. With `keep`, the texts are so changed from now on. Raises Refusal."""
        changed: dict[str, str] = {}
        for edit in edits:
            if _HIDING.search(edit.new):
                raise Refusal("`new` holds a control character; write it as an escape")
            # The masked text is searched first, or a refusal would tell whether a guess at a secret was right.
            if edit.old not in self.text(edit.path):
                raise Refusal(f"`old` is not in {edit.path}; copy it exactly, without line numbers")
            if (count := (text := changed.get(edit.path, self._texts[edit.path])).count(edit.old)) != 1:
                raise Refusal(f"`old` stands {count} times in {edit.path}; give text that stands there once")
            changed[edit.path] = text.replace(edit.old, edit.new)
        for path, text in changed.items():
            if path.endswith(".py") and (fault := _syntax_fault(text)) and not _syntax_fault(self._texts[path]):
                raise Refusal(f"{path} would no longer parse: {fault}")
        if not (diff := unified_diff(self._texts, changed)):
            raise Refusal("the edits change nothing")
        if keep:
            self._texts |= changed
            self._masked.clear()
        return diff


def _folded(text: str, joined: bool) -> tuple[str, Sequence[int]]:
    """A plain form, and where each of its characters came from. `joined` drops the hyphens within words."""
    splits = re.finditer(r"(?<=[^\W\d])-\s*(?=[^\W\d])", text) if joined else ()
    skipped = {at for split in splits for at in range(*split.span())}
    letters, origins = list[str](), array("I")
    for at, letter in enumerate(text):
        if at not in skipped and not (letter.isspace() and letters[-1:] == [" "]):
            # Of the compatibility forms only ligatures are undone, since a raised digit is not a plain one.
            plain = unicodedata.normalize("NFKD" if "\ufb00" <= letter <= "\ufb06" else "NFD", letter)
            for each in " " if letter.isspace() else plain.translate(_PLAIN):
                letters.append(each)
                origins.append(at)
    return "".join(letters), origins


def _syntax_fault(code: str) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return str(error) or type(error).__name__
    return None
