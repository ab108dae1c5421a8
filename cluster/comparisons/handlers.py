"""What is done for the two kinds of job of a comparison."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

from pydantic import TypeAdapter

from reproof.cluster import outputs
from reproof.cluster.contexts import Context, Outcome, resolver
from reproof.cluster.jobs import ComparisonJob, TrialsJob
from reproof.cluster.ledger import JobState, JobStatus
from reproof.cluster.results import Brief, whole_or_brief
from reproof.cluster.stores import Store
from reproof.cluster.tenures import Tenure
from reproof.core.errors import StageError
from reproof.core.progress import Progress
from reproof.core.scratch import scratch_folder
from reproof.search.comparisons.trials import Trial
from reproof.search.searches import Options, Search, SearchSpec
from reproof.search.trials.designs import Block
from reproof.search.verdicts import Verdict

RESULT = "comparison.json"
_ROWS = "trials.json"
_TRIALS = TypeAdapter(list[Trial], config={"defer_build": True})
_LONGEST_CAUSE = 1000


def play(job: TrialsJob, tenure: Tenure, context: Context) -> Outcome:
    from reproof.cluster.comparisons.dealer import Dealer

    def announce(stage: str, played: int = 0) -> None:
        tenure.progress = Progress(job.name, stage, played, job.block.size)
        context.progress(tenure.progress)

    project = tenure.lease.project
    tenant, (loaded, root) = context.tenant(project), context.load(project, job)
    contract = loaded.contract.model_copy(update={"budget": job.contract.budget})
    search = Search(SearchSpec.of(contract, loaded.source, Options(), tenant.blobs))
    announce("build")
    locks = context.site.locks(tenant, resolver(loaded, root), tenure.check)
    announce("start")
    with context.site.crew(tenant, search, locks, tenure.check, min(context.at_once, job.workers)) as crew:
        if errors := crew.ready[0].load_errors:
            causes = "; ".join(f"{side}: {error}" for side, error in errors.items())
            raise StageError("load", f"the target does not load ({causes})")
        trials = Dealer(job, tenure, crew, lambda played: announce("trials", played)).run()
    with scratch_folder() as folder:
        Path(folder, _ROWS).write_bytes(_TRIALS.dump_json(trials))
        evidence = outputs.keep(context.store, project, folder)
    summary = f"{sum(trial.found for trial in trials):,} of {len(trials):,} trials found a witness."
    return Outcome("played", Brief(name=job.name, summary=summary), evidence)


def gather(job: ComparisonJob, tenure: Tenure, context: Context) -> Outcome:
    from reproof.search.comparisons.analysis import analyse
    from reproof.search.comparisons.files import write_files

    project = tenure.lease.project
    tenure.enter("analyse")
    context.progress(tenure.progress)
    trials = [
        trial
        for block, status in zip(job.blocks, tenure.earlier(), strict=True)
        for trial in _trials(block, status, context.store, project)
    ]
    result = analyse(trials)
    tenure.check()
    with scratch_folder() as folder:
        write_files(result, trials, folder)
        Path(folder, RESULT).write_text(result.to_json() + "\n", encoding="utf-8")
        evidence = outputs.keep(context.store, project, folder)
    verdict = Verdict.INCOMPLETE if result.exit_status else "compared"
    return Outcome(verdict, whole_or_brief(result, job.name, f"Too large to list here; see {RESULT}."), evidence)


def _trials(block: Block, status: JobStatus, store: Store, project: str) -> Iterator[Trial]:
    """A job that failed gives none of its trials, since those that it had finished may be just the quick ones."""
    if status.state == JobState.DONE and status.evidence:
        with store.local(project, status.evidence) as path, zipfile.ZipFile(path) as archive:
            yield from _TRIALS.validate_json(archive.read(_ROWS))
    else:
        cause = (status.cause or status.state)[:_LONGEST_CAUSE]
        yield from (block.trial(at, verdict=Verdict.INCOMPLETE, cause=cause) for at in range(block.size))
