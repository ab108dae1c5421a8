"""Questions to a project's corpus, and its tables."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import IO, Annotated, TypeVar

from fastapi import APIRouter, Request
from fastapi import Path as InPath
from fastapi.responses import StreamingResponse

from reproof.api import bodies
from reproof.api.callers import Admin, Caller, Viewer
from reproof.api.corpus import CorpusQuery
from reproof.api.problems import Refused
from reproof.api.routes.downloads import BYTES, drained
from reproof.cluster.confinement import NoSandbox
from reproof.cluster.corpus import project_corpus
from reproof.cluster.ledger import NotFound
from reproof.core.scratch import scratch_folder
from reproof.papers.corpus.answers import Answer
from reproof.papers.corpus.exports import FILES
from reproof.papers.corpus.manifests import Coverage
from reproof.papers.corpus.protocol import Corpus
from reproof.papers.corpus.questions import QUESTIONS

T = TypeVar("T")
router = APIRouter(prefix="/v1/corpus", tags=["corpus"])


async def _with_corpus(caller: Caller, work: Callable[[Corpus], T]) -> T:
    await caller.require_project()
    corpus = project_corpus(caller.service.store, caller.project, caller.service.settings.sql_isolation)
    return await caller.service.slowly(caller.project, lambda: work(corpus))


@router.get("/questions/{name}")
async def ask_corpus(caller: Viewer, name: Annotated[str, InPath(json_schema_extra={"enum": [*QUESTIONS]})]) -> Answer:
    """A standing question."""
    return await _with_corpus(caller, lambda corpus: corpus.ask(name))


@router.post("/query", openapi_extra=bodies.described(CorpusQuery))
async def query_corpus(request: Request, caller: Viewer) -> Answer:
    """One SELECT statement. It runs in a sandbox that holds this project's tables alone."""
    return await queried(caller, await bodies.read_model(request, CorpusQuery))


async def queried(caller: Caller, query: CorpusQuery) -> Answer:
    try:
        return await _with_corpus(caller, lambda corpus: corpus.sql(query.sql))
    except NoSandbox as error:
        logging.getLogger("reproof").error("SQL cannot be isolated: %s", error)
        detail = "this server cannot isolate SQL, and its log says why; export the tables, and query them yourself"
        raise Refused(501, "no-isolation", detail) from None


@router.post("/rebuild")
async def rebuild_corpus(caller: Admin) -> Coverage:
    """Make the tables again from the evidence."""
    return await _with_corpus(caller, lambda corpus: corpus.rebuild())


@router.get(
    "/files/{name}",
    response_class=StreamingResponse,
    responses={200: {"content": BYTES}},
)
async def download_table(
    caller: Viewer, name: Annotated[str, InPath(json_schema_extra={"enum": [*FILES]})]
) -> StreamingResponse:
    """One table, as Parquet or NDJSON."""
    if name not in FILES:
        raise NotFound(f"the corpus has no file {name[:100]!r}; ask for one of {', '.join(FILES)}")

    def written(corpus: Corpus) -> IO[bytes]:
        with scratch_folder() as scratch:
            corpus.save(scratch, [name])
            return Path(scratch, name).open("rb")

    file = await _with_corpus(caller, written)
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "X-Content-Type-Options": "nosniff"}
    return StreamingResponse(drained(file, file), 200, headers, "application/octet-stream")
