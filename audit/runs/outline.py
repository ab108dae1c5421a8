"""An audit as one HTML page."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby, islice

from reproof.audit.runs import charts, wording
from reproof.audit.runs.results import RunAudit
from reproof.audit.runs.wording import figure, interval, ranges
from reproof.core.outlines import Block, Heading, Item, Paragraph, Picture, as_page, facts, grid, section
from reproof.core.text import counted

_MOST_PLOTS = 4
_OPEN_ROWS = 15
_TONES = {
    **dict.fromkeys(("ready", "passed"), "good"),
    **dict.fromkeys(("undecided", "warning", "not_checkable"), "warn"),
    **dict.fromkeys(("not_ready", "serious", "found"), "bad"),
}


def _badge(name: str) -> Item:
    return Item(name.replace("_", " "), tone=_TONES.get(name, "muted"))


def _number(value: float | None) -> Item:
    return Item(f"{value:,}" if isinstance(value, int) else figure(value), number=True)


def _interval(low: float | None, high: float | None) -> Item:
    return Item(interval(low, high), number=True)


def _folded(count: int, noun: str) -> str:
    return counted(count, noun) if count > _OPEN_ROWS else ""


def page(result: RunAudit) -> str:
    title = f"Audit of {result.table}"
    return as_page(title, [Heading(1, title), *outline(result)])


def outline(result: RunAudit) -> list[Block]:
    lost = "".join(f" \u2212 {each.points}" for each in result.findings if each.points)
    questions = ((each.text, each.option) for each in result.questions)
    checks = ((each.rule, _badge(each.status), "essential" * each.essential, each.cause) for each in result.checks)
    columns = ((each.name, each.role.replace("_", " "), each.reason) for each in result.columns)
    queue = (
        (_number(each.priority), each.configuration, ranges(each.seeds), f"{each.rule}: {each.reason}")
        for each in result.reruns
    )
    return [
        facts(
            ("Verdict", _badge(result.verdict)),
            ("Score", f"{result.score} of 100" + f" (100{lost})" * bool(lost)),
            ("Table", wording.contents(result)),
            ("Compared by", wording.metric(result)),
        ),
        Paragraph(result.summary, warning=result.verdict != "ready"),
        *section("Reruns", map(Paragraph, wording.campaign(result.campaign) if result.campaign else ())),
        *section("Questions", grid(("What the table leaves open", "What settles it"), questions)),
        *section("Findings", _findings(result)),
        *section(
            f"Rerun queue: {counted(result.rerun_count, 'run')}",
            grid(("Priority", "Configuration", "Seeds", "Why"), queue, "The queue" * (len(result.reruns) > _OPEN_ROWS)),
        ),
        *section("Across seeds", _means(result)),
        *section("Leads", _leads(result)),
        *section("Over time", _drift(result)),
        *section("Subgroups", _subgroups(result)),
        *section("Train and test data", _data(result)),
        *section("Checks", grid(("Rule", "Outcome", "Kind", "Why it was not made"), checks)),
        Paragraph("Thresholds: " + ", ".join(f"{name} {value:g}" for name, value in result.thresholds) + "."),
        Heading(2, "Columns"),
        *map(Paragraph, (*result.notes, "Correct a role with --column ROLE=NAME.")),
        *grid(("Column", "Role", "Why"), columns, _folded(len(result.columns), "column")),
    ]


def _findings(result: RunAudit) -> Iterator[Block]:
    for each in result.findings:
        named = [name for name in each.runs[:8] if not name.startswith("row ")]
        yield Heading(3, each.rule)
        yield Paragraph(each.message)
        yield facts(
            ("Severity", _badge(each.severity)),
            ("Points lost", str(each.points)),
            ("Rows", (each.rows and wording.rows_of(each) + f" of {each.path}" * (each.path != result.table)) or None),
            ("Runs", ", ".join(named) + ", …" * (0 < len(named) < each.count)),
            ("Why", each.reason),
            ("Fix", each.fix),
        )


def _means(result: RunAudit) -> Iterator[Block]:
    configurations, level = result.statistics.configurations, wording.level(result)
    for dataset, some in islice(groupby(configurations, lambda each: each.dataset), _MOST_PLOTS):
        shown = list(islice(some, charts.MOST_ROWS))
        caption = f"Means with {level} intervals{f', on {dataset}' * bool(dataset)}. Each tick is one run."
        yield Picture(caption, partial(charts.means, shown, result.metric.column))
    rows = (
        [Item(e.dataset), Item(e.name), *map(_number, (e.runs, e.seeds, e.mean, e.sd)), _interval(e.low, e.high)]
        for e in configurations
    )
    headings = "Data", "Configuration", "Runs", "Seeds", "Mean", "Deviation", f"{level} interval"
    yield from grid(headings, rows, _folded(len(configurations), "configuration"))


def _leads(result: RunAudit) -> Iterator[Block]:
    leads, level = result.statistics.leads, wording.level(result)
    if tested := [each for each in leads if each.low is not None][: charts.MOST_ROWS]:
        caption = f"Each winner's lead, with its {level} interval. One that reaches zero (a square) is in doubt."
        yield Picture(caption, partial(charts.leads, tested, result.metric.column))
    rows = (
        (e.dataset, e.winner, e.rival, _number(e.lead), _interval(e.low, e.high), _number(e.p), wording.standing(e))
        for e in leads
    )
    headings = "Data", "Winner", "Closest rival", "Lead", f"{level} interval", "p", "Outcome"
    yield from grid(headings, rows, _folded(len(leads), "lead"))


def _drift(result: RunAudit) -> Iterator[Block]:
    if found := result.statistics.drift:
        change = f"{100 * found.change:+.2f}{' points' if result.metric.bounded else '%'}"
        yield Paragraph(
            f"From a configuration's first run to its last, the score moves by {change} (p = {found.p:.2g})."
        )
        caption = "Each run's distance from the mean of its configuration."
        yield Picture(caption, partial(charts.drift, found, result.metric.bounded))


def _subgroups(result: RunAudit) -> Iterator[Block]:
    if gaps := result.statistics.subgroups:
        caption = f"Mean scores of the subgroups, for {gaps[0].configuration}."
        yield Picture(caption, partial(charts.subgroups, gaps[0], result.metric.column))
        rows = ((each.configuration, each.best, each.worst, _number(each.gap), _number(each.p)) for each in gaps)
        yield from grid(("Configuration", "Best", "Worst", "Gap", "p"), rows, _folded(len(gaps), "configuration"))


def _data(result: RunAudit) -> Iterator[Block]:
    if data := result.statistics.data:
        yield Paragraph(
            f"{data.overlap:,} of {data.test_rows:,} test rows are among the {data.train_rows:,} training rows."
        )
        if data.shifts:
            caption = "How far each column's distributions lie apart. The dashed line is the threshold."
            yield Picture(caption, partial(charts.shifts, data.shifts[: charts.MOST_ROWS], result.thresholds.shift))
        rows = (
            (each.column, each.test.replace("_", " "), _number(each.distance), _number(each.p)) for each in data.shifts
        )
        yield from grid(("Column", "Test", "Distance", "Adjusted p"), rows, _folded(len(data.shifts), "column"))
