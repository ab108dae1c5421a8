"""The time for which one process holds a job's lease: what it may spend, and whether it must stop."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from reproof.cluster.ledger import Cost, Job, JobStatus, Lease, Ledger, Memo
from reproof.cluster.ledger.limits import MAX_CHECKPOINT_BYTES
from reproof.core.progress import Progress

PUBLISH_SECONDS = 1.0


class Interruption(Exception):
    """The job goes back to the ledger, through no fault of its own."""


class Stopped(Interruption):
    """It was cancelled, its lease was lost, or its dispatcher is leaving."""


class Crowded(Interruption):
    """No worker came free for it."""


class Exhausted(Interruption):
    """Its campaign's cap has no room for the cumulative usage that it `needs` next."""

    def __init__(self, needs: Cost) -> None:
        self.needs = needs


class Tenure:
    def __init__(self, ledger: Ledger, lease: Lease) -> None:
        self.ledger = ledger
        self.lease = lease
        self.held = lease.held
        self.usage = lease.usage
        """Cumulative. It is charged when the lease ends."""
        self.stopped = False
        """Any thread may set it."""
        self.progress = Progress(lease.job.name, "claimed")
        self._published: Progress | None = self.progress
        self._published_at = time.monotonic()
        self._writing = threading.Lock()

    @property
    def stage(self) -> str:
        return self.progress.stage

    def enter(self, stage: str) -> None:
        self.progress = replace(self.progress, stage=stage)

    def check(self) -> None:
        """Every wait calls this several times a second."""
        if self.stopped:
            raise Stopped

    def earlier(self) -> list[JobStatus]:
        """How the jobs ended that this one waited for, in the order of its `after`."""
        return self.ledger.chosen_jobs(self.lease.project, self.lease.campaign, self.lease.job.after)

    def submitter(self) -> str | None:
        return self.ledger.campaign(self.lease.project, self.lease.campaign).submitter

    def recall(self, memo: str) -> Memo | None:
        return self.ledger.recall(self.lease.project, memo)

    def afford(self, needs: Cost, wanted: Cost | None = None) -> None:
        """Hold at least `needs`, and `wanted` if the cap allows. Raises Exhausted. Without a cap this costs nothing."""
        worst = self.lease.job.worst
        needs = needs.at_most(worst)
        if not self.held.covers(needs):
            self.held = self.ledger.draw(self.lease, (wanted or needs).at_most(worst))
        if not self.held.covers(needs):
            raise Exhausted(needs)

    def publish(self) -> None:
        """Tell watchers how far the job has come. The heartbeat calls this, so a short job costs no write."""
        with self._writing:
            # While it waits for a worker, the note of an earlier try says more, and progress would clear that.
            progress, due = self.progress, time.monotonic() > self._published_at + PUBLISH_SECONDS
            if due and self._published not in (None, progress) and progress.stage != "start":
                shown = {"stage": progress.stage, "evaluations": progress.evaluations, "budget": progress.budget}
                self.ledger.checkpoint(self.lease, None, Cost(), json.dumps(shown))
                self._published, self._published_at = progress, time.monotonic()

    def save(self, data: bytes, usage: Cost) -> None:
        """A state that is too large is left out. The work since the last one would be repeated, and not charged."""
        self.usage = usage
        self.ledger.checkpoint(self.lease, data if len(data) <= MAX_CHECKPOINT_BYTES else None, usage)

    def explain(self, text: str) -> None:
        """Say why the job is about to wait. Nothing is published after this."""
        with self._writing:
            self._published = None
        self.ledger.note(self.lease, text)


class Part(Tenure):
    """Work that could be a job, done within another's lease. That one has room for its worst case, and pays for it."""

    def __init__(self, whole: Tenure, job: Job) -> None:
        super().__init__(whole.ledger, replace(whole.lease, job=job, checkpoint=None, usage=Cost(), held=job.worst))
        self._whole = whole

    def check(self) -> None:
        self._whole.check()

    def save(self, data: bytes, usage: Cost) -> None:
        self.usage = usage


@contextmanager
def watched(check: Callable[[], None], stop: Callable[[], None]) -> Iterator[None]:
    """Call `stop` as soon as `check` raises. Whatever the block then makes of that, `check` raises here too."""
    leaving = threading.Event()

    def watch() -> None:
        try:
            while not leaving.wait(0.2):
                check()
        except Exception:
            stop()

    threading.Thread(target=watch, name="watch", daemon=True).start()
    try:
        yield
    finally:
        leaving.set()
        check()
