"""This end of the channel to the agent in a container. Nothing that the agent says is trusted."""

import json
import math
import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from pydantic import BaseModel

from reproof.actors.containers import inside
from reproof.actors.containers.engines import PYTHON, Box, Order, Part
from reproof.actors.containers.inside.agent import KEPT_ERROR_BYTES
from reproof.actors.containers.inside.channel import Channel, Note, in_thread, reader
from reproof.actors.containers.inside.scratch import WORK
from reproof.actors.containers.proxies import Proxy
from reproof.actors.containers.wires import SILENCE_SECONDS
from reproof.actors.sandboxes import gateway
from reproof.actors.sandboxes.limits import LARGEST_ANSWER, TOOK_THE_DISK, disk_outage, mebibytes
from reproof.actors.sandboxes.syscalls import seccomp_call, seccomp_filter
from reproof.core.errors import LimitError, Outage, StageError

_MODULES = ("channel", "confinement", "disk", "scratch", "agent")
_BOOTSTRAP = """
import json, sys
package, sources = json.loads(sys.stdin.buffer.readline().decode())
parent = sys.modules[package] = type(sys)(package)
for name, source in sources:
    module = sys.modules[package + "." + name] = vars(parent)[name] = type(sys)(package + "." + name)
    exec(compile(source, name, "exec"), vars(module))
module.main()
"""
_BEAT_SECONDS = SILENCE_SECONDS / 12
_TICK_SECONDS = 0.2
# How long ending a child and wiping its files may take, before the container is given up.
_CLOSE_SECONDS = 10
_STAGE_SECONDS = 3600
_CHANNEL_ERRORS = (EOFError, OSError, ValueError, TypeError, KeyError, OverflowError, RecursionError)


class Hello(BaseModel):
    """The container, as its agent finds it."""

    machine: str
    flags: list[str]
    python: str
    version: str
    variables: dict[str, str]


def as_sent(text: str) -> str:
    """A letter for each byte, so that it does not matter which encoding the container's Python assumes."""
    return os.fsencode(text).decode("latin-1")


class Agent:
    def __init__(self, box: Box, part: Part, order: Order, *, cuts_network: bool) -> None:
        self._box, self.order = box, order
        self._wire = box.connect(part, [*PYTHON, _BOOTSTRAP, part])
        self.channel = Channel(reader(self._wire.read), self._wire.write)
        self.child: ContainerChild | None = None
        self._numbered = 0
        self.usable = True
        """Whether it can take another child."""
        self.lost: StageError | None = None
        self.wake = threading.Event()
        self._closed = False
        folder = Path(inside.__file__).parent
        sources = [(name, (folder / f"{name}.py").read_text(encoding="utf-8")) for name in _MODULES]
        try:
            self._wire.write(json.dumps([inside.__name__, sources]).encode() + b"\n")
            self.hello = Hello.model_validate(self.channel.next_note())
            self.channel.note(**self._setup(cuts_network))
            self.channel.next_note()
        except BaseException as error:
            self._wire.close()
            if not isinstance(error, _CHANNEL_ERRORS):
                raise
            if "Error" in (said := self._wire.errors()):
                fix = "it needs Python 3.6 or later, with ctypes, and a kernel with seccomp"
                raise StageError("start", f"{order.image} cannot be held ({said.splitlines()[-1]}); {fix}") from None
            raise box.cause() or Outage("place", f"the container did not answer ({said or repr(error)})") from None
        self.proxy = Proxy(order.hosts) if order.network else None
        self._threads = [in_thread(self._listen), in_thread(self._tick)]

    def _setup(self, cuts_network: bool) -> Note:
        machine, limits = self.hello.machine, self.order.limits
        # Unlike a sandbox's watch, a container's limit counts the memory of memfd_create.
        plain = seccomp_filter(machine, ip="allow" if cuts_network else "refuse", memory_files=True)
        asking = b"" if cuts_network else seccomp_filter(machine, ip="ask", memory_files=True)
        kept = limits.kept_by_kernel()
        if cuts_network:  # Docker keeps the number of processes itself, and the kubelet the disk.
            del kept["RLIMIT_NPROC"]
        return {
            "call": seccomp_call(machine),
            "filter": plain.hex(),
            "asking": asking.hex(),
            "limits": kept,
            "disk_bytes": limits.disk_bytes,
            "volumes": self.order.volumes if cuts_network else [],
            "printed_bytes": limits.printed_bytes,
            "proxy": gateway.PORT * self.order.network,
        }

    def _listen(self) -> None:
        try:
            while True:
                note = self.channel.next_note()
                if "connect" in note and self.proxy:
                    self.proxy.connect(self.channel, note["connect"])
                elif (child := self.child) and note.get("child") == child.number:
                    child.hear(note)
        except Outage as error:
            outage = error
        except _CHANNEL_ERRORS as error:
            said = self._wire.errors() or "it was removed or killed, or ran out of memory"
            outage = Outage("place", f"the container was lost ({said}; {error!r})")
        self.usable = False
        self._wire.cut()
        self.lost = (None if self._closed else self._box.cause()) or outage
        for stream in list(self.channel.streams.values()):
            stream.close(self.lost)
        if child := self.child:
            child.lose(self.lost)

    def _tick(self) -> None:
        due = time.monotonic()
        with suppress(OSError):
            while not (self._closed or self.lost):
                self.wake.wait(_TICK_SECONDS)
                self.wake.clear()
                if child := self.child:
                    child.tick()
                if time.monotonic() > due:
                    due = time.monotonic() + _BEAT_SECONDS
                    self.channel.note(beat=True)

    def numbers(self, count: int) -> int:
        """The first of so many new numbers for streams."""
        self._numbered += count
        return self._numbered - count

    def start(
        self,
        arguments: Sequence[str],
        variables: Mapping[str, str],
        pack: Callable[[IO[bytes]], None] | None,
        *,
        again: bool = False,
        folder: str = WORK,
        into: str = WORK,
        log: bool = False,
    ) -> "ContainerChild":
        """`pack` writes a tar archive, to be unpacked `into` a folder. Without it, the last one serves again.

        That needs `again`, without which the child's files stay and it is the container's last. With `log`, standard
        error is a stream.
        """
        order: dict[str, Any] = {
            "arguments": list(map(as_sent, arguments)),
            "variables": [(as_sent(name), as_sent(value)) for name, value in variables.items()],
            "folder": as_sent(folder),
            "into": into,
            "files": pack is not None,
            "again": again,
            "log": log,
        }
        child = self.child = ContainerChild(self, self.numbers(3))
        if self.lost:
            raise self.lost
        child.allow(_STAGE_SECONDS)
        try:
            # If the agent cannot take the files, the child has ended, and its errors say why.
            with suppress(ConnectionError):
                self.channel.note(start=child.number)
                with child.files.writer() as target:
                    target.write(json.dumps(order).encode() + b"\n")
                    if pack:
                        pack(target)
        except BaseException:
            self.usable = False
            raise
        child.allow(math.inf)
        return child

    def close(self) -> None:
        if self._closed:
            return
        self._closed, self.usable = True, False
        self.wake.set()
        self._wire.cut()
        for thread in self._threads:
            thread.join()
        self._wire.close()
        if self.proxy:
            self.proxy.close()


