"""Run one of Reproof's own programs on what was submitted, where it can read the named files and no others."""

import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from reproof.actors.tenants import holder_problem
from reproof.core.errors import StageError
from reproof.papers.corpus import queries


def in_sandbox(
    command: Sequence[str], readable: Sequence[Path], given: bytes, bounds: queries.Bounds
) -> tuple[int, bytes]:
    from reproof.actors.sandboxes.limits import Limits
    from reproof.actors.sandboxes.sandbox import Sandbox
    from reproof.actors.sandboxes.views import View

    limits = Limits(memory=bounds.memory, temporary_bytes=1 << 20)
    try:
        with closing(Sandbox(command, Path("/"), {}, View(readable=tuple(readable)), limits)) as sandbox:
            sandbox.run()
            sandbox.allow(bounds.seconds + 10)  # The program stops itself first, and says why.
            with suppress(BrokenPipeError):
                sandbox.stdin.write(given)
                sandbox.stdin.flush()
            output = sandbox.stdout.read(bounds.bytes + 1)
            status = sandbox.wait(10)
            return -1 if status is None else status, output
    except StageError as error:
        raise NoSandbox(holder_problem("sandbox") or error.cause) from None


def in_landlock(
    command: Sequence[str], readable: Sequence[Path], given: bytes, bounds: queries.Bounds
) -> tuple[int, bytes]:
    from reproof.actors.sandboxes import landlock
    from reproof.actors.sandboxes.syscalls import reader_filter
    from reproof.actors.sandboxes.views import View

    if problem := landlock.problem():
        raise NoSandbox(problem)
    try:
        rules = [reader_filter().hex(), *map(str, View(readable=tuple(readable)).readable_paths())]
    except StageError as error:
        raise NoSandbox(error.cause) from None
    rules += ["/proc/self/cgroup", "/sys/fs/cgroup"]  # DuckDB does not start if it sees these and cannot read them.
    confined = [sys.executable, "-I", "-S", landlock.__file__, *rules, "--", *command]
    pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(confined, stdin=pipe, stdout=pipe, stderr=quiet, env={}, cwd="/") as process:
        assert process.stdin and process.stdout
        (limit := threading.Timer(bounds.seconds + 10, process.kill)).start()
        try:
            with suppress(BrokenPipeError), process.stdin:
                process.stdin.write(given)
            with process.stdout:
                output = process.stdout.read(bounds.bytes + 1)
            return process.wait(), output
        finally:
            limit.cancel()


class NoSandbox(Exception):
    """The program cannot be isolated on this machine. The text is for its administrator."""
