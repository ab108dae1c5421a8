"""Take a claim's values from the files of its runs, once it is sure that those runs may be believed."""

import bisect
import itertools
import math
import re
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import re2

from reproof.core.text import printable
from reproof.papers.causes import Cause
from reproof.papers.claims import Cell, Claim
from reproof.papers.expansion import Expansion, Run, Trial
from reproof.papers.extractors import EXTRACTORS, MAX_VALUES, Cut, Found, filled
from reproof.papers.extracts import Extract
from reproof.papers.printed import read_printed
from reproof.papers.records import OpenEvidence, RunRecord
from reproof.papers.results import Evidence
from reproof.papers.streams import Allowance, Guarded, Unmeasured, blocks

MAX_SHIPPED = 20_000
LARGEST = 1e150
"""Squares of larger values overflow."""


@dataclass(frozen=True)
class Sample:
    """One reported value, and what each run gave for it."""

    label: str
    reported: str | None
    values: tuple[float, ...]
    evidence: tuple[int, ...]


def failure_of(run: Run, record: RunRecord | None) -> Cause | None:
    """Why the record is not a success of this very run."""
    if record is None:
        return Cause(category="not_run", whose="nobody", message=f"{run.id} was not run")
    if record.recipe != run.recipe or record.run != run.id:
        message = f"the record of {run.id} is of another command, environment or data than the plan's; run it again"
        return Cause(category="stale_run", whose="plan", message=message)
    return record.cause and record.cause.model_copy(
        update={"message": f"run {run.id}: {record.cause.message}"[:10_000]}
    )


