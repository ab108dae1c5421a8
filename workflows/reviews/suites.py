"""What differs between the recordings of two environments, and is not also different within one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from reproof.core.text import counted
from reproof.workflows.reviews.recordings import Call, Key, Recording
from reproof.workflows.reviews.results import Finding, SuiteSummary
from reproof.workflows.reviews.values import ORDER, Difference, difference, is_unread, shown

MOST_TESTS = 5
SUITE = "the test suite"


@dataclass(frozen=True)
class Seen:
    """A finding, with the call or the test by which another recording can be asked for it."""

    finding: Finding
    key: Key | None = None
    call: Call | None = None
    """As the new side made it."""

    def recurs_in(self, other: Recording, new: Recording) -> bool:
        """Whether that recording has what the new side had."""
        if self.key and self.call:
            return self.key in other.calls and not _matters(difference(self.call.result, other.calls[self.key].result))
        if self.finding.subject == SUITE:
            return other.started == new.started
        test = self.finding.tests[0]
        words = [run.tests[test].word if test in run.tests else None for run in (other, new)]
        return other.started and words[0] == words[1]


def _matters(found: Difference | None) -> bool:
    return found is not None and found.kind != "small"


def _failed(recording: Recording, test: str) -> bool:
    return test in recording.tests and recording.tests[test].word == "failed"


def _passed(recording: Recording) -> set[str]:
    """The tests, and the files that hold one."""
    tests = {test for test, outcome in recording.tests.items() if outcome.word == "passed"}
    return tests | {test.partition("::")[0] for test in tests}


def _same_arguments(one: Call, other: Call) -> bool:
    """A test may compute its data a last digit apart. Within the project, such a difference is the caller's."""
    found = difference(one.arguments, other.arguments)
    return found is None or (found.kind == "small" and one.outermost)


def _unstable(runs: Sequence[Recording]) -> Iterator[str]:
    for key, call in runs[0].calls.items():
        for again in (run.calls[key] for run in runs[1:] if key in run.calls):
            if _same_arguments(call, again) and _matters(difference(call.result, again.result)):
                yield key.function


def _flaky(runs: Sequence[Recording]) -> Iterator[str]:
    for test, outcome in runs[0].tests.items():
        if any(run.tests.get(test, outcome).word != outcome.word for run in runs[1:]):
            yield test


def _breaks(old: Recording, new: Recording, flaky: set[str]) -> Iterator[Seen]:
    """One for each error, with all the tests that it fails."""
    for side, failing, other in (("new", new, old), ("old", old, new)):
        if not failing.started and other.started:
            yield Seen(Finding(kind="break", subject=SUITE, message=f"On the {side} side only, {failing.problem}"))
        by_error = defaultdict(list)
        passed = _passed(other)
        for test, outcome in failing.tests.items():
            if outcome.word == "failed" and test in passed and test not in flaky:
                by_error[outcome.message.partition("\n")[0]].append(test)
        for error, tests in by_error.items():
            what = "fails" if "::" in tests[0] else "cannot be imported"
            others = f", as with {counted(len(tests) - 1, 'other')}" * (len(tests) > 1)
            message = f"It {what} on the {side} side only{others}: {error}"
            path, listed = tests[0].partition("::")[0], tuple(tests[:MOST_TESTS])
            yield Seen(Finding(kind="break", subject=tests[0], message=message, path=path, tests=listed))


def _gaps(old: Recording, new: Recording, flaky: set[str]) -> Iterator[str]:
    """Where a break could hide."""
    passed = _passed(old)
    for test, (word, message) in ((test, each) for test, each in new.tests.items() if test not in flaky):
        file, why, fix = test.partition("::")[0], message.partition("\n")[0], "leave it out with --pytest"
        if word == "skipped" and test in passed:
            yield f"{test} passes on the old side and is skipped on the new ({why}); have it run, or {fix}"
        elif word == "failed" and test == file and _failed(old, file):
            # Nobody can tell how many tests it holds, so it must not pass for one failure among many.
            yield f"{file} cannot be imported on either side ({why}); declare what it needs, or {fix}"
        elif word == "failed" and not (test in passed or _failed(old, test) or _failed(old, file)):
            yield f"{test} fails on the new side ({why}), and does not run on the old; correct it, or {fix}"


