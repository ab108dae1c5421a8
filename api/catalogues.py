"""The stored results of papers, through the same calls on a server and on this machine."""

import getpass
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal, Self

from reproof.actors.tenants import Tenant
from reproof.api.refusals import NotFound
from reproof.api.results import ResultSummary, StoredResult
from reproof.cluster import ledger
from reproof.cluster.reproductions.catalogue import Catalogue, Entry
from reproof.cluster.reproductions.reports import Reproduction, copy_evidence, report_folders, write_reports
from reproof.cluster.reproductions.results import Evidence
from reproof.cluster.reproductions.shelves import Shelf
from reproof.cluster.sessions import PROJECT
from reproof.cluster.stores import local_store
from reproof.core.documents import suggest, validate
from reproof.core.errors import InputError
from reproof.core.paths import PathLike
from reproof.papers.records import OpenEvidence
from reproof.papers.reviews import Opinion, Policy, Standing


class Results(ABC):
    @abstractmethod
    def results(self, *, paper: str | None = None, standing: Standing | None = None) -> Iterator[ResultSummary]:
        """Oldest first."""

    @abstractmethod
    def history(self, digest: str) -> Iterator[ResultSummary]:
        """What the result is based on, and what that is based on."""

    @abstractmethod
    def result(self, digest: str) -> StoredResult: ...

    @abstractmethod
    def policy(self) -> Policy: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _evidence(self, stored: StoredResult) -> OpenEvidence: ...

    @abstractmethod
    def _record(self, digest: str, opinion: Opinion) -> ResultSummary: ...

    @abstractmethod
    def _keep(self, policy: Policy) -> Policy: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def download(self, digest: str, output: PathLike | None = None) -> Reproduction:
        """Write the reports, with the evidence that they link to, into the paper's folder under `output`."""
        stored = self.result(digest)
        [folder] = report_folders([stored.result.paper], output)
        return self.write(stored, folder)

    def write(self, stored: StoredResult, folder: Path | None) -> Reproduction:
        return write_reports(stored.result, stored.bundle, self._evidence(stored), folder, stored.review)

    def save_evidence(self, digest: str, sha256: str, file: PathLike) -> None:
        """Write one log, output, lock or patch of the result, however large, to a new file."""
        if not (path := Path(file)).parent.is_dir() or os.path.lexists(path):
            raise InputError(f"{path}: name a new file in a folder that exists")
        try:
            copy_evidence(self._evidence(self.result(digest)), sha256, path)
        except FileNotFoundError:
            raise NotFound(f"the result has no evidence {sha256[:80]!r}; copy a digest from its report") from None
        except PermissionError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}; name another file") from None

    def review(
        self,
        digest: str,
        decision: Literal["approve", "reject"],
        *,
        of: str = "result",
        comment: str | None = None,
        figures: Mapping[str, str] | None = None,
    ) -> ResultSummary:
        """`of` is "result", "plan", or the path of a patch or a launcher."""
        items = {item.name: item for item in self.result(digest).review.items}
        if of not in items:
            raise InputError(f"the result has no {of!r} to review; {suggest(of, items)}")
        fields = {"subject": items[of].subject, "digest": items[of].digest, "decision": decision, "comment": comment}
        return self._record(digest, validate(Opinion, {**fields, "figures": dict(figures or {})}, "review"))

    def set_policy(self, *, plan: int | None = None, patch: int | None = None, result: int | None = None) -> Policy:
        """How many people other than the submitter must review each. What is left out stays as it is."""
        given = {"plan": plan, "patch": patch, "result": result}
        changes = {name: count for name, count in given.items() if count is not None}
        return self._keep(validate(Policy, self.policy().model_dump() | changes, "policy"))


class LocalResults(Results):
    """A result here has no submitter, so its user may review it, under their login name."""

    def __init__(self) -> None:
        self._catalogue = Catalogue(local_store(), PROJECT)

    def results(self, *, paper: str | None = None, standing: Standing | None = None) -> Iterator[ResultSummary]:
        found = self._catalogue.stored([entry for entry in self._catalogue.entries() if paper in (None, entry.paper)])
        return (ResultSummary.of(each) for each in found if standing in (None, each.review.standing))

    def history(self, digest: str) -> Iterator[ResultSummary]:
        return map(ResultSummary.of, self._catalogue.stored(self._catalogue.history(self._entry(digest).digest)))

    def result(self, digest: str) -> StoredResult:
        found = self._catalogue.find(self._entry(digest).digest)
        return StoredResult.of(found)

    def policy(self) -> Policy:
        return self._catalogue.policy()

    def close(self) -> None:
        """It holds nothing open."""

    def _entry(self, digest: str) -> Entry:
        try:
            return self._catalogue.entry(digest)
        except ledger.NotFound:
            fix = "see `reproof results`, or set REPROOF_URL if it is on a server"
            raise NotFound(f"there is no local result {digest[:80]!r}; {fix}") from None

    def _evidence(self, stored: StoredResult) -> OpenEvidence:
        return Evidence.of(Shelf(self._catalogue.store, PROJECT, Tenant()), stored.bundle).open

    def _record(self, digest: str, opinion: Opinion) -> ResultSummary:
        return ResultSummary.of(self._catalogue.review(digest, opinion, getpass.getuser(), approver=False))

    def _keep(self, policy: Policy) -> Policy:
        self._catalogue.set_policy(policy, getpass.getuser())
        return policy
