"""Audits of tables of runs. A request carries its files, and can name no path, bucket or database."""

import logging
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from fastapi import APIRouter, Request, Response
from starlette.datastructures import FormData, UploadFile

from reproof.api import bodies
from reproof.api.callers import Submitter
from reproof.api.problems import Refused
from reproof.api.routes.downloads import INERT
from reproof.audit.runs.options import Options
from reproof.audit.runs.results import RunAudit
from reproof.cluster.audits import audit_apart
from reproof.cluster.confinement import NoSandbox
from reproof.core.documents import parse_document, validate
from reproof.core.errors import InputError
from reproof.core.scratch import scratch_folder
from reproof.core.text import printable

router = APIRouter(prefix="/v1/audits", tags=["audits"])

FILES = ("table", "train_data", "test_data")
_FORM = {
    "type": "object",
    "required": ["table"],
    "properties": {
        **{name: {"type": "string", "format": "binary"} for name in FILES},
        "options": {"$ref": "#/components/schemas/Options"},
    },
}


@router.post(
    "/runs",
    response_model=RunAudit,
    responses={200: {"content": {"text/html": {}}}},
    openapi_extra={"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": _FORM}}}},
)
async def audit_runs(request: Request, caller: Submitter, format: Literal["json", "html"] = "json") -> Response:
    """Audit a table of runs. It is read in a sandbox, and nothing of it is kept."""
    await caller.require_project()
    if not bodies.is_multipart(request):
        raise Refused(415, "malformed", "body: send a form with the file `table`, as curl -F table=@runs.csv does")
    most = len(FILES) + 1
    form = await bodies.read_form(request, caller.service.settings.max_archive_bytes, files=most, fields=most)
    try:
        return await caller.service.slowly(caller.project, lambda: _answer(form, format))
    finally:
        await form.close()


def _answer(form: FormData, format: str) -> Response:
    if unknown := sorted(form.keys() - {*FILES, "options"}):
        raise InputError(f"{unknown[0][:80]}: unknown field; a form has the files {', '.join(FILES)}, and `options`")
    given = form.get("options") or "{}"
    text = given if isinstance(given, str) else given.file.read(bodies.SMALL_BYTES).decode(errors="replace")
    result = audited(form, validate(Options, parse_document(text, "json", "options"), "options"))
    if format == "html":
        return Response(result.to_html(), 200, INERT, "text/html")
    return Response(result.to_json(), media_type="application/json")


def audited(files: Mapping[str, UploadFile | str], options: Options) -> RunAudit:
    if "table" not in files or ("train_data" in files) != ("test_data" in files):
        raise InputError("body: send the file `table`, and both or neither of `train_data` and `test_data`")
    try:
        with scratch_folder() as scratch:
            return audit_apart([_saved(files[name], scratch / name) for name in FILES if name in files], options)
    except NoSandbox as error:
        logging.getLogger("reproof").error("An audit cannot be isolated: %s", error)
        detail = "this server cannot isolate an audit, and its log says why; run `reproof audit runs` yourself"
        raise Refused(501, "no-isolation", detail) from None


def _saved(part: UploadFile | str, path: Path) -> tuple[str, Path]:
    if isinstance(part, str):
        raise InputError(f"{path.name}: send the file itself, since a server opens no path or address for a request")
    with path.open("wb") as copy:
        shutil.copyfileobj(part.file, copy)
    path.chmod(0o644)  # The sandbox may run as another user. The folder is private.
    return printable(part.filename or path.name, one_line=True)[:200], path
