"""A report that can leave the team. It is built from an allow-list: no text from a bundle is copied and then cleaned.

Each field is a number, one of a fixed set of words, or the name or version of something published.
"""

import builtins
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from packaging.utils import canonicalize_name

from reproof.core.locks import Lock
from reproof.core.models import Model
from reproof.core.pages import render
from reproof.core.programs import Digest
from reproof.core.protocols import SIDES
from reproof.search.contracts.model import Contract
from reproof.search.reports import Case, Report, SearchResult
from reproof.search.verdicts import Verdict
from reproof.search.wording import Line, layout, short
from reproof.workflows.investigation.changes import changes_between
from reproof.workflows.investigation.results import Change, Checkpoint, Culprit, Investigation

NOTICE = "This report is redacted, and cannot be replayed. Only whoever holds the bundle can check it."
# A local label, as in 1.0+team.secret, is left out.
_VERSION = re.compile(r"\d{1,8}(\.\d{1,8}){0,4}((a|b|rc|\.post|\.dev)\d{1,10})*(?=$|[+ ])")
_DTYPES = {np.dtype(code).name for code in np.typecodes["All"]} | {"float", "int", "complex", "list", "tuple", "dict"}
_ERRORS = {name for name, kind in vars(builtins).items() if isinstance(kind, type) and issubclass(kind, BaseException)}
_FAILURES = ("raised", "crashed", "timed out", "out of memory")
_PRIVATE = {"variable": "a variable", "resources": "the resources", "environment": "the whole environment"}


class SharedChange(Model):
    name: str
    """Or what kind of thing it is, if it is not known to be public."""
    old: str | None = None
    new: str | None = None
    first_release: str | None = None
    previous_release: str | None = None
    skipped_releases: int = 0
    """How many between the two could not be tried."""


class SharedFinding(Model):
    old_failure: str | None
    new_failure: str | None
    """How it failed, with the type of the exception if that is one of Python's own."""
    relative_difference: float | None
    """To two digits."""
    input: dict[str, Any] | None = None
    old: bool | int | float | None = None
    new: bool | int | float | None = None
    """Only if inputs were asked for, and the results only if they are single numbers."""


class SharedCheckpoint(Model):
    differs: tuple[Literal["value", "dtype", "shape", "reached"], ...]
    old_dtype: str | None
    new_dtype: str | None


class SharedExperiment(Model):
    kind: Literal["hold", "variables", "threads", "substitute"]
    gone: bool | None


class SharedReport(Report):
    format: Literal[1] = 1
    notice: str = NOTICE
    replayable: Literal[False] = False
    digest: Digest
    verdict: Verdict
    changes: tuple[SharedChange, ...]
    findings: tuple[SharedFinding, ...]
    evaluations: int | None = None
    """Of the search. The fields after it come from an investigation."""
    recurred: bool | None = None
    culprits: tuple[SharedChange, ...] = ()
    companions: tuple[SharedChange, ...] = ()
    checkpoint: SharedCheckpoint | None = None
    experiments: tuple[SharedExperiment, ...] = ()
    nearer_to_reference: Literal["old", "new", "neither"] | None = None

    def __str__(self) -> str:
        lines: list[Line] = [f"Shared report: {self.verdict}", self.notice]
        for name, rows in self._sections():
            lines += ["", name, *rows]
        return layout(iter(lines))

    def html(self) -> str:
        return render(Path(__file__).with_name("shared.html.tmpl"), report=self, sections=list(self._sections()))

    def _sections(self) -> Iterator[tuple[str, list[Line]]]:
        for number, finding in enumerate(self.findings, 1):
            yield f"Finding {number}", list(_finding_lines(finding))
        if self.culprits:
            roles = {"culprit": self.culprits, "only with": self.companions}
            yield "Blame", [(role, _change_text(change)) for role, changes in roles.items() for change in changes]
        rows: list[Line] = [("witness", "it did not recur, so nothing was examined")] * (self.recurred is False)
        if step := self.checkpoint:
            dtypes = f" ({step.old_dtype} to {step.new_dtype})" * bool(step.old_dtype and step.new_dtype)
            how = (
                "is reached on one side only"
                if "reached" in step.differs
                else f"differs in {' and '.join(step.differs)}"
            )
            rows.append(("checkpoint", f"the first one {how}{dtypes}"))
        effects = {True: "the change goes away", False: "the change stays", None: "could not tell"}
        rows += [("experiment", f"{each.kind}: {effects[each.gone]}") for each in self.experiments]
        rows += [("reference", f"nearer: {self.nearer_to_reference}")] * bool(self.nearer_to_reference)
        if rows:
            yield "Investigation", rows
        rows = [("differs", _change_text(change)) for change in self.changes]
        rows += [] if self.evaluations is None else [("search", f"{self.evaluations:,} evaluations")]
        yield "Record", [*rows, ("bundle", self.digest)]


