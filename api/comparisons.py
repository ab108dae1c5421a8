"""A comparison's result and files, fetched from a server."""

import zipfile
from typing import TYPE_CHECKING

from reproof.cluster.comparisons import folders
from reproof.cluster.comparisons.handlers import RESULT
from reproof.core.errors import InputError, StageError
from reproof.core.paths import PathLike
from reproof.core.scratch import scratch_folder
from reproof.search.comparisons.results import ComparisonResult

if TYPE_CHECKING:
    from reproof.api.client import Client


def fetch(client: "Client", campaign: str, output: "PathLike | None") -> ComparisonResult:
    job = next((job for job in client.jobs(campaign) if job.kind == "comparison"), None)
    if job is None:
        raise InputError(f"campaign {campaign} is no comparison; see `reproof status {campaign} --jobs`")
    status = client.status(campaign)
    if not job.evidence:
        cause = status.cause or job.cause or "wait until it has ended"
        raise StageError("compare", f"campaign {campaign} is {status.state}, and has no result: {cause}")
    with scratch_folder() as scratch:
        archive = client.download(job.evidence, scratch)
        if output is not None:
            return folders.fill(folders.claim(output), archive)
        with zipfile.ZipFile(archive) as packed:
            files = {name: client.evidence_url(status.project, job.evidence, name) for name in packed.namelist()}
            return ComparisonResult.model_validate_json(packed.read(RESULT)).model_copy(update={"files": files})
