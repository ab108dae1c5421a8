"""From a contract's file to a checked contract with its source."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from reproof.core.blobs import Blobs
from reproof.core.documents import Problem, read_document, refuse, validate
from reproof.core.errors import InputError
from reproof.core.programs import Source
from reproof.core.protocols import SIDES
from reproof.search.contracts.model import Contract
from reproof.search.contracts.sources import SourceFinder
from reproof.search.domains.domain import Domain, DomainError
from reproof.search.outcomes.expressions import Expression


@dataclass(frozen=True)
class LoadedContract:
    contract: Contract
    folder: Path
    source: Source


def load_contract(path: Path, blobs: Blobs) -> LoadedContract:
    """Check everything that can be checked without running anything, and freeze the source in `blobs`."""
    document = read_document(path)
    if isinstance(document, dict):
        document.pop("$schema", None)
    contract = validate(Contract, document, path)
    folder = path.absolute().parent
    try:
        finder = SourceFinder(contract, folder)
        refuse(path, [*_meaning_problems(contract), *_path_problems(contract, folder), *finder.problems])
        return LoadedContract(contract, folder, finder.freeze(blobs))
    except OSError as error:
        raise InputError(f"{path}: {error.filename}: {error.strerror}; check the file and its permissions") from None


def _path_problems(contract: Contract, folder: Path) -> Iterator[Problem]:
    for side in SIDES:
        for field, text in contract.environment(side).problems(folder):
            shared = field == "project" and not getattr(contract.environments, side).project
            yield field if shared else f"environments.{side}.{field}", text


def _meaning_problems(contract: Contract) -> Iterator[Problem]:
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
