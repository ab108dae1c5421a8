"""What a page shows of each kind of result. It is drawn anew from the result: stored HTML is never shown."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from typing import Any, Literal
from urllib.parse import quote

from markupsafe import Markup

from reproof.api.callers import Caller
from reproof.api.models import Campaign, Job
from reproof.api.pages.panels import Panel, digest_of_job, panel, witnesses_panel
from reproof.api.pages.visits import Visit
from reproof.api.routes.campaigns import list_campaigns
from reproof.audit.repos import outputs as audits
from reproof.audit.repos.results import RepoAudit
from reproof.cluster.comparisons.handlers import RESULT as COMPARISON
from reproof.cluster.handlers import BuildResult
from reproof.cluster.investigations.handlers import INVESTIGATION, VERIFICATION
from reproof.cluster.ledger import NotFound
from reproof.cluster.reviews import folders as reviews
from reproof.cluster.uploads import Uploads
from reproof.core.outlines import Block, Facts, Heading, Item, Paragraph, as_page, grid, section
from reproof.core.pages import parts
from reproof.search import wording
from reproof.search.reports import Case, ReplayResult, SearchResult
from reproof.workflows.investigation.results import Investigation
from reproof.workflows.repairs.results import Verification
from reproof.workflows.reviews.outline import outline as review_outline
from reproof.workflows.reviews.outputs import OUTPUTS

_FOLLOW_UPS, _OLDER = 20, 200
_IN_THE_LEDGER = ("search", "build", "replay", "repo-audit")
"""The other kinds are shown from their evidence."""
# Plots take most of a second, and evidence never changes. Only a job of the visitor's project leads to an entry.
_kept = lru_cache(32)


@dataclass(frozen=True)
class Shown:
    template: str
    """Under `results/`."""
    values: dict[str, Any]
    waiting: bool = False
    """Whether it shows campaigns that have not ended."""
    assistant: Panel | None = None

    @property
    def live(self) -> bool:
        """Whether it will change by itself."""
        return self.waiting or bool(self.assistant and self.assistant.live)


def _stored(visit: Visit, job: Job, name: str) -> bytes:
    return visit.caller.service.uploads.member(visit.caller.project, job.evidence or "", name)


def _downloads(visit: Visit, job: Job, names: Iterable[str]) -> dict[str, str]:
    return {name: f"{visit.base}/evidence/{job.evidence}/{quote(name)}" for name in names}


def _margins(case: Case) -> dict[str, float] | None:
    """Where each side lies from -1 to 1, with the threshold at 0. Only if the threshold is what parts them."""
    old, new, apart = case.old_margin, case.new_margin, case.difference and case.difference.absolute
    if old is None or new is None or not apart or not min(old, new) <= 0 <= max(old, new):
        return None
    # Each margin is from its own nearest threshold, and there may be several.
    if not (math.isfinite(apart) and math.isclose(abs(old - new), apart, rel_tol=1e-3)):
        return None
    return {"old": old / max(abs(old), abs(new)), "new": new / max(abs(old), abs(new))}


_OF_CASES = {"wording": wording, "margins": _margins}


@_kept
def _investigated(
    uploads: Uploads, project: str, evidence: str, part: Literal["plots", "causes"]
) -> tuple[Investigation, Markup]:
    from reproof.workflows.investigation.page import page

    result = Investigation.model_validate(json.loads(uploads.member(project, evidence, INVESTIGATION)))
    return result, parts(page(result, part))[1]


@_kept
def _compared(uploads: Uploads, project: str, evidence: str) -> tuple[str, Markup]:
    from reproof.search.comparisons.page import page
    from reproof.search.comparisons.results import ComparisonResult
    from reproof.search.comparisons.wording import conclusion

    result = ComparisonResult.model_validate_json(uploads.member(project, evidence, COMPARISON))
    return conclusion(result), parts(page(result, concluded=False))[1]


def _examining(caller: Caller, campaign: Campaign, digest: str | None) -> list[Job | None]:
    """Those of its first jobs that have a result about this bundle."""
    jobs = [Job.of(job, str) for job in caller.ledger.jobs(caller.project, campaign.id, limit=_FOLLOW_UPS).items]
    return [
        job for job in jobs if job.result and job.result.get("digest", digest if campaign.jobs == 1 else None) == digest
    ]


def _older(caller: Caller, digest: str | None) -> Iterator[Job | None]:
    """A few notes make so many campaigns that the investigation is no longer among the latest."""
    for campaign in list_campaigns(caller, kind="investigate", bundle=digest, limit=_OLDER).items:
        yield from _examining(caller, campaign, digest)


def searched(visit: Visit, result: SearchResult, digest: str | None) -> Shown:
    """With what later jobs have found out about its bundle."""
    caller = visit.caller
    campaigns = list_campaigns(caller, bundle=digest, limit=_FOLLOW_UPS).items if digest else []
    later = [(campaign, job) for campaign in campaigns for job in _examining(caller, campaign, digest) or [None]]
    values = {"result": result, "digest": digest, "later": later, "investigation": None, **_OF_CASES}
    for job in chain((job for _, job in later), _older(caller, digest) if len(campaigns) == _FOLLOW_UPS else ()):
        # An investigation that ran experiments alone has nothing for this page.
        if job and job.kind == "investigate" and job.evidence and not _only_experiments(job):
            where = caller.service.uploads, caller.project, job.evidence
            found, plots = _investigated(*where, "plots")
            causes = _investigated(*where, "causes")[1]
            values |= {"investigation": found, "investigated": job.evidence, "plots": plots, "causes": causes}
            break
    asking = None
    if digest and (result.witnesses or result.breaks):
        asking = panel(visit, "explain", digest, bundle=digest, investigation=str(values.get("investigated", "")))
    return Shown("search", values, any(not campaign.state.ended for campaign, _ in later), asking)


def _only_experiments(job: Job) -> bool:
    return bool((job.result or {}).get("holdouts", {}).get("status") == "skipped")


def _search(visit: Visit, job: Job) -> Shown:
    return searched(visit, SearchResult.model_validate({**(job.result or {}), "bundle": None}), job.evidence)


def _replay(visit: Visit, job: Job) -> Shown:
    return Shown("replay", {"result": ReplayResult.model_validate(job.result), **_OF_CASES})


def _investigation(visit: Visit, job: Job) -> Shown:
    where = visit.caller.service.uploads, visit.caller.project, job.evidence or ""
    (result, plots), causes = _investigated(*where, "plots"), _investigated(*where, "causes")[1]
    values = {"result": result, "plots": plots, "causes": causes, **_OF_CASES}
    if _only_experiments(job):
        return Shown("investigation", values)
    asking = panel(visit, "explain", result.digest, bundle=result.digest, investigation=job.evidence or "")
    return Shown("investigation", values, assistant=asking)


def _verification(visit: Visit, job: Job) -> Shown:
    result = Verification.model_validate(json.loads(_stored(visit, job, VERIFICATION)))
    return Shown("repair", {"result": result, "patch": _stored(visit, job, "repair.patch").decode(), **_OF_CASES})


def _comparison(visit: Visit, job: Job) -> Shown:
    summary, report = _compared(visit.caller.service.uploads, visit.caller.project, job.evidence or "")
    files = _downloads(visit, job, ("report.html", "trials.csv", "summary.csv", "pairs.csv", COMPARISON))
    return Shown("outline", {"verdict": job.verdict, "summary": summary, "report": report, "files": files})


def _build(visit: Visit, job: Job) -> Shown:
    return Shown("build", {"locks": BuildResult.model_validate(job.result).locks})


def _paper(visit: Visit, job: Job) -> Shown:
    from reproof.api.pages.papers import reproduced

    return reproduced(visit, (job.result or {})["digest"])


def outlined(verdict: str | None, summary: str, blocks: Iterable[Block], files: Mapping[str, str]) -> Shown:
    """The summary leads the page, so the report need not say it again."""
    rest = (
        Facts([fact for fact in block.facts if fact[1].text != summary]) if isinstance(block, Facts) else block
        for block in blocks
        if not (isinstance(block, Paragraph) and block.text == summary)
    )
    report = parts(as_page("", [Heading(1, ""), *rest]))[1]
    return Shown("outline", {"verdict": verdict, "summary": summary, "report": report, "files": files})


def _review(visit: Visit, job: Job) -> Shown:
    with visit.caller.service.uploads.open_bundle(visit.caller.project, job.evidence or "") as file:
        review, drafts = reviews.read(file)
    # A search's witness has no finding of its own where the suite has shown the same change.
    found = (each.result for each in review.searches if each.result)
    bundles = {each.bundle: each.name for each in found if each.bundle and (each.witnesses or each.breaks)}
    bundles |= {each.bundle: each.subject for each in review.findings if each.bundle}
    links = [[Item(links=[(subject, f"{visit.base}/bundles/{digest}")])] for digest, subject in bundles.items()]
    blocks = [*review_outline(review), *section("Witnesses to open", grid(["Search"], links))]
    files = _downloads(visit, job, (*OUTPUTS, *(f"drafts/{name}" for name in drafts)))
    asking = witnesses_panel(visit, bundles) if bundles else None
    return replace(outlined(job.verdict, review.summary, blocks, files), assistant=asking)


def _repository_audit(visit: Visit, job: Job) -> Shown:
    audit, id = RepoAudit.model_validate(job.result), visit.request.path_params["id"]
    address = f"{visit.base}/campaigns/{id}/jobs/{job.index}"
    files = {f"audit.{format}": f"{address}/audit.{format}" for format in ("html", "sarif", "json")}
    shown = outlined(job.verdict, audits.summary(audit), audits.outline(audit), files)
    if not audit.source:
        return shown
    return replace(shown, assistant=panel(visit, "repository", digest_of_job(id, job.index), job=f"{id}/{job.index}"))


VIEWS: dict[str, Callable[[Visit, Job], Shown]] = {
    "search": _search,
    "build": _build,
    "replay": _replay,
    "investigate": _investigation,
    "verify": _verification,
    "comparison": _comparison,
    "synthesis": _paper,
    "review": _review,
    "repo-audit": _repository_audit,
}


def result_of(visit: Visit, job: Job) -> Shown | None:
    if job.result is None:
        return None
    missing = None
    if job.kind in VIEWS and (job.evidence or job.kind in _IN_THE_LEDGER) and job.verdict != "hindered":
        try:
            return VIEWS[job.kind](visit, job)
        except NotFound as error:
            missing = str(error)
    return Shown("plain", {"text": json.dumps(job.result, indent=2, ensure_ascii=False), "missing": missing})
