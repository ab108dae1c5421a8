"""Runs that were computed outside Reproof. Their files are judged as any others, and their results say where from."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Annotated, Literal

from pydantic import AwareDatetime, Field, StrictInt

from reproof.core.blobs import Blobs
from reproof.core.digests import digest_file
from reproof.core.documents import Problem, read_document, refuse, suggest, validate, without_schema
from reproof.core.errors import InputError
from reproof.core.fields import Positive, Sha256
from reproof.core.models import Model
from reproof.papers.causes import failure_cause, tail
from reproof.papers.expansion import Expansion, expand
from reproof.papers.fields import InnerPath, Prose
from reproof.papers.judging import judge_paper
from reproof.papers.loading import MAX_PROBLEMS, load_plan, own_files
from reproof.papers.plan import BasedOn, Plan
from reproof.papers.records import File, Hardware, OpenEvidence, RunRecord, RunStatus, Setup
from reproof.papers.reports import write_reports
from reproof.papers.results import PaperResult


class ReportedRun(Model):
    """Paths are relative to this file."""

    run: str
    """The run's id, as `reproof plan check --runs` lists it."""
    exit_code: StrictInt
    """Negative for a signal. Only a run that exited with 0 yields a score."""
    timed_out: bool = False
    stdout: InnerPath | None = None
    stderr: InnerPath | None = None
    outputs: dict[InnerPath, InnerPath] = Field(default_factory=dict)
    """For each path that the run wrote, the file that holds it here."""
    lock: InnerPath | None = None
    """The exact packages, as `pip freeze` lists them."""
    python: Prose | None = None
    commit: Prose | None = None
    hardware: Hardware = Field(default_factory=Hardware)
    started: AwareDatetime | None = None
    seconds: Positive | None = None


class Elsewhere(Model):
    """The runs of a plan that were computed outside Reproof, and their files."""

    format: Literal[1] = 1
    plan_digest: Sha256 | None = None
    """As `reproof plan check` prints it. With it, these runs cannot be judged under another plan by mistake."""
    computed_by: Prose
    """Who ran them, and where."""
    based_on: BasedOn | None = None
    runs: Annotated[tuple[ReportedRun, ...], Field(min_length=1)]
    """One entry for each run. A run that is left out makes its claims not evaluable."""
    reported_files: tuple[InnerPath, ...] = ()
    """A copy of each claim's `reported_file`."""


@dataclass(frozen=True)
class Submitted:
    description: Elsewhere
    expansion: Expansion
    records: Mapping[str, RunRecord]
    files: Mapping[str, Path]
    """The evidence, by digest."""

    def open_evidence(self, digest: str) -> IO[bytes]:
        if digest not in self.files:
            raise FileNotFoundError(digest)
        return self.files[digest].open("rb")

    def judge(self, files: Mapping[str, str] | None = None, open_evidence: OpenEvidence | None = None) -> PaperResult:
        """`files` is as for `paper_result`. A server passes its own `open_evidence` once it has stored the files."""
        result = judge_paper(self.expansion, self.records, open_evidence or self.open_evidence, files)
        based_on = self.description.based_on or result.based_on
        return result.model_copy(update={"computed_by": self.description.computed_by, "based_on": based_on})


def load_elsewhere(path: Path, plan: Plan) -> Submitted:
    """No file outside the folder of `path` is read, whatever links it holds."""
    description = validate(Elsewhere, without_schema(read_document(path)), path, MAX_PROBLEMS)
    expansion, folder = expand(plan), path.absolute().parent.resolve()
    refuse(path, _problems(description, expansion, folder), MAX_PROBLEMS)
    files: dict[str, Path] = {}
    known: dict[str, File] = {}

    def add(name: str) -> File:
        if name not in known:
            known[name] = File(sha256=digest_file(folder / name), size=(folder / name).stat().st_size)
            files[known[name].sha256] = folder / name
        return known[name]

    for name in description.reported_files:
        add(name)
    records = {}
    for run in description.runs:
        status: RunStatus = "timed_out" if run.timed_out else "failed" if run.exit_code else "succeeded"
        errors = tail(folder / run.stderr) if run.stderr else ""
        records[run.run] = RunRecord(
            run=run.run,
            recipe=expansion.runs[run.run].recipe,
            status=status,
            cause=None if status == "succeeded" else failure_cause(status, run.exit_code, errors),
            exit_code=run.exit_code,
            stdout=add(run.stdout) if run.stdout else None,
            stderr=add(run.stderr) if run.stderr else None,
            outputs={written: add(name) for written, name in run.outputs.items()},
            setup=Setup(python=run.python, commit=run.commit, lock=add(run.lock) if run.lock else None),
            hardware=run.hardware,
            started=run.started,
            seconds=run.seconds or 0,
            elsewhere=True,
        )
    return Submitted(description, expansion, records, files)


def _problems(description: Elsewhere, expansion: Expansion, folder: Path) -> Iterator[Problem]:
    if description.plan_digest not in (None, digest := expansion.plan.digest):
        yield "plan_digest", f"the plan's digest is {digest}; judge these runs under the plan that they followed"
    named = [
        (f"reported_files[{number}]", name, "the source") for number, name in enumerate(description.reported_files)
    ]
    shared, seen = [], set()
    for number, run in enumerate(description.runs):
        field = f"runs[{number}]"
        if run.run not in expansion.runs:
            yield f"{field}.run", f"the plan has no run {run.run!r}; {suggest(run.run, list(expansion.runs)[:200])}"
            continue
        if run.run in seen:
            yield f"{field}.run", f"{run.run} is listed twice; keep one"
        seen.add(run.run)
        for written in run.outputs:
            if not expansion.runs[run.run].is_output(written):
                yield f"{field}.outputs", f"{written} is not in the experiment's `outputs`; use the path in the plan"
        own = [("stdout", run.stdout), ("stderr", run.stderr), *(("outputs", name) for name in run.outputs.values())]
        named += [(f"{field}.{key}", name, run.run) for key, name in own if name]
        shared += [(f"{field}.lock", run.lock, "")] if run.lock else []
    owners: dict[str, str] = {}
    for field, name, owner in [*named, *shared]:
        real = os.path.realpath(folder / name)
        if not os.path.isfile(real) or not Path(real).is_relative_to(folder):
            yield field, f"there is no file {name} within this file's folder; put it there"
        elif owner and owners.setdefault(real, owner) != owner:
            yield field, f"{name} is given for {owners[real]} too; give each run the file that it wrote itself"


def judge_elsewhere(plan: Path, runs: Path, report: Path | None = None) -> PaperResult:
    """With `report`, a new or empty folder, write the reports there with a copy of all that they link to."""
    loaded = load_plan(plan)
    try:
        if report and report.exists() and any(report.iterdir()):
            raise InputError(f"{report}: the folder is not empty, and an earlier report is kept; name a new one")
        submitted, files = load_elsewhere(runs, loaded.plan), own_files(loaded.plan, loaded.folder)
        result = submitted.judge(files)
        if report:
            write_reports(report, result)
            for path in (*submitted.files.values(), *(loaded.folder / name for name in files)):
                Blobs(report / "evidence").add_file(path)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}; check the path and its permissions") from None
    return result
