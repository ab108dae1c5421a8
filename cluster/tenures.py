"""The time for which one process holds a job's lease: what it may spend, and whether it must stop."""

from reproof.cluster.ledger import Cost, Lease, Ledger
from reproof.cluster.ledger.limits import MAX_CHECKPOINT_BYTES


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
        self._ledger = ledger
        self.lease = lease
        self.held = lease.held
        self.usage = lease.usage
        """Cumulative. It is charged when the lease ends."""
        self.stopped = False
        """Any thread may set it."""
        self.stage = "claimed"

    def check(self) -> None:
        """Every wait calls this several times a second."""
        if self.stopped:
            raise Stopped

    def afford(self, needs: Cost, wanted: Cost | None = None) -> None:
        """Hold at least `needs`, and `wanted` if the cap allows. Raises Exhausted. Without a cap this costs nothing."""
        worst = self.lease.job.worst
        needs = needs.at_most(worst)
        if not self.held.covers(needs):
            self.held = self._ledger.draw(self.lease, (wanted or needs).at_most(worst))
        if not self.held.covers(needs):
            raise Exhausted(needs)

    def save(self, data: bytes, usage: Cost, progress: str) -> None:
        """A state that is too large is left out. The work since the last one would be repeated, and not charged."""
        self.usage = usage
        self._ledger.checkpoint(self.lease, data if len(data) <= MAX_CHECKPOINT_BYTES else None, usage, progress)

    def note(self, text: str | None) -> None:
        self._ledger.note(self.lease, text)
