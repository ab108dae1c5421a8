"""The workers of one search. The first is waited for; the others join as they become ready."""

from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import TypeVar

import ray

from reproof.cluster.workers import Needs, Worker
from reproof.core.blobs import Blobs
from reproof.core.errors import StageError
from reproof.core.locks import Lock
from reproof.search.searches import Search

MAX_LOSSES = 3
T = TypeVar("T")


class Crew:
    """It takes warm workers from `idle`, and puts them back when it is closed."""

    def __init__(
        self, search: Search, locks: Mapping[str, Lock], blobs: Blobs, needs: Needs, idle: list[Worker]
    ) -> None:
        self._search, self._locks, self._blobs, self._needs, self._idle = search, locks, blobs, needs, idle
        self._threads = ThreadPoolExecutor(64)
        self._loading: dict[Future[None], Worker] = {}
        self._losses = 0
        self._leader: Worker | None = None
        self.ready: list[Worker] = []
        self.size = 0
        # Idle workers of another shape hold CPUs that these need.
        for worker in [worker for worker in idle if worker.needs != needs]:
            idle.remove(worker)
            worker.close()

    def capacity(self) -> int:
        nodes = ray.nodes()  # type: ignore[no-untyped-call]
        return sum([self._needs.fits(node["Resources"]) for node in nodes if node["Alive"]])

    def grow(self, size: int) -> None:
        for _ in range(size - self.size):
            self._hire()
        self.size = max(self.size, size)

    def _hire(self) -> None:
        worker = self._idle.pop() if self._idle else Worker(self._needs)
        self._loading[self._threads.submit(worker.load, self._search, self._locks, self._blobs)] = worker

    def gather(self, seconds: float = 0) -> None:
        """Take in the workers that are ready, after waiting so long for all of them. There is then at least one."""
        if seconds:
            wait(self._loading, seconds)
        while True:
            for future in [future for future in self._loading if future.done()]:
                self._admit(self._loading.pop(future), future)
            if self.ready:
                return
            if not self._loading:
                raise StageError("search", "no worker is left on the kind of hardware that the search began on")
            wait(self._loading, 0.5, FIRST_COMPLETED)

    def _admit(self, worker: Worker, loading: Future[None]) -> None:
        self.ready.append(worker)
        try:
            loading.result()
        except ray.exceptions.RayError as error:
            self.replace(worker, error)
            return
        self._leader = self._leader or worker
        # Results move with the processor, so a finding from one kind could not be confirmed on another.
        if (worker.facts, worker.load_errors) != (self._leader.facts, self._leader.load_errors):
            self.ready.remove(worker)
            worker.close()

    def replace(self, worker: Worker, error: Exception) -> None:
        if worker not in self.ready:
            return
        self.ready.remove(worker)
        worker.close()
        self._losses += 1
        if self._losses > MAX_LOSSES:
            raise StageError("search", f"{self._losses} workers were lost, the last with: {error}")
        self._hire()

    def on_one(self, work: Callable[[Worker], T]) -> T:
        """Do work on one worker, and again on another if that one is lost."""
        while True:
            self.gather()
            try:
                return work(worker := self.ready[0])
            except ray.exceptions.RayActorError as error:
                self.replace(worker, error)

    def close(self) -> None:
        for worker in self._loading.values():
            worker.close()
        self._threads.shutdown()
        calls = [call for worker in self.ready for call in worker.release()]
        finished = not calls or not ray.wait(calls, num_returns=len(calls), timeout=5)[1]
        for worker in self.ready:
            if finished:
                self._idle.append(worker)
            else:
                worker.close()
