"""READMEs and their kin, in Markdown, reStructuredText or plain text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from reproof.audit.repos.reading.commands import MAX_LINE, Command, read_commands

_FENCE = re.compile(r"[\s>*-]*(?:\d+\. *)?(```+|~~~+) *\{?\.?([\w+-]*)[^`]*")
_SHELL_LANGUAGES = re.compile(r"|(ba|z)?sh|shell.*|console|te?xt|plain.*|cmd|commandline|terminal|train|eval|setup")
_PROMPT = re.compile(r"^\s*(?:\([\w.-]+\) *)?(?:\$(?= |\./|python|bash|sh |pip|cd )|[>!%](?!>))? *")
_START = re.compile(
    r"(?:[A-Z_]+=\S* +)*(?:(?:python[\d.]*|bash|sh|source|sbatch|torchrun|accelerate|deepspeed|Rscript) +(?:-|\S+\.\w)"
    r"|(?:\. )?\./\S|(?:pip[\d.]*|conda|mamba|uv) +(?:install|create|env|pip|run|sync)|git clone|cd +\S+(?: *$| *[&;])"
    r"|(?:wget|curl|gdown|unzip|tar|mkdir|export) )"
)


@dataclass(frozen=True)
class Document:
    path: str
    text: str
    commands: list[Command]
    prose: list[tuple[int, str]]
    """The numbered lines outside fenced blocks and comments."""

    @property
    def folder(self) -> str:
        return self.path.rpartition("/")[0]


def _blocks(lines: list[str], prose: list[tuple[int, str]]) -> Iterator[tuple[str, list[tuple[int, str]]]]:
    """Each run of shell lines, with the heading above it."""
    heading, fence, is_shell, continued = "", "", False, False
    block: list[tuple[int, str]] = []
    for number, line in enumerate(lines, 1):
        bare = _PROMPT.sub("", line)
        marks = _FENCE.fullmatch(line) if "```" in line or "~~~" in line else None
        if fence:
            closes = line.rstrip().endswith(fence)
            # Many a README calls its shell commands Python.
            if not marks and (is_shell or continued or _START.match(bare)):
                block.append((number, bare.rstrip().removesuffix(fence)))
                continued = bare.rstrip().endswith("\\")
            fence = "" if closes else fence
            continue
        if not marks and (continued or _START.match(bare)):
            block.append((number, bare))
            continued = bare.rstrip().endswith("\\")
            continue
        if block and line.strip():
            yield heading, block
            block = []
        if marks:
            fence, is_shell = marks[1][:3], bool(_SHELL_LANGUAGES.fullmatch(marks[2].lower()))
            continue
        prose.append((number, line))
        if line.startswith("#"):
            heading = line.strip("# ")
        elif number > 1 and re.fullmatch(r"([=~^-])\1{2,} *", line) and lines[number - 2].strip():
            heading = lines[number - 2].strip()
        for span in re.findall(r"(?:`+|<code>)([^`]+?)(?:`+|</code>)", line):
            if _START.match(span := _PROMPT.sub("", span)):
                yield heading, [(number, span)]
    if block:
        yield heading, block


def read_document(path: str, text: str) -> Document:
    shown = re.sub(r"(?s)<!--.*?(?:-->|\Z)", lambda comment: "\n" * comment[0].count("\n"), text)
    prose: list[tuple[int, str]] = []
    blocks = _blocks([line if len(line) <= MAX_LINE else "" for line in shown.split("\n")], prose)
    commands = [command for heading, block in blocks for command in read_commands(path, block, heading)]
    return Document(path, shown, commands, prose)
