"""Contracts in a review's two environments, and the blame for what they find."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from reproof.cluster import trees
from reproof.cluster.reviews.means import Means
from reproof.core.documents import read_document, refuse
from reproof.core.errors import InputError, Outage, ReproofError
from reproof.core.locks import Lock
from reproof.core.specs import EnvironmentSpec
from reproof.search.contracts.loading import LoadedContract, contract_of, examine
from reproof.search.contracts.model import Environments
from reproof.search.reports import SearchResult
from reproof.workflows.reviews.results import Finding, Searched
from reproof.workflows.reviews.searches import finding_of


@dataclass(frozen=True)
class Entry:
    file: Path
    shown: str
    inferred: bool = False
    place: tuple[str, int] | None = None
    """Where its findings belong, if not to the file itself."""


def _load(means: Means, entry: Entry, locks: Mapping[str, Lock], built: bool, top: Path) -> LoadedContract:
    """The review's locks take the place of its environments. Both sides get the new one's variables."""
    contract = contract_of(read_document(entry.file), entry.file)
    variables = contract.environments.new.variables
    sides = {side: EnvironmentSpec(python=lock.python, variables=variables) for side, lock in locks.items()}
    contract = contract.model_copy(update={"environments": Environments(**sides), "project": None})
    if means.tenant.project:
        finder = trees.check(contract, top, entry.file.parent.relative_to(top).as_posix())
    else:
        finder, problems = examine(contract, entry.file.parent, top)
        refuse(entry.file, problems)
    source = finder.freeze(means.tenant.blobs).model_copy(update={"installed_first": built})
    return LoadedContract(contract, entry.file.parent, source, locks)


def search(means: Means, entries: Sequence[Entry], locks: Mapping[str, Lock], built: bool, top: Path) -> list[Searched]:
    """A contract that is wrong has its cause, and the others run all the same."""
    loaded, ends = dict[Entry, LoadedContract](), dict[Entry, SearchResult | str]()
    for entry in entries:
        try:
            loaded[entry] = _load(means, entry, locks, built, top)
        except InputError as error:
            ends[entry] = str(error).replace(f"{entry.file}: ", "").replace(f"{top}/", "")
    ends |= zip(loaded, means.search(list(loaded.values())), strict=True)
    return [
        Searched(path=entry.shown, inferred=entry.inferred, cause=end)
        if isinstance(end := ends[entry], str)
        else Searched(path=entry.shown, inferred=entry.inferred, result=end)
        for entry in entries
    ]


def blamed(means: Means, entry: Entry, searched: Searched, builds: int) -> Finding | None:
    path, line = entry.place or (entry.shown, None)
    finding = finding_of(searched.result, path, line, entry.inferred) if searched.result else None
    if not finding or not finding.bundle:
        return finding
    try:
        blame = means.blame(finding.bundle, builds)
    except Outage:
        raise
    except ReproofError as error:
        return finding.model_copy(update={"blame": f"It could not finish: {error}"})
    return finding.model_copy(update={"culprits": tuple(each.name for each in blame.culprits), "blame": blame.summary})
