"""The exit status that each job's verdict stands for, whatever its kind."""

from reproof.search.verdicts import Verdict

_PASSING = (
    *("built", "played", "compared", "recurs", "investigated", "accepted"),
    *("frozen", "succeeded", "cached", "reproduced", "all_reproduced"),
    *("no_change_found", "no_dependency_change", "candidates", "no_blocker_found"),
)
_FAILING = ("does_not_recur", "rejected", "deviates", "not_reproduced", "differences", "changed", "blockers")
_STATUSES = {each.value: each.exit_status for each in Verdict} | dict.fromkeys(_PASSING, 0) | dict.fromkeys(_FAILING, 1)


def status_of(verdict: str) -> int:
    """0 if the job found nothing wrong, 1 if it did, and 3 if it could not tell."""
    return _STATUSES.get(verdict, 3)
