"""The syntax that every reader of requirements shares. What a line then means is the reader's affair."""

import re
from collections.abc import Iterator

from packaging.specifiers import InvalidSpecifier, SpecifierSet

_COMMENT = re.compile(r"(?m)(^|[^\S\n])#.*")
_OPTION = re.compile(r"(--[a-z-]+|-[a-z])[=\s]*(.*)")
_LONG = {"-r": "--requirement", "-c": "--constraint", "-e": "--editable", "-f": "--find-links", "-i": "--index-url"}
_TAIL = re.compile(r"(?:^|\s)(?:#|--hash|--config-settings|--\w+-option|\\$)")


def logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Without comments, joined where a backslash continues them, and each with the number of its first line."""
    number = 1
    for written in re.split(r"(?<!\\)\n", _COMMENT.sub("", text)):
        if line := written.replace("\\\n", "").strip():
            yield number, line
        number += written.count("\n") + 1


def option_of(line: str) -> tuple[str, str]:
    """The long name of the option with which a line starts, and its value. For a requirement, "" and the line."""
    line = _COMMENT.sub("", line).strip()
    found = _OPTION.fullmatch(line)
    return (_LONG.get(found[1], found[1]), found[2].strip("\"'")) if found else ("", line)


def bare(line: str) -> str:
    """Without a comment, and without the options that can follow one requirement, such as its hashes."""
    return _TAIL.split(line.strip())[0].strip()


def versions_of(text: str) -> SpecifierSet:
    """Poetry's `^1.2`, `~1.2` and bare versions too. What else is no specifier admits every version."""
    try:
        return SpecifierSet(",".join(_standard(clause.strip()) for clause in text.split(",")))
    except InvalidSpecifier:
        return SpecifierSet()


def _standard(clause: str) -> str:
    if caret := re.fullmatch(r"\^(0\.)?(\d{1,9})[\d.]*", clause):
        return f">={clause[1:]},<{caret[1] or ''}{int(caret[2]) + 1}"
    return re.sub(r"^(?=\d)", "==", re.sub(r"^~(\d+\.\d+)[\d.]*$", r"==\1.*", clause))
