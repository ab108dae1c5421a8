"""What is wrong with a request, by job, line and field."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from reproof.cluster.settings import TooLarge
from reproof.core.documents import Refusal
from reproof.core.errors import InputError

MAX_FAULTS = 100


@dataclass(frozen=True, slots=True)
class Fault:
    field: str
    message: str
    job: int | None = None
    line: int | None = None

    def __str__(self) -> str:
        place = f"line {self.line}" if self.line else "" if self.job is None else f"jobs[{self.job}]"
        return ": ".join(filter(None, (place, self.field, self.message)))


class Invalid(InputError):
    def __init__(self, faults: Iterable[Fault]) -> None:
        self.faults = list(faults)

    def __str__(self) -> str:
        return "\n".join(map(str, self.faults))


@contextmanager
def within(field: str) -> Iterator[None]:
    """Whatever the block finds wrong, it is with this field or a part of it."""
    try:
        yield
    except (Invalid, TooLarge):
        raise
    except InputError as error:
        problems = error.problems if isinstance(error, Refusal) else [("", str(error).removeprefix(f"{field}: "))]
        raise Invalid(Fault(".".join(filter(None, (field, inner))), text) for inner, text in problems) from None
