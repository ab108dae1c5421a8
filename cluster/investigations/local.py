"""Investigations and verifications on a session's own queue."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from reproof.cluster.bundles import Bundle, archived, local_path, read_bundle
from reproof.cluster.investigations import folders
from reproof.cluster.investigations.intake import investigate_job, verify_job
from reproof.cluster.jobs import JobSpec, to_ledger
from reproof.cluster.ledger import LedgerError
from reproof.cluster.stores import local_store
from reproof.core.digests import digest_bytes
from reproof.core.errors import StageError
from reproof.core.paths import PathLike
from reproof.workflows.investigation.questions import Asked, ask
from reproof.workflows.investigation.results import Investigation
from reproof.workflows.repairs.diffs import read_patch
from reproof.workflows.repairs.results import Verification

if TYPE_CHECKING:
    from reproof.cluster.sessions import Session


def investigate(session: "Session", bundle: PathLike, output: PathLike | None, asked: Asked) -> Investigation:
    questions, folder = ask(asked), folders.claim(output)
    return folders.investigation(examine(session, bundle, lambda read: investigate_job(read, questions)), folder)


def verify(session: "Session", bundle: PathLike, patch: PathLike, seconds: float | None) -> Verification:
    text = read_patch(Path(patch))
    # In a plain process, a patch could pass by reading the holdouts, or by importing from the old environment.
    with session.isolating(bundle, unless_declined=True):
        return folders.verification(examine(session, bundle, lambda read: verify_job(read, text, seconds)))


def examine(session: "Session", bundle: PathLike, job_for: Callable[[Bundle], JobSpec]) -> Path:
    """Run one job on a bundle, and give its evidence. The same job is resumed if it was interrupted."""
    from reproof.cluster.sessions import PROJECT

    context, store = session.context(), local_store()
    read = read_bundle(local_path(bundle), context.tenant(PROJECT).blobs)
    job = to_ledger(job_for(read))
    try:
        with archived(Path(bundle)) as archive:
            if archive != store.path(PROJECT, read.digest):
                store.put(PROJECT, read.digest, archive)
        (status,) = session.dispatch([job], digest_bytes(job.spec.encode()), {"contract": job.name}, context)
    except (LedgerError, OSError) as error:
        raise StageError(job.kind, str(error)) from None
    if not status.evidence:
        stage, _, cause = (status.cause or "").partition(": ")
        raise folders.failure(StageError(stage, cause) if cause else StageError(job.kind, status.state))
    return store.path(PROJECT, status.evidence)
