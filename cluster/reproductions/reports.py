"""A folder with a paper's reports, and the evidence that they link to."""

import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NoReturn

from reproof.cluster.reproductions.folders import REPORTS_MARK
from reproof.cluster.reproductions.results import not_run
from reproof.core.errors import InputError
from reproof.core.home import made_home
from reproof.core.paths import PathLike
from reproof.core.scratch import whole_file
from reproof.core.text import printable_lines
from reproof.papers import reports
from reproof.papers.causes import Cause
from reproof.papers.expansion import Expansion
from reproof.papers.judging import judge_paper
from reproof.papers.outline import summary
from reproof.papers.records import OpenEvidence
from reproof.papers.results import PaperResult
from reproof.papers.reviews import ReviewState

_SHOWN = {".png", ".jpg", ".jpeg", ".pdf", ".json", ".csv", ".npy", ".npz"}
LARGEST_COPIED = 64 << 20
"""Of a file of evidence. A report of five trained models must not be as large as they are."""
_LEFT_OUT = """This file has {size:,} bytes, so it stays in the evidence store. To get it:

reproof results evidence {result} {digest} FILE
"""


class Reproduction(reports.Report):
    """A paper's result, and where it is kept."""

    bundle: str | None = None
    """Its archive in the evidence store. None if the paper's last job did not end."""
    report: str | None = None
    """The path of its HTML report. The Markdown, the JSON and the evidence lie beside that."""

    @property
    def digest(self) -> str:
        return self.result_digest

    def __str__(self) -> str:
        lines = (*summary(self), f"Result: {self.digest}", f"Report: {self.report}")
        return printable_lines(lines)


def report_folders(papers: Sequence[str], output: PathLike | None) -> Iterator[Path | None]:
    """Make each paper's folder, before anything runs. Without `output`, it follows from the result."""
    seen: Counter[str] = Counter()
    for paper in papers:
        seen[paper.lower()] += 1
        name = paper if seen[paper.lower()] == 1 else f"{paper}~{seen[paper.lower()]}"
        yield _marked(Path(output, name).absolute()) if output else None


def _marked(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()) and not (folder / REPORTS_MARK).exists():
            raise InputError(f"{folder} holds files that are not Reproof's reports; give another output folder")
        (folder / REPORTS_MARK).write_text("Reproof leaves this folder out of any source that it lies in.\n")
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}; give another output folder") from None
    return folder


def write_reports(
    result: PaperResult,
    bundle: str | None,
    evidence: OpenEvidence,
    folder: Path | None,
    review: ReviewState | None = None,
) -> Reproduction:
    identity = result.digest
    folder = folder or _marked(made_home() / "reports" / result.paper / identity[:16])
    suffixes = {file.sha256: PurePosixPath(path).suffix for run in result.runs for path, file in run.outputs.items()}
    files = (file for run in result.runs for file in (run.stdout, run.stderr, *run.outputs.values()) if file)
    large = {file.sha256: file.size for file in files if file.size > LARGEST_COPIED}
    linked: dict[str, str] = {}

    def link(digest: str) -> str:
        # Any other kind is shown as text, so that a browser runs nothing that a paper's code wrote.
        suffix = suffixes.get(digest, "").lower()
        suffix = ".note.txt" if digest in large else suffix if suffix in _SHOWN else ".txt"
        return linked.setdefault(digest, f"evidence/{digest}{suffix}")

    reports.write_reports(folder, result, review, link)
    (folder / "evidence").mkdir(exist_ok=True)
    for digest, name in linked.items():
        if digest in large:
            (folder / name).write_text(_LEFT_OUT.format(size=large[digest], result=identity, digest=digest))
        elif not (folder / name).exists():
            with suppress(FileNotFoundError):
                copy_evidence(evidence, digest, folder / name)
    return Reproduction(**dict(reports.report_of(result, review)), bundle=bundle, report=str(folder / "report.html"))


def copy_evidence(evidence: OpenEvidence, digest: str, path: Path) -> None:
    """The file appears only when it is whole."""
    with evidence(digest) as source, whole_file(path) as draft, draft.open("wb") as copy:
        shutil.copyfileobj(source, copy, 1 << 20)


def unjudged(expansion: Expansion, cause: Cause, folder: Path | None) -> Reproduction:
    """For a paper whose synthesis did not end, and of which nothing is stored."""

    def nothing(digest: str) -> NoReturn:
        raise FileNotFoundError(digest)

    records = {run.id: not_run(run, cause) for run in expansion.runs.values()}
    return write_reports(judge_paper(expansion, records, nothing), None, nothing, folder)
