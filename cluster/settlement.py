"""Work one lease, and tell the ledger how it ended, whatever happens."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from reproof.cluster.contexts import Context, Failed, Outcome
from reproof.cluster.handlers import HANDLERS
from reproof.cluster.jobs import from_ledger
from reproof.cluster.ledger import LeaseLost, LeaseState, Ledger, LedgerError
from reproof.cluster.ledger.limits import MAX_DOCUMENT
from reproof.cluster.results import fitted
from reproof.cluster.tenures import Crowded, Exhausted, Stopped, Tenure
from reproof.core import telemetry
from reproof.core.disks import DiskError, check_disks, disk_cause, disk_problem
from reproof.core.errors import InputError, LimitError, NoRoom, StageError

HEARTBEAT_SECONDS = 0.4
_DISK_SECONDS = 5
# Trying again would end the same way. Any other stage may have failed because a process or a node was lost.
_FINAL_STAGES = ("source", "build", "load", "start")
_log = logging.getLogger("reproof")


@contextmanager
def heartbeats(ledger: Ledger, tenures: Callable[[], list[Tenure]]) -> Iterator[None]:
    """Keep these leases alive, and stop the jobs that were cancelled or taken away."""
    leaving = threading.Event()

    def beat() -> None:
        while not leaving.wait(HEARTBEAT_SECONDS):
            if held := tenures():
                with suppress(LedgerError):
                    for tenure, state in zip(held, ledger.heartbeat([tenure.lease for tenure in held]), strict=True):
                        tenure.stopped |= state != LeaseState.ALIVE
                    for tenure in held:
                        tenure.publish()

    thread = threading.Thread(target=beat, name="heartbeat", daemon=True)
    thread.start()
    try:
        yield
    finally:
        leaving.set()
        thread.join(2)


def work(ledger: Ledger, tenure: Tenure, context: Context) -> Outcome | None:
    """The outcome, if the job has ended with a report."""
    lease = tenure.lease
    attributes: dict[str, str | int] = {"campaign": lease.campaign, "job": lease.index, "attempt": lease.attempt}
    with suppress(LeaseLost), telemetry.span(f"job {lease.job.kind}", lease.trace, **attributes):
        try:
            check_disks()
            outcome = HANDLERS[lease.job.kind](from_ledger(lease.job), tenure, context)
            if not outcome.memo:  # What failed for want of room must not pass for a finding.
                check_disks()
            if (result := fitted(outcome.report)) is None:
                raise LimitError("report", f"it is longer than the {MAX_DOCUMENT:,} characters that a job can keep")
        except LeaseLost:
            raise
        except Exhausted as exhausted:
            tenure.explain(f"The campaign's cap has no room for this job to reach {exhausted.needs}. Top it up.")
            ledger.pause(lease, exhausted.needs, usage=tenure.usage)
        except Crowded:
            tenure.explain("Waiting for a node with room for its two environments.")
            ledger.release(lease, usage=tenure.usage, delay=1)
        except Stopped:
            ledger.release(lease, usage=tenure.usage)
        except KeyboardInterrupt:
            with suppress(LedgerError):
                ledger.release(lease)
            raise
        except Exception as error:
            # On a server, a job that fills the disk by itself must run out of attempts.
            is_local = context.tenant(lease.project).project is None
            if not (disk := disk_cause(error) if is_local else disk_problem()):
                return _fail(ledger, tenure, error)
            _put_off(ledger, tenure, disk, is_local)
        else:
            ledger.finish(lease, outcome.verdict, result, outcome.evidence, tenure.usage, outcome.memo)
            return outcome
    return None


def _put_off(ledger: Ledger, tenure: Tenure, disk: DiskError, is_local: bool) -> None:
    """The job keeps its checkpoint and its attempts. A local command ends, and the next one takes the job over."""
    if is_local:
        raise disk from None
    _log.warning("%s", disk)
    tenure.explain("Waiting for room on the server's disk.")
    ledger.release(tenure.lease, usage=tenure.usage, delay=_DISK_SECONDS)


def _fail(ledger: Ledger, tenure: Tenure, error: Exception) -> Outcome | None:
    lease, report = tenure.lease, error.report if isinstance(error, Failed) else None
    if isinstance(error, Failed | StageError):
        cause = error.error if isinstance(error, Failed) else error
    elif isinstance(error, InputError):
        cause = StageError("source", str(error))
    elif "WrongClusterID" in str(error):  # Ray's own text goes on to blame the token.
        cause = StageError(tenure.stage, "the Ray head was replaced")
    else:
        if not isinstance(error, OSError):
            _log.exception("job %d of campaign %s failed", lease.index, lease.campaign)
        cause = StageError(tenure.stage, f"{type(error).__name__}: {error}")
    foreseen = isinstance(error, Failed | StageError | InputError)
    retryable = not (foreseen and (cause.stage in _FINAL_STAGES or isinstance(cause, LimitError | NoRoom)))
    result = fitted(report) if report else None
    state = ledger.fail(
        lease,
        str(cause),
        retryable=retryable,
        usage=tenure.usage,
        delay=2 ** (lease.attempt - 2),
        verdict="incomplete",
        result=result,
    )
    return Outcome("incomplete", report) if report and state.ended else None