def _change_text(change: SharedChange) -> str:
    versions = f" {change.old or '?'} -> {change.new or '?'}" * bool(change.old or change.new)
    release = f"; it comes with {change.first_release}, and not with {change.previous_release}"
    release += f"; {change.skipped_releases} between them could not be tried" * bool(change.skipped_releases)
    return change.name + versions + release * bool(change.first_release)


def _finding_lines(finding: SharedFinding) -> Iterator[Line]:
    values = "\n".join(f"{name} = {short(value)}" for name, value in (finding.input or {}).items())
    yield "input", values or "withheld"
    for side in SIDES:
        result = getattr(finding, side)
        yield side, getattr(finding, f"{side}_failure") or ("withheld" if result is None else repr(result))
    if finding.relative_difference is not None:
        yield "difference", f"{finding.relative_difference:g} of the larger value"


def share_search(
    digest: str,
    contract: Contract,
    locks: Mapping[str, Lock],
    result: SearchResult,
    *,
    inputs: bool,
    public: Collection[str],
) -> SharedReport:
    return SharedReport(
        digest=digest,
        verdict=result.verdict,
        changes=_changes(changes_between(contract, locks), public),
        findings=tuple(_finding(case, inputs) for case in (*result.witnesses, *result.breaks)),
        evaluations=result.evaluations,
    )


def share_investigation(result: Investigation, *, inputs: bool, public: Collection[str]) -> SharedReport:
    return SharedReport(
        digest=result.digest,
        verdict=result.verdict,
        changes=_changes(result.changes, public),
        findings=(_finding(result.witness, inputs),),
        recurred=result.recurred,
        culprits=_changes(result.blame.culprits, public),
        companions=_changes([change for change in result.changes if change.name in result.blame.companions], public),
        checkpoint=share_checkpoint(first) if (first := result.checkpoints.first) else None,
        experiments=tuple(SharedExperiment(kind=e.kind, gone=e.gone) for e in result.interventions.experiments),
        nearer_to_reference=result.reference.nearer,
    )


def _changes(changes: Sequence[Change], public: Collection[str]) -> tuple[SharedChange, ...]:
    """Those that are withheld come last, since their place in the alphabet says something of their names."""
    named, withheld, also = [], [], set(map(canonicalize_name, public))
    for change in changes:
        if change.kind in _PRIVATE or not (change.public or change.name in also):
            withheld.append(SharedChange(name=_PRIVATE.get(change.kind, "a private package")))
            continue
        fields = ("old", "new", "first_release", "previous_release") if isinstance(change, Culprit) else SIDES
        versions = {field: _VERSION.match(getattr(change, field) or "") for field in fields}
        shown: dict[str, Any] = {field: found and found[0] for field, found in versions.items()}
        skipped = len(change.skipped_releases) if isinstance(change, Culprit) else 0
        named.append(SharedChange(name=change.name, skipped_releases=skipped, **shown))
    return (*named, *sorted(withheld, key=lambda change: change.name))


def _finding(case: Case, inputs: bool) -> SharedFinding:
    relative, difference = None, case.difference
    if difference and difference.absolute and all(isinstance(v, int | float) for v in (difference.old, difference.new)):
        relative = float(f"{difference.absolute / max(abs(difference.old), abs(difference.new)):.2g}")
    asked: dict[str, Any] = {side: value for side in SIDES if isinstance(value := getattr(case, side), int | float)}
    asked["input"] = case.input
    return SharedFinding(
        old_failure=_failure(case.old_error),
        new_failure=_failure(case.new_error),
        relative_difference=relative if relative is None or math.isfinite(relative) else None,
        **(asked if inputs else {}),
    )


def _failure(error: str | None) -> str | None:
    if error is None:
        return None
    how, kind, *_ = (*error.split(":"), "")
    return "failed" if how not in _FAILURES else f"{how} {kind.strip()}" if kind.strip() in _ERRORS else how


def share_checkpoint(first: Checkpoint) -> SharedCheckpoint:
    old, new = (side.dtype if side and side.dtype in _DTYPES else None for side in (first.old, first.new))
    return SharedCheckpoint(differs=first.differs, old_dtype=old, new_dtype=new)
