"""Unified diffs, as `git diff` and `diff -u` write them."""

import codecs
import difflib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from reproof.core.errors import InputError
from reproof.workflows.texts import read_text

MAX_PATCH_BYTES = 1 << 17
_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
_UNSUPPORTED = (
    *("GIT binary patch", "Binary files ", "rename from ", "copy from ", "old mode ", "deleted file mode "),
    *("new file mode 120000", "new file mode 160000"),
)
_NOTHING = "/dev/null"
# Git gives an empty file no hunk, and no name but that in its first line.
_EMPTY = re.compile(r"diff --git \S+ (\S+)\nnew file mode \d+\nindex 0+\.\.(e69de29|473a0f4)\w*")


@dataclass(frozen=True)
class Hunk:
    start: int
    """From 0."""
    lines: tuple[str, ...]
    """Each with its mark."""


@dataclass(frozen=True)
class FileDiff:
    names: tuple[str, ...]
    """The new one, and the old one unless the file is created."""
    hunks: tuple[Hunk, ...]

    @property
    def size(self) -> int:
        """The bytes of the lines that it adds and removes."""
        return sum(len(line.encode(errors="replace")) for hunk in self.hunks for line in hunk.lines if line[0] != " ")

    def apply(self, content: bytes) -> bytes:
        """Each hunk goes where its old lines stand, as near as may be to where it says. Raises InputError."""
        text = content.decode("utf-8-sig", errors="surrogateescape")
        lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []
        patched, done = list[str](), 0
        # Editors add and strip blanks at the ends of lines.
        bare = [line.rstrip(" \t") for line in lines]
        for hunk in self.hunks:
            old = [line[1:].rstrip(" \t") for line in hunk.lines if line[0] != "+"]
            starts = sorted(range(done, len(lines) - len(old) + 1), key=lambda at: abs(at - hunk.start))
            if (start := next((at for at in starts if bare[at : at + len(old)] == old), None)) is None:
                lacking = next((f", which has no {line[:120]!r}" for line in old if line not in bare), "")
                raise InputError(
                    f"patch: the lines at {self.names[0]}:{hunk.start + 1} are not those in the bundle{lacking}; "
                    "make the patch against the source that was searched"
                )
            patched, done = patched + lines[done:start], start
            for line in hunk.lines:
                patched += [line[1:]] if line[0] == "+" else [lines[done]] if line[0] == " " else []
                done += line[0] != "+"
        end = "\r\n" if "\r\n" in text else "\n"
        return "".join(line + end for line in patched + lines[done:]).encode(errors="surrogateescape")


def unified_diff(before: Mapping[str, str], after: Mapping[str, str]) -> str:
    """A file that `before` lacks is created."""

    def lines(text: str) -> list[str]:
        *whole, last = text.split("\n")
        return [f"{line}\n" for line in whole] + [f"{last}\n\\ No newline at end of file\n"] * bool(last)

    parts: list[str] = []
    for path, text in after.items():
        # The tab ends a name that has blanks in it.
        old, new = f"a/{path}\t" if path in before else "/dev/null", f"b/{path}\t"
        parts += difflib.unified_diff(lines(before.get(path, "")), lines(text), old, new)
    return "".join(parts)


def read_patch(path: Path) -> str:
    """Raises InputError unless the file is a diff."""
    parse(text := read_text(path, MAX_PATCH_BYTES))
    return text


def parse(patch: str) -> list[FileDiff]:
    """Raises InputError."""
    lines, diffs, at = patch.replace("\r\n", "\n").removesuffix("\n").split("\n"), [], 0
    while at < len(lines):
        if lines[at].startswith(_UNSUPPORTED) or lines[at].startswith(f"+++ {_NOTHING}"):
            raise _fault(at, "a patch can change and create text files, and nothing else; leave this change out")
        if empty := _EMPTY.fullmatch("\n".join(lines[at : at + 3])):
            diffs.append(FileDiff((_name(f"+++ {empty[1]}"),), ()))
        if _HUNK.match(lines[at]):
            raise _fault(at, "this hunk follows no file's name or hunk; write the patch again with `git diff`")
        if lines[at].startswith("+++ ") and at and lines[at - 1].startswith("--- "):
            names, hunks, at = (_name(lines[at]), _name(lines[at - 1])), [], at + 1
            while at < len(lines) and (header := _HUNK.match(lines[at])):
                hunk, at = _hunk(header, lines, at + 1)
                hunks.append(hunk)
            # Lines beyond a hunk's count would be dropped, and another patch verified than the one that was meant.
            stray = (
                at < len(lines)
                and lines[at][:1] in ("+", "-")
                and not lines[at].startswith("-- ", lines[at][2:3] == "-")
            )
            if not hunks or (stray and lines[at] != "--"):
                raise _fault(at, "the hunk is not as long as its header says; write the patch again with `git diff`")
            diffs.append(FileDiff(tuple(name for name in names if name != _NOTHING), tuple(hunks)))
        else:
            at += 1
    if not diffs:
        raise InputError("patch: it changes no file; give a unified diff, as `git diff --no-color` writes one")
    return diffs


def _fault(at: int, text: str) -> InputError:
    return InputError(f"patch, line {at + 1}: {text}")


def _name(line: str) -> str:
    name = line[4:].partition("\t")[0].strip()
    if quoted := re.fullmatch(r'"((?:[^\\]|\\[0-3][0-7]{2}|\\[\\"tn])*)"', name):
        name = (
            codecs.decode(quoted[1].encode(errors="replace"), "unicode_escape")
            .encode("latin-1")
            .decode(errors="replace")
        )
    return name.replace("\\", "/")


def _hunk(header: re.Match[str], lines: list[str], at: int) -> tuple[Hunk, int]:
    """The hunk, and where the next line is."""
    start, old, new = (int(number or 1) for number in header.groups())

    def body() -> Iterator[str]:
        nonlocal at
        left = {"-": old, "+": new}
        while any(left.values()) or (at < len(lines) and lines[at].startswith("\\")):
            # Editors strip the blank that marks an empty line, and the empty lines at the end.
            line = (lines[at] if at < len(lines) else "") or " "
            for mark in {" ": "-+", "\\": ""}.get(line[0], line[0]):
                if left.get(mark, 0) < 1 or at > len(lines) + 3:
                    raise _fault(
                        at, "the hunk is not as long as its header says; write the patch again with `git diff`"
                    )
                left[mark] -= 1
            at += 1
            if line[0] != "\\":
                yield line[0] + line[1:].removeprefix("\ufeff")

    return Hunk(start - bool(old), tuple(body())), at
