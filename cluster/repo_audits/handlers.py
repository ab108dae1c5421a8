"""Auditing one repository of a campaign, in a process of its own. On a server that process is in a sandbox."""

import signal
import subprocess
import sys
import time
from pathlib import Path

from reproof.actors.images.trees import unpack
from reproof.audit.repos import engine
from reproof.audit.repos.results import RepoAudit
from reproof.cluster import archives
from reproof.cluster.audits import run_apart
from reproof.cluster.confinement import NoSandbox
from reproof.cluster.contexts import Context, Failed, Outcome
from reproof.cluster.jobs import Tree
from reproof.cluster.ledger import Cost
from reproof.cluster.repo_audits.checkouts import checkout
from reproof.cluster.repo_audits.jobs import SECONDS, RepoAuditJob
from reproof.cluster.repositories import export_commit
from reproof.cluster.settings import read_settings
from reproof.cluster.tenures import Tenure
from reproof.cluster.trees import Trees
from reproof.core.errors import InputError, StageError
from reproof.core.scratch import scratch_folder
from reproof.papers.corpus.queries import Bounds
from reproof.search.reports import Report

BOUNDS = Bounds(seconds=SECONDS, memory=4 << 30, bytes=8 << 20)


class AuditReport(RepoAudit, Report):
    pass


def audit_repository(job: RepoAuditJob, tenure: Tenure, context: Context) -> Outcome:
    tenure.afford(tenure.usage + job.worst_case())
    tenure.enter("source")
    try:
        result = _audit(job, tenure, context)
    except InputError as error:
        result = AuditReport(repository=job.name, error=str(error))
    except NoSandbox as error:
        result = AuditReport(repository=job.name, error=f"this server cannot isolate an audit: {error}")
    if result.error:
        raise Failed(StageError("source", result.error), result)
    return Outcome("blockers" if result.exit_status else "no_blocker_found", result)


def _audit(job: RepoAuditJob, tenure: Tenure, context: Context) -> AuditReport:
    if job.local:
        with checkout(job.local, job.revision, tenure.check) as folder:
            return _run(job, folder.absolute(), tenure)
    if job.git is None:
        folder = Trees(context.store).root(tenure.lease.project, Tree(archive=job.archive))
        return _run(job, folder, tenure).model_copy(update={"commit": job.commit, "source": job.archive})
    with scratch_folder() as scratch:
        settings = read_settings()
        _, commit, exported = export_commit(job.git, job.revision or "HEAD", scratch, settings, tenure.check)
        archives.normalise(exported, scratch / "source", settings, skip_links=True)
        unpack(scratch / "source", scratch / "tree")
        return _run(job, scratch / "tree", tenure).model_copy(update={"commit": commit, "source": job.git})


def _run(job: RepoAuditJob, folder: Path, tenure: Tenure) -> AuditReport:
    tenure.enter("audit")
    paper = folder / job.paper if job.paper else None
    request, began = engine.Request(folder=folder, name=job.name, paper=paper, seconds=SECONDS), time.monotonic()
    if job.local:
        # Without -P, the working folder's modules would come first, and it may be the repository.
        command = [sys.executable, "-P", "-m", engine.__name__]
        done = subprocess.run(command, input=request.model_dump_json().encode(), stdout=subprocess.PIPE)
        status, output = done.returncode, done.stdout
    else:
        status, output = run_apart(engine, request, [folder], BOUNDS)
    tenure.usage += Cost(cpu_ms=round(1000 * min(time.monotonic() - began, SECONDS)))
    if status == -signal.SIGINT:
        raise KeyboardInterrupt
    if status:
        late = status in (-signal.SIGALRM, 128 + signal.SIGALRM)
        cause = f"ran past its limit of {SECONDS} s" if late else f"ended with status {status}, as it does past 4 GiB"
        raise InputError(f"the audit {cause}; audit this repository alone, on your own machine")
    return AuditReport.model_validate_json(output)
