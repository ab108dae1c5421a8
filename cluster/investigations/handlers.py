"""What is done for an investigation and for a verification."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from reproof.cluster import outputs
from reproof.cluster.bundles import read_bundle
from reproof.cluster.contexts import Context, Outcome
from reproof.cluster.investigations.jobs import InvestigateJob, VerifyJob
from reproof.cluster.investigations.labs import open_lab
from reproof.cluster.investigations.vaults import StoreVault
from reproof.cluster.results import exact_json, whole_or_brief
from reproof.cluster.tenures import Tenure
from reproof.core.protocols import Lab
from reproof.core.scratch import scratch_folder
from reproof.search.reports import Report

if TYPE_CHECKING:
    from reproof.workflows.subjects import Subject

INVESTIGATION, VERIFICATION, REPORT = "investigation.json", "verification.json", "report.html"


def _announce(tenure: Tenure, context: Context, stage: str) -> None:
    tenure.enter(stage)
    context.progress(tenure.progress)


@contextmanager
def _opened(digest: str, tenure: Tenure, context: Context) -> Iterator[tuple["Subject", Lab, StoreVault]]:
    from reproof.cluster.investigations.intake import subject_of

    tenant = context.tenant(project := tenure.lease.project)
    with context.store.local(project, digest) as path:
        bundle = read_bundle(path, tenant.blobs, digest)
    with open_lab(context.site, tenant, bundle, tenure, partial(_announce, tenure, context)) as lab:
        yield subject_of(bundle), lab, StoreVault(context.store, project)


def investigate(job: InvestigateJob, tenure: Tenure, context: Context) -> Outcome:
    from reproof.workflows.investigation import stages
    from reproof.workflows.investigation.page import page
    from reproof.workflows.investigation.results import Investigation

    def begin(stage: str, so_far: Investigation) -> None:
        tenure.save(exact_json(so_far).encode(), tenure.usage)
        _announce(tenure, context, stage)

    saved = Investigation.model_validate(json.loads(data)) if (data := tenure.lease.checkpoint) else None
    with _opened(job.bundle, tenure, context) as (subject, lab, vault):
        result = stages.investigate(subject, job.questions, lab, vault, saved, begin)
    _announce(tenure, context, "report")
    verdict = "incomplete" if result.exit_status else "investigated"
    return _kept(verdict, result, {INVESTIGATION: exact_json(result), REPORT: page(result)}, tenure, context)


def verify(job: VerifyJob, tenure: Tenure, context: Context) -> Outcome:
    from reproof.workflows.repairs import verification

    with _opened(job.bundle, tenure, context) as (subject, lab, vault):
        result = verification.verify(subject, job.patch, lab, vault, job.seconds, partial(_announce, tenure, context))
    return _kept(result.verdict, result, {VERIFICATION: exact_json(result), "repair.patch": job.patch}, tenure, context)


def _kept(verdict: str, result: Report, files: dict[str, str], tenure: Tenure, context: Context) -> Outcome:
    with scratch_folder() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text, encoding="utf-8", errors="backslashreplace")
        evidence = outputs.keep(context.store, tenure.lease.project, folder)
    summary = f"Too large to list here; see {next(iter(files))}."
    return Outcome(verdict, whole_or_brief(result, tenure.lease.job.name, summary), evidence)
