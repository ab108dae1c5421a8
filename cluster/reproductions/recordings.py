"""Put what a run tells into the store as it comes, so that memory does not grow with what it writes."""

import hashlib
import itertools
import time
import zipfile
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import IO, Literal

from reproof.actors.runs.orders import OUTPUTS, STDERR, STDOUT, Ended, Order, Piece, Printed, Saved, Started
from reproof.cluster.demands import Demand
from reproof.cluster.reproductions.placement import conduct
from reproof.cluster.reproductions.shelves import Shelf, entry
from reproof.cluster.reproductions.steps import Task
from reproof.cluster.tenures import Stopped
from reproof.core import records
from reproof.core.blobs import chunks
from reproof.core.errors import LimitError, NoRoom, StageError
from reproof.core.specs import without_credentials
from reproof.core.text import printable
from reproof.papers.records import File

_TAIL_BYTES = 8 << 10
_LAST_WORDS = 300


@dataclass(frozen=True)
class Recording:
    ended: Ended
    archive: str
    stdout: File
    stderr: File
    outputs: dict[str, File]
    errors: str
    """The end of standard error."""
    started: datetime | None
    seconds: float
    """With those that led up to its checkpoint."""
    resumed: bool


@dataclass(frozen=True)
class _Checkpoint:
    archive: str
    seconds: float
    format: Literal[1] = 1


class _Archive:
    """Written piece by piece. Each file's digest is taken on the way."""

    def __init__(self, shelf: Shelf, stack: ExitStack) -> None:
        self._shelf, self._file = shelf, stack.enter_context(shelf.draft())
        self._zip = stack.enter_context(zipfile.ZipFile(self._file, "w"))
        stack.callback(self._finish)
        self._open: tuple[str, IO[bytes]] | None = None
        self._digest, self._size = hashlib.sha256(), 0
        self.files: dict[str, File] = {}

    def add(self, name: str, data: bytes, executable: bool = False) -> None:
        if self._open is None or self._open[0] != name:
            self._finish()
            self._open = name, self._zip.open(entry(name, executable), "w", force_zip64=True)
        self._open[1].write(data)
        self._digest.update(data)
        self._size += len(data)

    def _finish(self) -> None:
        if self._open:
            name, member = self._open
            member.close()
            self.files[name] = File(sha256=self._digest.hexdigest(), size=self._size)
            self._open, self._digest, self._size = None, hashlib.sha256(), 0

    def keep(self, comment: str = "") -> str:
        self._finish()
        self._zip.comment = comment.encode()
        self._zip.close()
        return self._shelf.keep(self._file)


def record(task: Task, order: Order, demand: Demand) -> Recording:
    """Run it, from its last checkpoint if it has one, and charge the time for which the command ran."""
    tenure, shelf, lease = task.tenure, task.shelf, task.tenure.lease
    saved = records.load(lease.checkpoint, _Checkpoint) if lease.checkpoint else None
    saved = saved if saved and shelf.has(saved.archive) else None
    before, resumed = saved.seconds if saved else 0.0, saved is not None
    # All at once, since a run that had to pause for more would lose its work.
    tenure.afford(lease.job.worst)
    order = replace(order, seconds=order.seconds - before, resume=saved.archive if saved else None)
    began, started = None, None
    with ExitStack() as stack, ExitStack() as sending:
        logs = {name: stack.enter_context(shelf.draft()) for name in (STDOUT, STDERR)}
        archive: _Archive | None = None
        try:
            for message in stack.enter_context(closing(conduct(task, order, demand.under(order.tenant)))):
                match message:
                    case Started():
                        began, started = time.monotonic(), datetime.now(UTC)
                    case Printed():
                        logs[message.stream].write(message.data)
                    case Piece():
                        archive = archive or _Archive(shelf, sending)
                        archive.add(f"{OUTPUTS}/{message.path}", message.data, message.executable)
                    case Saved():
                        if message.whole and archive:
                            # The comment makes it this job's own, so that it can be discarded.
                            digest = archive.keep(f"{lease.campaign}:{lease.index}:{lease.fence}:{message.seconds}")
                            old, saved = saved, _Checkpoint(digest, before + message.seconds)
                            tenure.save(records.dump(saved), demand.cost(saved.seconds))
                            if old:
                                shelf.discard(old.archive)
                        sending.close()
                        archive = None
                    case Ended():
                        ended = message
        except (Stopped, LimitError, NoRoom):
            tenure.usage = demand.cost(before + (time.monotonic() - began if began else 0))
            raise
        except StageError as error:
            # Nothing else is kept of a run that was lost, and what it printed may tell why it was.
            if error.stage == "run" and (words := (_tail(logs[STDERR]) or _tail(logs[STDOUT])).strip()):
                last = printable(without_credentials(words)[-_LAST_WORDS:], one_line=True)
                raise error.reworded(f"{error.cause}; it had last printed: {last}") from None
            raise
        tenure.usage = demand.cost(before + ended.seconds)
        archive = archive or _Archive(shelf, sending)
        for name, log in logs.items():
            log.seek(0)
            for data in itertools.chain([b""], chunks(log)):
                archive.add(name, data)
        errors, digest, files = _tail(logs[STDERR]), archive.keep(), archive.files
    if saved:
        shelf.discard(saved.archive)
    stdout, stderr = files.pop(STDOUT), files.pop(STDERR)
    outputs = {name.removeprefix(f"{OUTPUTS}/"): file for name, file in files.items()}
    return Recording(ended, digest, stdout, stderr, outputs, errors, started, before + ended.seconds, resumed)


def _tail(log: IO[bytes]) -> str:
    log.seek(max(0, log.tell() - _TAIL_BYTES))
    return log.read().decode(errors="replace")
