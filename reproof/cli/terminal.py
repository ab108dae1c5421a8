"""Progress on standard error, and results on standard output."""

import re
import time
from collections.abc import Callable
from typing import Self, TypeVar

from pydantic import BaseModel
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bar
from rich.text import Text

from reproof.api.models import Event
from reproof.api.wording import event_line, progress_of
from reproof.core.progress import Progress
from reproof.core.text import printable
from reproof.search.reports import ReplayResult, Report, SearchResult

R = TypeVar("R", bound=BaseModel)

_STAGES = {
    "build": "building environments",
    "start": "starting workers",
    "wait": "waiting, since no node of the Ray cluster has room for both environments",
    "search": "searching",
    "confirm": "confirming in fresh processes",
    "reduce": "reducing",
    "control": "checking each side against itself",
    "bundle": "writing the bundle",
    "replay": "replaying",
    "checkpoints": "tracing the witness",
    "reference": "asking the reference",
    "blame": "building and probing mixtures of the two environments",
    "interventions": "testing hypotheses",
    "surroundings": "running inputs around the witness",
    "holdouts": "freezing the holdouts",
    "verify": "running the witnesses and the holdouts",
    "report": "writing the report",
    "reproduce": "running the plans' jobs",
    "trials": "playing trials",
    "analyse": "writing the tables and the report",
}
_COLOURS = {0: "green", 1: "red", 3: "yellow"}
LOG_SECONDS = 10


class _Output(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # Rich would exit with 1, which reads as a witness.


class Terminal:
    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._out, self._err = _Output(soft_wrap=True), _Output(stderr=True, soft_wrap=True)
        columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
        self._bar = Bar(
            *columns,
            TimeElapsedColumn(),
            console=self._err,
            transient=True,
            refresh_per_second=5,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("")
        self._logged = ("", 0.0)
        self._noticed: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pause()

    def _pause(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()
            self._bar.reset(self._task)

    def progress(self, progress: Progress) -> None:
        text = printable(f"{progress.name}: {_STAGES.get(progress.stage, progress.stage)}")
        if self._err.is_terminal:
            self._bar.update(
                self._task, description=text, completed=progress.evaluations, total=progress.budget or None
            )
            self._bar.start()
        elif text != self._logged[0] or time.monotonic() > self._logged[1] + LOG_SECONDS:
            count = f" ({progress.evaluations:,} of {progress.budget:,})" if text == self._logged[0] else ""
            self._err.print(Text(text + count))
            self._logged = text, time.monotonic()

    def say(self, text: str) -> None:
        self._pause()
        self._out.print(Text(printable(text)))

    def notice(self, text: str | None) -> None:
        """On standard error, unless it has just been said."""
        if text and text != self._noticed:
            self._pause()
            self._err.print(Text(printable(text)))
        self._noticed = text

    def record(self, record: R, words: Callable[[R], str]) -> None:
        if self._as_json:
            print(record.model_dump_json(), flush=True)
        else:
            self.say(words(record))

    def event(self, event: Event) -> None:
        if event.progress and not self._as_json:
            self.progress(progress_of(event))
        else:
            self.record(event, event_line)

    def report(self, result: Report) -> None:
        self._pause()
        if self._as_json:
            print(result.to_json(), flush=True)
        else:
            self.say(str(result))

    def show(self, result: SearchResult | ReplayResult) -> None:
        self._pause()
        if self._as_json:
            print(result.to_json(), flush=True)
            return
        status = result.exit_status if isinstance(result, ReplayResult) else result.verdict.exit_status
        text = Text(str(result) + "\n")
        text.highlight_regex(re.compile(r"\A.*"), f"bold {_COLOURS[status]}")
        text.highlight_regex(re.compile(r"(?m)^\w[\w ,]*$"), "bold")
        self._out.print(text)
