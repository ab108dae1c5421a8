"""Jobs as a JUnit report. Only a job that ran and found no change passes."""

import json
from collections.abc import Iterable

from reproof.api.models import Job
from reproof.core.junit import Case, as_xml

_PASSING = {"no_witness", "built", "played", "compared", "recurs", "investigated", "accepted"}
_PASSING |= {"frozen", "succeeded", "cached", "reproduced", "all_reproduced"}
_FAILING = {"witness", "break", "does_not_recur", "deviates", "not_reproduced", "differences", "rejected"}
_PASSING |= {"no_change_found", "no_dependency_change", "candidates"}
_FAILING |= {"changed"}
_SHOWN = ("witnesses", "breaks", "instability", "bundle", "findings")


def _case(job: Job) -> Case:
    result = job.result or {}
    word = job.verdict if job.state == "done" and job.verdict else job.state
    shown = {key: result[key] for key in _SHOWN if result.get(key)}
    return Case(
        f"{job.kind}.{job.index}",
        job.name,
        None if word in _PASSING else "failure" if word in _FAILING else "error",
        result.get("summary") or job.cause or f"the job is {word}",
        json.dumps(shown, indent=1) if shown else "",
        str(word),
        (job.ended_at - job.started_at).total_seconds() if job.started_at and job.ended_at else None,
    )


def junit(campaign: str, jobs: Iterable[Job]) -> bytes:
    return as_xml(f"reproof.{campaign}", map(_case, jobs)).encode()
