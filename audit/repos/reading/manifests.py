"""What a repository says it depends on, with the line of each statement. setup.py is parsed, never run."""

import ast
import configparser
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from reproof.audit.repos.reading.syntax import parse
from reproof.audit.repos.reading.tree import joined
from reproof.core.documents import parse_document
from reproof.core.errors import InputError
from reproof.core.requirements import bare, logical_lines, option_of, versions_of

NAMES = (
    r"(?:^|/)(?:[^/]*(?:requirement|\breqs?\b|\bdeps\b|dependencies)[^/]*\.(?:txt|in|pip|ya?ml)|requirements/[^/]+\.txt"
    r"|[^/]*(?:env|conda)[^/]*\.ya?ml|setup\.(?:py|cfg)|(?:pyproject|pylock|pixi)\.toml|Pipfile|(?:uv|poetry|Pipfile)\.lock"
    r"|\.python-version|runtime\.txt)$"
)
_CONDA = re.compile(r"(?:[\w./-]+::)?([\w.-]+)\s*(?:([=<>!~]=?)\s*([\w.*+!,<>=|]+?)(?:=[\w.*+]+)?|\s(\d[\w.*]*).*)?")


@dataclass(frozen=True)
class Declared:
    name: str
    """Canonical. The interpreter's is `python`."""
    versions: SpecifierSet
    path: str
    line: int
    text: str
    conda: bool = False
    url: str | None = None
    optional: bool = False
    """An extra's, a group's, or under a marker."""

    @property
    def version(self) -> str | None:
        """The one version or series that it admits."""
        return next((each.version.removesuffix(".*") for each in self.versions if each.operator in ("==", "===")), None)

    @property
    def capped(self) -> bool:
        return bool(self.url) or any(each.operator in ("==", "===", "~=", "<", "<=") for each in self.versions)


@dataclass
class Manifest:
    path: str
    kind: str
    """requirements, conda, setup, pyproject, lock, or python for a file that names only the interpreter."""
    declared: list[Declared] = field(default_factory=list)
    refused: list[tuple[int, str]] = field(default_factory=list)
    """The lines that pip would refuse."""
    options: list[tuple[int, str]] = field(default_factory=list)
    """Such as `-r base.txt` and `--find-links URL`."""
    project: str | None = None
    complete: bool = True
    """False if code computes the dependencies."""

    @property
    def folder(self) -> str:
        return self.path.rpartition("/")[0]

    def named_by(self, *options: str) -> Iterator[tuple[int, str]]:
        """The line and the path of each file of the repository that one of these options names."""
        for line, text in self.options:
            option, value = option_of(text)
            if option in options and value and not re.search(r"://|\$|^[/~]", value):
                yield line, joined(self.folder, value)

    @property
    def includes(self) -> list[str]:
        return [path for _, path in self.named_by("--requirement")]


def pip_requirement(text: str, path: str, line: int, optional: bool = False) -> Declared | None:
    if address := re.fullmatch(r"(?:git\+|https?://)\S*", text):
        named = re.search(r"egg=([\w.-]+)", text) or re.search(r"/([\w.-]+?)(?:\.git|-\d[^/]*)?/?(?:[@#].*)?$", text)
        return (
            Declared(canonicalize_name(named[1]), SpecifierSet(), path, line, text, url=address[0]) if named else None
        )
    try:
        found = Requirement(text)
    except (InvalidRequirement, RecursionError):
        return None
    optional |= bool(found.marker)
    return Declared(canonicalize_name(found.name), found.specifier, path, line, text, url=found.url, optional=optional)


def conda_requirement(text: str, path: str, line: int) -> Declared | None:
    if not (found := _CONDA.fullmatch(text.strip())):
        return None
    operator, version = found[2] or "=", found[3] or found[4]
    versions = "" if not version else f"=={version.rstrip('.*')}.*" if operator == "=" else operator + version
    return Declared(canonicalize_name(found[1]), versions_of(versions), path, line, text, conda=True)


