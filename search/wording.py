"""Results as text for people, the same in a terminal and in a notebook."""

import reprlib
from collections.abc import Iterable, Iterator
from decimal import ROUND_CEILING, Decimal, localcontext
from typing import Any

from reproof.core.text import counted, printable
from reproof.search.reports import (
    Case,
    ConfirmedCase,
    Coverage,
    EnvironmentFacts,
    ReplayResult,
    SearchResult,
    WitnessKind,
)
from reproof.search.verdicts import Verdict

Line = str | tuple[str, str]
"""A heading, or a label with its text."""

_SHORT = reprlib.Repr()
_SHORT.maxlist = _SHORT.maxdict = 40
_SHORT.maxstring = _SHORT.maxother = _SHORT.maxlong = 200
_ROLES = {"first": "First", "simplest": "Simplest", "largest": "Largest"}


def short(value: Any) -> str:
    text = _SHORT.repr(value)
    if isinstance(value, list) and len(value) > _SHORT.maxlist:
        return f"{text[:1000]} ({len(value):,} items, whole in --json)"
    return text if len(text) <= 1000 else text[:1000] + " ... (whole in --json)"


def _percent(rate: float) -> str:
    """Rounded up, since these are upper bounds."""
    with localcontext(prec=2, rounding=ROUND_CEILING):
        return f"{+Decimal(repr(round(100 * rate, 12))):f}%"


def layout(lines: Iterator[Line]) -> str:
    """Only headings start at the margin, so no text from a target can pass for one."""
    rows = []
    for line in lines:
        if isinstance(line, str):
            rows.append(printable(line, one_line=True))
        else:
            rows.append(printable(f"  {line[0]:<12}{line[1]}").replace("\n", "\n" + " " * 14))
    return "\n".join(rows)


def sections(lines: Iterable[Line]) -> list[tuple[str, list[tuple[str, str]]]]:
    """The same for a page: each heading that has rows, with them."""
    found: list[tuple[str, list[tuple[str, str]]]] = [("", [])]
    for line in lines:
        if isinstance(line, str):
            found.append((line, []))
        else:
            found[-1][1].append(line)
    return [section for section in found if section[1]]


def _input(values: dict[str, Any]) -> Line:
    return "input", "\n".join(f"{name} = {short(value)}" for name, value in values.items())


def case_lines(case: Case) -> Iterator[Line]:
    yield _input(case.input)
    for side in ("old", "new"):
        error, outcome, margin = (getattr(case, f"{side}_{part}") for part in ("error", "outcome", "margin"))
        details = [f"decision {short(outcome)}"] * (outcome is not None)
        details += [] if margin is None else [f"margin {margin:+.3g}"]
        yield side, error or short(getattr(case, side)) + (f"   ({', '.join(details)})" if details else "")
    if difference := case.difference:
        parts = [f"at {difference.where}: {short(difference.old)} to {short(difference.new)}"] * bool(difference.where)
        parts += [] if difference.absolute is None else [f"{difference.absolute:.3g}"]
        parts += [] if difference.ulps is None else [f"{difference.ulps:.3g} ULPs of {difference.precision}"]
        if parts:
            yield "difference", ", ".join(parts)


def findings(noun: str, cases: tuple[ConfirmedCase, ...]) -> Iterator[tuple[str, ConfirmedCase, list[Line]]]:
    """Each with its title, and what confirms it."""
    several = len({case.group for case in cases}) > 1
    for case in cases:
        role = "Witness with the largest effect" if case.role == "largest" else f"{_ROLES[case.role]} {noun}"
        seen = f", of {case.count:,} that the search met" if case.count > 1 and case.role != "largest" else ""
        repeats = f"{case.repeats} times on each side, in {len(case.hash_seeds)} fresh processes"
        flakes = f"flake rates above {_percent(case.flake_rate_excluded)} are excluded (95%)"
        remarks: list[Line] = [("repeated", f"{repeats}: {flakes}")]
        if noun == "witness" and case.role == "simplest" and sum(other.group == case.group for other in cases) == 1:
            remarks.append(("effect", "the search met none that is larger"))
        yield f"{role}{f', kind {case.group + 1}' * several}{seen}", case, remarks


def _kind(kind: WitnessKind) -> Iterator[Line]:
    yield from ("", f"Kind {kind.group + 1}, {counted(kind.count, 'input')}")
    yield "change", kind.change
    lines = []
    for extent in kind.extents:
        ranges = [repr(low) if low == high else f"{low!r} to {high!r}" for low, high in extent.ranges]
        name = extent.input if extent.measure == "value" else f"{extent.input}, {extent.measure}"
        lines.append(f"{name}: {', '.join([*ranges, *map(short, extent.values)])}")
    if lines:
        yield "met within", "\n".join(lines)