class ContainerChild:
    largest_answer: float = LARGEST_ANSWER

    def __init__(self, agent: Agent, number: int) -> None:
        self._agent, self.number = agent, number
        self._pipes, self.files, self.log = (agent.channel.open(number + offset) for offset in range(3))
        self.stdin, self.stdout = self._pipes.writer(), self._pipes.reader()
        self.stopped_because: str | None = None
        self._status: int | None = None
        self._errors = ""
        self._ended = threading.Event()
        self._deadline = self._seconds = math.inf
        self._stopping = self._told = False

    def hear(self, note: Note) -> None:
        self._errors = str(note["errors"]).encode(errors="replace").decode()
        if "status" not in note:
            return
        limits = self._agent.order.limits
        if note["disk"] and (outage := disk_outage(limits, *note["disk"])):
            raise outage
        passed = {
            "memory": f"it used more than {mebibytes(limits.memory)} of memory",
            "printed": f"it printed more than {mebibytes(limits.printed_bytes)}",
            "disk": TOOK_THE_DISK,
        }.get(note["passed"])
        self.stopped_because, self._status = self.stopped_because or passed, int(note["status"])
        if not note["reusable"]:
            self._agent.usable = False
        self._pipes.refuse()
        self.files.refuse()
        self._ended.set()

    def lose(self, cause: StageError) -> None:
        if isinstance(cause, LimitError):
            self.stopped_because = self.stopped_because or cause.cause
        self._ended.set()

    def tick(self) -> None:
        if time.monotonic() > self._deadline:
            self.stop(f"it ran past its limit of {self._seconds:,.0f} s")
        if self._stopping and not self._told:
            self._told = True
            self._agent.channel.note(stop=self.number)

    def allow(self, seconds: float) -> None:
        self._deadline, self._seconds = time.monotonic() + seconds, seconds

    def stop(self, because: str) -> None:
        self.stopped_because, self._deadline = self.stopped_because or because, math.inf
        self.interrupt()

    def interrupt(self) -> None:
        """The agent is told by another thread, since a container that has stalled could make this one wait."""
        self._stopping = True
        for stream in (self._pipes, self.files, self.log):
            stream.close()
        self._agent.wake.set()

    def wait(self, seconds: float | None = None) -> int | None:
        """The exit status, once nothing of it runs."""
        if self._ended.wait(seconds) and self._status is None and self._agent.lost:
            raise self._agent.lost
        return self._status

    def errors(self) -> str:
        self._ended.wait(0.2)  # If it is ending, its last words are still on their way.
        if self.stopped_because:
            return f"the container's processes were stopped, because {self.stopped_because}"
        return self._errors.strip()[-KEPT_ERROR_BYTES:]

    def end(self) -> None:
        """Afterwards the agent is ready for another child, or closed."""
        self.interrupt()
        if self._agent.child is self and not (self._ended.wait(_CLOSE_SECONDS) and self._agent.usable):
            self._agent.close()

    def close(self) -> None:
        self.end()
        with suppress(BrokenPipeError):
            self.stdin.close()
        self.stdout.close()
