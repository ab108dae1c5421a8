"""Submitted source on this machine's disk, and the contracts that are checked against it.

A tree holds no links, so a path that stays inside it as text stays inside it on disk. Every path that a contract names
is checked as text before any is looked up.
"""

import glob
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from packaging.requirements import Requirement

from reproof.actors.images.trees import unpack
from reproof.actors.tenants import Tenant
from reproof.cluster.archives import inner_name
from reproof.cluster.jobs import ContractJob, Tree
from reproof.cluster.stores import Store
from reproof.core.digests import digest_file, digest_json
from reproof.core.documents import Problem, refuse
from reproof.core.errors import InputError
from reproof.core.programs import Source
from reproof.core.scratch import scratch_folder
from reproof.core.specs import without_credentials
from reproof.search.contracts.loading import LoadedContract, examine
from reproof.search.contracts.model import Budget, Contract
from reproof.search.contracts.modules import absolute
from reproof.search.contracts.sources import SourceFinder

MAX_PATTERNS = 100


class Trees:
    """Threads and processes may share the folders, and threads an instance."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._frozen = lru_cache(256)(_frozen)

    def load(self, project: str, job: ContractJob) -> tuple[LoadedContract, Path]:
        """The job's contract, with its source frozen in the project's blobs, and the root of its tree.

        Raises InputError if the job is wrong, and OSError if the store or the disk cannot be used.
        """
        root = self.root(project, job.tree or Tree(files={}))
        # Jobs that differ in these two alone have one source, which is frozen once.
        alike = job.contract.model_copy(update={"name": "any", "budget": Budget()})
        source = self._frozen(project, root, job.folder, alike.model_dump_json())
        return LoadedContract(job.contract, absolute(root / job.folder), source), root

    def root(self, project: str, tree: Tree) -> Path:
        """The folder that holds the tree's files. It appears whole or not at all, and is never changed."""
        root = absolute(Tenant(project).folder / "trees" / (tree.archive or digest_json(tree.files)))
        if not root.is_dir():
            root.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with scratch_folder(root.parent) as scratch:
                (partial := Path(scratch, "tree")).mkdir()
                if tree.archive:
                    self._unpack(project, tree.archive, partial)
                else:
                    _write(tree.files or {}, partial)
                try:
                    partial.rename(root)
                except OSError:
                    if not root.is_dir():  # Otherwise another thread or process was first.
                        raise
        return root

    def _unpack(self, project: str, digest: str, folder: Path) -> None:
        try:
            with self._store.local(project, digest) as archive:
                if digest_file(archive) != digest:
                    raise InputError(f"source: the archive {digest} was changed in the store; upload it again")
                unpack(archive, folder)
        except FileNotFoundError:
            raise InputError(f"source: the archive {digest} is not in the store; upload it again") from None


@contextmanager
def temporary_root(files: Mapping[str, str]) -> Iterator[Path]:
    with scratch_folder() as folder:
        _write(files, root := absolute(Path(folder)))
        yield root


def check(contract: Contract, root: Path, folder: str) -> SourceFinder:
    """Raise a `Refusal` with all that is wrong with the contract in this tree. It shows paths as the tree has them."""
    refuse("contract", _escapes(contract, folder))
    try:
        finder, problems = examine(contract, absolute(root / folder), root)
    except OSError as error:
        problems = [("", f"a path that it names cannot be used ({error.strerror}); change it")]
    hidden = ((field, text.replace(f"{root}/", "").replace(str(root), "the source")) for field, text in problems)
    refuse("contract", hidden)
    return finder


def _frozen(project: str, root: Path, folder: str, document: str) -> Source:
    return check(Contract.model_validate_json(document), root, folder).freeze(Tenant(project).blobs)


def _write(files: Mapping[str, str], root: Path) -> None:
    for name, text in files.items():
        path = root / inner_name(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())


def _escapes(contract: Contract, folder: str) -> Iterator[Problem]:
    if len(contract.files) > MAX_PATTERNS:
        yield "files", f"there are more than {MAX_PATTERNS} patterns; use fewer, wider ones"
    for index, pattern in enumerate(contract.files):
        # Each of these multiplies the folders that a pattern visits.
        wild = [part for part in pattern.split("/") if glob.escape(part) != part or part == ".."]
        if wild.count("**") > 2 or wild[: wild.count("..")] != [".."] * wild.count(".."):
            yield f"files[{index}]", f"{pattern!r} has `..` after a wildcard, or `**` more than twice; simplify it"
    for field, path in _named_paths(contract):
        if os.path.isabs(path) or os.path.normpath(f"{folder}/{path}").split("/")[0] == "..":
            yield field, f"{path!r} lies outside the submitted source; add it there, and give its relative path"


def _named_paths(contract: Contract) -> Iterator[tuple[str, str]]:
    for role in ("target", "valid", "setup"):
        if (place := (getattr(contract, role) or "").rpartition(":")[0]).endswith(".py"):
            yield role, place
    yield from ((f"files[{index}]", pattern) for index, pattern in enumerate(contract.files))
    yield from ((f"data.{name}.path", data.path) for name, data in contract.data.items())
    yield "project", contract.project or "."
    for side, spec in contract.environments:
        yield f"environments.{side}.lock", spec.lock or "."
        yield f"environments.{side}.project", spec.project or "."
        yield from ((f"environments.{side}.wheels[{index}]", path) for index, path in enumerate(spec.wheels))
        for index, package in enumerate(spec.packages):
            url = Requirement(without_credentials(package)).url or ""
            scheme, colon, path = url.partition(":")
            if url and (not colon or scheme.lower().endswith("file")):
                yield f"environments.{side}.packages[{index}]", (unquote(path) if colon else url).replace("\\", "/")
