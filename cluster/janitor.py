"""Clear away what a private Ray leaves: it does not wait for its workers, and its agents outlive a killed driver."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress


def sweep(session: int, folders: list[str]) -> None:
    """Kill the session's processes that work in the first folder, as all of Ray's do, and remove the folders."""
    import psutil

    killed = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if os.getsid(process.pid) == session and process.cwd() == folders[0] and process.pid != os.getpid():
                process.kill()
                killed.append(process)
    # Not psutil.wait_procs, which would also wait for whoever inherits an orphan to reap it.
    deadline = time.monotonic() + 5
    for process in killed:
        with suppress(psutil.Error):
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.005)
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def swept(*folders: str) -> Iterator[None]:
    """Sweep at the end of the block. If this process is killed before that, a waiting child does it."""
    session = os.getsid(0)
    command = [sys.executable, "-P", __file__, str(session), *folders]
    nothing = subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=nothing, stderr=nothing, start_new_session=True
    ) as janitor:
        try:
            yield
        finally:
            sweep(session, list(folders))
            janitor.kill()


if __name__ == "__main__":
    sys.stdin.read()
    sweep(int(sys.argv[1]), sys.argv[2:])