def kind_lines(result: SearchResult) -> Iterator[Line]:
    for kind in result.kinds:
        yield from _kind(kind)


def variation_lines(result: SearchResult | ReplayResult) -> Iterator[Line]:
    if isinstance(result, SearchResult):
        found, first = result.instability, "search"
    else:
        found, first = result.deviation, "first" if result.recurred else "recorded"
    if not found:
        return
    yield from ("", f"Two results from the {found.side} environment")
    yield _input(found.input)
    yield first, short(found.first)
    place = "as its first call" if found.alone else "among other inputs"
    yield "again", f"{short(found.again)}   (fresh process, hash seed {found.hash_seed}, {place})"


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
    if coverage.hit_rate_bound is not None and not coverage.whole_domain:
        bound = f"fewer than {_percent(coverage.hit_rate_bound)} of such inputs are witnesses (95%)"
        yield "uniform", f"none of {coverage.uniform_compared:,} samples changed, so {bound}"
    elif coverage.uniform_changed:
        yield "uniform", f"{coverage.uniform_changed:,} of {coverage.uniform_compared:,} samples changed"


def _devices(facts: EnvironmentFacts) -> str:
    return ", ".join([*facts.gpus, *([f"driver {facts.driver}"] if facts.driver else [])]) or "CPU"


def _search_lines(result: SearchResult) -> Iterator[Line]:
    yield f"{result.name}: {result.verdict}"
    yield result.summary
    if result.cause:
        yield result.stage or "cause", result.cause
    yield from kind_lines(result)
    for title, case, remarks in (*findings("witness", result.witnesses), *findings("break", result.breaks)):
        yield from ("", title, *case_lines(case), *remarks)
    yield from variation_lines(result)
    if result.largest_harmless and not (result.witnesses or result.breaks):
        yield from ("", "Largest harmless difference")
        yield from case_lines(result.largest_harmless)
    if result.environments:
        yield from ("", "Search", *scope_lines(result))


def scope_lines(result: SearchResult) -> Iterator[Line]:
    yield "rule", result.rule
    versions = (result.differing_packages or {}).items()
    yield (
        "packages",
        "\n".join(f"{name} {old or 'absent'} -> {new or 'absent'}" for name, (old, new) in versions) or "none differ",
    )
    if result.environments and any(facts.gpus for facts in result.environments.values()):
        yield "devices", "\n".join(f"{side}: {_devices(facts)}" for side, facts in result.environments.items())
    first = f", first witness at {result.first_witness_at:,}" if result.first_witness_at else ""
    discarded = f", {result.discarded:,} more discarded" * bool(result.discarded)
    spent = f"{counted(result.evaluations, 'evaluation')} in {result.search_seconds:.2f} s"
    yield "spent", f"{spent}{first}{discarded} (seed {result.seed}, {result.strategy})"
    if result.coverage and result.confirmation and result.reduction:
        confirm, reduce = (f"{own.used:,} of {own.reserved:,}" for own in (result.confirmation, result.reduction))
        yield "on top", f"{confirm} to confirm, {reduce} to reduce"
        yield from _coverage(result.coverage)
        if result.verdict == Verdict.NO_WITNESS and not result.largest_harmless:
            yield "difference", "none between the finite numbers of any two results"
        if result.coverage.control_repeats and not result.instability:
            yield "control", f"each side matched its own outcome in {result.coverage.control_repeats:,} reruns"
    yield from (("note", note) for note in result.notes)
    if result.bundle:
        yield "bundle", result.bundle


def _replay_lines(result: ReplayResult) -> Iterator[Line]:
    answer = {True: "recurs", False: "does not recur", None: "could not be replayed"}[result.recurred]
    yield f"{result.name}: {result.verdict} {answer}"
    summary, _, details = result.summary.partition("\n")
    yield summary
    yield from [("", details)] * bool(details)
    for case in result.cases:
        yield from ("", f"Recorded {case.role} input")
        yield from case_lines(case)
    yield from variation_lines(result)
    yield from ("", "Bundle")
    yield "digest", result.digest
    yield from (("note", note) for note in result.notes)


def as_text(result: SearchResult | ReplayResult) -> str:
    return layout(_search_lines(result) if isinstance(result, SearchResult) else _replay_lines(result))
