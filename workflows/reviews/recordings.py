"""What one run of a suite recorded."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from json import loads
from typing import Any, Literal, NamedTuple

from pydantic import TypeAdapter

from reproof.workflows.reviews.recorder import BYTES_WRITTEN
from reproof.workflows.reviews.values import Leaves

_Leaves = dict[str, list[Any]]
_RECORD: TypeAdapter[Any] = TypeAdapter(
    tuple[Literal["call"], str, str, bool, _Leaves, _Leaves, list[str]]
    | tuple[Literal["function"], str, str, int, bool]
    | tuple[Literal["test"], str, str, str]
    | tuple[Literal["start"], str]
    | tuple[Literal["end"], int, bool],
    config={"defer_build": True},
)
# pytest's own, for a suite that ran: all passed, some failed, none was found.
_RAN = (0, 1, 5)


class Function(NamedTuple):
    path: str
    line: int
    by_keyword: bool
    """It is no method, and takes every argument by name."""


class Key(NamedTuple):
    test: str
    function: str
    number: int


class Call(NamedTuple):
    outermost: bool
    """The test made it, and no other recorded function."""
    arguments: Leaves
    result: Leaves
    defaults: Sequence[str] = ()
    """The arguments that had their default value."""


class Outcome(NamedTuple):
    word: str
    message: str = ""


@dataclass
class Recording:
    functions: dict[str, Function] = field(default_factory=dict)
    calls: dict[Key, Call] = field(default_factory=dict)
    tests: dict[str, Outcome] = field(default_factory=dict)
    """With the files that could not be collected."""
    started: bool = True
    """If not, `problem` says why."""
    problem: str | None = None
    """Why it is not the whole suite."""


def read_recording(records: bytes, log: str, stopped: str | None) -> Recording:
    """`log` is the end of what was printed, and `stopped` the limit for which the run was ended."""
    recording, numbers, running = Recording(), Counter[tuple[str, str]](), None
    end: tuple[int, bool] | None = None
    for line in records.splitlines():
        try:
            record = _RECORD.validate_python(loads(line))
        except (ValueError, RecursionError):
            break  # The process died while it wrote this.
        match record:
            case "call", test, function, *call:
                recording.calls[Key(test, function, numbers[test, function])] = Call(*call)
                numbers[test, function] += 1
            case "function", name, *place:
                recording.functions[name] = Function(*place)
            case "test", test, word, message if recording.tests.get(test, Outcome("")).word != "failed":
                recording.tests[test] = Outcome(word, message)
            case "start", test:
                running = test
            case "end", status, full:
                end = status, full
    if stopped:
        recording.problem = stopped
    elif end is None and running:
        recording.tests[running] = Outcome("failed", "the process died")
        recording.problem = f"the process died in {running}, so later tests did not run"
    elif end is None or end[0] not in _RAN:
        recording.started = running is not None
        recording.problem = f"pytest {'stopped early' if running else 'did not start'}: {log}"
    elif end[1]:
        recording.problem = f"the calls filled {BYTES_WRITTEN >> 20} MiB, so later tests were run without recording"
    return recording
