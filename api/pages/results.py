"""What a page shows of each kind of result. It is drawn anew from the result: stored HTML is never shown."""

import json
import math
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from markupsafe import Markup

from reproof.api.models import Campaign, Job
from reproof.api.pages.visits import Visit
from reproof.api.routes.campaigns import list_campaigns
from reproof.cluster.comparisons.handlers import RESULT as COMPARISON
from reproof.cluster.investigations.handlers import INVESTIGATION, VERIFICATION
from reproof.cluster.uploads import Uploads
from reproof.core.pages import parts
from reproof.search import wording
from reproof.search.reports import Case, ReplayResult, SearchResult
from reproof.workflows.investigation.results import Investigation
from reproof.workflows.repairs.results import Verification

_FOLLOW_UPS = 20
# Plots take most of a second, and evidence never changes. Only a job of the visitor's project leads to an entry.
_kept = lru_cache(32)


@dataclass(frozen=True)
class Shown:
    template: str
    """Under `results/`."""
    values: dict[str, Any]
    live: bool = False
    """Whether it will change by itself."""


def _member(uploads: Uploads, project: str, evidence: str | None, name: str) -> bytes:
    with uploads.open_bundle(project, evidence or "") as file:
        return zipfile.ZipFile(file).read(name)


def _stored(visit: Visit, job: Job, name: str) -> bytes:
    return _member(visit.caller.service.uploads, visit.caller.project, job.evidence, name)


def _margins(case: Case) -> dict[str, float] | None:
    """Where each side lies from -1 to 1, with the threshold at 0. Only if the threshold is what parts them."""
    old, new = case.old_margin, case.new_margin
    if (
        old is None
        or new is None
        or not math.isfinite(old - new)
        or old == new
        or min(old, new) > 0
        or max(old, new) < 0
    ):
        return None
    return {"old": old / max(abs(old), abs(new)), "new": new / max(abs(old), abs(new))}


_OF_CASES = {"wording": wording, "margins": _margins}


@_kept
def _investigated(
    uploads: Uploads, project: str, evidence: str, part: Literal["plots", "causes"]
) -> tuple[Investigation, Markup]:
    from reproof.workflows.investigation.page import page

    result = Investigation.model_validate(json.loads(_member(uploads, project, evidence, INVESTIGATION)))
    return result, parts(page(result, part))[1]


@_kept
def _compared(uploads: Uploads, project: str, evidence: str) -> Markup:
    from reproof.search.comparisons.page import page
    from reproof.search.comparisons.results import ComparisonResult

    return parts(page(ComparisonResult.model_validate_json(_member(uploads, project, evidence, COMPARISON))))[1]


def searched(visit: Visit, result: SearchResult, digest: str | None) -> Shown:
    """With what later jobs have found out about its bundle."""
    caller = visit.caller
    later: list[tuple[Campaign, Job]] = [
        (campaign, Job.of(caller.ledger.job(caller.project, campaign.id, 0), str))
        for campaign in (list_campaigns(caller, bundle=digest, limit=_FOLLOW_UPS).items if digest else ())
    ]
    values = {"result": result, "digest": digest, "later": later, "investigation": None, **_OF_CASES}
    for _, job in later:
        if job.kind == "investigate" and job.evidence:
            where = caller.service.uploads, caller.project, job.evidence
            found, plots = _investigated(*where, "plots")
            if found.digest == digest:
                causes = _investigated(*where, "causes")[1]
                values |= {"investigation": found, "investigated": job.evidence, "plots": plots, "causes": causes}
                break
    return Shown("search", values, any(not campaign.state.ended for campaign, _ in later))


def _search(visit: Visit, job: Job) -> Shown:
    return searched(visit, SearchResult.model_validate({**(job.result or {}), "bundle": None}), job.evidence)


def _replay(visit: Visit, job: Job) -> Shown:
    return Shown("replay", {"result": ReplayResult.model_validate(job.result), **_OF_CASES})


def _investigation(visit: Visit, job: Job) -> Shown:
    where = visit.caller.service.uploads, visit.caller.project, job.evidence or ""
    (result, plots), causes = _investigated(*where, "plots"), _investigated(*where, "causes")[1]
    return Shown("investigation", {"result": result, "plots": plots, "causes": causes, **_OF_CASES})


def _verification(visit: Visit, job: Job) -> Shown:
    result = Verification.model_validate(json.loads(_stored(visit, job, VERIFICATION)))
    return Shown("repair", {"result": result, "patch": _stored(visit, job, "repair.patch").decode(), **_OF_CASES})


def _comparison(visit: Visit, job: Job) -> Shown:
    report = _compared(visit.caller.service.uploads, visit.caller.project, job.evidence or "")
    files = ("report.html", "trials.csv", "summary.csv", "pairs.csv", COMPARISON)
    return Shown("report", {"report": report, "files": files})


def _paper(visit: Visit, job: Job) -> Shown:
    from reproof.api.pages.papers import reproduced

    return reproduced(visit, (job.result or {})["digest"])


VIEWS: dict[str, Callable[[Visit, Job], Shown]] = {
    "search": _search,
    "replay": _replay,
    "investigate": _investigation,
    "verify": _verification,
    "comparison": _comparison,
    "synthesis": _paper,
}


def result_of(visit: Visit, job: Job) -> Shown | None:
    if job.result is None:
        return None
    if job.kind in VIEWS and (job.evidence or job.kind in ("search", "replay")) and job.verdict != "hindered":
        return VIEWS[job.kind](visit, job)
    return Shown("plain", {"text": json.dumps(job.result, indent=2, ensure_ascii=False)})
