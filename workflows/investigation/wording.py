"""An investigation in words, for the terminal and for the page."""

from collections.abc import Iterator

from reproof.core.text import counted
from reproof.search.reports import Case
from reproof.search.wording import Line, case_lines, layout, short
from reproof.workflows.investigation.results import (
    Change,
    Checkpoint,
    Intervention,
    Investigation,
    Probe,
    Stage,
    StepValue,
)


def versions(change: Change) -> str:
    return " -> ".join("absent" if version is None else version for version in (change.old, change.new))


def mixture(probe: Probe) -> str:
    moved = probe.release and probe.release.partition(" ")[0]
    names = [probe.release if probe.release and name == moved else name for name in probe.changes]
    return ", ".join(names) if len(names) <= 6 else f"{', '.join(names[:3])}, ..., {names[-1]} ({len(names)} changes)"


def value(shown: StepValue | None) -> str:
    if shown is None:
        return "not reached"
    kind = shown.dtype + (f" {list(shown.shape)}" if shown.shape else "")
    return f"{shown.text}   ({kind})" if kind else shown.text


def place(row: Checkpoint) -> str:
    return f"{row.file}:{row.line}" + f", visit {row.visit:,}" * (row.visit > 1)


def expression(row: Checkpoint) -> str:
    return (
        f"{row.name} = {row.expression}"
        if row.name and not row.expression.startswith(f"{row.name} after ")
        else row.expression
    )


def effect(experiment: Intervention) -> str:
    words = {True: "the change goes away", False: "the change stays", None: f"could not tell: {experiment.cause}"}
    return words[experiment.gone]


def side(case: Case | None, name: str) -> str:
    return "" if case is None else getattr(case, f"{name}_error") or short(getattr(case, name))


def spent(result: Investigation) -> str:
    used, reserved = result.spent, result.reserved
    return (
        f"{used.builds} of {counted(reserved.builds, 'build')}, {used.evaluations:,} of {reserved.evaluations:,} "
        f"evaluations, {used.seconds:.1f} of {reserved.seconds:g} s"
    )


def _heading(name: str, stage: Stage) -> Iterator[Line]:
    yield from ("", name.capitalize() + f": {stage.status}" * (stage.status != "done"), ("", stage.summary))


def _lines(result: Investigation) -> Iterator[Line]:
    yield from (f"{result.name}: investigated" if result.recurred else f"{result.name}: does not recur", result.summary)
    yield from ("", result.verdict.capitalize(), *case_lines(result.witness))
    if result.recurred:
        yield from _stages(result)
    yield from ("", "Investigation", ("spent", spent(result)))
    yield from (("report", path) for name, path in result.files.items() if name.endswith(".html"))


def _stages(result: Investigation) -> Iterator[Line]:
    yield from _heading("blame", result.blame)
    yield from (("culprit", f"{culprit.name} {versions(culprit)}") for culprit in result.blame.culprits)
    for probe in result.blame.probes:
        answer = f"skipped, since {probe.detail}" if probe.answer == "skipped" else f"{probe.answer} outcome"
        yield "tried", f"{mixture(probe)}: {answer}"
    yield from _heading("checkpoints", result.checkpoints)
    for row in result.checkpoints.table:
        label = "first" if row == result.checkpoints.first else "differs" if row.differs else "same"
        sides = f"old  {value(row.old)}\nnew  {value(row.new)}" if row.differs else f"both {value(row.old)}"
        yield label, f"{place(row)}  {expression(row)}\n{sides}"
    yield from _heading("interventions", result.interventions)
    for each in result.interventions.experiments:
        yield each.kind, f"{each.description}: {effect(each)}"
        for label, case in (("control", each.control), ("treated", each.treated)):
            yield from [("", f"{label}  old {side(case, 'old')}, new {side(case, 'new')}")] * bool(case)
    yield from _heading("reference", reference := result.reference)
    if reference.nearer:
        yield "value", short(reference.value)
        yield "distance", f"old {reference.old_distance:.3g}, new {reference.new_distance:.3g}"
    yield from _heading("surroundings", result.surroundings)
    yield from _heading("holdouts", result.holdouts)
    yield from [("digest", result.holdouts.digest or "")] * bool(result.holdouts.digest)


def as_text(result: Investigation) -> str:
    return layout(_lines(result))