def _moved(name: str, found: list[tuple[Key, Difference]], new: Recording) -> Seen:
    key, worst = min(found, key=lambda each: ORDER.index(each[1].kind))
    tests = tuple(dict.fromkeys([key.test, *(each.test for each, _ in found)]))
    words = worst.words + f"; {counted(len(found), 'call')} differ" * (len(found) > 1)
    passing = all(test in new.tests and new.tests[test].word == "passed" for test in tests)
    place = new.functions.get(name)
    fields = {
        "kind": worst.kind,
        "subject": name,
        "message": f"{words}.{' The tests pass all the same.' * passing}",
        "path": place and place.path,
        "line": place and place.line,
        "input": shown(new.calls[key].arguments) or None,
        "tests": tests[:MOST_TESTS],
    }
    return Seen(Finding.model_validate(fields), key, new.calls[key])


def compare(old: Recording, new: Recording, controls: Sequence[Sequence[Recording]]) -> tuple[list[Seen], SuiteSummary]:
    """Each of the `controls` is several runs of the same tests in one environment."""
    unstable = {name for runs in controls for name in _unstable(runs)}
    flaky = {test for runs in controls for test in _flaky(runs)}
    breaks = list(_breaks(old, new, flaky))
    moved: dict[str, list[tuple[Key, Difference]]] = defaultdict(list)
    compared = small = unmatched = unread = 0
    for key in (key for key in old.calls | new.calls if key.function not in unstable):
        if key not in old.calls or key not in new.calls or not _same_arguments(old.calls[key], new.calls[key]):
            unmatched += 1
            continue
        if (found := difference(old.calls[key].result, new.calls[key].result)) is None:
            unread += (is_opaque := is_unread(new.calls[key].result))
            compared += not is_opaque
            continue
        compared += 1
        if found.kind == "small":
            small += 1
        elif found.kind != "break" or _failed(old, key.test) == _failed(new, key.test):  # Or its test tells of it.
            moved[key.function].append((key, found))
    words = [(old.tests[test].word, new.tests[test].word) for test in old.tests.keys() & new.tests.keys()]
    passed = words.count(("passed", "passed"))
    problems = [f"on the {side} side, {run.problem}" for side, run in (("old", old), ("new", new)) if run.problem]
    problems += [f"in a control, {run.problem}" for runs in controls for run in runs if run.problem]
    problems += _gaps(old, new, flaky)
    if not words:
        problems.append("no test ran on both sides; add a pytest suite or a contract, or name the tests with --pytest")
    elif not passed and (failed := next((each for each in new.tests.values() if each.word == "failed"), None)):
        problems.append(f"no test passes on both sides ({failed.message.partition(chr(10))[0]})")
    elif not compared:
        problems.append("the tests made no call of the project's own functions that could be compared")
    summary = SuiteSummary(
        tests=len(old.tests | new.tests),
        passed_on_both_sides=passed,
        failed_on_both_sides=words.count(("failed", "failed")),
        skipped_on_one_side=sum(pair.count("skipped") == 1 for pair in words),
        flaky=len(flaky),
        functions=len(old.functions | new.functions),
        calls_compared=compared,
        calls_within_tolerance=small,
        calls_unmatched=unmatched,
        calls_unread=unread,
        unstable=tuple(sorted(unstable)),
        problem=next(iter(problems), None),
    )
    seen = [*(_moved(name, found, new) for name, found in moved.items()), *breaks]
    return sorted(seen, key=lambda each: ORDER.index(each.finding.kind)), summary
