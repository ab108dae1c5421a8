"""The second stage: find an environment that works, run the smoke tests and the scored runs, and keep every attempt."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from reproof.core.digests import digest_json
from reproof.core.errors import InputError, Outage, StageError
from reproof.core.locks import Lock
from reproof.papers.causes import Cause, failure_cause, tail
from reproof.papers.expansion import Run, expand
from reproof.papers.plan import Plan
from reproof.workflows.artifacts import build_repairs, run_repairs
from reproof.workflows.artifacts.benches import OUTPUTS, STDERR, Bench, Ran
from reproof.workflows.artifacts.freshness import fresh_inputs
from reproof.workflows.artifacts.reaches import Reach
from reproof.workflows.artifacts.recipes import Recipe, Remedy
from reproof.workflows.artifacts.records import ATTEMPTS, Attempt, Repair

_SWALLOWED = re.compile(
    r"^Traceback \(most recent call last\)|: line \d+: .*(?:command not found|Killed|Aborted|Segmentation fault)"
    r"|: can't open file '|^SyntaxError: |\.py: error: "
)


@dataclass(frozen=True)
class Effort:
    seconds: float = 1800
    """For each scored run, unless the plan allows less."""
    smoke_seconds: float = 60
    repairs: int = 12
    smoke_only: bool = False


@dataclass(frozen=True)
class Outcome:
    """Of one run."""

    attempt: int
    ran: Ran
    cause: Cause | None


@dataclass(frozen=True)
class Executed:
    recipe: Recipe
    lock: Lock | None
    attempts: tuple[Attempt, ...]
    outcomes: dict[str, Outcome]
    """By run, and only those under this very recipe."""
    blocked: dict[str, Cause]
    """By task."""


@dataclass(frozen=True)
class _Trial:
    """Repairs that are being tried for one failure of one run."""

    run: Run
    outcome: Outcome
    before: Recipe


def runs_by_task(plan: Plan, smoke_seconds: float) -> dict[str, list[Run]]:
    """Each task's smoke test, and then its scored runs. Without a shorter command, it is the first run's start."""
    tasks: dict[str, list[Run]] = {}
    for run in expand(plan).runs.values():
        if run.experiment not in tasks:
            seconds = min(run.timeout_seconds, smoke_seconds)
            tasks[run.experiment] = [replace(run, id=f"{run.experiment}/smoke", smoke=True, timeout_seconds=seconds)]
        tasks[run.experiment] += [] if run.smoke else [run]
    return tasks


def hides_a_failure(run: Run, errors: Iterable[str]) -> bool:
    """A shell script goes on after a command has failed, and ends with the status of its last."""
    return run.command[0] in ("bash", "sh") and any(map(_SWALLOWED.search, errors))


class Execution:
    """After each repair it starts from the top, and runs again whatever the repair could have changed."""

    def __init__(
        self, recipe: Recipe, reach: Reach, bench: Bench, folder: Path, effort: Effort, say: Callable[[str], None]
    ) -> None:
        self._recipe, self._reach, self._bench = recipe, reach, bench
        self._folder, self._effort, self._say = folder, effort, say
        self._attempts: list[Attempt] = []
        self._tried, self._repairs = {recipe.key}, 0
        self._locks: dict[str, Lock] = {}
        self._known: dict[str, Outcome] = {}
        self._outcomes: dict[str, Outcome] = {}
        self._blocked: dict[str, Cause] = {}
        self._worked: set[str] = set()
        self._undone: set[str] = set()
        self._trial: _Trial | None = None

    def finish(self) -> Executed:
        lock = None
        while self._recipe.plan.experiments:
            self._outcomes, before = {}, self._recipe
            lock = self._environment()
            if lock and self._pass(lock, scored=False):
                self._pass(lock, scored=True)
            if self._recipe is before:
                break
        return Executed(self._recipe, lock, tuple(self._attempts), self._outcomes, self._blocked)

    def _environment(self) -> Lock | None:
        spec, lock = self._recipe.spec, None
        if (key := spec.model_dump_json()) in self._locks:
            return self._locks[key]
        self._say(f"building Python {spec.python} with packages as of {spec.as_of or 'today'}")
        started, began, folder = datetime.now(UTC), time.monotonic(), self._next_folder()
        try:
            lock = self._bench.resolve(spec)
            if (error := build_repairs.objection(lock)) is None:
                self._bench.build(lock)
        except Outage:
            raise
        except StageError as failed:
            error = failed.cause
        (folder / STDERR).write_text(error or "", encoding="utf-8")
        cause = self._bench.build_cause(error) if error else None
        number = self._record("environment", None, started, time.monotonic() - began, cause)
        if lock and not cause:
            return self._locks.setdefault(key, lock)
        assert cause
        failure = build_repairs.Failure(self._recipe, error or "", lock, self._reach.imported_by(self._recipe.plan))
        is_repaired = cause.category != "network" and self._repair(number, build_repairs.remedies(failure))
        if not is_repaired and not self._revert(number):
            self._blocked = {each.id: cause for each in self._recipe.plan.experiments}
        return None

    def _pass(self, lock: Lock, scored: bool) -> bool:
        """False if the recipe has changed."""
        for task, runs in runs_by_task(self._recipe.plan, self._effort.smoke_seconds).items():
            for run in runs if scored and not self._effort.smoke_only else runs[:1]:
                if task in self._blocked or not all(self._succeeded(each.run) for each in run.inputs):
                    break
                outcome = self._outcomes[run.id] = self._outcome(run, lock)
                if outcome.cause is None:
                    self._worked.add(run.id)
                    if not run.smoke and self._freshen(run, outcome):
                        return False
                elif outcome.cause.category == "timed_out":
                    if not run.smoke:
                        break
                else:
                    # Before the scored runs, an earlier task may yet write the file.
                    is_final = scored or outcome.cause.category != "missing_file"
                    if self._mend(run, outcome, lock) or (is_final and self._give_up(run, outcome)):
                        return False
        return True

    def _freshen(self, run: Run, outcome: Outcome) -> bool:
        """Whether the recipe has changed. If the run may have read a stale file, and stays so, it does not count."""
        changed: dict[str, list[str]] = {}
        for name, each in self._outcomes.items():
            paths = (path for path, same in each.ran.replaced.items() if not same)
            changed.setdefault(name.partition("/")[0], []).extend(() if name.endswith("/smoke") else paths)
        changed = {task: sorted({*paths}) for task, paths in changed.items()}
        if not (remedies := list(fresh_inputs(self._recipe, self._reach, run.experiment, changed))):
            return False
        if self._repair(outcome.attempt, remedies):
            return True
        message = f"it may have read the shipped copy, and {remedies[0][0].evidence}; give it `needs` in a plan"
        self._blocked[run.experiment] = Cause(category="stale_run", whose="plan", message=message)
        del self._outcomes[run.id]
        return False

    def _succeeded(self, run: str) -> bool:
        return run in self._outcomes and self._outcomes[run].cause is None

    def _outcome(self, run: Run, lock: Lock) -> Outcome:
        earlier = [(each.into, self._outcomes[each.run]) for each in run.inputs]
        numbers = [(into, each.attempt) for into, each in earlier]
        if (key := digest_json([run.id, run.action, lock.digest, self._recipe.diffs, numbers])) in self._known:
            return self._known[key]
        self._say(f"running {run.id}")
        inputs = {
            f"{into}/{path}": self._folder / self._attempts[each.attempt - 1].folder / OUTPUTS / path
            for into, each in earlier
            for path in each.ran.created
        }
        limit = run.timeout_seconds if run.smoke else min(run.timeout_seconds, self._effort.seconds)
        started, folder, tree = datetime.now(UTC), self._next_folder(), self._bench.tree(self._recipe.diffs)
        ran = self._bench.run(replace(run, timeout_seconds=limit), lock, tree, inputs, folder)
        cause = None
        if ran.stopped_because:
            cause = Cause(category="killed", whose="platform", message=f"stopped, because {ran.stopped_because}")
        elif ran.status is None:
            message = f"still running after {limit:g} s; raise {'--smoke-seconds' if run.smoke else '--seconds'}"
            cause = Cause(category="timed_out", whose="platform", message=message)
        elif ran.status or hides_a_failure(run, _lines(folder / STDERR)):
            cause = failure_cause("killed" if ran.status in (-9, 137) else "failed", ran.status, tail(folder / STDERR))
            message = cause.message.replace("exited with 0", "a command of the script failed", 1)
            cause = cause.model_copy(update={"message": message})
            cause = run_repairs.refined(cause, tail(folder / STDERR), run, self._reach)
        number = self._record("smoke" if run.smoke else "scored", run.id, started, ran.seconds, cause)
        return self._known.setdefault(key, Outcome(number, ran, cause))

    def _mend(self, run: Run, outcome: Outcome, lock: Lock) -> bool:
        before, errors = self._recipe, tail(self._folder / self._attempts[outcome.attempt - 1].folder / STDERR)
        written = {name: each.ran.created for name, each in self._outcomes.items() if each.cause is None}
        imported, tree = self._reach.imported_by(before.plan), self._bench.tree(before.diffs)
        crash = run_repairs.Crash(before, errors, lock, imported, run, self._reach, tree, written)
        if not self._repair(outcome.attempt, run_repairs.remedies(crash)):
            return False
        if not self._is_the_trials_fault(run, outcome):
            self._trial = _Trial(run, outcome, before)
        return True

    def _is_the_trials_fault(self, run: Run, outcome: Outcome) -> bool:
        """Whether its repairs have changed nothing, or have broken another task."""
        if (trial := self._trial) is None:
            return False
        if run.experiment == trial.run.experiment:
            return outcome.cause == trial.outcome.cause
        return run.id in self._worked

    def _give_up(self, run: Run, outcome: Outcome) -> bool:
        """Whether the recipe has changed."""
        if self._is_the_trials_fault(run, outcome):
            return self._revert(outcome.attempt)
        assert outcome.cause
        self._blocked[run.experiment] = outcome.cause
        return False

    def _revert(self, number: int) -> bool:
        if (trial := self._trial) is None:
            return False
        assert trial.outcome.cause
        self._recipe, self._trial = trial.before, None
        self._blocked[trial.run.experiment] = trial.outcome.cause
        self._undone.add(trial.run.experiment)
        action = f"Undid the repairs from attempt {trial.outcome.attempt} on, since they did not help"
        self._note(number, Repair(rule="undo", action=action, evidence=trial.outcome.cause.message))
        return True

    def _repair(self, number: int, remedies: Iterable[Remedy]) -> bool:
        for repair, recipe in remedies if self._repairs < self._effort.repairs else ():
            try:
                key = recipe.key
                expand(recipe.plan)
                self._bench.tree(recipe.diffs)
            except (InputError, ValueError):
                continue  # A rule takes its words from a log, which can hold anything.
            if key not in self._tried:
                self._tried.add(key)
                self._recipe, self._repairs = recipe, self._repairs + 1
                # Another task's repair may help one that none of its own did.
                self._blocked = {task: cause for task, cause in self._blocked.items() if task in self._undone}
                self._note(number, repair)
                return True
        return False

    def _next_folder(self) -> Path:
        (folder := self._folder / _folder_of(len(self._attempts) + 1)).mkdir(parents=True)
        return folder

    def _record(
        self,
        step: Literal["environment", "smoke", "scored"],
        run: str | None,
        started: datetime,
        seconds: float,
        cause: Cause | None,
    ) -> int:
        number, environment = len(self._attempts) + 1, self._recipe.plan.environment
        attempt = Attempt(
            number=number,
            step=step,
            run=run,
            python=environment.python,
            as_of=environment.as_of,
            outcome="succeeded" if not cause else "still_running" if cause.category == "timed_out" else "failed",
            cause=cause,
            started=started,
            seconds=round(seconds, 2),
            folder=_folder_of(number),
        )
        self._attempts.append(attempt)
        self._save()
        return number

    def _note(self, number: int, repair: Repair) -> None:
        self._say(repair.action)
        self._attempts[number - 1] = self._attempts[number - 1].model_copy(update={"repair": repair})
        self._save()

    def _save(self) -> None:
        lines = (f"{each.model_dump_json(exclude_none=True)}\n" for each in self._attempts)
        (self._folder / ATTEMPTS).write_text("".join(lines), encoding="utf-8")


def _lines(log: Path) -> Iterator[str]:
    with log.open(errors="replace") as lines:
        yield from lines


def _folder_of(number: int) -> str:
    return f"record/attempts/{number:03}"
