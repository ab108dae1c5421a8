"""Every kind of job on one server, two at a time and for many minutes, with cancellations and backups among them.

Nothing may fail, the server may not grow, and it may leave nothing behind.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from unittest import mock

import psutil

from benchmarks.cancelling import REQUEST
from benchmarks.common import Targets
from benchmarks.interfaces.works import ONLY_LOCAL, WORKS
from reproof.api.places import open_session
from reproof.cluster.upkeep.backups import back_up, restore
from reproof.cluster.upkeep.books import open_books
from reproof.core.home import home
from tests.servers import ADMIN_TOKEN, Server, serving

_ALLOWED = {"processes": 4, "open files": 10, "threads": 10, "temporary files": 100}
"""Workers come and go, and the logs of each stay for a minute."""


def job(name: str, scratch: Path) -> None:
    make, _, small, _ = WORKS[name]
    with tempfile.TemporaryDirectory(dir=scratch) as folder, open_session(notice=lambda _: None) as session:
        results = make(Path(folder), small, session).call(session)
    for result in results if isinstance(results, list) else [results]:
        assert getattr(result, "exit_status", 0) in (0, 1) and getattr(result, "verdict", "") != "incomplete", result


def cancel(server: Server, after: float) -> None:
    with server.client() as client:
        path = f"/v1/campaigns/{client.post('/v1/campaigns', json=REQUEST).raise_for_status().json()['id']}"
        time.sleep(after)
        client.post(f"{path}/cancel")
        assert client.get(path, params={"wait": 60}).json()["state"] == "cancelled"


def marked(temporary: Path) -> list[psutil.Process]:
    """The server's processes, whoever their parent has become."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            found += [process] * (process.environ().get("SOAK") == str(temporary))
    return found


def sample(server: Server, temporary: Path) -> Counter[str]:
    own = psutil.Process(server.process.pid)
    now = Counter({"open files": own.num_fds(), "threads": own.num_threads(), "own MB": own.memory_info().rss >> 20})
    for process in {*marked(temporary), *own.children(recursive=True)}:
        with suppress(psutil.Error):
            now.update({"processes": 1, "all MB": process.memory_full_info().pss >> 20})
    now["temporary files"] = sum(len(files) + len(folders) for _, folders, files in os.walk(temporary))
    return now


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    minutes, targets, samples = parser.parse_args().minutes, Targets(), list[Counter[str]]()
    with tempfile.TemporaryDirectory() as made, tempfile.TemporaryDirectory() as other:
        scratch, temporary = Path(made), Path(other)
        with (
            serving(home(), variables={"TMPDIR": temporary, "SOAK": temporary}) as server,
            mock.patch.dict(os.environ, REPROOF_URL=server.url, REPROOF_TOKEN=ADMIN_TOKEN),
            ThreadPoolExecutor(2) as threads,
        ):
            began = time.monotonic()
            while time.monotonic() < began + 60 * minutes:
                tasks = [threads.submit(job, name, scratch) for name in WORKS if name not in ONLY_LOCAL]
                tasks.append(threads.submit(cancel, server, len(samples) % 7 * 0.4))
                if len(samples) % 10 == 0:
                    (scratch / "backup.zip").unlink(missing_ok=True)
                    tasks[1].result()
                    backup = back_up(scratch / "backup.zip")
                for task in tasks:
                    task.result()
                samples.append(sample(server, temporary))
                print(f"{time.monotonic() - began:5.0f} s  {dict(samples[-1])}", flush=True)
            log = server.log
        with open_books() as (ledger, _):
            complaints = ledger.audit()
        with mock.patch.dict(os.environ, REPROOF_HOME=str(scratch / "restored")):
            restore(scratch / "backup.zip")
            with open_books() as (ledger, _):
                complaints += ledger.audit()
        left = [*marked(temporary), *temporary.iterdir()]

    quarter = max(1, len(samples) // 4)
    for name in samples[0]:
        early, late = (
            statistics.median(each[name] for each in part) for part in (samples[quarter:][:quarter], samples[-quarter:])
        )
        allowed = _ALLOWED.get(name, round(early / 10))
        targets.check(
            late <= early + allowed, f"{name}: {early:g} in the second quarter, {late:g} in the last", f"+{allowed}"
        )
    targets.check("Traceback" not in log, f"{len(samples)} rounds of {len(tasks)} jobs", "no error in the log")
    targets.check(not complaints, f"the ledger, and a backup under load of {backup}: {complaints}", "sound")
    targets.check(not left, f"left behind: {left}", "nothing")
    targets.exit()


if __name__ == "__main__":
    main()
