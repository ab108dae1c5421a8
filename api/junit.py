"""Jobs as a JUnit report. Only a job that ran and found no change passes."""

import json
from collections.abc import Iterable

from reproof.api.models import Job
from reproof.api.verdicts import status_of
from reproof.core.junit import Case, Fault, as_xml

_FAULTS: dict[int, Fault | None] = {0: None, 1: "failure", 3: "error"}
_SHOWN = ("witnesses", "breaks", "instability", "bundle", "findings")


def _case(job: Job) -> Case:
    result = job.result or {}
    word = job.verdict if job.state == "done" and job.verdict else job.state
    shown = {key: result[key] for key in _SHOWN if result.get(key)}
    return Case(
        f"{job.kind}.{job.index}",
        job.name,
        _FAULTS[status_of(word)],
        result.get("summary") or job.cause or f"the job is {word}",
        json.dumps(shown, indent=1) if shown else "",
        str(word),
        (job.ended_at - job.started_at).total_seconds() if job.started_at and job.ended_at else None,
    )


def junit(campaign: str, jobs: Iterable[Job]) -> bytes:
    return as_xml(f"reproof.{campaign}", map(_case, jobs)).encode()
