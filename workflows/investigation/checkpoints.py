"""The first intermediate value that differs."""

import math
from collections.abc import Sequence
from itertools import takewhile, zip_longest

from reproof.core.errors import StageError
from reproof.core.text import counted
from reproof.workflows.investigation.inquiries import Inquiry
from reproof.workflows.investigation.results import Checkpoint, Checkpoints, StepValue
from reproof.workflows.investigation.tracer import WINDOW
from reproof.workflows.investigation.traces import Step, Trace, trace

# These numbers are arbitrary: the rows before the first difference, those after it, and the named ones.
BEFORE, AFTER, NAMED = 4, 12, 40
MAX_WINDOWS, _SHOWN = 4, 120
_ASPECTS = ("value", "dtype", "shape")


def checkpoints(inquiry: Inquiry, names: Sequence[str]) -> Checkpoints:
    old, new = trace(inquiry)[1]
    if not (old.count or new.count):
        return Checkpoints(status="skipped", summary="The witness runs none of your own code that could be traced.")
    if varying := _varying((old, new), trace(inquiry)[1]):
        old, new = trace(inquiry, ignore=varying)[1]
    differing = [at for at, pair in enumerate(zip_longest(old.digests, new.digests)) if pair[0] != pair[1]]
    rows: list[Checkpoint] = []
    for window in differing[:MAX_WINDOWS]:
        old, new = trace(inquiry, window=window, ignore=varying)[1] if window else (old, new)
        if rows := _around_the_first(old, new):
            break
    first = next((row for row in rows if row.differs), None)
    if first:
        summary = _summary(first)
    elif len(differing) > MAX_WINDOWS:
        summary = f"None of the first {differing[MAX_WINDOWS] * WINDOW:,} steps differs, and no more were compared."
    else:
        summary = f"None of {counted(old.count, 'step')} differs, so the change lies in a value that was not compared."
    if varying:
        summary += f" Passed over: {counted(len(varying), 'expression')} whose value varies between runs of one side."
    named = [key for side in (old, new) for key, site in side.sites.items() if site.label]
    finished = bool(first)
    for name in names:
        try:
            named += old.model_copy(update={"sites": new.sites | old.sites}).find(name)
        except StageError as error:
            summary, finished = f"{summary} But {error.cause}.", False
    last = [{step.site: step for step in side.last} for side in (old, new)]
    named = [key for key in dict.fromkeys(named) if key not in varying]
    rows += [_row(old, new, last[0].get(key), last[1].get(key)) for key in named[:NAMED]]
    table = sorted({(row.site, row.visit): row for row in rows}.values(), key=lambda row: row.step)
    return Checkpoints(
        status="done" if finished else "incomplete",
        summary=summary,
        first=first,
        table=tuple(table),
        steps=(old.count, new.count),
        varying=tuple(dict.fromkeys(varying.values()))[:NAMED],
    )


def _varying(first: Sequence[Trace], second: Sequence[Trace]) -> dict[str, str]:
    """The sites at which two runs of one side differ, with their places. A clock differs between any two runs."""
    return {
        key: f"{site.file}:{site.line}"
        for one, other in zip(first, second, strict=True)
        for key, site in (one.sites | other.sites).items()
        if one.sums.get(key) != other.sums.get(key)
    }


def _around_the_first(old: Trace, new: Trace) -> list[Checkpoint]:
    """A few steps before the first that differs, that one, and the next difference at each later site."""
    pairs = (_paired(old.steps[at - 1 : at], *pair) for at, pair in enumerate(zip_longest(old.steps, new.steps)))
    rows = enumerate(_row(old, new, *pair) for pair in pairs)
    at, first = next(((at, row) for at, row in rows if row.differs), (0, None))
    if first is None:
        return []
    earlier = [_row(old, new, *pair) for pair in zip(old.steps[:at], new.steps[:at], strict=True) if pair[0].facts]
    partners, later = {(step.site, step.visit): step for step in new.steps}, {first.site: first}
    for step in old.steps[at + 1 :]:
        if step.site not in later and (row := _row(old, new, step, partners.get((step.site, step.visit)))).differs:
            # Beyond the window, the new side may still come to it.
            later |= {step.site: row} if row.new or len(new.steps) < WINDOW else {}
    return [*earlier[-BEFORE:], *list(later.values())[: 1 + AFTER]]


def _paired(previous: Sequence[Step], old: Step | None, new: Step | None) -> tuple[Step | None, Step | None]:
    """Paths part with no difference before when one side raises. The other's step is then the next in the source."""
    if not (old and new) or old.site == new.site:
        return old, new

    def distance(step: Step) -> float:
        (file, number), (last_file, last) = (each.site.rsplit("#", 1) for each in (step, *(previous or [step])))
        return int(number) - int(last) if file == last_file and int(number) > int(last) else math.inf

    return (None, new) if distance(new) < distance(old) else (old, None)


def _row(old: Trace, new: Trace, before: Step | None, after: Step | None) -> Checkpoint:
    step = before or after
    assert step
    site, differs = (old if before else new).sites[step.site], ["reached"] * (not (before and after))
    if before and after and before.facts and after.facts:
        differs = [aspect for aspect, a, b in zip(_ASPECTS, before.facts, after.facts, strict=True) if a != b]
    texts = [each.shown[0] for each in (before, after) if each and each.shown]
    # Two long texts are shown from the element at which they part.
    alike = takewhile(lambda pair: pair[0] == pair[1], zip(*texts, strict=False)) if len(set(texts)) == 2 else ()
    common = "".join(pair[0] for pair in alike)
    start = common.rfind(", ") + 2 if len(common) > _SHOWN // 2 and ", " in common else 0
    fields = {"step": step.number + 1, "visit": step.visit, "site": step.site, "name": site.label or site.variable}
    fields |= site.model_dump(include={"file", "line", "expression"})
    return Checkpoint.model_validate(
        fields | {"old": _value(before, start), "new": _value(after, start), "differs": differs}
    )


def _value(step: Step | None, start: int) -> StepValue | None:
    if step is None:
        return None
    if not (step.facts and step.shown):
        return StepValue(text="(cannot be read)", dtype="", shape=())
    text = step.shown[0][start:]
    text = "... " * bool(start) + text[:_SHOWN] + " ..." * (len(text) > _SHOWN)
    return StepValue(text=text, dtype=step.shown[1][:_SHOWN], shape=step.facts[2])


def _summary(first: Checkpoint) -> str:
    where = f"{first.file}:{first.line}, `{first.expression}`" + f" (visit {first.visit:,})" * (first.visit > 1)
    if not (first.old and first.new):
        return f"The sides part at {where}: only the {'old' if first.old else 'new'} one gets a value there."
    details = {
        "dtype": f" ({first.old.dtype} to {first.new.dtype})",
        "shape": f" ({first.old.shape} to {first.new.shape})",
    }
    aspects = " and ".join(aspect + details.get(aspect, "") for aspect in first.differs)
    return f"The first step that differs is {where}, in {aspects}."
