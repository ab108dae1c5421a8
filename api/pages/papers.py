"""Papers' results: the list, a report, and reviews of it."""

from typing import Literal

from fastapi import APIRouter, Response

from reproof.api.pages.forms import Field, Form
from reproof.api.pages.panels import panel
from reproof.api.pages.results import Shown
from reproof.api.pages.visits import IN_PROJECT, Viewer, Visit
from reproof.api.routes import results
from reproof.api.routes.parameters import Cursor, DigestInPath
from reproof.cluster.reproductions.judging import VERDICTS
from reproof.core.pages import parts
from reproof.papers import reports
from reproof.papers.outline import count_line
from reproof.papers.reviews import Opinion, figures_of

router = APIRouter(prefix=f"{IN_PROJECT}/papers")

_JUDGEMENTS = {
    "": "Not judged",
    **{name: name.replace("_", " ") for name in ("reproduced", "deviates", "not_reproduced", "inconclusive")},
}


def reproduced(visit: Visit, digest: str) -> Shown:
    found = results.catalogue_of(visit.caller).find(digest)
    subjects = {
        f"{each.subject} {each.digest}": f"The {each.subject}" if each.name == each.subject else each.name
        for each in reversed(found.review.items)
        if each.digest
    }
    fields = [
        Field("about", "Review of", "select", choices=subjects, required=True),
        Field("decision", "Decision", "select", choices={"approve": "Approve", "reject": "Reject"}),
        Field("comment", "Comment", help="A rejection needs one."),
        *(
            Field(f"figure-{at}", name, "select", choices=_JUDGEMENTS)
            for at, name in enumerate(figures_of(found.result))
        ),
    ]
    address = f"{visit.base}/papers/{digest}"
    heading, report = parts(reports.as_html(found.result, found.review, lambda file: f"{address}/evidence/{file}"))
    form = Form(fields, visit.sent if visit.request.url.path == address else None, id="review")
    values = {"found": found, "heading": heading, "report": report, "address": address, "form": form}
    report_now = reports.report_of(found.result, found.review)
    counts = " ".join(f"{count_line(*each)}." for each in report_now.counts.items())
    values |= {"verdict": VERDICTS[report_now.exit_status], "summary": counts or "The plan has no claim."}
    return Shown("paper", values, assistant=panel(visit, "review", found.result.plan.digest, paper=digest))


@router.get("")
async def list_papers(visit: Viewer, cursor: Cursor = None) -> Response:
    return visit.page("papers", found=await results.list_results(visit.caller, cursor=cursor))


@router.api_route("/{digest}", methods=["GET", "POST"])
async def show_paper(visit: Viewer, digest: DigestInPath) -> Response:
    if visit.sent is not None:
        results.require_reviewer(visit.caller)

    def page() -> Response:
        shown = reproduced(visit, digest)
        form: Form = shown.values["form"]
        if visit.sent is not None:
            with form.checking():
                given = form.document()
                subject, _, about = given.pop("about").partition(" ")
                figures = {each.label: given.pop(each.name) for each in form.fields[3:] if each.name in given}
                opinion = form.validated(Opinion, given | {"subject": subject, "digest": about, "figures": figures})
                results.reviewed(visit.caller, digest, opinion)
                return visit.go(f"/papers/{digest}")
        return visit.page(
            "result", form.status, title=shown.values["found"].entry.paper, section="Papers", result=shown
        )

    return await visit.caller.service.slowly(visit.caller.project, page)


@router.get("/{digest}/report.{format}")
async def download_report(visit: Viewer, digest: DigestInPath, format: Literal["html", "md", "json"]) -> Response:
    response = await results.download_report(visit.caller, digest, format)
    response.headers["Content-Disposition"] = f'attachment; filename="report.{format}"'
    return response


@router.get("/{digest}/evidence/{file}")
def download_evidence(visit: Viewer, digest: DigestInPath, file: DigestInPath) -> Response:
    return results.download_evidence(visit.caller, digest, file)
