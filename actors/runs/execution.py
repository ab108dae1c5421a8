"""Carry out an order on this node, and tell of it in messages of bounded size."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import lru_cache
from math import inf
from zipfile import ZipFile

from reproof.actors.commands import FIXED_VARIABLES, Command, Running
from reproof.actors.damage import check_bytecode
from reproof.actors.environments import THREAD_VARIABLES, cpu_features
from reproof.actors.images import Image
from reproof.actors.images.uv import CERTIFICATES
from reproof.actors.runs.copies import Copy
from reproof.actors.runs.harvests import PIECE_BYTES, Harvest
from reproof.actors.runs.orders import LOCK, STDERR, STDOUT, Ended, Message, Order, Printed, Saved, Started
from reproof.actors.sandboxes.limits import Limits
from reproof.actors.tenants import Tenant
from reproof.core.disks import check_disks
from reproof.core.errors import LimitError, ReproofError
from reproof.core.locks import Lock
from reproof.core.scratch import scratch_folder

_LOOK_SECONDS, _IMAGE_SECONDS = 0.25, 10
# A checkpoint folder is sent once it has been still so long. Sending takes at most this share of the time.
_STILL_SECONDS, _SENDING_SHARE = 1.0, 0.05
_PROXIES = [name for each in ("http_proxy", "https_proxy", "no_proxy") for name in (each, each.upper())]


def execute(order: Order, devices: str) -> Iterator[Message | None]:
    """None marks a pause, before which what has been told should be sent."""
    image = _image(order.tenant, order.lock, time.monotonic() // _IMAGE_SECONDS)
    with scratch_folder() as folder, closing(order.tenant.holder(image)) as holder:
        work = folder / "run" / "work"
        (copy := Copy(order, work)).fill()
        command = Command(
            arguments=order.command,
            root=work.parent,
            folder=work / order.workdir,
            readable=tuple(copy.readable),
            variables=_variables(order),
            stdout=folder / STDOUT,
            stderr=folder / STDERR,
            cpus=order.cpus,
            memory=order.memory,
            devices=devices,
            hosts=order.hosts or (),
        )
        command.home.mkdir()
        most_bytes = Limits.disk_bytes if order.tenant.project else inf
        outputs, logs = Harvest(work, order.outputs, most_bytes), _Logs(command)
        saves = _Checkpoints(Harvest(work, [order.checkpoints] if order.checkpoints else [], most_bytes))
        with closing(holder.launch(command)) as running, closing(_Limit(running, order.seconds)) as limit:
            yield Started()
            while (status := running.wait(_LOOK_SECONDS)) is None and not limit.passed:
                yield from logs.news()
                yield from saves.news(running, limit)
                yield None
            seconds, status = limit.elapsed, None if limit.passed else status
            if not running.stopped_because:
                check_disks()  # Otherwise the paper would be blamed, or a cut-off output be kept as its result.
                if status:
                    check_bytecode(order.tenant, image, command.stderr)
            yield from logs.news()
            if status == 0 and not running.stopped_because:
                if not copy.intact():
                    raise LimitError("data", "the run changed large data that runs share; have it write elsewhere")
                running.fetch(outputs.tops)
                yield from outputs.pieces()
    yield Ended(
        status=status,
        stopped_because=running.stopped_because,
        seconds=seconds,
        image=image.digest,
        python=image.python_version,
        holder=holder.name,
        cpu_features=holder.processor or cpu_features(),
        gpus=holder.gpus.models,
        driver=holder.gpus.driver,
    )


@lru_cache(16)
def _image(tenant: Tenant, archive: str, period: float) -> Image:
    """Checking that it is still whole takes as long as a short run, so that is done once in each period."""
    with ZipFile(tenant.blobs.path(archive)) as packed:
        return tenant.images().build(Lock.model_validate_json(packed.read(LOCK)))


def _variables(order: Order) -> dict[str, str]:
    fixed = dict(FIXED_VARIABLES)
    if order.hosts is not None and order.tenant.project is None:
        fixed |= {name: os.environ[name] for name in (*_PROXIES, *CERTIFICATES) if name in os.environ}
    return {**fixed, **dict.fromkeys(THREAD_VARIABLES, str(order.threads)), **order.variables}


class _Limit:
    """Keeps the time in a thread of its own, since the one that sends messages may be held up for long."""

    def __init__(self, running: Running, seconds: float) -> None:
        self.passed = False
        self._began, self._ended = time.monotonic(), inf
        self._leaving = False
        threading.Thread(target=self._watch, args=(running, seconds), name="limit", daemon=True).start()

    def _watch(self, running: Running, seconds: float) -> None:
        with suppress(ReproofError):  # The other thread waits too, and reports a lost container.
            while not self._leaving and running.wait(min(1.0, max(0.0, seconds - self.elapsed))) is None:
                if self.elapsed >= seconds:
                    self.passed = True
                    running.interrupt()
                    break
        self._ended = time.monotonic()

    @property
    def elapsed(self) -> float:
        return min(self._ended, time.monotonic()) - self._began

    def close(self) -> None:
        self._leaving = True


class _Logs:
    def __init__(self, command: Command) -> None:
        self._paths = {STDOUT: command.stdout, STDERR: command.stderr}
        self._sent = dict.fromkeys(self._paths, 0)
        for path in self._paths.values():
            path.touch()

    def news(self) -> Iterator[Printed]:
        for stream, path in self._paths.items():
            if (size := path.stat().st_size) > self._sent[stream]:
                with path.open("rb") as file:
                    file.seek(self._sent[stream])
                    while self._sent[stream] < size and (data := file.read(PIECE_BYTES)):
                        self._sent[stream] += len(data)
                        yield Printed(stream, data)


class _Checkpoints:
    def __init__(self, harvest: Harvest) -> None:
        self._harvest = harvest
        self._seen = self._sent = harvest.stamps()
        self._due = time.monotonic() + _STILL_SECONDS if harvest.patterns else inf

    def news(self, running: Running, limit: _Limit) -> Iterator[Message]:
        if (began := time.monotonic()) < self._due:
            return
        running.fetch(self._harvest.tops)
        before, self._seen = self._seen, self._harvest.stamps()
        if self._seen == before and self._seen not in ({}, self._sent):
            seconds = limit.elapsed
            yield from self._harvest.pieces()
            running.fetch(self._harvest.tops)
            if whole := self._harvest.stamps() == self._seen:
                self._sent = self._seen
            yield Saved(whole, seconds)
        self._due = time.monotonic() + max(_STILL_SECONDS, (time.monotonic() - began) / _SENDING_SHARE)