class Measurer:
    """Every method raises Unmeasured. `evidence` gathers the files from which values were taken."""

    def __init__(
        self, expansion: Expansion, records: Mapping[str, RunRecord], open_evidence: OpenEvidence, allowance: Allowance
    ) -> None:
        self._runs, self._records, self._open_evidence = expansion.runs, records, open_evidence
        self._allowance = allowance
        self._believed: set[str] = set()
        self.evidence: dict[Evidence, int] = {}
        self.notes: list[str] = []
        self.run: str | None = None
        """The one that was looked at last."""

    def measure(self, trial: Trial) -> list[Sample]:
        """A statistic of only the runs that survived would be biased, so one failed run leaves no score."""
        claim = trial.claim
        if claim.not_evaluable:
            raise Unmeasured.of(claim.not_evaluable)
        assert claim.extract
        runs = [self._runs[name] for name in trial.behind]
        # A failure tells more than a run that was merely skipped.
        causes = {run.id: cause for run in runs if (cause := failure_of(run, self._records.get(run.id)))}
        if causes:
            self.run = min(
                causes, key=lambda name: name not in self._records or self._records[name].status == "not_run"
            )
            raise Unmeasured.of(causes[self.run])
        if smoke := next((run for run in runs if run.scope == "smoke"), None):
            self.run = smoke.id
            raise Unmeasured("smoke_only", f"{smoke.id} is only a smoke test; run the experiment itself", "plan")
        for run in runs:
            self._check_setup(run)

        if claim.kind == "figure":
            for run in (self._runs[name] for name in trial.samples[0]):
                with self._open(self._locate(run, filled(claim.extract, run.values))) as (_, evidence):
                    self._cite(evidence, None)
            raise Unmeasured("needs_person", "this is a figure, and a person must judge it", "nobody")
        if claim.kind == "scalar" or claim.cells_apart or (claim.kind == "table" and not claim.reported_file):
            cells = zip(claim.cells, trial.samples, strict=True)
            return [_sample(cell, [self._one(claim.extract, name, cell) for name in names]) for cell, names in cells]
        wanted = self._shipped(claim, self._runs[trial.samples[0][0]]) if claim.reported_file else claim.cells
        series = [self._series(claim, self._runs[name], wanted) for name in trial.samples[0]]
        return [_sample(cell, row) for cell, *row in zip(wanted, *series, strict=True) if cell.reported is not None]

    def _check_setup(self, run: Run) -> None:
        record, self.run = self._records[run.id], run.id
        for text in () if run.id in self._believed else run.required_lines:
            # "cora" is not found in "cora_full", nor "1" or "5" in "1.5".
            start = r"\b" if re.match(r"\w", text, re.ASCII) else ""
            start = r"(?:^|[^\w.]|[^\d\s]\.)" if re.match("[0-9]", text) else start
            end = r"(?:$|[^\w.]|\.$|\.\D)" if re.match(r"\w", text[-1:], re.ASCII) else ""
            pattern = re2.compile(f"(?m){start}{re2.escape(text)}{end}".encode())
            for name, log in (("<stdout>", record.stdout), ("<stderr>", record.stderr)):
                if log:
                    with self._open(Evidence(run=run.id, file=name, sha256=log.sha256)) as (file, _):
                        if any(map(pattern.search, blocks(file))):
                            break
            else:
                message = f"{run.id} never printed {text!r}, so it may have run another set-up; check its command"
                raise Unmeasured("wrong_setup", message, "plan")
        self._believed.add(run.id)

    def _locate(self, run: Run, extract: Extract) -> Evidence:
        record, self.run = self._records[run.id], run.id
        if extract.file:
            name, file = extract.file, record.outputs.get(extract.file) if run.is_output(extract.file) else None
        else:
            name, file = ("<stdout>", record.stdout) if extract.stdout else ("<stderr>", record.stderr)
        if file is None or not file.size:
            raise Unmeasured("no_output", f"{run.id} exited with 0, but wrote nothing to {name}")
        return Evidence(run=run.id, file=name, sha256=file.sha256)

    @contextmanager
    def _open(self, evidence: Evidence) -> Iterator[tuple[Guarded, Evidence]]:
        where = f"{evidence.file} of {evidence.run}"
        try:
            with self._open_evidence(evidence.sha256) as file:
                yield Guarded(file, self._allowance), evidence
        except FileNotFoundError:
            raise Unmeasured("evidence_lost", f"{where} is not among the evidence", "platform") from None
        except Unmeasured as error:
            raise Unmeasured(error.cause.category, f"{where}: {error.cause.message}", error.cause.whose) from None

    def _cite(self, evidence: Evidence, place: str | None) -> int:
        place = place and _short(place)
        return self.evidence.setdefault(evidence.model_copy(update={"place": place}), len(self.evidence))

    def _one(self, extract: Extract, name: str, cell: Cell) -> tuple[float, int]:
        run = self._runs[name]
        extract = filled(extract, {**run.values, **cell.place})
        with self._open(self._locate(run, extract)) as (file, evidence):
            chosen = _choose(_find(file, extract), extract)
            return _scaled(chosen, extract), self._cite(evidence, chosen.place)

    def _all(self, extract: Extract, evidence: Evidence, most: int) -> list[Found]:
        with self._open(evidence) as (file, _):
            if len(found := list(itertools.islice(_find(file, extract), most + 1))) > most:
                raise Unmeasured("unreadable_output", f"it has more than {most:,} values; narrow `extract`", "plan")
            if not found:
                raise _nothing(extract)
            return found

    def _shipped(self, claim: Claim, run: Run) -> list[Cell]:
        assert claim.reported_file and claim.extract
        evidence = Evidence(run="the source", file=claim.reported_file.path, sha256=claim.reported_file.sha256)
        cells = []
        for each in self._all(filled(claim.extract, run.values), evidence, MAX_SHIPPED):
            try:
                _number(each)
                read_printed(text := str(each.content).strip())
            except (Unmeasured, ValueError):
                cells.append(Cell(_short(each.place), None, {}))
            else:
                cells.append(Cell(_short(each.place), text, {}))
        if (blank := sum(cell.reported is None for cell in cells)) == len(cells):
            raise Unmeasured("not_a_number", f"the shipped {evidence.file} holds no number there", "plan")
        if blank:
            self.notes.append(f"{blank:,} of the shipped values are not numbers, and were not compared.")
        return cells

    def _series(self, claim: Claim, run: Run, cells: list[Cell]) -> list[tuple[float, int]]:
        assert claim.extract
        extract = filled(claim.extract, run.values)
        found = self._all(extract, evidence := self._locate(run, extract), MAX_VALUES)
        cited, where = self._cite(evidence, f"{found[0].place} to {found[-1].place}"), f"{evidence.file} of {run.id}"
        if claim.extract_x is None:
            if len(found) != len(cells):
                raise Unmeasured("no_output", f"{where} has {len(found):,} values, and {len(cells):,} are reported")
            pairs = zip(found, cells, strict=True)
            return [(0 if cell.reported is None else _scaled(each, extract, where), cited) for each, cell in pairs]
        across = filled(claim.extract_x, run.values)
        positions = self._all(across, self._locate(run, across), MAX_VALUES)
        if extract.extractor in ("csv", "jsonl") and across.file == extract.file:
            positions = _in_the_same_rows(positions, found, where)
        xs = [_scaled(each, across, where) for each in positions]
        if len(xs) != len(found):
            raise Unmeasured("no_output", f"{where} has {len(found):,} values for {len(xs):,} positions")
        if xs[0] > xs[-1]:
            xs, found = xs[::-1], found[::-1]
        if any(left >= right for left, right in itertools.pairwise(xs)):
            raise Unmeasured("unreadable_output", f"{where} is not one curve: its positions repeat or turn back")
        points = []
        for x in (read_printed(text).value for text in claim.x):
            at = bisect.bisect_left(xs, x)
            near = next((n for n in (at, at - 1) if 0 <= n < len(xs) and math.isclose(xs[n], x)), None)
            if near is not None:
                points.append((_scaled(found[near], extract, where), cited))
            elif 0 < at < len(xs):
                left, right = (_scaled(each, extract, where) for each in found[at - 1 : at + 1])
                points.append((left + (right - left) * (x - xs[at - 1]) / (xs[at] - xs[at - 1]), cited))
            else:
                raise Unmeasured("no_output", f"{where} covers {xs[0]:g} to {xs[-1]:g}, and does not reach {x:g}")
        return points


