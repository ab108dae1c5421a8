"""Find the files that a contract's functions need, by reading them and never running them."""

import ast
import glob
import os
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from reproof.core.blobs import Blobs
from reproof.core.digests import digest_file
from reproof.core.documents import Problem, suggest
from reproof.core.programs import Function, Source
from reproof.search.contracts.model import Contract

MAX_FILES = 10_000


def parse_python(path: Path) -> ast.Module:
    """An empty module if the file does not parse here: it may be meant for another version of Python."""
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
        return ast.parse(path.read_bytes())
    return ast.Module([], [])


def _absolute(path: Path) -> Path:
    # Links are not resolved: a linked file belongs where the contract sees it.
    return Path(os.path.abspath(path))


class SourceFinder:
    """`problems` lists what is wrong. If there is nothing, `freeze` gives the source."""

    def __init__(self, contract: Contract, folder: Path) -> None:
        self.contract = contract
        self.folder = _absolute(folder)
        self.problems: list[Problem] = []
        self._files: set[Path] = set()
        self._search_path: list[Path] = []
        self._installed_first = any(contract.environment(side).project for side in ("old", "new"))
        references = {role: text for role in ("target", "valid", "setup") if (text := getattr(contract, role))}
        self._functions = {role: self._locate(role, text) for role, text in references.items()}
        self._search_path.append(self.folder)
        for role, (module, function, file) in self._functions.items():
            if found := file or self._find_module(module):
                self._follow(found)
                self._check_signature(role, found, function)
        self._add_data()

    def freeze(self, blobs: Blobs) -> Source:
        root = os.path.commonpath([*self._search_path, *(file.parent for file in self._files)])

        def inner(path: Path) -> str:
            return _absolute(path).relative_to(root).as_posix()

        functions = {
            role: Function(module=module, function=function, file=inner(file) if file else None)
            for role, (module, function, file) in self._functions.items()
        }
        return Source(
            files={inner(file): blobs.add_file(file) for file in sorted(self._files)},
            folder=inner(self.folder),
            path=tuple(dict.fromkeys(map(inner, self._search_path))),
            installed_first=self._installed_first,
            data={name: inner(self.folder / data.path) for name, data in self.contract.data.items()},
            target=functions["target"],
            valid=functions.get("valid"),
            setup=functions.get("setup"),
        )

    def _locate(self, role: str, reference: str) -> tuple[str, str, Path | None]:
        place, _, function = reference.rpartition(":")
        if not place.endswith(".py"):
            return place, function, None
        file = _absolute(self.folder / place)
        if not file.is_file():
            self.problems.append((role, f"there is no file {file}; give its path relative to the contract"))
            return "", function, None
        top = file.parent
        while (top / "__init__.py").is_file() and top.name.isidentifier():
            top = top.parent
        if top == file.parent or not any(
            isinstance(n, ast.ImportFrom) and n.level for n in ast.walk(parse_python(file))
        ):
            self._search_path += [file.parent] if top == file.parent or file.parent == self.folder else [top]
            return file.stem, function, file
        # Its relative imports work only if it is imported as a part of its package.
        self._search_path.append(top)
        return ".".join(file.relative_to(top).with_suffix("").parts), function, None

    def _find_module(self, name: str, folders: list[Path] | None = None) -> Path | None:
        for folder in folders or self._search_path:
            base = folder.joinpath(*name.split("."))
            for file in (base / "__init__.py", *([base.with_name(base.name + ".py")] if name else [])):
                if file.is_file():
                    return file
        return None

    def _follow(self, start: Path) -> None:
        """Add a file, the packages it lies in, and every local module that those import."""
        waiting = [start]
        for file in waiting:
            if file in self._files:
                continue
            self._files.add(file)
            inside = (p for p in file.parents if any(top in p.parents for top in self._search_path))
            waiting += [init for package in inside if (init := package / "__init__.py").is_file()]
            waiting += filter(None, self._imports(file))

    def _imports(self, file: Path) -> Iterator[Path | None]:
        for node in ast.walk(parse_python(file)):
            if isinstance(node, ast.Import):
                yield from (self._find_module(alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.level <= len(file.parents):
                folders = [file.parents[node.level - 1]] if node.level else None
                module = node.module or ""
                yield self._find_module(module, folders)
                yield from (self._find_module(f"{module}.{alias.name}".lstrip("."), folders) for alias in node.names)

    def _check_signature(self, role: str, file: Path, name: str) -> None:
        module = parse_python(file)
        functions = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
        if name not in functions:
            # It may be assigned, imported or defined on a condition. Only a name that stands nowhere is surely wrong.
            mentions = {getattr(n, key, None) for n in ast.walk(module) for key in ("name", "id", "asname")}
            if functions and not mentions & {name.partition(".")[0], "*", "__getattr__"}:
                self.problems.append((role, f"{file.name} defines no {name!r}; {suggest(name, functions)}"))
            return
        arguments = functions[name].args
        if role == "setup" or functions[name].decorator_list:
            return
        accepted = [argument.arg for argument in arguments.args + arguments.kwonlyargs]
        positional = arguments.posonlyargs + arguments.args
        required = positional[: len(positional) - len(arguments.defaults)]
        required += [a for a, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True) if not default]
        for given in self.contract.inputs:
            if given not in accepted and not arguments.kwarg:
                fix = suggest(given, accepted) if accepted else "add the parameter"
                self.problems.append((f"inputs.{given}", f"{name}() takes no such keyword argument; {fix}"))
        for argument in required:
            if argument.arg not in self.contract.inputs and not self.contract.setup:
                self.problems.append(("inputs", f"{name}() needs {argument.arg!r}; declare it as an input"))

    def _add_data(self) -> None:
        for index, pattern in enumerate(self.contract.files):
            matches = (self.folder / name for name in glob.iglob(pattern, root_dir=self.folder, recursive=True))
            found = False
            for match in matches:
                if match.is_file() and "__pycache__" not in match.parts:
                    found = True
                    self._files.add(_absolute(match))
                if len(self._files) > MAX_FILES:
                    self.problems.append((f"files[{index}]", f"more than {MAX_FILES:,} files match; narrow it"))
                    return
            if not found:
                fix = 'give a pattern relative to the contract, such as "tables/**"'
                self.problems.append((f"files[{index}]", f"no file matches {pattern!r}; {fix}"))
        for name, data in self.contract.data.items():
            file = _absolute(self.folder / data.path)
            if not file.is_file():
                self.problems.append(
                    (f"data.{name}.path", f"there is no file {file}; give it relative to the contract")
                )
            elif (digest := digest_file(file)) != data.sha256:
                fix = "restore the file, or put that digest here if the change is meant"
                self.problems.append((f"data.{name}.sha256", f"{data.path} has the digest {digest}; {fix}"))
            self._files.add(file)
