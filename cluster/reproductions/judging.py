"""The last steps: judge each claim from its runs, and put the paper's result together."""

from reproof.actors.runs.orders import LOCK
from reproof.cluster.contexts import Outcome
from reproof.cluster.reproductions.catalogue import Catalogue
from reproof.cluster.reproductions.dossiers import BESIDE
from reproof.cluster.reproductions.graphs import SOURCE, Step
from reproof.cluster.reproductions.results import Evidence, Index, keep_result, not_run, run_index
from reproof.cluster.reproductions.steps import Built, Ran, Sourced, Task
from reproof.papers.causes import Cause
from reproof.papers.elsewhere import load_elsewhere
from reproof.papers.fields import Work
from reproof.papers.judging import judge_claim, paper_result
from reproof.papers.records import RunRecord
from reproof.papers.results import ClaimResult, PaperResult, Status
from reproof.search.reports import Report

VERDICTS = {0: "all_reproduced", 1: "differences", 3: "unsettled"}


class Summary(Report):
    """The synthesis's result in the ledger. The whole result is its evidence."""

    paper: str
    digest: str
    """The result's."""
    counts: dict[Work, dict[Status, int]]


def claim(task: Task) -> Outcome:
    task.enter("judge")
    records, evidence = _runs(task)
    judged = judge_claim(task.paper.expansion, task.item, records, evidence.open)
    return task.outcome(judged.status, judged)


def synthesis(task: Task) -> Outcome:
    task.enter("judge")
    paper, shelf = task.paper, task.shelf
    result, index = _of_elsewhere(task) if paper.dossier.elsewhere else _of_jobs(task)
    beside = {digest: (paper.digest, f"{BESIDE}/{name}") for name, digest in paper.dossier.beside.items()}
    bundle = keep_result(result, Evidence(shelf, beside | index))
    Catalogue(shelf.store, shelf.project).add(result, bundle, task.tenure.lease.campaign, task.tenure.submitter())
    verdict = VERDICTS[result.exit_status]
    return Outcome(verdict, Summary(paper=result.paper, digest=result.digest, counts=result.counts), bundle)


def _of_jobs(task: Task) -> tuple[PaperResult, Index]:
    paper, (records, evidence) = task.paper, _runs(task)
    claims = []
    for name in paper.expansion.trials:
        judged = task.result(Step("claim", name), ClaimResult)
        if isinstance(judged, Cause):
            why = {"cause": judged.message, "category": judged.category, "whose": judged.whose}
            judged = judge_claim(paper.expansion, name, {}, evidence.open).model_copy(update=why)
        claims.append(judged)
    index = dict(evidence.index)
    for step in task.after:
        if step.kind == "environment" and isinstance(built := task.result(step, Built), Built):
            index[built.lock.sha256] = built.archive, LOCK
    return paper_result(paper.expansion, records, claims, paper.dossier.beside), index


def _of_elsewhere(task: Task) -> tuple[PaperResult, Index]:
    submitted = load_elsewhere(task.folder()[0] / (task.paper.dossier.elsewhere or ""), task.paper.plan)
    archive = task.shelf.pack(submitted.files)
    index = {digest: (archive, digest) for digest in submitted.files}
    return submitted.judge(task.paper.dossier.beside, Evidence(task.shelf, index).open), index


def _runs(task: Task) -> tuple[dict[str, RunRecord], Evidence]:
    records: dict[str, RunRecord] = {}
    index: Index = {}
    if isinstance(sourced := task.result(SOURCE, Sourced), Sourced) and sourced.reported:
        index |= {digest: (sourced.reported, digest) for digest in sourced.shipped}
    for step in (step for step in task.after if step.kind == "experiment"):
        if isinstance(ran := task.result(step, Ran), Cause):
            records[step.item] = not_run(task.paper.expansion.runs[step.item], ran)
        else:
            records[step.item] = ran.record
            index |= run_index(ran.record, ran.archive or "")
    return records, Evidence(task.shelf, index)
