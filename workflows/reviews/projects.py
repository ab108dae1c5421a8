"""What a project's own files say about it, apart from its lock."""

import ast
import configparser
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from reproof.core.documents import parse_document
from reproof.core.errors import InputError
from reproof.core.requirements import bare, versions_of
from reproof.search.contracts.modules import parse_python
from reproof.workflows.texts import read_text

MAX_FILE_BYTES = 32 << 20
# The first of these that a project has is where it keeps its test tools.
_TEST_NAMES = (("test", "tests", "testing"), ("dev",))


def text_of(path: Path) -> str:
    return read_text(path, MAX_FILE_BYTES).replace("\r", "\n")


def document_of(path: Path, language: str) -> Any:
    return parse_document(text_of(path), language, path.name) or {}


def parsed(lines: Iterable[object]) -> list[Requirement]:
    """The lines that are requirements. Options, paths and comments are passed over."""
    found = []
    for line in lines:
        with suppress(InvalidRequirement):
            found.append(Requirement(bare(str(line))))
    return found


def names_of(requirements: Iterable[Requirement]) -> set[str]:
    return {canonicalize_name(requirement.name) for requirement in requirements}


class Project:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def pyproject(self) -> dict[str, Any]:
        path = self.folder / "pyproject.toml"
        return dict(document_of(path, "toml")) if path.is_file() else {}

    @cached_property
    def _setup(self) -> configparser.ConfigParser:
        settings = configparser.ConfigParser(interpolation=None, strict=False)
        if (path := self.folder / "setup.cfg").is_file():
            with suppress(configparser.Error):
                settings.read_string(text_of(path))
        return settings

    def table(self, *keys: str) -> dict[str, Any]:
        found: Any = self.pyproject
        for key in keys:
            if not isinstance(found := found.get(key, {}), dict):
                raise InputError(f"pyproject.toml: {'.'.join(keys)} should be a table; correct it")
        return dict(found)

    @property
    def is_built(self) -> bool:
        """Whether it is installed as a package. Otherwise its modules are imported where they lie."""
        if False in (self.table("tool", "poetry").get("package-mode"), self.table("tool", "uv").get("package")):
            return False
        return "build-system" in self.pyproject or (self.folder / "setup.py").is_file()

    @property
    def dependencies(self) -> list[str] | None:
        """None if only its build can tell."""
        project = self.table("project")
        if not project or "dependencies" in project.get("dynamic", ()):
            return None
        return list(project.get("dependencies", ()))

    @property
    def direct(self) -> set[str]:
        listed = self.dependencies or self._setup.get("options", "install_requires", fallback="").splitlines()
        names = names_of(parsed([*listed, *self.table("tool", "poetry", "dependencies")]))
        return (names | names_of(parsed(self._in_setup_py("install_requires")))) - {"python"}

    @property
    def python(self) -> str | None:
        """The version that it is developed on."""
        path = self.folder / ".python-version"
        found = re.search(r"(?m)^\s*(?:cpython-)?(3\.\d+)", text_of(path)) if path.is_file() else None
        return found[1] if found else None

    @property
    def pythons(self) -> SpecifierSet:
        text = self.table("project").get("requires-python") or self._setup.get(
            "options", "python_requires", fallback=""
        )
        return versions_of(str(text))

    def test_requirements(self) -> list[Requirement]:
        """With pytest, and the plug-ins that its settings call for."""
        found = next(filter(None, (parsed(self._listed(names)) for names in _TEST_NAMES)), [])
        own = canonicalize_name(self.table("project").get("name", ""))
        extras = self.table("project", "optional-dependencies")
        for itself in [each for each in found if canonicalize_name(each.name) == own]:
            found += parsed(line for extra in sorted(itself.extras) for line in extras.get(extra, ()))
        files = (self.folder / name for name in ("pytest.ini", "setup.cfg", "tox.ini"))
        settings = str(self.table("tool", "pytest")) + "".join(text_of(path) for path in files if path.is_file())
        plugins = {r"--cov\b": "pytest-cov", r"(?<!\w)-n\s*(auto|logical|\d)|--numprocesses": "pytest-xdist"}
        found += parsed(["pytest", *(name for option, name in plugins.items() if re.search(option, settings))])
        return [each for each in found if canonicalize_name(each.name) != own]

    def _listed(self, names: tuple[str, ...]) -> Iterator[object]:
        for name in names:
            yield from self.table("project", "optional-dependencies").get(name, ())
            yield from self._group(name, ())
            yield from self._in_setup_py(name)
            yield from self._setup.get("options.extras_require", name, fallback="").splitlines()
            patterns = (
                "requirements[-_.]{}.txt",
                "{}[-_]requirements.txt",
                "requirements/{}.txt",
                "{}/requirements.txt",
            )
            for path in (path for pattern in patterns for path in sorted(self.folder.glob(pattern.format(name)))):
                yield from text_of(path).splitlines()
        yield from self.table("tool", "uv").get("dev-dependencies", ()) if "dev" in names else ()

    def _in_setup_py(self, key: str) -> Iterator[object]:
        """A list that is written out under this key of a dict or as this argument, or is named there."""
        path = self.folder / "setup.py"
        nodes = list(ast.walk(parse_python(path))) if path.is_file() else []
        named = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}
        keys = (key, f"{key}_require")
        found = [node.value for node in nodes if isinstance(node, ast.keyword) and node.arg in keys]
        for table in (node for node in nodes if isinstance(node, ast.Dict)):
            found += [v for k, v in zip(table.keys, table.values, strict=True) if getattr(k, "value", None) in keys]
        for value in (named.get(ast.unparse(each), each) for each in found):
            yield from (item.value for item in getattr(value, "elts", ()) if isinstance(item, ast.Constant))

    def _group(self, name: str, above: tuple[str, ...]) -> Iterator[object]:
        for entry in () if name in above else self.table("dependency-groups").get(name, ()):
            yield from (
                self._group(entry.get("include-group", ""), (*above, name)) if isinstance(entry, dict) else [entry]
            )
