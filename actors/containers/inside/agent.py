"""Starts one child after another in a container, and leaves nothing of each.

Children run as the same user. They cannot look into this process or the keeper, since neither can be dumped. They can
kill this one, which ends the container.
"""

import fcntl
import json
import os
import resource
import select
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from itertools import count
from queue import Queue
from typing import IO, Dict, List, Optional, Tuple

from reproof.actors.containers.inside import confinement, scratch
from reproof.actors.containers.inside.channel import CHUNK_BYTES, Channel, Note, Stream, in_thread, splice
from reproof.actors.containers.inside.disk import DiskWatch

MOST_CONNECTIONS = 64
FIRST_CONNECTION = 1 << 31
"""Streams from this number on are the proxy's."""
KEPT_ERROR_BYTES = 2000
_WATCH_SECONDS = 0.1
_F_SETPIPE_SZ = 1031


def processor_flags() -> List[str]:
    with suppress(OSError), open("/proc/cpuinfo") as lines:
        for line in lines:
            if line.startswith(("flags", "Features")):
                return sorted(line.partition(":")[2].split())
    return []


def _memory_kills() -> int:
    for path in ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"):
        with suppress(OSError), open(path) as lines:
            return sum(int(line.split()[1]) for line in lines if line.startswith("oom_kill "))
    return 0


def _kill_all() -> None:
    """Every process of the container but this one and the keeper."""
    with suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)


def _pipe() -> Tuple[int, int]:
    ends = os.pipe()
    with suppress(OSError):
        fcntl.fcntl(ends[1], _F_SETPIPE_SZ, CHUNK_BYTES)
    return ends


def _feed(stream: Stream, descriptor: int) -> None:
    with suppress(BrokenPipeError), open(descriptor, "wb") as pipe:
        for data in iter(stream.receive, b""):
            pipe.write(data)
            pipe.flush()


def _pour(descriptor: int, stream: Stream) -> None:
    with suppress(BrokenPipeError), open(descriptor, "rb", buffering=0) as pipe:
        for data in iter(lambda: pipe.read(CHUNK_BYTES), b""):
            stream.send(data)


class Child:
    """Its three streams are its standard input and output, its order and files, and its standard error."""

    def __init__(self, channel: Channel, number: int, limits: Note) -> None:
        self._channel, self._limits, self.number = channel, limits, number
        self.pipes, self.files, self.log = (channel.open(number + offset) for offset in range(3))
        self._killed = False
        self.errors = b""
        self.passed: Optional[str] = None
        self.disk: Optional[Tuple[int, int, int]] = None
        self.pouring: List[threading.Thread] = []

    def kill(self) -> None:
        self._killed = True
        _kill_all()

    def dismiss(self) -> None:
        for stream in (self.pipes, self.files, self.log):
            stream.close()
        self.kill()

    def run(self, order: Note) -> int:
        """Its exit status, once nothing of it runs any more."""
        (stdin, feeding), (output, stdout), (errors, stderr) = _pipe(), _pipe(), _pipe()
        kills, ended = _memory_kills(), threading.Event()
        disk = DiskWatch(self._limits["volumes"], self._limits["disk_bytes"])
        # The threads come first, since the child may use up the allowance of processes.
        in_thread(_feed, self.pipes, feeding)
        self.pouring.append(in_thread(_pour, output, self.pipes))
        errors_read = in_thread(_pour, errors, self.log) if order["log"] else in_thread(self._keep_errors, errors)
        watching = in_thread(self._watch, kills, disk, ended)
        try:
            status = self._wait(order, stdin, stdout, stderr)
        finally:
            for descriptor in (stdin, stdout, stderr):
                os.close(descriptor)
        _kill_all()
        with suppress(ChildProcessError):
            while True:
                os.wait()
        ended.set()
        watching.join()
        errors_read.join()
        if _memory_kills() > kills:
            self.passed = self.passed or "memory"
        if self.passed == "disk":
            self.disk = disk.figures(self._limits["volumes"])
        return status

    def _wait(self, order: Note, stdin: int, stdout: int, stderr: int) -> int:
        try:
            process = subprocess.Popen(
                [word.encode("latin-1") for word in order["arguments"]],
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                cwd=order["folder"].encode("latin-1"),
                env={name.encode("latin-1"): value.encode("latin-1") for name, value in order["variables"]},
                start_new_session=True,
            )
        except OSError as error:
            os.write(stderr, f"{order['arguments'][0]}: {error.strerror}\n".encode("latin-1", "replace"))
            return 127 if isinstance(error, FileNotFoundError) else 126
        if self._killed:
            _kill_all()
        pid, status = os.wait()
        while pid != process.pid:
            pid, status = os.wait()
        process.returncode = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        return process.returncode

    def _keep_errors(self, descriptor: int) -> None:
        printed, told, due = 0, 0, 0.0
        with open(descriptor, "rb", buffering=0) as pipe:
            while True:
                if select.select([pipe], [], [], _WATCH_SECONDS if told < printed else None)[0]:
                    data = pipe.read(CHUNK_BYTES)
                    if not data:
                        return
                    self.errors, printed = (self.errors + data)[-KEPT_ERROR_BYTES:], printed + len(data)
                    if printed > self._limits["printed_bytes"]:
                        self._stop("printed")
                if time.monotonic() > due:
                    told, due = printed, time.monotonic() + _WATCH_SECONDS
                    self._channel.note(child=self.number, errors=self.errors.decode(errors="replace"))

    def _watch(self, kills: int, disk: DiskWatch, ended: threading.Event) -> None:
        while not ended.wait(_WATCH_SECONDS):
            if _memory_kills() > kills:
                self._stop("memory")
            if disk.passed():
                self._stop("disk")

    def _stop(self, limit: str) -> None:
        self.passed = self.passed or limit
        _kill_all()


