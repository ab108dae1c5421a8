"""How the ledger refuses. A refused step has changed nothing. Input past a limit is an `InputError`."""

from reproof.cluster.ledger.costs import Allowance, Cost
from reproof.core.errors import ReproofError


class LedgerError(ReproofError):
    """Base of the ledger's errors."""


class Unavailable(LedgerError):
    """Redis could not be used in time. A step that was already sent may have happened."""


class Unsuitable(LedgerError):
    """This Redis is too old, would lose acknowledged work, or holds a ledger of another format."""


class NotFound(LedgerError):
    """There is no such thing in this project."""


class Conflict(LedgerError):
    """The step does not apply to the thing as it is now."""


class KeyReused(Conflict):
    """The idempotency key was used before, with another body."""


class LeaseLost(LedgerError):
    """The lease has expired, ended or been taken over."""


class Unauthenticated(LedgerError):
    """The token is unknown or revoked."""


class Forbidden(LedgerError):
    """The token's role or project does not allow this."""


class RateLimited(LedgerError):
    def __init__(self, retry_after: float) -> None:
        super().__init__(retry_after)
        self.retry_after = retry_after

    def __str__(self) -> str:
        return f"too many requests with this token; try again in {self.retry_after:.3f} seconds"


class OverBudget(LedgerError):
    def __init__(self, project: str, needed: Cost, available: Allowance) -> None:
        super().__init__(project, needed, available)
        self.project = project
        self.needed = needed
        self.available = available

    def __str__(self) -> str:
        return (
            f"this needs {self.needed}, and project {self.project} has {self.available} left; "
            "ask for less, set a cap, or have the project's grant topped up"
        )
