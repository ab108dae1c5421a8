"""The whole-paper report as JSON, Markdown, HTML and plain text. All four render one result and its review state."""

from pathlib import Path

from reproof.core import markdown
from reproof.core.outlines import Picture, as_page
from reproof.core.text import printable_lines
from reproof.papers.outline import Link, outline, summary
from reproof.papers.results import PaperResult, count
from reproof.papers.reviews import ReviewState, review_state, reviewed_claims


class Report(PaperResult):
    """A plan, its runs, what was concluded from them, and how far people have reviewed that."""

    result_digest: str
    """Of the stored result, in which no figure is judged yet. Reviews and later submissions name it."""
    review: ReviewState


def report_of(result: PaperResult, review: ReviewState | None = None) -> Report:
    """Without `review`, nobody has reviewed it and no project asks for that."""
    review = review or review_state(result)
    claims = reviewed_claims(result, review)
    fields = {**dict(result), "claims": claims, "counts": count(claims)}
    return Report(**fields, result_digest=result.digest, review=review)


def beside(digest: str) -> str:
    """Where evidence lies in a report's own folder."""
    return f"evidence/{digest}"


def as_json(result: PaperResult, review: ReviewState | None = None) -> str:
    return report_of(result, review).model_dump_json()


def as_text(result: PaperResult, review: ReviewState | None = None) -> str:
    """A few lines for a terminal."""
    return printable_lines(summary(report_of(result, review)))


def as_html(result: PaperResult, review: ReviewState | None = None, link: Link = beside) -> str:
    """`link` gives the address of the evidence with a digest."""
    report = report_of(result, review)
    return as_page(report.plan.paper.title, outline(report, link))


def as_markdown(
    result: PaperResult, review: ReviewState | None = None, link: Link = beside, pictures: Path | None = None
) -> str:
    """Markdown holds no plots of its own. With `pictures`, the folder in which it will lie, they are written there."""
    parts = []
    for block in outline(report_of(result, review), link):
        if not isinstance(block, Picture):
            parts.append("\n".join(markdown.lines(block)))
        elif pictures:
            (pictures / (name := f"plot-{len(parts)}.svg")).write_text(block.svg(), encoding="utf-8")
            parts.append(f"![{markdown.escaped(block.caption)}]({name})")
    return "\n\n".join(parts) + "\n"


def write_reports(folder: Path, result: PaperResult, review: ReviewState | None = None, link: Link = beside) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "report.json").write_text(as_json(result, review) + "\n", encoding="utf-8")
    (folder / "report.md").write_text(as_markdown(result, review, link, folder), encoding="utf-8")
    (folder / "report.html").write_text(as_html(result, review, link), encoding="utf-8")
