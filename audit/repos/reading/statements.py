"""Dependencies that are stated outside manifests: in prose, in install commands, and in the code's own assertions."""

import re
from collections.abc import Collection, Iterator

from reproof.audit.repos.reading.commands import UNKNOWN, Command
from reproof.audit.repos.reading.distributions import on_index
from reproof.audit.repos.reading.documents import Document
from reproof.audit.repos.reading.manifests import Declared, conda_requirement, pip_requirement
from reproof.core.requirements import versions_of

_VERSIONED = re.compile(
    r"(?<![\w/.-])([A-Za-z][\w-]{0,40}?)[\s`*:(|,]{0,6}(?:(?<=  ) {1,24}(?:\| )?)?"
    r"(?:version[\s:]*)?(==?|>=?|<=?|~=|≥|)[\s`*]{0,3}[vr]?"
    r"(\d{1,4}(?:\.(?:\d{1,4}|x)){1,3})(?![\d%])[`*]*(\+(?!\w)|\)? (?:or|and) (?:later|higher|newer|above|greater|up))?"
)
_WITH_VALUE = {"-r", "-c", "-f", "-i", "-n", "-p", "--name", "--channel", "--file", "--requirement", "--prefix", "-t"}
_WITH_VALUE |= {"--index-url", "--extra-index-url", "--find-links"}


def in_prose(document: Document, names: Collection[str]) -> Iterator[Declared]:
    """Such as "tested with PyTorch 1.4". Only these distributions, and `python`, are looked for."""
    installs = {command.line: command.text for command in document.commands if command.installs}
    for number, line in enumerate(document.text.split("\n"), 1):
        if not re.search(r"\d\.[\dx]", line):
            continue
        if number in installs:
            line = line.replace(installs[number], "") if installs[number] in line else ""
        line = re.sub(r"\]\([^()]*\)|https?://\S+|[\[\]]", "", line[:2000]).replace("&gt;", ">")
        for found in _VERSIONED.finditer(line):
            if (name := on_index(found[1])) == "python" or name in names:
                version = re.sub(r"\.x.*", "", found[3])
                operator = ">=" if found[4] or found[2] in (">", "≥") else found[2]
                versions = f"=={version}.*" if operator in ("", "=", "==") else operator + version
                yield Declared(name, versions_of(versions), document.path, number, found[0].strip("`* "))


def in_command(command: Command) -> Iterator[Declared]:
    tool, words = command.installs or ("", ())
    for before, word in zip(("", *words), words, strict=False):
        if (
            before not in _WITH_VALUE
            and word[:1].isalpha()
            and not UNKNOWN.search(re.sub(r"[<>]=?\d|\[.*\]|\.\*", "", word))
        ):
            read = pip_requirement if tool == "pip" else conda_requirement
            yield from filter(None, [read(word, command.path, command.line)])


def in_assertions(path: str, text: str) -> Iterator[Declared]:
    """Such as `assert timm.__version__ == "0.3.2"`."""
    for found in re.finditer(r"assert +(\w+)\.__version__ *== *[\"'](\d[\d.]*)[\"']", text):
        line = text.count("\n", 0, found.start()) + 1
        yield Declared(on_index(found[1]), versions_of(found[2]), path, line, found[0])
