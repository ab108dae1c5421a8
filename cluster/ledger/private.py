"""A queue that one local process owns.

The owner holds a file lock, which the kernel drops the moment it dies. So an interrupted command can be run again at
once, with no lease to wait out, and a live one is never robbed, however long Redis or the process was stalled.
"""

import fcntl
import secrets
from pathlib import Path
from typing import Self

from reproof.cluster.file_locks import locked
from reproof.cluster.ledger.ledger import Ledger
from reproof.cluster.ledger.models import SHARED


class PrivateQueue:
    """Submit to and claim from `name`. Processes that share a ledger must share `folder`, where the locks are."""

    def __init__(self, ledger: Ledger, folder: Path) -> None:
        self.name = f"private-{secrets.token_hex(12)}"
        self._ledger = ledger
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self._lock = locked(folder / self.name, fcntl.LOCK_EX)

    def take_over(self, project: str, resume_key: str) -> str | None:
        """Move an unfinished campaign with this key, whose owner is gone, to this queue, and return its id.

        Its running jobs are queued again with their checkpoints, at no cost in attempts. None means that the caller
        should submit its own: there is no such campaign, or a live process has it.
        """
        for campaign, queue in self._ledger.resumable(project, resume_key):
            if queue != SHARED and self.abandoned(queue) and self._ledger.move(project, campaign, queue, self.name):
                return campaign
        return None

    def abandoned(self, queue: str) -> bool:
        """Whether the process that owned this private queue has left it."""
        try:
            with (self._folder / queue).open("rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        except FileNotFoundError:
            return True
        (self._folder / queue).unlink(missing_ok=True)
        return True

    def close(self) -> None:
        (self._folder / self.name).unlink(missing_ok=True)
        self._lock.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
