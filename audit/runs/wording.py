"""An audit in words, for a terminal."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from reproof.audit.runs.results import Lead, RerunCampaign, RunAudit, RunFinding
from reproof.core.text import counted, printable_lines

_SHOWN = 8
_DIRECTIONS = {
    "max": "higher is better",
    "min": "lower is better",
    "mixed": "its direction differs between rows",
    "unknown": "its direction is not known",
}


def figure(value: float | None) -> str:
    return "" if value is None else f"{value:.4g}"


def interval(low: float | None, high: float | None) -> str:
    return "" if low is None else f"{figure(low)} to {figure(high)}"


def ranges(numbers: Sequence[int], most: int = 12) -> str:
    """Such as "2-5, 9"."""
    spans: list[list[int]] = []
    for number in sorted(numbers):
        if spans and number == spans[-1][1] + 1:
            spans[-1][1] = number
        else:
            spans.append([number, number])
    return ", ".join(f"{a}-{b}" if b > a else str(a) for a, b in spans[:most]) + ", …" * (len(spans) > most)


def rows_of(finding: RunFinding) -> str:
    return ranges(finding.rows) + f" ({finding.count:,} in all)" * (finding.count > len(finding.rows))


def contents(result: RunAudit) -> str:
    rows = f" in {counted(result.rows, 'row')}" * (result.rows != result.runs)
    scored = f", {result.scored_runs:,} of them with a score" * (result.scored_runs != result.runs)
    exporter = f", in the columns of {result.exporter}" * bool(result.exporter)
    return f"{counted(result.runs, 'run')}{rows}{scored}; {counted(result.configurations, 'configuration')}{exporter}"


def metric(result: RunAudit) -> str:
    holds = f" ({' or '.join(result.metric.measures)})" * bool(result.metric.measures)
    return f"{result.metric.column}{holds}: {_DIRECTIONS[result.metric.direction]}"


def standing(lead: Lead) -> str:
    if lead.survives is None:
        return "too few seeds to test"
    if lead.survives:
        return "survives"
    return "in doubt" + (
        f"; about {counted(lead.more_seeds, 'more seed')} each would decide" if lead.more_seeds else ""
    )


def campaign(done: RerunCampaign) -> Iterator[str]:
    before = f"{done.verdict_before.replace('_', ' ')}, with a score of {done.score_before}"
    yield f"{done.succeeded:,} of {counted(done.submitted, 'rerun')} gave a score. Before them it was {before}."
    if done.replaced:
        yield f"They take the place of rows {ranges(done.replaced)} of the first table."
    if done.left:
        yield f"{counted(done.left, 'more run')} of the queue did not fit --max-runs."
    yield from done.failures[:_SHOWN]


def _some(lines: Sequence[str], total: int | None = None) -> list[str]:
    more = (total or len(lines)) - _SHOWN
    return [*lines[:_SHOWN], *[f"and {more:,} more"] * (more > 0)]


def _sections(result: RunAudit) -> Iterator[tuple[str, Sequence[str]]]:
    if result.campaign:
        yield "Reruns", list(campaign(result.campaign))
    roles = defaultdict(list)
    for column in result.columns:
        roles[column.role].append(column.name)
    order = sorted(roles, key=lambda role: role in ("setting", "metric", "ignored"))
    lines = [f"{role:<16} {', '.join(_some(roles[role]))}" for role in order]
    yield "Columns (correct one with --column ROLE=NAME)", [*lines, *result.notes]
    yield "Questions", [line for each in result.questions for line in (each.text, f"  {each.option}")]
    lines = []
    for each in result.findings:
        lines += [f"{each.severity}: {each.rule}" + f" (-{each.points})" * bool(each.points), f"  {each.message}"]
        lines += [f"  Rows: {rows_of(each)}" + f" of {each.path}" * (each.path != result.table)] * bool(each.rows)
        lines += [f"  Why: {each.reason}", f"  Fix: {each.fix}"]
    yield "Findings", lines
    unmade = [each for each in result.checks if each.status == "not_checkable"]
    yield "Not checkable", [f"{each.rule}{' (essential)' * each.essential}: {each.cause}" for each in unmade]
    lines = [
        f"{figure(each.mean):<9} {f'[{interval(each.low, each.high)}]' * (each.low is not None):<22} "
        f"{counted(each.seeds, 'seed'):<9} {each.name}{f' on {each.dataset}' * bool(each.dataset)}"
        for each in result.statistics.configurations
    ]
    yield f"Means, with {level(result)} intervals", _some(lines)
    lines = [
        f"{f'{each.dataset}: ' * bool(each.dataset)}{each.winner} over {each.rival} by {figure(each.lead)}"
        f"{'' if each.p is None else f' (p = {each.p:.2g})'}: {standing(each)}"
        for each in result.statistics.leads
    ]
    yield "Leads", _some(lines)
    lines = [
        f"priority {each.priority}  {each.configuration}: seed{'s' * (len(each.seeds) > 1)} {ranges(each.seeds)} "
        f"({each.rule}: {each.reason})"
        for each in result.reruns
    ]
    yield f"Rerun queue ({counted(result.rerun_count, 'run')})", _some(lines)


def level(result: RunAudit) -> str:
    return f"{100 * result.thresholds.confidence:.4g}%"


def as_text(result: RunAudit) -> str:
    lines = [f"{result.table}: {result.verdict.replace('_', ' ')}, score {result.score} of 100", result.summary]
    lines += [f"{contents(result)}. Compared by {metric(result)}."]
    for title, section in _sections(result):
        lines += ["", title, *(f"  {line}" for line in section)] if section else []
    lines += ["", f"Report: {result.report}"] if result.report else []
    return printable_lines(lines)
