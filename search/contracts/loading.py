"""From a contract's file to a checked contract with its source."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from reproof.core.blobs import Blobs
from reproof.core.disks import disk_cause
from reproof.core.documents import Problem, read_document, refuse, unreadable, validate, without_schema
from reproof.core.errors import InputError
from reproof.core.locks import Lock
from reproof.core.programs import Source
from reproof.core.protocols import SIDES
from reproof.core.secrecy import tell_left_out
from reproof.search.contracts.model import Contract
from reproof.search.contracts.sources import SourceFinder
from reproof.search.domains.domain import Domain, DomainError
from reproof.search.outcomes.expressions import Expression

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class LoadedContract:
    contract: Contract
    folder: Path
    source: Source
    locks: Mapping[str, Lock] | None = None
    """For each side, in place of what its environment resolves to."""


def load_contract(path: Path, blobs: Blobs, *, quiet: bool = False) -> LoadedContract:
    """Check everything that can be checked without running anything, and freeze the source in `blobs`.

    Unless it is `quiet`, it logs the secrets that it leaves out.
    """
    contract = contract_of(read_document(path), path)
    folder = path.absolute().parent
    try:
        finder, problems = examine(contract, folder)
        refuse(path, problems)
        tell_left_out(() if quiet else finder.secrets, finder.folder)
        return LoadedContract(contract, folder, finder.freeze(blobs))
    except OSError as error:
        if disk_cause(error):
            raise
        raise unreadable(path, error) from None


def load_all(load: Callable[[T], U], contracts: Iterable[T]) -> list[U]:
    """Every contract is checked before anything starts, and one InputError tells of all that are wrong."""
    loaded, errors = [], []
    for contract in contracts:
        try:
            loaded.append(load(contract))
        except InputError as error:
            errors.append(str(error))
    if errors:
        raise InputError("\n".join(errors))
    return loaded


def contract_of(document: object, origin: object) -> Contract:
    return validate(Contract, without_schema(document), origin)


def examine(contract: Contract, folder: Path, root: Path | None = None) -> tuple[SourceFinder, list[Problem]]:
    """The contract's source, and all that is wrong. Imports and parent packages are not followed out of `root`."""
    finder = SourceFinder(contract, folder, root)
    return finder, [*_meaning_problems(contract), *_path_problems(contract, folder), *finder.problems]


def _path_problems(contract: Contract, folder: Path) -> Iterator[Problem]:
    for side in SIDES:
        for field, text in contract.environment(side).problems(folder):
            shared = field == "project" and not getattr(contract.environments, side).project
            yield field if shared else f"environments.{side}.{field}", text


def _meaning_problems(contract: Contract) -> Iterator[Problem]:
    for side, spec in contract.environments:
        if "CUDA_VISIBLE_DEVICES" in spec.variables:
            cause = f"Reproof sets CUDA_VISIBLE_DEVICES to the GPUs that it assigns; set resources.{side}.gpus instead"
            yield f"environments.{side}.variables", cause
    try:
        domain = Domain(contract.inputs, contract.lengths)
    except DomainError as error:
        yield error.field, error.cause
        return
    for index, example in enumerate(contract.examples):
        try:
            domain.row(example)
        except DomainError as error:
            yield f"examples[{index}].{error.field}", error.cause
    for text in contract.outcome.decisions:
        names = Expression(text).names
        for name in sorted(names & contract.inputs.keys() - {"value"}):
            if contract.inputs[name].type in ("list", "array"):
                yield "outcome.decision", f"the input {name!r} is not a single value; for a key, write value[{name!r}]"
        if "value" not in names and names <= contract.inputs.keys():
            yield "outcome.decision", f"{text!r} reads only inputs; write `value`, or value['key'] for a dict's key"
