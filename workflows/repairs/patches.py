"""A patch applied to the new side of a bundle, if its contract allows that."""

import ast
import io
import posixpath
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from reproof.core.blobs import Blobs
from reproof.core.documents import parse_document
from reproof.core.errors import InputError
from reproof.core.programs import Function
from reproof.core.protocols import Setup
from reproof.workflows.repairs.diffs import FileDiff
from reproof.workflows.subjects import Subject

_TEST = re.compile(r"(^|/)(tests?/|conftest\.py$|test_[^/]*\.py$|[^/]*_test\.py$|tests?\.py$)")
_DOCUMENTS = (".toml", ".yaml", ".yml", ".json")


class Forbidden(Exception):
    """The text says what the patch may not do."""


@dataclass(frozen=True)
class _Edit:
    before: bytes
    after: bytes


class Patcher:
    """Files are named from the contract's folder, and those of the user's installed project from its own."""

    def __init__(self, subject: Subject, blobs: Blobs) -> None:
        self._subject, self._blobs = subject, blobs
        self._source, self._repair = subject.search.spec.source, subject.search.contract.repair
        self._paths = {posixpath.relpath(path, self._source.folder): path for path in self._source.files}
        self._members: dict[str, str] = {}
        for blob in filter(None, (package.tree for package in subject.locks["new"].packages)):
            with zipfile.ZipFile(blobs.path(blob)) as archive:
                self._members |= dict.fromkeys(archive.namelist(), blob)

    def patched(self, diffs: Sequence[FileDiff]) -> tuple[Setup, list[str]]:
        """The new side with the patch, and the files that it changes. Raises Forbidden or InputError."""
        named = list(self._named(diffs))
        for name, _ in named:
            self._check_file(name)
        if (size := sum(diff.size for diff in diffs)) > (most := self._repair.max_bytes):
            raise Forbidden(f"It adds and removes {size:,} bytes, and the contract's `repair.max_bytes` is {most:,}.")
        edits: dict[str, _Edit] = {}
        for name, diff in named:
            if len(diff.names) > 1 and not (name in edits or self._holds(name)):
                raise InputError(f"patch: the bundle holds no {name}, so the target does not use it; leave it out")
            edit = edits.get(name) or _Edit(content := self._read(name), content)
            edits[name] = _Edit(edit.before, diff.apply(edit.after))
        for name in self._files_of(self._source.valid):
            if name in edits:
                self._check_validity_rule(name, edits[name])
        return self._setup(edits), sorted(edits)

    def python_files(self) -> dict[str, str]:
        """The text of each, by the name that a patch gives it."""
        names = (name for name in {**self._paths, **self._members} if name.endswith(".py"))
        return {name: self._read(name).decode(errors="replace") for name in names}

    def _holds(self, name: str) -> bool:
        return name in self._paths or name in self._members

    def _read(self, name: str) -> bytes:
        if name in self._paths:
            return self._blobs.path(self._source.files[self._paths[name]]).read_bytes()
        if name not in self._members:
            return b""
        with zipfile.ZipFile(self._blobs.path(self._members[name])) as archive:
            return archive.read(name)

    def _named(self, diffs: Sequence[FileDiff]) -> Iterator[tuple[str, FileDiff]]:
        """A patch names files from the top of a repository, which a bundle does not know. So the longest end counts."""
        known = {name: name for name in self._members} | {path: name for name, path in self._paths.items()}
        known |= {name: name for name in self._paths}

        def located(diff: FileDiff) -> tuple[str, str] | None:
            ends = ((parts, at) for name in diff.names for parts in [name.split("/")] for at in range(len(parts)))
            found = ((known.get("/".join(parts[at:])), "/".join(parts[:at])) for parts, at in ends)
            return next(((name, top) for name, top in found if name), None) if len(diff.names) > 1 else None

        places = list(map(located, diffs))
        top = next((place[1] for place in places if place), "b")
        for diff, place in zip(diffs, places, strict=True):
            yield (
                place[0] if place else posixpath.normpath(diff.names[0].removeprefix(f"{top}/").removeprefix("b/")),
                diff,
            )

    def _files_of(self, function: Function | None) -> list[str]:
        if function is None:
            return []
        if function.file:
            copies = self._copies(name := posixpath.relpath(function.file, self._source.folder))
            return [name, *copies]
        stem = "/" + function.module.replace(".", "/")
        return [n for n in (*self._paths, *self._members) if f"/{n}".endswith((f"{stem}.py", f"{stem}/__init__.py"))]

    def _copies(self, name: str) -> list[str]:
        """The members of the project that are this file, since an installed project hides its source."""
        alike = [member for member in self._members if posixpath.basename(member) == posixpath.basename(name)]
        return [member for member in alike if member == name or self._read(member) == self._read(name)]

    def _check_file(self, name: str) -> None:
        data = {posixpath.relpath(path, self._source.folder) for path in self._source.data.values()}
        own = self._files_of(self._source.target)
        if _TEST.search(name) and name not in own:
            raise Forbidden(f"It changes {name}, and no patch may change a test.")
        if self._is_contract(name) or name in data:
            raise Forbidden(f"It changes {name}, and no patch may change the contract or its data.")
        if name in self._files_of(self._source.valid) and name not in own:
            raise Forbidden(f"It changes {name}, and no patch may change the validity rule.")
        globs = [posixpath.normpath(pattern) for pattern in self._repair.files]
        if not (GitIgnoreSpec.from_lines(f"/{glob}" for glob in globs).match_file(name) if globs else name in own):
            allowed = ", ".join(globs or own) or "nothing"
            raise Forbidden(f"It changes {name}, and the contract's `repair.files` allows only {allowed}.")
        if not self._holds(name) and (posixpath.isabs(name) or name.startswith(("../", ".reproof"))):
            raise Forbidden(f"It creates {name}, and a new file must lie in the contract's folder.")

    def _is_contract(self, name: str) -> bool:
        """A bundle does not hold its contract's file, unless a pattern in `files` happens to match it."""
        if not name.endswith(_DOCUMENTS):
            return False
        with suppress(InputError):
            language = PurePosixPath(name).suffix[1:]
            document = parse_document(self._read(name).decode("utf-8-sig", errors="replace"), language, name)
            if isinstance(document, dict) and {"target", "environments"} <= document.keys():
                return True
        return not self._holds(name) and "contract" in name

    def _check_validity_rule(self, name: str, edit: _Edit) -> None:
        """It shares its file with the target. What it does on the holdouts is checked too, whatever its text."""
        assert self._source.valid
        rule, target = (each.function.partition(".")[0] for each in (self._source.valid, self._source.target))
        with suppress(SyntaxError, ValueError, RecursionError):
            if _definition(edit.before, rule, target) != _definition(edit.after, rule, target):
                raise Forbidden(
                    f"It changes `{rule}` in {name}, or what that uses, and no patch may change the validity rule."
                )

    def _setup(self, edits: dict[str, _Edit]) -> Setup:
        files, members = dict(self._source.files), dict[str, bytes]()
        for name, edit in edits.items():
            members |= dict.fromkeys(self._copies(name) if self._holds(name) else (), edit.after)
            if name in self._paths or not self._holds(name):
                files[posixpath.normpath(posixpath.join(self._source.folder, name))] = self._blobs.add([edit.after])
        setup = self._subject.setup("new", source=self._source.model_copy(update={"files": files}))
        trees = {blob: self._repacked(blob, members) for blob in {self._members[name] for name in members}}
        packages = [p.model_copy(update={"blob": trees[p.blob]}) if p.blob in trees else p for p in setup.lock.packages]
        return Setup(setup.lock.model_copy(update={"packages": tuple(packages)}), setup.program)

    def _repacked(self, blob: str, members: dict[str, bytes]) -> str:
        packed = io.BytesIO()
        with zipfile.ZipFile(self._blobs.path(blob)) as old, zipfile.ZipFile(packed, "w") as new:
            for entry in old.infolist():
                new.writestr(entry, members[entry.filename] if entry.filename in members else old.read(entry))
        return self._blobs.add([packed.getvalue()])


def _definition(code: bytes, name: str, apart: str) -> list[str]:
    """The top-level statements that bind a name, and those that bind what they use, but for the name `apart`."""

    def bound(node: ast.AST) -> set[str]:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            return {node.name}
        if isinstance(node, ast.alias):
            return {node.asname or node.name.partition(".")[0]}
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            return {node.id}
        return set().union(*map(bound, ast.iter_child_nodes(node)))

    # An import is taken name by name, so that a patch can add another to its line.
    parts: list[tuple[ast.AST, str]] = []
    for statement in ast.parse(code).body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            parts += [(alias, f"{getattr(statement, 'module', '')} {ast.dump(alias)}") for alias in statement.names]
        else:
            parts.append((statement, ast.dump(statement)))
    names, count = {name}, 0
    while count < len(names):
        count, used = len(names), [node for node, _ in parts if bound(node) & names]
        names |= {part.id for node in used for part in ast.walk(node) if isinstance(part, ast.Name)} - {apart}
    return [text for node, text in parts if bound(node) & names]