class _Reader:
    def __init__(self, path: str, text: str, kind: str) -> None:
        self.manifest, self.path, self.text = Manifest(path, kind), path, text
        self._at, self._line = 0, 1

    def line_of(self, words: str) -> int:
        """Parsers of TOML and YAML keep no lines. Entries mostly come in order, so the search goes on from the last."""
        pattern = re.compile(re.escape(words) + r"(?![\w-])")
        found = (each for start in (self._at, 0) for each in pattern.finditer(self.text, start))
        if first := next((f for f in found if not re.match(r"[\w-]", self.text[f.start() - 1 : f.start()])), None):
            if first.start() < self._at:
                self._at, self._line = 0, 1
            self._at, self._line = first.start(), self._line + self.text.count("\n", self._at, first.start())
        return self._line

    def add(self, text: str, line: int | None = None, optional: bool = False) -> None:
        if not (text := bare(text)):
            return
        line = line or self.line_of(text)
        plain = re.sub(r"^(?:-e|--editable)\s*(?=git\+)", "", text)
        if plain.startswith(("-", ".", "/")):
            self.manifest.options.append((line, text))
        elif found := pip_requirement(plain, self.path, line, optional):
            self.manifest.declared.append(found)
        elif not re.match(r"[\w./-]+/[\w.\[\]-]*$", text):
            self.manifest.refused.append((line, text))
            self.manifest.declared += filter(None, [conda_requirement(text, self.path, line)])

    def add_all(self, texts: Iterable[object], optional: bool = False) -> None:
        for text in texts:
            if isinstance(text, str):
                self.add(text, optional=optional)

    def named(self, name: str, versions: object, line: int | None = None, optional: bool = False) -> None:
        text = str(versions.get("version", "") if isinstance(versions, dict) else versions)
        said = Declared(
            canonicalize_name(name),
            versions_of(text),
            self.path,
            line or self.line_of(name),
            f"{name} {text}",
            optional=optional,
        )
        self.manifest.declared.append(said)

    def requirements(self) -> None:
        if re.search(r"(?m)^# \$ conda create|^@EXPLICIT", self.text):
            self.manifest.kind = "conda"
        for number, line in logical_lines(self.text):
            self.add(line, number)

    def conda(self) -> None:
        for entry in parse_document(self.text, "yaml", self.path)["dependencies"]:
            if isinstance(entry, dict):
                self.add_all(entry.get("pip") or ())
            else:
                self.manifest.declared += filter(None, [conda_requirement(entry, self.path, self.line_of(entry))])

    def pyproject(self) -> None:
        document = parse_document(self.text, "toml", self.path)
        project, poetry = document.get("project", {}), document.get("tool", {}).get("poetry", {})
        self.manifest.project = project.get("name") or poetry.get("name")
        self.manifest.complete = "dependencies" not in project.get("dynamic", ())
        if python := project.get("requires-python"):
            self.named("python", python, self.line_of("requires-python"))
        self.add_all(project.get("dependencies", ()))
        for group in (
            *project.get("optional-dependencies", {}).values(),
            *document.get("dependency-groups", {}).values(),
        ):
            self.add_all(group, optional=True)
        needed = [poetry.get("dependencies"), *map(document.get, ("packages", "dependencies", "pypi-dependencies"))]
        groups = [group.get("dependencies") for group in poetry.get("group", {}).values()]
        for table in (*needed, poetry.get("dev-dependencies"), document.get("dev-packages"), *groups):
            for name, versions in (table or {}).items():
                self.named(name, versions, optional=table not in needed)
        if python := document.get("requires", {}).get("python_version"):
            self.named("python", f"{python}.*", self.line_of("python_version"))

    def lock(self) -> None:
        if self.path.endswith("Pipfile.lock"):
            entries = parse_document(self.text, "json", self.path)["default"].items()
        else:
            entries = re.findall(r'(?m)^name = "(.+)"\nversion = "(.+)"', self.text)
        for name, versions in entries:
            self.named(name, versions, self.line_of(f'"{name}"'))

    def setup(self) -> None:
        if self.path.endswith(".cfg"):
            settings = configparser.ConfigParser(interpolation=None, strict=False)
            settings.read_string(self.text)
            self.add_all(settings.get("options", "install_requires", fallback="").split("\n"))
            for extra in settings["options.extras_require"].values() if "options.extras_require" in settings else ():
                self.add_all(extra.split("\n"), optional=True)
            if python := settings.get("options", "python_requires", fallback=""):
                self.named("python", python, self.line_of("python_requires"))
            return
        nodes = list(ast.walk(parse(self.text).tree))
        named = {getattr(node.targets[0], "id", ""): node.value for node in nodes if isinstance(node, ast.Assign)}
        given = {node.arg: node.value for node in nodes if isinstance(node, ast.keyword)}
        for key in ("name", "python_requires", "install_requires", "extras_require"):
            if (value := given.get(key)) is None:
                continue
            value = named.get(value.id, value) if isinstance(value, ast.Name) else value
            texts = list(_written_out(value))
            if key == "install_requires" and not (
                isinstance(value, ast.List | ast.Tuple) and len(texts) == len(value.elts)
            ):
                self.manifest.complete = False
            for text, line in texts:
                if key == "name":
                    self.manifest.project = text
                elif key == "python_requires":
                    self.named("python", text, line)
                else:
                    self.add(text, line, optional=key == "extras_require")

    def python(self) -> None:
        if found := re.search(r"[23]\.\d+", self.text):
            self.named("python", f"{found[0]}.*", 1)


def _written_out(node: Any) -> Iterator[tuple[str, int]]:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value, node.lineno
    inner = [node.left, node.right] if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add) else ()
    for each in node.values if isinstance(node, ast.Dict) else getattr(node, "elts", inner):
        yield from _written_out(each)


def read_manifest(path: str, text: str) -> Manifest | None:
    """None if the file is no manifest after all. Of one that is malformed, what came before the fault is kept."""
    name = path.rpartition("/")[2]
    kinds = {r"\.ya?ml$": "conda", r"^setup\.": "setup", r"\.lock$|^pylock": "lock", r"\.toml$|^Pipfile": "pyproject"}
    kinds[r"^\.python|^runtime"] = "python"
    kind = next((kind for pattern, kind in kinds.items() if re.search(pattern, name)), "requirements")
    if kind == "conda" and not re.search(r"(?m)^dependencies:", text):
        return None
    reader = _Reader(path, text, kind)
    complete = False
    with suppress(InputError, configparser.Error, AttributeError, KeyError, TypeError, RecursionError):
        getattr(reader, kind)()
        complete = True
    reader.manifest.complete &= complete
    return reader.manifest
