"""Time each job through each interface, and rank the gaps to its floor.

The command line is a whole `reproof` process, with the start of its own Ray and Redis. Python is a call to a warm
session. REST is the same call to a warm server, which also packs and uploads the files and runs them in sandboxes.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.common import Targets
from benchmarks.interfaces.works import ONLY_LOCAL, WORKS, Work
from reproof.api.places import open_session
from reproof.core.home import home
from tests.servers import ADMIN_TOKEN, serving

INTERFACES = ("cli", "python", "rest")


@dataclass(frozen=True)
class Row:
    job: str
    interface: str
    seconds: float
    floor: float

    def __str__(self) -> str:
        gap, ratio = self.seconds - self.floor, self.seconds / self.floor
        return f"{self.job:<32}{self.interface:<8}{self.seconds:7.2f} s{self.floor:7.2f} s{gap:+8.2f} s{ratio:8.1f}"


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def command(*arguments: object) -> None:
    done = subprocess.run([sys.executable, "-m", "reproof", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stdout + done.stderr


@contextmanager
def session_for(interface: str) -> Iterator[Any]:
    if interface != "rest":
        with open_session() as session:
            yield session
        return
    with (
        serving(home()) as server,
        mock.patch.dict(os.environ, REPROOF_URL=server.url, REPROOF_TOKEN=ADMIN_TOKEN),
        open_session(notice=lambda _: None) as session,
    ):
        yield session


def measure(interface: str, jobs: list[str], scratch: Path) -> Iterator[Row]:
    """Each job is first run once at its small size, untimed, which builds its images."""
    works: list[tuple[str | None, Work]] = []
    with session_for(interface) as session:
        for job in (job for job in jobs if interface != "rest" or job not in ONLY_LOCAL):
            make, unit, small, large = WORKS[job]
            for name, size in ((None, small), (f"{job}, {small:,} {unit}", small), (f"{job}, {large:,} {unit}", large)):
                works.append((name, make(Path(tempfile.mkdtemp(dir=scratch)), size, session)))
        if interface != "cli":
            yield from _rows(interface, works, lambda work: work.call(session))
    if interface == "cli":
        yield from _rows(interface, works, lambda work: command(*work.arguments))


def _rows(interface: str, works: list[tuple[str | None, Work]], do: Callable[[Work], object]) -> Iterator[Row]:
    for name, work in works:
        seconds = timed(partial(do, work))
        if name:
            print(row := Row(name, interface, seconds, timed(work.floor)), file=sys.stderr, flush=True)
            yield row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help=f"any of {', '.join([*INTERFACES, *WORKS])}")
    only = set(parser.parse_args().only)
    if unknown := only - {*INTERFACES, *WORKS}:
        parser.error(f"there is no {unknown.pop()}")
    jobs, interfaces = ([name for name in names if name in only] or [*names] for names in (WORKS, INTERFACES))
    with tempfile.TemporaryDirectory() as scratch:
        rows = [row for interface in interfaces for row in measure(interface, jobs, Path(scratch))]
    print(f"{'':<40}{'Reproof':>9}{'floor':>9}{'gap':>10}{'ratio':>8}")
    print(*sorted(rows, key=lambda row: row.floor - row.seconds), sep="\n")
    targets, seconds = Targets(), min(timed(partial(command, "--help")) for _ in range(5))
    targets.check(seconds < 0.3, f"reproof --help takes {seconds:.2f} s", "0.3 s")
    targets.exit()


if __name__ == "__main__":
    main()
