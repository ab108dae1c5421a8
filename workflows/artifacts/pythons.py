"""Which Python a repository's authors are likely to have used."""

from datetime import date, timedelta

from packaging.specifiers import SpecifierSet

from reproof.core.specs import OLDEST_PYTHON

_RELEASED = {6: date(2016, 12, 23), 7: date(2018, 6, 27), **{n: date(2011 + n, 10, 15) for n in range(8, 14)}}
# Large packages take about this long to have wheels for a new Python.
_SETTLING = timedelta(days=270)
EARLIEST_DAY = date(2017, 4, 1)
"""Before it, few packages had a wheel for the oldest Python that Reproof runs."""
MINORS = range(OLDEST_PYTHON[1], max(_RELEASED) + 1)


def minor_of(python: str) -> int:
    return int(python.split(".")[1])


def nearest(wanted: int, minors: list[int]) -> str | None:
    """Of two that are as near, the older."""
    usable = [minor for minor in minors if minor in MINORS]
    return f"3.{min(usable, key=lambda minor: (abs(minor - wanted), minor))}" if usable else None


def admitted(specifier: SpecifierSet) -> list[int]:
    return [minor for minor in MINORS if any(f"3.{minor}.{patch}" in specifier for patch in range(30))]


def current_on(day: date) -> str:
    return f"3.{max((minor for minor, out in _RELEASED.items() if out + _SETTLING <= day), default=MINORS[0])}"
