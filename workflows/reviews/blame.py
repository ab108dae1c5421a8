"""Which packages cause what a suite showed: its tests run again in the old environment with some of the changes."""

from collections.abc import Callable, Sequence
from functools import cache, partial

from reproof.core.errors import Outage, StageError
from reproof.core.locks import Lock
from reproof.core.text import counted
from reproof.workflows.investigation.narrowing import narrow
from reproof.workflows.reviews.recordings import Recording
from reproof.workflows.reviews.results import Finding
from reproof.workflows.reviews.suites import Seen


class _OutOfBuilds(Exception):
    pass


def mixed(old: Lock, new: Lock, chosen: frozenset[str]) -> Lock:
    packages = [p for p in old.packages if p.name not in chosen] + [p for p in new.packages if p.name in chosen]
    return new.model_copy(update={"packages": tuple(sorted(packages, key=lambda package: package.name))})


def blamed(
    seen: Sequence[Seen],
    names: Sequence[str],
    locks: tuple[Lock, Lock],
    new: Recording,
    run: Callable[[Lock], Recording],
    builds: int,
) -> list[Finding]:
    """`names` are the changes, the likeliest first. `run` builds a lock and runs the tests that showed something."""
    can_mix = all(getattr(locks[0], part) == getattr(locks[1], part) for part in ("python", "conda"))

    @cache
    def recorded(chosen: frozenset[str]) -> Recording:
        if recorded.cache_info().currsize >= builds:
            raise _OutOfBuilds
        try:
            return run(mixed(*locks, chosen))
        except Outage:
            raise
        except StageError as error:
            return Recording(started=False, problem=error.cause)

    def shows(each: Seen, sets: Sequence[frozenset[str]]) -> list[bool]:
        return [len(chosen) == len(names) or each.recurs_in(recorded(chosen), new) for chosen in sets]

    def one(each: Seen) -> Finding:
        found, obstacle = frozenset(names), None
        try:
            if len(names) > 1 and not can_mix:
                obstacle = "conda packages and interpreters are not tried apart"
            elif len(names) > 1 and shows(each, [frozenset(names[:1])])[0]:
                found = frozenset(names[:1])
            elif len(names) > 1:
                for smaller in narrow(names, partial(shows, each)):
                    found = smaller
        except _OutOfBuilds:
            obstacle = f"narrowing that takes more than {counted(builds, 'build')}"
        culprits = tuple(name for name in names if name in found)
        if obstacle and len(culprits) > 1:
            words = f"The cause is among {counted(len(culprits), 'change')}, but {obstacle}."
            return each.finding.model_copy(update={"blame": words})
        words = f"{culprits[0]} is the only change."
        if len(culprits) > 1:
            words = f"It comes with {' and '.join(culprits)} together. Fewer gave another result, or did not run."
        elif len(names) > 1:
            words = f"Of {counted(len(names), 'change')}, it comes with {culprits[0]} alone."
        return each.finding.model_copy(update={"culprits": culprits, "blame": words})

    return list(map(one, seen))
