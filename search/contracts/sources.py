"""Find the files that a contract's functions need, by reading them and never running them."""

import ast
import glob
import os
from pathlib import Path

from reproof.core.blobs import Blobs
from reproof.core.digests import digest_file
from reproof.core.documents import Problem, suggest
from reproof.core.programs import Function, Source
from reproof.core.secrecy import is_secret
from reproof.search.contracts.model import Contract
from reproof.search.contracts.modules import absolute, find_module, follow, import_route, parse_python

MAX_FILES = 10_000


class SourceFinder:
    """`problems` lists what is wrong. If there is nothing, `freeze` gives the source."""

    def __init__(self, contract: Contract, folder: Path, root: Path | None = None) -> None:
        self.contract = contract
        self._root = root
        self.folder = absolute(folder)
        self.problems: list[Problem] = []
        self.secrets: set[Path] = set()
        """What a wildcard matches, and is left out. A file that is named in full was chosen."""
        self._files: set[Path] = set()
        self._search_path: list[Path] = []
        self._installed_first = any(contract.environment(side).project for side in ("old", "new"))
        references = {role: text for role in ("target", "valid", "setup") if (text := getattr(contract, role))}
        self._functions = {role: self._locate(role, text) for role, text in references.items()}
        self._search_path.append(self.folder)
        for role, (module, function, file) in self._functions.items():
            if found := file or find_module(module, self._search_path):
                self._files.update(follow(found, self._search_path, root))
                self._check_signature(role, found, function)
        self._add_data()
        self.secrets -= self._files

    def freeze(self, blobs: Blobs) -> Source:
        root = os.path.commonpath([*self._search_path, *(file.parent for file in self._files)])

        def inner(path: Path) -> str:
            return absolute(path).relative_to(root).as_posix()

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
        file = absolute(self.folder / place)
        if not file.is_file():
            self.problems.append((role, f"there is no file {file}; give its path relative to the contract"))
            return "", function, None
        folders, module = import_route(file, self.folder, self._root)
        self._search_path += folders
        return module or file.stem, function, None if module else file

    def _check_signature(self, role: str, file: Path, name: str) -> None:
        module = parse_python(file)
        functions = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
        if name not in functions:
            # It may be assigned, imported or defined on a condition. Only a name that stands nowhere is surely wrong.
            mentions = {getattr(n, key, None) for n in ast.walk(module) for key in ("name", "id", "asname")}
            if module.body and not mentions & {name.partition(".")[0], "*", "__getattr__"}:
                fix = suggest(name, functions) if functions else "add the function"
                self.problems.append((role, f"{file.name} defines no {name!r}; {fix}"))
            return
        arguments = functions[name].args
        assigned = (target for node in module.body if isinstance(node, ast.Assign) for target in node.targets)
        # A wrapper may take other arguments.
        if role == "setup" or functions[name].decorator_list or name in map(ast.unparse, assigned):
            return
        accepted = [argument.arg for argument in arguments.args + arguments.kwonlyargs]
        positional = arguments.posonlyargs + arguments.args
        required = positional[: len(positional) - len(arguments.defaults)]
        required += [a for a, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True) if not default]
        if any(argument in required for argument in arguments.posonlyargs):
            self.problems.append((role, f"{name}() takes arguments by position only; remove the / or wrap it"))
            return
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
                    file = absolute(match)
                    top = Path(os.path.commonpath([self.folder, file.parent]))
                    found = True
                    is_chosen = glob.escape(pattern) == pattern or not is_secret(file, top)
                    (self._files if is_chosen else self.secrets).add(file)
                if len(self._files) > MAX_FILES:
                    self.problems.append((f"files[{index}]", f"more than {MAX_FILES:,} files match; narrow it"))
                    return
            if not found:
                fix = 'give a pattern relative to the contract, such as "tables/**"'
                self.problems.append((f"files[{index}]", f"no file matches {pattern!r}; {fix}"))
        for name, data in self.contract.data.items():
            file = absolute(self.folder / data.path)
            if not file.is_file():
                self.problems.append(
                    (f"data.{name}.path", f"there is no file {file}; give it relative to the contract")
                )
            elif (digest := digest_file(file)) != data.sha256:
                fix = "restore the file, or put that digest here if the change is meant"
                self.problems.append((f"data.{name}.sha256", f"{data.path} has the digest {digest}; {fix}"))
            self._files.add(file)
