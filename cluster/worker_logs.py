"""Ray keeps five log files for each worker that has ever run, and a server starts workers for as long as it lives."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

_KEPT_SECONDS = 60
_OF_A_WORKER = re.compile(r"(?:worker|python-core-worker|event_CORE_WORKER|event_EXPORT_TASK)(?:.*[-_])(\d+)\.[\w.]+")


def remove_ended(folder: Path, before: float) -> None:
    for path in folder.glob("session_2*/logs/**/*"):
        with suppress(OSError):
            named = _OF_A_WORKER.fullmatch(path.name)
            if named and path.stat().st_mtime < before and not psutil.pid_exists(int(named[1])):
                path.unlink()


@contextmanager
def removed_as_they_end(folder: Path) -> Iterator[None]:
    """`folder` is the node's own."""
    leaving = threading.Event()

    def tend() -> None:
        while not leaving.wait(_KEPT_SECONDS / 4):
            remove_ended(folder, time.time() - _KEPT_SECONDS)

    threading.Thread(target=tend, name="worker-logs", daemon=True).start()
    try:
        yield
    finally:
        leaving.set()
