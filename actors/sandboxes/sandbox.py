"""One command under bubblewrap.

The first process inside is a shell. It says when the sandbox stands, waits for a line, and only then runs the command.
In that pause no untrusted code has run, so limits can be set and files put in from outside. When the shell ends, the
kernel kills all that is inside, and bubblewrap returns only after that.

The kernel limits the processes of every user but root, and root owns the machine's devices even without capabilities.
So root's sandboxes run as `nobody`.
"""

import json
import os
import select
import shlex
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from pathlib import Path

from reproof.actors.sandboxes.bubblewrap import bubblewrap
from reproof.actors.sandboxes.limits import TEMPORARY_FOLDERS, TOOK_THE_DISK, Limits, Meter, impose, mebibytes
from reproof.actors.sandboxes.syscalls import seccomp_filter
from reproof.actors.sandboxes.views import View
from reproof.core.errors import Outage, StageError
from reproof.core.home import home

_NOBODY = 65534
_BECOME_NOBODY = f"setpriv --reuid={_NOBODY} --regid={_NOBODY} --clear-groups --inh-caps=-all --bounding-set=-all"
_WATCH_SECONDS = 0.05
_START_SECONDS = 60
_KEPT_ERROR_BYTES = 1 << 18


def hand_over(path: Path | str) -> None:
    """Make a file or folder of the server's the sandbox's own."""
    if os.geteuid() == 0:
        os.chown(path, _NOBODY, _NOBODY, follow_symlinks=False)


def hand_over_tree(folder: Path) -> None:
    hand_over(folder)
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            hand_over(f"{parent}/{name}")


class Sandbox:
    """Made ready by the constructor, and set going by `run`. It ends with `close`, or with this process."""

    def __init__(
        self, command: Sequence[str | Path], folder: Path, variables: Mapping[str, str], view: View, limits: Limits
    ) -> None:
        self.pid = 0
        """Of the first process inside."""
        self.stopped_because: str | None = None
        self._outage: Outage | None = None
        self._limits = limits
        self._meter: Meter | None = None
        self._errors = bytearray()
        self._deadline, self._seconds = time.monotonic() + _START_SECONDS, float(_START_SECONDS)
        # The variables are set last, since one such as LD_PRELOAD must not reach a program that still has privileges.
        exports = "".join(f"export {shlex.quote(f'{name}={value}')}; " for name, value in variables.items())
        words = shlex.join(map(str, command))
        script = f"cd {shlex.quote(str(folder))} && unset START PATH PWD OLDPWD && {{ {exports}exec {words}; }}"
        try:
            self._start(script, view)
        except (OSError, ValueError) as error:
            raise StageError("start", f"the sandbox did not start: {error}") from None

    def _start(self, script: str, view: View) -> None:
        as_root = os.geteuid() == 0
        with ExitStack() as undo, ExitStack() as ours:
            with ExitStack() as theirs:
                passed: list[int] = []

                def given(descriptor: int) -> str:
                    theirs.callback(os.close, descriptor)
                    passed.append(descriptor)
                    return str(descriptor)

                (report, reporting), (waiting, proceed) = os.pipe(), os.pipe()
                info = ours.enter_context(open(report, "rb"))
                ours.callback(os.close, proceed)
                options = [
                    *("--info-fd", given(reporting), "--userns-block-fd" if as_root else "--block-fd", given(waiting)),
                    *_options(view, self._limits, lambda content: given(_file_with(content))),
                    *("--setenv", "PATH", "/usr/bin:/bin", "--setenv", "START", script),
                ]
                if any("\0" in option for option in options):
                    raise ValueError("an argument or a variable holds a NUL character")
                # Through a file, so that the machine's list of processes does not show the variables.
                listed = given(_file_with(b"".join(os.fsencode(option) + b"\0" for option in options)))
                first = f"""echo && read _ && {_BECOME_NOBODY * as_root} /bin/sh -c 'eval "$START"'; exit $?"""
                self._launch([str(bubblewrap(home())), "--args", listed, "/bin/sh", "-c", first], passed)
                undo.callback(self.close)
            if reported := info.read():
                self.pid = json.loads(reported)["child-pid"]
                if as_root:
                    _map_all_users(self.pid)
                with suppress(BrokenPipeError):
                    os.write(proceed, b"\n")
            if self.stdout.read(1) != b"\n":
                self.wait()
                raise OSError(self.errors())
            impose(self._limits, self.pid)
            self._meter = Meter(self._limits, self.root, view)
            undo.pop_all()

    def _launch(self, command: list[str], passed: list[int]) -> None:
        started = Future[subprocess.Popen[bytes]]()

        def keep() -> None:
            # bubblewrap dies with the thread that started it, so that is this one, which lives as long as it does.
            pipe = subprocess.PIPE
            try:
                process = subprocess.Popen(
                    command,
                    stdin=pipe,
                    stdout=pipe,
                    stderr=pipe,
                    cwd="/",
                    env={},
                    pass_fds=passed,
                    start_new_session=True,
                    umask=0o022,
                    pipesize=1 << 18,
                )
            except Exception as error:
                started.set_exception(error)
                return
            self._process = process
            started.set_result(process)
            try:
                self._watch()
            finally:
                self.interrupt()  # Nothing runs unwatched.
                process.wait()

        self._keeper = threading.Thread(target=keep, name="sandbox", daemon=True)
        self._keeper.start()
        process = started.result()
        assert process.stdin and process.stdout
        self.stdin, self.stdout = process.stdin, process.stdout

    def _watch(self) -> None:
        """Until all has ended, which is when standard error closes: bubblewrap itself holds it."""
        assert self._process.stderr
        with self._process.stderr as errors:
            poll, printed, due = select.poll(), 0, time.monotonic() + _WATCH_SECONDS
            poll.register(errors, select.POLLIN)
            while True:
                if poll.poll(max(0, due - time.monotonic()) * 1000):
                    if not (data := os.read(errors.fileno(), 1 << 18)):
                        break
                    self._errors += data
                    del self._errors[:-_KEPT_ERROR_BYTES]
                    if (printed := printed + len(data)) > self._limits.printed_bytes:
                        self.stop(f"it printed more than {mebibytes(self._limits.printed_bytes)}")
                if (now := time.monotonic()) < due:
                    continue
                due = now + _WATCH_SECONDS
                if now > self._deadline:
                    self.stop(f"it ran past its limit of {self._seconds:,.0f} s")
                # The sandbox's folders vanish a moment before it has ended.
                with suppress(FileNotFoundError, ProcessLookupError, PermissionError):
                    if self._meter and (excess := self._meter.excess()):
                        self.stop(excess)
        self._process.wait()
        if self._meter and self.stopped_because == TOOK_THE_DISK:
            self._outage = self._meter.outage()

    @property
    def root(self) -> Path:
        """The sandbox's root folder. After `run`, what is in it is not to be trusted."""
        return Path(f"/proc/{self.pid}/root")

    def run(self) -> None:
        self.allow(float("inf"))
        self.stdin.write(b"\n")
        self.stdin.flush()

    def allow(self, seconds: float) -> None:
        """Stop it this long from now, unless this is called again."""
        self._deadline, self._seconds = time.monotonic() + seconds, seconds

    def stop(self, because: str) -> None:
        self.stopped_because = self.stopped_because or because
        self.interrupt()

    def interrupt(self) -> None:
        """Kill all that is inside. Safe from any thread."""
        if self._process.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid or self._process.pid, signal.SIGKILL)

    def wait(self, seconds: float | None = None) -> int | None:
        """The exit status, once nothing inside is left. Raises Outage if it was stopped through no fault of its own."""
        self._keeper.join(seconds)
        if self._keeper.is_alive():
            return None
        if self._outage:
            raise self._outage
        return self._process.returncode

    def errors(self) -> str:
        """Why it was stopped, or else the end of its standard error."""
        if self.stopped_because:
            return f"the sandbox was stopped, because {self.stopped_because}"
        return self._errors.decode(errors="replace").strip()

    def close(self) -> None:
        self.interrupt()
        self._keeper.join()
        with suppress(BrokenPipeError):
            self.stdin.close()
        self.stdout.close()


