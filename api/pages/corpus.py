"""The corpus: its standing questions, a query, and its tables."""

from fastapi import APIRouter, Response

from reproof.api.corpus import CorpusQuery
from reproof.api.pages.forms import Field, Form
from reproof.api.pages.visits import IN_PROJECT, Viewer
from reproof.api.routes import corpus
from reproof.papers.corpus.answers import coverage_line
from reproof.papers.corpus.exports import FILES
from reproof.papers.corpus.questions import QUESTIONS
from reproof.papers.corpus.tables import COLUMNS

router = APIRouter(prefix=f"{IN_PROJECT}/corpus")

_SQL = Field(
    "sql",
    "Query",
    "code",
    "One SELECT statement, in DuckDB's dialect.",
    default="SELECT paper, status, count(*) AS claims\nFROM claims GROUP BY ALL ORDER BY ALL",
    required=True,
)


@router.api_route("", methods=["GET", "POST"])
async def show_corpus(visit: Viewer) -> Response:
    form, own = Form([_SQL], visit.sent), None
    if visit.sent is not None:
        with form.checking(otherwise="sql"):
            own = await corpus.queried(visit.caller, form.model(CorpusQuery))
    answers = [await corpus.ask_corpus(visit.caller, name) for name in QUESTIONS]
    coverage = answers[0].coverage
    held = {"coverage": coverage, "holds": coverage_line(coverage), "files": FILES, "tables": COLUMNS}
    return visit.page("corpus", form.status, answers=answers, form=form, own=own, **held)


@router.get("/{name}")
async def download_table(visit: Viewer, name: str) -> Response:
    return await corpus.download_table(visit.caller, name)
