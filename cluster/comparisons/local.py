"""A comparison on a session's own queue."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from reproof.cluster.comparisons import folders
from reproof.cluster.comparisons.graphs import gathering_job, trials_jobs
from reproof.cluster.jobs import to_ledger
from reproof.cluster.ledger import LedgerError
from reproof.core.digests import digest_json
from reproof.core.errors import StageError
from reproof.core.home import home
from reproof.core.paths import PathLike
from reproof.search.comparisons.results import ComparisonResult
from reproof.search.contracts.loading import LoadedContract
from reproof.search.searches import Options, SearchSpec
from reproof.search.trials.designs import Design

if TYPE_CHECKING:
    from reproof.cluster.sessions import Session


def compare(
    session: "Session",
    contracts: Sequence[LoadedContract],
    design: Design,
    workers: int,
    output: PathLike | None,
) -> ComparisonResult:
    from reproof.cluster.sessions import PROJECT

    design.check([each.contract.name for each in contracts])
    folder = None if output is None else folders.claim(output)
    by_name = {each.contract.name: each for each in contracts}
    context = session.context(lambda _, job: (by_name[job.name], None))
    # A spec's contract holds no credentials. The environments are read from `by_name`, which is never stored.
    specs = [SearchSpec.of(each.contract, each.source, Options(), context.tenant(PROJECT).blobs) for each in contracts]
    parts = [job for spec in specs for job in trials_jobs(spec.contract, design, workers)]
    jobs = [*map(to_ledger, parts), gathering_job({at: job.block for at, job in enumerate(parts)})]
    # A job that has ended is not looked at again, so the key covers all that its trials depend on.
    written = [[each.contract.model_dump_json(), str(each.folder), each.source.model_dump_json()] for each in contracts]
    key = digest_json([design.model_dump_json(), workers, written])
    # Each job can use all the workers, unless they outnumber its trials.
    most = max(1, workers // parts[0].block.size)
    try:
        last = session.dispatch(jobs, key, {"compare": ",".join(design.strategies)[:256]}, context, most)[-1]
        if not last.evidence:
            raise StageError("compare", last.cause or last.state)
        with context.store.local(PROJECT, last.evidence) as archive:
            return folders.fill(folder or home() / "comparisons" / last.evidence[:16], archive)
    except (LedgerError, OSError) as error:
        raise StageError("compare", str(error)) from None
