"""Reading bodies, no further than their limits. FastAPI would read one before it knows who sent it."""

import io
from collections.abc import AsyncGenerator
from pathlib import Path
from typing import Any, TypeVar

import anyio
from fastapi import Request
from pydantic import BaseModel
from starlette.datastructures import FormData
from starlette.formparsers import FormParser, MultiPartException, MultiPartParser

from reproof.api.problems import Refused
from reproof.cluster.faults import within
from reproof.cluster.settings import TooLarge
from reproof.cluster.submissions import Draft
from reproof.core.documents import parse_document, validate
from reproof.core.errors import InputError

M = TypeVar("M", bound=BaseModel)

NDJSON = "application/x-ndjson"
SMALL_BYTES = 32_768
_FIELD_BYTES = 2 << 20
_NDJSON_TYPES = (NDJSON, "application/ndjson", "application/jsonl")


def described(model: type[BaseModel], **others: dict[str, Any]) -> dict[str, Any]:
    """For a route's `openapi_extra`."""
    content = {"application/json": {"schema": {"$ref": f"#/components/schemas/{model.__name__}"}}, **others}
    return {"requestBody": {"required": True, "content": content}}


def declared_length(request: Request) -> int | None:
    return int(length) if (length := request.headers.get("content-length")) else None


async def limited(request: Request, most: int) -> AsyncGenerator[bytes, None]:
    size = 0
    if (declared_length(request) or 0) <= most:
        async for chunk in request.stream():
            if (size := size + len(chunk)) > most:
                break
            yield chunk
        else:
            return
    raise TooLarge(f"the body is larger than {most:,} bytes, the limit of this route; send less at once")


async def read(request: Request, most: int) -> bytes:
    """It can be called again."""
    if "reproof.body" not in request.scope:
        request.scope["reproof.body"] = b"".join([chunk async for chunk in limited(request, most)])
    return bytes(request.scope["reproof.body"])


async def save(request: Request, path: Path, most: int) -> None:
    async with await anyio.open_file(path, "wb") as file:
        async for chunk in limited(request, most):
            await file.write(chunk)


async def read_model(request: Request, model: type[M]) -> M:
    document = whole(await read(request, SMALL_BYTES))
    with within(""):
        return validate(model, document, "")


def is_multipart(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


async def read_form(request: Request, most: int, *, files: int, fields: int) -> FormData:
    """Whoever reads one closes it, which removes its files."""
    headers, body, longest = request.headers, limited(request, most), _FIELD_BYTES
    try:
        if is_multipart(request):
            parser = MultiPartParser(headers, body, max_files=files, max_fields=fields, max_part_size=longest)
            return await parser.parse()
        return await FormParser(headers, body, max_fields=fields, max_part_size=longest).parse()
    except (MultiPartException, ValueError) as error:
        raise Refused(400, "malformed", f"body: {getattr(error, 'message', error)}") from None


def is_ndjson(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith(_NDJSON_TYPES)


def draft_of(body: bytes, ndjson: bool, max_jobs: int) -> Draft:
    if ndjson:
        return _draft_of_lines(body, max_jobs)
    campaign = whole(body, f", or send one job a line as {NDJSON}")
    if isinstance(campaign, dict) and isinstance(campaign.get("jobs"), list):
        return Draft(campaign, campaign.pop("jobs"))
    return Draft(campaign)


def _draft_of_lines(body: bytes, max_jobs: int) -> Draft:
    campaign: object = {}
    jobs: list[object] = []
    lines: list[int] = []
    for number, line in enumerate(io.BytesIO(body), 1):
        if len(jobs) > max_jobs:
            break
        if line.isspace():
            continue
        try:
            document = _parsed(line.rstrip())
        except InputError as error:
            document = error
        if isinstance(document, dict) and document.keys() == {"campaign"} and not jobs and not campaign:
            campaign = document["campaign"]
        else:
            jobs.append(document)
            lines.append(number)
    if isinstance(campaign, dict) and "jobs" in campaign:
        raise InputError("campaign.jobs: in NDJSON each job has a line of its own; move them there")
    return Draft(campaign, jobs, lines)


def whole(body: bytes, other_fix: str = "") -> object:
    try:
        return _parsed(body)
    except InputError as error:
        raise Refused(400, "malformed", f"body: {error}{other_fix}") from None


def _parsed(data: bytes) -> object:
    try:
        return parse_document(data.decode("utf-8-sig"), "json", "")
    except UnicodeError:
        raise InputError("the text is not UTF-8; send it with that encoding") from None
    except InputError as error:
        raise InputError(str(error).removeprefix(": ")) from None
