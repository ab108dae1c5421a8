"""What the client raises. Those that the caller can put right are also an `InputError`."""

from reproof.api.models import Problem
from reproof.core.errors import InputError, ReproofError


class ServiceError(ReproofError):
    """Base of the client's errors. `problem` is the server's own account, if it gave one."""

    def __init__(self, message: str, problem: Problem | None = None) -> None:
        super().__init__(message)
        self.problem = problem


class Unavailable(ServiceError):
    """The server could not be reached in time, failed, or did not answer as a Reproof server does."""


class RateLimited(Unavailable):
    """The server asks for a longer wait than the client has patience for."""


class Refused(ServiceError, InputError):
    """The server has changed nothing. For a wrong submission, `problem.errors` names each job and field."""


class Unauthenticated(Refused):
    pass


class Forbidden(Refused):
    pass


class NotFound(Refused):
    pass


class Conflict(Refused):
    """The call does not apply to the thing as it is now, or an idempotency key was used with another body."""


class TooLarge(Refused):
    pass


class OverBudget(Refused):
    """`problem.needed` and `problem.available` give the amounts."""


_BY_STATUS = {401: Unauthenticated, 403: Forbidden, 404: NotFound, 409: Conflict, 413: TooLarge, 429: RateLimited}


def error_of(problem: Problem) -> ServiceError:
    kind = _BY_STATUS.get(problem.status, Refused if problem.status < 500 else Unavailable)
    kind = OverBudget if problem.type == "urn:reproof:over-budget" else kind
    verb = "refused" if problem.status < 500 else "failed"
    return kind(f"the server {verb}: {problem.detail}", problem)