def _in_the_same_rows(positions: list[Found], values: list[Found], where: str) -> list[Found]:
    """A logger writes its step in every row, and a metric in only some. Lists, and rows apart, are paired in order."""
    by_row, rows = {each.place: each for each in positions}, [each.place for each in values]
    if len(by_row) < len(positions) or len({*rows}) < len(rows) or by_row.keys().isdisjoint(rows):
        return positions
    if lacking := next((row for row in rows if row not in by_row), None):
        raise Unmeasured("no_output", f"{where}: {lacking} has a value but no position; correct `extract_x`")
    return [by_row[row] for row in rows]


def _short(place: str) -> str:
    """A place in JSON is made of the file's own keys."""
    return printable(place[:200], one_line=True)


def _sample(cell: Cell, measured: list[tuple[float, int]]) -> Sample:
    return Sample(cell.label, cell.reported, *zip(*measured, strict=True))


def _find(file: Guarded, extract: Extract) -> Iterator[Found]:
    assert extract.extractor
    return EXTRACTORS[extract.extractor].find(file, extract)


def _nothing(extract: Extract) -> Unmeasured:
    what = f"no line matches {extract.expression!r}" if extract.expression else "it holds no such value"
    if extract.where:
        what += " in a row with " + " and ".join(f"{name} = {text!r}" for name, text in extract.where.items())
    return Unmeasured("no_output", f"{what}; look at the file, and correct `extract`")


def _choose(found: Iterator[Found], extract: Extract) -> Found:
    if extract.match == "count":
        return Found(sum(1 for _ in found), "a count")
    if (first := next(found, None)) is None:
        raise _nothing(extract)
    everything = itertools.chain([first], found)
    match extract.match:
        case None if second := next(found, None):
            fix = "narrow `extract`, or choose with `match`: first, last, min, max, mean or sum"
            raise Unmeasured("underspecified", f"values stand at {first.place} and at {second.place}; {fix}", "plan")
        case "last":
            return deque(everything, maxlen=1)[0]
        case "min" | "max":
            return (min if extract.match == "min" else max)(everything, key=_number)
        case "mean" | "sum":
            counter = itertools.count()
            total = math.fsum(_number(each) for each, _ in zip(everything, counter, strict=False))
            count = next(counter)
            return Found(total / count if extract.match == "mean" else total, f"the {extract.match} of {count:,}")
    return first


def _number(found: Found, where: str = "") -> float:
    content, place = found.content, f"{where}: {found.place or 'the value'}".removeprefix(": ")
    if isinstance(content, Cut):
        fix = "widen its group, as in ([-+0-9.eE]+)"
        raise Unmeasured("underspecified", f"{place}: {content[:50]!r} is only part of a number; {fix}", "plan")
    try:
        # A pattern's group often takes in the full stop after a number.
        value = read_printed(content.strip().removesuffix(".")).value if isinstance(content, str) else content
    except ValueError:
        value = None
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) <= LARGEST:
        shown = f"a {type(content).__name__}" if isinstance(content, dict | list) else repr(content)[:50]
        raise Unmeasured("not_a_number", f"{place} holds {shown}, which is not a finite number")
    return float(value)


def _scaled(found: Found, extract: Extract, where: str = "") -> float:
    value = _number(found, where) * (extract.scale or 1) + extract.offset
    return _number(Found(value, f"{found.place}, once scaled,"), where)