def _options(view: View, limits: Limits, passed: Callable[[bytes], str]) -> Iterator[str]:
    """`passed` gives the number of a descriptor from which bubblewrap can read the content."""
    yield from ("--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts")
    yield from ("--unshare-cgroup-try", "--hostname", "sandbox", "--as-pid-1", "--die-with-parent", "--new-session")
    yield from ("--seccomp", passed(seccomp_filter(memory_files=bool(view.gpus))), "--cap-drop", "ALL")
    user = f"{os.getuid()}:{os.getgid()}"
    if os.geteuid() == 0:
        yield from ("--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", "--cap-add", "CAP_SETPCAP")  # For setpriv.
        user = f"{_NOBODY}:{_NOBODY}"
    yield from ("--proc", "/proc", "--dev", "/dev")
    sizes = (limits.temporary_bytes, limits.shared_memory or limits.temporary_bytes)
    for folder, size in zip(TEMPORARY_FOLDERS, sizes, strict=True):
        yield from ("--perms", "1777", "--size", str(size), "--tmpfs", folder)
    yield from ("--perms", "0644", "--file", passed(f"sandbox:x:{user}::/tmp:/bin/sh\n".encode()), "/etc/passwd")
    yield from ("--perms", "0644", "--file", passed(b"127.0.0.1 localhost sandbox\n"), "/etc/hosts")
    yield from view.mounts()
    if not view.gpus:  # CUDA names its threads by writing to /proc, and does not start if it cannot.
        yield from ("--remount-ro", "/proc")
    yield from ("--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/")


def _file_with(content: bytes) -> int:
    with tempfile.TemporaryFile() as file:
        file.write(content)
        file.seek(0)
        return os.dup(file.fileno())


def _map_all_users(pid: int) -> None:
    """Keep every user's number, so that bubblewrap can reach the folders to mount, and `nobody` exists."""
    for name in ("uid_map", "gid_map"):
        ranges = map(str.split, Path("/proc/self", name).read_text().splitlines())
        Path(f"/proc/{pid}", name).write_text("".join(f"{first} {first} {count}\n" for first, _, count in ranges))
