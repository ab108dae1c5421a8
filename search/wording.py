"""Results as text for people, the same in a terminal and in a notebook."""

import re
import reprlib
from collections.abc import Iterator
from decimal import ROUND_CEILING, Decimal, localcontext
from typing import Any

from reproof.search.reports import Case, ConfirmedCase, Coverage, Instability, ReplayResult, SearchResult

Line = str | tuple[str, str]
"""A heading, or a label with its text."""

_SHORT = reprlib.Repr()
_SHORT.maxlist = _SHORT.maxdict = 40
_SHORT.maxstring = _SHORT.maxother = _SHORT.maxlong = 200
_ROLES = {"first": "First", "simplest": "Simplest", "largest": "Largest"}


def printable(text: str) -> str:
    """Text from the code under test must not steer the terminal."""
    return re.sub(r"[^\n -~]", lambda found: found[0] if found[0].isprintable() else ascii(found[0])[1:-1], text)


def _short(value: Any) -> str:
    text = _SHORT.repr(value)
    return text if len(text) <= 1000 else text[:1000] + " ... (whole in --json)"


def _percent(rate: float) -> str:
    """Rounded up, since these are upper bounds."""
    with localcontext(prec=2, rounding=ROUND_CEILING):
        return f"{+Decimal(repr(round(100 * rate, 12))):f}%"


def _layout(lines: Iterator[Line]) -> str:
    rows = (
        line if isinstance(line, str) else f"  {line[0]:<12}{line[1]}".replace("\n", "\n" + " " * 14) for line in lines
    )
    return printable("\n".join(rows))


def _input(values: dict[str, Any]) -> Line:
    return "input", "\n".join(f"{name} = {_short(value)}" for name, value in values.items())


def _case(case: Case) -> Iterator[Line]:
    yield _input(case.input)
    for side in ("old", "new"):
        error, outcome, margin = (getattr(case, f"{side}_{part}") for part in ("error", "outcome", "margin"))
        details = [f"decision {_short(outcome)}"] * (outcome is not None)
        details += [] if margin is None else [f"margin {margin:+.3g}"]
        yield side, error or _short(getattr(case, side)) + (f"   ({', '.join(details)})" if details else "")
    if difference := case.difference:
        parts = [f"at {difference.where}: {_short(difference.old)} to {_short(difference.new)}"] * bool(
            difference.where
        )
        parts += [] if difference.absolute is None else [f"{difference.absolute:.3g}"]
        parts += [] if difference.ulps is None else [f"{difference.ulps:.3g} ULPs of {difference.precision}"]
        if parts:
            yield "difference", ", ".join(parts)


def _findings(noun: str, cases: tuple[ConfirmedCase, ...]) -> Iterator[Line]:
    several = len({case.group for case in cases}) > 1
    for case in cases:
        role = "Witness with the largest effect" if case.role == "largest" else f"{_ROLES[case.role]} {noun}"
        seen = f", seen {case.count:,} times" if case.count > 1 and case.role != "largest" else ""
        yield f"\n{role}{f', kind {case.group + 1}' * several}{seen}"
        yield from _case(case)
        repeats = f"{case.repeats} times on each side, in {len(case.hash_seeds)} fresh processes"
        yield "repeated", f"{repeats}: flake rates above {_percent(case.flake_rate_excluded)} are excluded (95%)"


def _variation(title: str, found: Instability, first: str) -> Iterator[Line]:
    yield f"\n{title}"
    yield _input(found.input)
    yield first, _short(found.first)
    place = "as its first call" if found.alone else "among other inputs"
    yield "again", f"{_short(found.again)}   (fresh process, hash seed {found.hash_seed}, {place})"


def _coverage(coverage: Coverage) -> Iterator[Line]:
    counts = {
        "compared": coverage.compared,
        "changed": coverage.changed,
        "differed harmlessly": coverage.differing,
        "failed on one side": coverage.failed_on_one_side,
        "failed on both": coverage.failed_on_both_sides,
        "invalid": coverage.invalid,
        "valid on one side": coverage.validity_differs,
        "undecided": coverage.undecided,
        "tied": coverage.tied,
    }
    yield "inputs", ", ".join(f"{count:,} {name}" for name, count in counts.items() if count or name == "compared")
    if coverage.hit_rate_bound is not None:
        bound = f"fewer than {_percent(coverage.hit_rate_bound)} of such inputs are witnesses (95%)"
        yield "uniform", f"none of {coverage.uniform_compared:,} samples changed, so {bound}"
    elif coverage.uniform_changed:
        yield "uniform", f"{coverage.uniform_changed:,} of {coverage.uniform_compared:,} samples changed"


def _search_lines(result: SearchResult) -> Iterator[Line]:
    yield f"{result.name}: {result.verdict}"
    yield result.summary
    if result.cause:
        yield result.stage or "cause", result.cause
    yield from _findings("witness", result.witnesses)
    yield from _findings("break", result.breaks)
    if found := result.instability:
        yield from _variation(f"Two results from the {found.side} environment", found, "search")
    if result.largest_harmless and not (result.witnesses or result.breaks):
        yield "\nLargest harmless difference"
        yield from _case(result.largest_harmless)
    if not result.environments:
        return
    yield "\nSearch"
    yield "rule", result.rule
    versions = (result.differing_packages or {}).items()
    yield (
        "packages",
        "\n".join(f"{name} {old or 'absent'} -> {new or 'absent'}" for name, (old, new) in versions) or "none differ",
    )
    first = f", first witness at {result.first_witness_at:,}" if result.first_witness_at else ""
    discarded = f", {result.discarded:,} more discarded" * bool(result.discarded)
    spent = f"{result.evaluations:,} evaluations in {result.search_seconds:.2f} s"
    yield "spent", f"{spent}{first}{discarded} (seed {result.seed}, {result.strategy})"
    if result.coverage and result.confirmation and result.reduction:
        yield "on top", f"{result.confirmation.used:,} to confirm, {result.reduction.used:,} to reduce"
        yield from _coverage(result.coverage)
        if result.coverage.control_repeats and not result.instability:
            yield "control", f"each side matched its own outcome in {result.coverage.control_repeats:,} reruns"
    yield from (("note", note) for note in result.notes)
    if result.bundle:
        yield "bundle", result.bundle


def _replay_lines(result: ReplayResult) -> Iterator[Line]:
    answer = {True: "recurs", False: "does not recur", None: "could not be replayed"}[result.recurred]
    yield f"{result.name}: {result.verdict} {answer}"
    yield result.summary
    for case in result.cases:
        yield f"\nRecorded {case.role} input"
        yield from _case(case)
    if found := result.deviation:
        yield from _variation(
            f"Two results from the {found.side} environment", found, "first" if result.recurred else "recorded"
        )
    yield "\nBundle"
    yield "digest", result.digest
    yield from (("note", note) for note in result.notes)


def as_text(result: SearchResult | ReplayResult) -> str:
    return _layout(_search_lines(result) if isinstance(result, SearchResult) else _replay_lines(result))
