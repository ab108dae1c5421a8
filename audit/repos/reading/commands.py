"""Shell text as simple commands. Nothing is expanded but the variables that the text itself sets."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from reproof.audit.repos.reading.tree import joined

MAX_LINE = 20_000
_TOKEN = re.compile(
    r"""(?P<comment>\#.*)|(?P<end>&&|\|\|?|;|&(?!>))|(?P<redirect>[\d&]?>>?(?:&\d)?)
    |(?P<word>(?:"[^"]*"|'[^']*'|`[^`]*`|\$\([^()]*\)|<[\w][\w ./|-]*>|\\.|[^\s;&|<>])+)""",
    re.VERBOSE,
)
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_PREFIXES = {"sudo", "time", "nohup", "exec", "env", "export", "do", "then", "else", "(", "{"}
_PYTHON = re.compile(r"(?:.*/)?i?python[\d.]*|\$\{?PYTHON\w*\}?")
_LAUNCHERS = {"torchrun", "accelerate", "deepspeed", "srun", "mpirun", "mpiexec", "horovodrun", "uv", "poetry"}
_LAUNCH_MODULES = {"torch.distributed.launch", "torch.distributed.run", "pdb", "ipdb", "cProfile"}
_SHELLS = {"bash", "sh", "zsh", "source", ".", "sbatch", "qsub", "Rscript", "julia", "perl"}
SCRIPT = re.compile(r".\.(?:py|sh|bash|slurm|sbatch|pl|R|jl)$")
UNKNOWN = re.compile(r"[$`<>{}\[\]*?%]|\.\.\.|(?i:path[_/-]?to|your|xxx)")
"""In a word, what stands for something that the text does not tell."""


@dataclass(frozen=True)
class Command:
    path: str
    line: int
    text: str
    """The whole line that it is part of, with its continuations."""
    words: tuple[str, ...]
    """Without quotes, leading assignments and redirections. It is empty for an assignment alone."""
    variables: dict[str, str] = field(default_factory=dict)
    folder: str = ""
    """Where earlier `cd`s of the same block have led, from wherever the block is started."""
    outputs: tuple[str, ...] = ()
    """The files that it redirects into."""
    heading: str = ""
    """Of the document's section."""

    @cached_property
    def _target(self) -> tuple[str | None, str | None, tuple[str, ...]]:
        words = self.words
        if not words:
            return None, None, ()
        if SCRIPT.search(words[0]):
            return words[0], None, words[1:]
        is_python = bool(_PYTHON.fullmatch(words[0]))
        if is_python or words[0] in _LAUNCHERS or words[0] in _SHELLS:
            for at, word in enumerate(words[1:], 1):
                if word == "-c" and (is_python or words[0] in _SHELLS):
                    break
                if words[at - 1] == "-m" and words[0] not in _SHELLS and word not in _LAUNCH_MODULES:
                    return None, word, words[at + 1 :]
                if SCRIPT.search(word) and not word.startswith("-"):
                    return word, None, words[at + 1 :]
        return None, None, ()

    @property
    def script(self) -> str | None:
        """The file that it runs, as written."""
        return self._target[0]

    @property
    def module(self) -> str | None:
        """What `python -m` runs."""
        return self._target[1]

    @property
    def arguments(self) -> tuple[str, ...]:
        """Those of the script or module."""
        return self._target[2]

    @property
    def inputs(self) -> list[str]:
        """The values among its arguments, except where the option's name says that the script writes there."""
        parts = [part for word in self.arguments for part in word.split("=")]
        return [
            part for before, part in pairwise(("", *parts)) if not re.search(r"^[^/.]*(?:out|save|dump)|^-o$", before)
        ]

    @property
    def listings(self) -> list[str]:
        """The files from which pip or conda is to install."""
        if not re.search(r"pip|conda|mamba", " ".join(self.words[:3])):
            return []
        return [value for option, value in pairwise(self.words) if option in ("-r", "-f", "--file")]

    @property
    def installs(self) -> tuple[str, tuple[str, ...]] | None:
        """`pip` or `conda`, and the words after `install` or `create`."""
        for at, word in enumerate(self.words[:4]):
            tool = (
                "pip" if re.fullmatch(r"pip[\d.]*", word) else "conda" if re.fullmatch(r"conda|\w*mamba", word) else ""
            )
            if tool and self.words[at + 1 : at + 2] in (("install",), ("create",)):
                return tool, self.words[at + 2 :]
        return None


def _logical(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    first, parts, until = 0, list[str](), None
    for number, line in lines:
        line = line.strip()
        if until is not None:
            until = None if line == until else until
            continue
        if not parts:
            first = number
            if line.startswith("#"):
                continue
        parts.append(line.removesuffix("\\").strip())
        if not line.endswith("\\"):
            yield first, " ".join(parts)
            here = re.search(r"<<-? ?['\"]?([A-Za-z_]+)", line)
            parts, until = [], here[1] if here else None
    if parts:
        yield first, " ".join(parts)


def _split(text: str) -> Iterator[tuple[list[str], list[str]]]:
    """The words of each simple command, and where it redirects to."""
    words: list[str] = []
    outputs: list[str] = []
    into = words
    for token in _TOKEN.finditer(text):
        if token.lastgroup == "word":
            into.append(re.sub(r""""([^"]*)"|'([^']*)'""", r"\1\2", token[0]) if {*"\"'"} & {*token[0]} else token[0])
        elif token.lastgroup == "end":
            yield words, outputs
            words, outputs = [], []
        into = outputs if token.lastgroup == "redirect" and token[0].endswith(">") else words
    yield words, outputs


def read_commands(path: str, lines: Iterable[tuple[int, str]], heading: str = "") -> Iterator[Command]:
    known: dict[str, str] = {}
    folder = ""

    def expanded(word: str) -> str:
        if "$" not in word:
            return word
        return re.sub(r"\$(\w+)|\$\{(\w+)\}", lambda name: known.get(name[1] or name[2], name[0]), word)[:MAX_LINE]

    for number, text in _logical(lines):
        for words, outputs in _split(text) if len(text) <= MAX_LINE else ():
            variables = {}
            while words and ((assigned := _ASSIGNMENT.fullmatch(words[0])) or words[0] in _PREFIXES):
                if assigned:
                    variables[assigned[1]] = expanded(assigned[2])
                del words[0]
            if words or variables:
                said = tuple(map(expanded, words))
                yield Command(path, number, text, said, variables, folder, tuple(map(expanded, outputs)), heading)
                if not words:
                    known |= variables
                elif said[0] in ("cd", "pushd") and said[1:]:
                    folder = joined(folder, said[1])
