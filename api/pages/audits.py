"""The audit of a table of runs. As over REST, nothing of it is kept."""

from contextlib import ExitStack
from dataclasses import replace

from fastapi import APIRouter, Response
from starlette.datastructures import UploadFile

from reproof.api.pages import examples
from reproof.api.pages.forms import Field, Form
from reproof.api.pages.job_forms import AUDIT_RUNS
from reproof.api.pages.panels import panel
from reproof.api.pages.rendering import attachment
from reproof.api.pages.results import outlined
from reproof.api.pages.visits import IN_PROJECT, Submitter, Visit
from reproof.api.routes.audits import FILES, audited
from reproof.audit.runs.options import Options
from reproof.audit.runs.outline import outline
from reproof.cluster.faults import Fault, Invalid
from reproof.workflows.assistant.requests import digest_of_audit

router = APIRouter(prefix=f"{IN_PROJECT}/audits")

_TABLE = (
    Field("table", "Table of runs", "file", "CSV, Excel, Parquet or JSON, with a row for each run."),
    Field("train_data", "Training data", "file", "Optional. With the test data, for overlap and shift."),
    Field("test_data", "Test data", "file", "Optional."),
)
_INFERRED = "From the table"
_OPTIONS = (
    *(
        Field(f"columns.{role}", f"{name} column", placeholder=_INFERRED)
        for role, name in {"model": "Model", "seed": "Seed", "validation": "Validation", "test": "Test"}.items()
    ),
    Field("direction", "Better scores are", "select", choices={"": _INFERRED, "max": "Higher", "min": "Lower"}),
    Field("test_size", "Size of the test set", "integer", placeholder=_INFERRED),
    Field("sheet", "Sheet", help="Of a workbook."),
    Field("encoding", "Encoding", placeholder="utf-8"),
    Field("decimal", "Decimal mark", "select", choices={"": _INFERRED, ".": "Point", ",": "Comma"}),
    Field("dates", "Dates", "select", choices={"": _INFERRED, "day-first": "Day first", "month-first": "Month first"}),
)
_FORMAT = Field("format", "Result", "select", choices={"": "Show it here", "html": "HTML file", "json": "JSON file"})


@router.api_route("/runs", methods=["GET", "POST"])
async def audit_runs(visit: Submitter) -> Response:
    form = Form([*_TABLE, *_OPTIONS, _FORMAT], visit.sent)
    if visit.sent is not None:
        with form.checking(otherwise="table"):
            return await visit.caller.service.slowly(visit.caller.project, lambda: _audit(visit, form))
    return visit.page("audit", form.status, job=AUDIT_RUNS, form=form, files=_TABLE, options=_OPTIONS)


def _audit(visit: Visit, form: Form) -> Response:
    files = {name: upload for name in FILES for upload in form.uploads(name)}
    with ExitStack() as stack:
        if "example" in (visit.sent or ()):
            files = {"table": UploadFile(stack.enter_context(examples.RUNS.open("rb")), filename=examples.RUNS.name)}
        needed = FILES if files.keys() - {"table"} else FILES[:1]
        if faults := [Fault(name, "choose a file") for name in needed if name not in files]:
            raise Invalid(faults)
        result = audited(files, form.validated(Options, form.document(_OPTIONS)))
    if (format := form.values["format"]) in ("html", "json"):
        return attachment(f"audit.{format}", result.to_html() if format == "html" else result.to_json())
    asking = panel(visit, "audit", digest_of_audit(result), audit=result.to_json())
    shown = replace(outlined(result.verdict, result.summary, outline(result), {}), assistant=asking)
    return visit.page("result", title=f"Audit of {result.table}", section="Audit", result=shown)