class Agent:
    def __init__(self, channel: Channel, keeper: socket.socket, setup: Note) -> None:
        self._channel, self._keeper, self._setup = channel, keeper, setup
        self._waiting: Queue[Child] = Queue()
        self._child: Optional[Child] = None
        self._kept: Optional[IO[bytes]] = None
        """The last files that were sent. Having no name, it is out of a child's reach."""
        self._sent: Dict[str, Tuple[int, int]] = {}
        self._places = scratch.other_places()

    def listen(self) -> None:
        try:
            while True:
                self._obey(self._channel.next_note())
        finally:
            os._exit(0)

    def _obey(self, note: Note) -> None:
        if "start" in note:
            if self._child:
                self._child.dismiss()
            self._child = Child(self._channel, note["start"], self._setup)
            self._waiting.put(self._child)
        elif "stop" in note and self._child and self._child.number == note["stop"]:
            self._child.dismiss()
        elif "kill" in note and self._child:
            self._child.kill()
        elif "fetch" in note:
            in_thread(self._send_back, self._channel.open(note["fetch"]))
        elif "beat" in note:
            self._keeper.send(b".")
            self._channel.note(beat=True)

    def _send_back(self, stream: Stream) -> None:
        with stream.writer() as target:
            paths = [os.fsdecode(path.encode("latin-1")) for path in json.loads(stream.reader().readline().decode())]
            scratch.send_back(paths, self._sent, target)
        stream.close()

    def relay(self, listening: socket.socket) -> None:
        """Pass on each connection to the proxy, which is outside."""
        free = threading.Semaphore(MOST_CONNECTIONS)

        def carry(stream: Stream, connection: socket.socket) -> None:
            self._channel.note(connect=stream.number)
            splice(stream, connection)
            free.release()

        for number in count(FIRST_CONNECTION):
            free.acquire()
            connection = listening.accept()[0]
            in_thread(carry, self._channel.open(number), connection)

    def serve(self) -> None:
        while True:
            child, status, reusable = self._waiting.get(), 126, False
            try:
                source = child.files.reader()
                order = json.loads(source.readline().decode())
                self._stage(order, source)
                status = child.run(order)
                if order["again"]:
                    scratch.wipe()
                    reusable = scratch.other_places() == self._places
            except Exception as error:
                child.errors += f"\n{type(error).__name__}: {error}".encode(errors="replace")
            errors = child.errors.decode(errors="replace")
            self._channel.note(
                child=child.number,
                errors=errors,
                status=status,
                passed=child.passed,
                disk=child.disk,
                reusable=reusable,
            )
            for thread in child.pouring:
                thread.join()
            for stream in (child.log, child.pipes):
                stream.end()

    def _stage(self, order: Note, source: IO[bytes]) -> None:
        for folder in (scratch.WORK, scratch.HOME):
            os.makedirs(folder)
        if not order["again"]:
            scratch.unpack(source, order["into"])
            return
        if order["files"] or self._kept is None:
            if self._kept:
                self._kept.close()
            self._kept = tempfile.TemporaryFile(dir="/tmp")  # noqa: SIM115
            shutil.copyfileobj(source, self._kept, CHUNK_BYTES)
        self._kept.seek(0)
        scratch.unpack(self._kept, order["into"])


def _join_keeper(name: str) -> socket.socket:
    keeper = socket.socket(socket.AF_UNIX)
    for _ in range(600):  # It may still be starting.
        if not keeper.connect_ex("\0" + name):
            break
        time.sleep(0.05)
    # Anywhere else, killing all other processes would be a disaster.
    if struct.unpack("3i", keeper.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0] != 1:
        sys.exit("the container's first process is not Reproof's")
    return keeper


def _write(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def main() -> None:
    confinement.prctl(confinement.PR_SET_DUMPABLE, 0)
    confinement.prctl(confinement.PR_SET_CHILD_SUBREAPER, 1)
    os.umask(0o022)
    keeper, channel = _join_keeper(sys.argv[1]), Channel(sys.stdin.buffer, _write)
    channel.note(
        machine=os.uname().machine,
        flags=processor_flags(),
        python=sys.executable,
        version=".".join(map(str, sys.version_info[:3])),
        variables=dict(os.environ),
    )
    setup = channel.next_note()
    for name, wanted in setup["limits"].items():
        hard = resource.getrlimit(getattr(resource, name))[1]
        value = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(getattr(resource, name), (value, value))
    agent = Agent(channel, keeper, setup)
    if setup["proxy"]:
        listening = socket.socket()
        listening.bind(("127.0.0.1", setup["proxy"]))
        listening.listen(128)
        in_thread(agent.relay, listening)
    confinement.confine(setup["call"], bytes.fromhex(setup["filter"]), bytes.fromhex(setup["asking"]))
    channel.note(ready=True)
    in_thread(agent.listen)
    agent.serve()
