"""What one step of a paper is given, and what it hands on to those after it."""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from reproof.cluster.contexts import Context, Outcome
from reproof.cluster.jobs import Tree
from reproof.cluster.ledger import JobStatus
from reproof.cluster.reproductions.dossiers import paper_of
from reproof.cluster.reproductions.graphs import Step
from reproof.cluster.reproductions.jobs import PaperJob
from reproof.cluster.reproductions.shelves import Shelf
from reproof.cluster.tenures import Tenure
from reproof.cluster.trees import Trees
from reproof.core.models import Model
from reproof.core.programs import Digest
from reproof.core.progress import Progress
from reproof.papers.causes import Category, Cause, Whose
from reproof.papers.records import File, RunRecord
from reproof.search.reports import Report

M = TypeVar("M", bound=Model)

# A longer result goes into the store, so that the ledger stays small.
_LONGEST_INLINE = 32 << 10
_LONGEST_MESSAGE = 4000
_VALUE = "value.json"


class Sourced(Model):
    archive: Digest
    """With its patches and launchers."""
    commit: str | None = None
    reported: Digest | None = None
    """An archive of the results that the authors shipped, each under its own digest."""
    shipped: tuple[Digest, ...] = ()
    lacking: tuple[str, ...] = ()
    """The first of the commit's links, submodules and Git LFS files that the archive does not hold."""


class Built(Model):
    archive: Digest
    lock: File
    digest: Digest
    """What the lock says, as `Lock.digest`."""
    blobs: tuple[Digest, ...]


class Frozen(Model):
    digest: Digest
    archive: Digest | None = None
    """None for a volume."""


class Ran(Model):
    record: RunRecord
    archive: Digest | None = None
    """Its logs and outputs."""


A = TypeVar("A", Sourced, Frozen, Ran)


class Handed(Report):
    """A job's result in the ledger. It has one of the three."""

    value: dict[str, Any] | None = None
    stored: Digest | None = None
    cause: Cause | None = None


class Hindered(Exception):
    """The step has no result. That is a finding about the paper, and no failure of the job."""

    def __init__(self, cause: Cause, evidence: str | None = None) -> None:
        self.cause, self.evidence = cause, evidence


def cause_of(category: Category, whose: Whose, message: str) -> Cause:
    if len(message) > _LONGEST_MESSAGE:
        message = f"{message[: _LONGEST_MESSAGE // 2]}…{message[-_LONGEST_MESSAGE // 2 :]}"
    return Cause(category=category, whose=whose, message=message.encode(errors="replace").decode())


def unfinished(job: str, state: str, cause: str | None) -> Cause:
    message = f"the job {job!r} is {state}" + (f": {cause}" if cause else "")
    return cause_of("cancelled", "nobody", message) if state == "cancelled" else cause_of("other", "platform", message)


def shortcoming(job: str, state: str, cause: str | None, result: Mapping[str, Any] | None) -> str | None:
    """Why a job of a build did not do its work, if it did not."""
    found = Handed.model_validate(result).cause if result else unfinished(job, state, cause)
    return found.message if found else None


def unwrapped(result: str, model: type[M], shelf: Shelf) -> M | Cause:
    handed = Handed.model_validate_json(result)
    if handed.stored:
        return model.model_validate_json(shelf.read(handed.stored, _VALUE))
    return handed.cause or model.model_validate(handed.value)


class Task:
    def __init__(self, job: PaperJob, tenure: Tenure, context: Context) -> None:
        self.item, self.tenure, self.context = job.item, tenure, context
        self.shelf = Shelf(context.store, tenure.lease.project, context.tenant(tenure.lease.project))
        self.paper = paper_of(job.dossier, self.shelf)
        self.after = self.paper.graph.after[Step(job.kind, job.item)]

    def enter(self, stage: str) -> None:
        self.tenure.enter(stage)
        if stage == "run":  # No other stage makes room for the dispatcher's next claim.
            self.context.progress(Progress(self.paper.plan.paper.id, stage))

    @cached_property
    def _earlier(self) -> dict[Step, JobStatus]:
        return dict(zip(self.after, self.tenure.earlier(), strict=True))

    def result(self, step: Step, model: type[M]) -> M | Cause:
        if (status := self._earlier[step]).result:
            return unwrapped(status.result, model, self.shelf)
        return unfinished(status.name, status.state, status.cause)

    def needed(self, step: Step, model: type[M]) -> M:
        if isinstance(result := self.result(step, model), Cause):
            raise Hindered(result)
        return result

    def recalled(self, memo: str, model: type[A]) -> A | None:
        """What an earlier job of this project handed on under the key, if its archive is still in the store."""
        with suppress(FileNotFoundError):
            found = self.tenure.recall(memo)
            result = unwrapped(found.result, model, self.shelf) if found else None
            if isinstance(result, model) and result.archive and self.shelf.has(result.archive):
                return result
        return None

    def folder(self) -> tuple[Path, Path | None]:
        """Where the plan's own paths start, and the folder that they may not leave."""
        dossier = self.paper.dossier
        root = Trees(self.shelf.store).root(self.shelf.project, Tree(archive=dossier.tree)) if dossier.tree else None
        return root / dossier.folder if root else Path(dossier.folder), root

    def outcome(self, verdict: str, value: Model, evidence: str | None = None, memo: str | None = None) -> Outcome:
        text = value.model_dump_json(exclude_defaults=True)
        if len(text) > _LONGEST_INLINE:
            return Outcome(verdict, Handed(stored=self.shelf.pack({_VALUE: text.encode()})), evidence, memo)
        return Outcome(verdict, Handed(value=json.loads(text)), evidence, memo)
