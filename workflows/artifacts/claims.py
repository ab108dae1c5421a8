"""From a README's tables to claims. Where it is not plain which task and line give a number, no guess is made."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from reproof.papers.causes import Cause
from reproof.papers.checks import Tolerance
from reproof.papers.claims import Claim, Spread
from reproof.papers.experiments import Experiment
from reproof.papers.extracts import Extract
from reproof.papers.fields import PLACEHOLDER
from reproof.workflows.artifacts.printing import Printed, printed_by
from reproof.workflows.artifacts.reaches import Reach, value_given
from reproof.workflows.artifacts.records import Ambiguity
from reproof.workflows.artifacts.tables import FRACTIONS, METRICS, Reported, metrics_in, reported_in
from reproof.workflows.artifacts.tasks import identifier, named_values

MAX_CLAIMS = 200
_SPLITS = {"test": r"test", "validation": r"val(?:id\w*)?|dev", "training": r"train(?:ing)?"}
_CHOICES = re.compile(r"data(_?set)?(_name)?|model(_name)?|method|arch\w*|algo\w*|task")
_VARIANTS = re.compile(
    r"(?i)(?<![a-z])(?:m[ai]cro|weighted|balanced|baseline|majority|std|stdev|top[-_ ]?(?!1\b)\d+)(?![a-z])|@ ?\d+"
)
_PROGRESS = re.compile(r"(?i)epoch|iter|step|batch|\b(?:fold|run|trial)\b")


class _Unclear(Exception):
    pass


@dataclass(frozen=True)
class _Link:
    experiment: Experiment
    printed: Printed


def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])[-_ ](?=\d)", "", text.lower())))


def _split_in(text: str) -> str | None:
    """The last that it names."""
    found = [
        (each.start(), name)
        for name, words in _SPLITS.items()
        for each in re.finditer(rf"(?i)(?<![a-z])(?:{words})(?![a-z])", text)
    ]
    return max(found)[1] if found else None


def _split_of(cell: Reported) -> str | None:
    """A row can be "adversarial training", and a caption can name a set for tuning. So it must go with the metric."""
    split, metric = "|".join(_SPLITS.values()), METRICS[cell.metric]
    beside = (
        rf"(?i)(?:^|(?:{metric})\W+(?:on (?:the )?)?)(?:{split})(?: set|\W*$|\))|\b(?:{split})\W+(?:set )?(?:{metric})"
    )
    phrases = (found[0] for text in (cell.row, cell.naming) if (found := re.search(beside, text)))
    return _split_in(cell.column) or _split_in(next(phrases, ""))


def _variants(text: str) -> set[str]:
    """What sets a metric apart from others of its name."""
    return {re.sub(r"[-_ ]", "", each.lower()) for each in _VARIANTS.findall(text)}


def _traits(reach: Reach, experiment: Experiment) -> set[frozenset[str]]:
    """What a table could call it: its script, its arguments, and the data set or model that it takes by default."""
    words = named_values(experiment.command[1:]) + [
        str(each.default)
        for each in reach.options(experiment).values()
        if each.default and _CHOICES.fullmatch(each.name) and not value_given(each, experiment.command)
    ]
    return {found for word in words if (found := _words(posixpath.splitext(posixpath.basename(word))[0]))}


def _task(cell: Reported, traits: dict[str, set[frozenset[str]]], is_alone: bool) -> str:
    named = _words(cell.row) | _words(cell.column)
    # An only task that chooses a data set or a model may still not be the only row's.
    if is_alone and len(traits) == 1 and (len(*traits.values()) == 1 or "ours" in named):
        return next(iter(traits))
    fits = {name: {each for each in own if each <= named} for name, own in traits.items()}
    # A row that names another task's data set is not this task's, whatever else they share.
    wanted = set().union(*fits.values())
    tasks = [name for name, own in fits.items() if own and own == wanted]
    if len(tasks) != 1:
        raise _Unclear(f"{'several' if tasks else 'none'} of the tasks fit the row {cell.row!r}")
    return tasks[0]


def _line(cell: Reported, reach: Reach, experiment: Experiment) -> Printed:
    variants = _variants(f"{cell.column} {cell.naming}")
    lines = [
        each
        for module in reach.modules(experiment)
        for each in printed_by(module)
        if metrics_in(each.label) == [cell.metric] and not PLACEHOLDER.search(each.pattern) and len(each.pattern) < 1000
        if _variants(each.label) == variants
        if _split_in(each.line + each.after) in (_split_of(cell) or "test", None)
    ]

    def rank(printed: Printed) -> tuple[bool, bool, bool]:
        text = printed.line + printed.after
        return not _PROGRESS.search(text), bool(_split_in(text)), "final" in text.lower()

    best = {each.pattern: each for each in lines if rank(each) == max(map(rank, lines))}
    if len(best) != 1:
        raise _Unclear(
            f"{'several lines' if best else 'no line'} of {experiment.id} can be seen to print {cell.metric}"
        )
    return next(iter(best.values()))


def _links(cells: Sequence[Reported], reach: Reach, experiments: Sequence[Experiment]) -> list[_Link | str]:
    traits, by_id = {each.id: _traits(reach, each) for each in experiments}, {each.id: each for each in experiments}
    links: list[_Link | str] = []
    for cell in cells:
        try:
            experiment = by_id[_task(cell, traits, len({each.place for each in cells}) == 1)]
            links.append(_Link(experiment, _line(cell, reach, experiment)))
        except _Unclear as error:
            links.append(str(error))
    keys = [(each.experiment.id, each.printed.pattern) if isinstance(each, _Link) else None for each in links]
    shared = Counter(keys)
    rivalry = "several cells of the table would be read from the same line"
    return [rivalry if key and shared[key] > 1 else link for key, link in zip(keys, links, strict=True)]


def draft_claims(reach: Reach, experiments: Sequence[Experiment]) -> Iterator[tuple[Claim, Ambiguity | None]]:
    paths = {(each.description or "").rpartition(":")[0] for each in experiments}
    documents = [each for at, each in enumerate(reach.repository.documents) if at == 0 or each.path in paths]
    cells, taken = [cell for each in documents for cell in reported_in(each)][:MAX_CLAIMS], set[str]()
    for cell, link in zip(cells, _links(cells, reach, experiments), strict=True):
        # It was linked only so that a baseline beside it does not pass for the task's result.
        if cell.value is None:
            continue
        column = "" if metrics_in(cell.column) or cell.column.lower() == "metric" else cell.column
        claim = Claim(
            id=identifier(f"{cell.row} {column} {cell.metric}", taken),
            statement=f"{cell.row}, {cell.column}",
            paper_locator=cell.place,
            read_in="readme",
            reported_value=cell.value + "%" * cell.percent,
            reported_spread=Spread(value=cell.spread) if cell.spread else None,
            reported_runs=cell.runs,
        )
        if isinstance(link, str):
            message = f"{link}; name its `experiment` and `extract` in a plan"
            cause = Cause(category="underspecified", whose="plan", message=message)
            yield claim.model_copy(update={"not_evaluable": cause}), None
        else:
            yield _linked(claim, cell, link, reach)


def _linked(claim: Claim, cell: Reported, link: _Link, reach: Reach) -> tuple[Claim, Ambiguity]:
    is_percentage = cell.percent or ((cell.metric in FRACTIONS or link.printed.percent) and float(cell.value or 0) > 1)
    scale = (1 if is_percentage else 0.01) if link.printed.percent else None
    fields = {
        "experiment": link.experiment.id,
        # With no `match`, a line that is printed for each epoch or fold gives no number.
        "extract": Extract(stdout=link.printed.pattern, scale=scale),
        "unit": "%" if is_percentage and not cell.percent else None,
        "noisy": reach.is_unseeded(link.experiment),
    }
    if cell.spread and float(cell.spread):
        fields["suggested_check"] = Tolerance(type="tolerance", absolute=float(cell.spread))
    entry = Ambiguity(
        question=f"Which printed number is the {cell.metric} of {cell.row}?",
        origin=(cell.place, link.printed.place),
        resolution=f"The one that {link.experiment.id} prints after {' '.join(link.printed.label.split())!r}.",
        reason="The row names this task, and no other line fits as well.",
        sensitivity="high",
        tasks=(link.experiment.id,),
        by="reproof",
    )
    return claim.model_copy(update=fields), entry
