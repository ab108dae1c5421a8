"""The Ray actor that holds an environment."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import ray

from reproof.actors import lines
from reproof.actors.environments import Environment, Loaded, cpu_features
from reproof.actors.holders import Grant, machine_variables
from reproof.actors.runner import keep_freed_memory
from reproof.actors.tenants import Tenant, WarmHolder
from reproof.core import telemetry
from reproof.core.errors import LimitError, ReproofError, StageError
from reproof.core.locks import Lock
from reproof.core.programs import Program
from reproof.core.protocols import Batch
from reproof.core.results import Results

Request = tuple[str, Batch, float, dict[str, str]]
"""A job, its batch, a deadline and a trace."""
Timed = tuple[Results, float]
"""Results, and the seconds that they took."""


@dataclass(frozen=True)
class Held:
    """What decides the results of a held environment, beside its program."""

    python: str
    packages: dict[str, str]
    image: str
    cpu_features: tuple[str, ...]
    gpus: tuple[str, ...]
    driver: str | None
    threads: int
    machine_variables: dict[str, str]


@ray.remote(concurrency_groups={"control": 1})  # type: ignore[call-overload]
class EnvironmentActor:
    """Holds one image at a time. The target never runs in the actor itself, whose Python is Ray's."""

    def __init__(self) -> None:
        self._environment: Environment | None = None
        self._job = ""
        self._holder = WarmHolder()
        self._turn = threading.RLock()
        """Calls come through Ray and over lines, and the environment takes one at a time."""
        self._used = time.monotonic()
        keep_freed_memory()

    def missing(self, tenant: Tenant, digests: list[str]) -> list[str]:
        return [digest for digest in digests if digest not in tenant.blobs]

    def receive(self, tenant: Tenant, chunks: list[Any]) -> str:
        return tenant.blobs.add(map(ray.get, chunks))

    def hold(self, job: str, tenant: Tenant, lock: Lock, program: Program) -> Held:
        self.release()
        image = tenant.images().build(lock)
        cpus = ray.get_runtime_context().get_assigned_resources().get("CPU", 1)  # type: ignore[no-untyped-call]
        holder, grant = self._holder.of(tenant, image), Grant(program.memory, cpus, own_devices())
        features = holder.prepare(grant) or cpu_features()
        bytecode = tenant.folder / "bytecode" / image.digest
        with self._turn:
            self._job = job
            self._environment = Environment(holder, program, tenant.blobs, grant, bytecode)
        variables = machine_variables()
        gpus = holder.gpus.models, holder.gpus.driver
        return Held(image.python_version, image.packages, image.digest, features, *gpus, program.threads, variables)

    def restart(self, hash_seed: int) -> Loaded:
        assert self._environment
        try:
            with self._in_use():
                return self._environment.restart(hash_seed)
        except LimitError:
            raise
        except StageError as error:
            # No code of the user's has run yet, so the node is at fault, and another attempt may do better.
            raise StageError("runner", error.cause) from None

    def evaluate(self, job: str, batch: Batch, seconds: float, trace: dict[str, str]) -> Results:
        """A batch that an earlier job still had on its way is skipped."""
        with self._in_use():
            if job != self._job or not self._environment:
                return Results.skipped(batch.count)
            with telemetry.span("batch", trace, evaluations=batch.count):
                return self._environment.evaluate(batch, seconds)

    def evaluate_until(self, request: Request) -> Timed:
        """The deadline is by the wall clock, so that time in the actor's queue counts.

        It takes one argument because Ray serialises each apart, and this call is made for every batch.
        """
        job, batch, deadline, trace = request
        with self._turn:
            began = time.monotonic()
            return self.evaluate(job, batch, deadline - time.time(), trace), time.monotonic() - began

    @ray.method(concurrency_group="control")
    def serve(self, address: str, count: int) -> None:
        """Answer `evaluate_until` on the lines that this worker's lane actor is opening."""
        lines.serve(address, count, self.evaluate_until)

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        with self._turn:
            self._used = math.inf
            try:
                yield
            finally:
                self._used = time.monotonic()

    @ray.method(concurrency_group="control")
    def idle_seconds(self) -> float:
        return max(0.0, time.monotonic() - self._used)

    @ray.method(concurrency_group="control")
    def interrupt(self) -> None:
        if environment := self._environment:
            environment.interrupt()

    def release(self) -> None:
        with self._turn:
            environment, self._environment = self._environment, None
        if environment:
            environment.close()
            telemetry.flush(0.2)


def own_devices() -> str:
    """The GPUs of this actor or task. Not its CUDA_VISIBLE_DEVICES, which Ray can be told to leave as the node's."""
    return ",".join(sorted(map(str, ray.get_gpu_ids())))


def get(references: Any, timeout: float | None = None) -> Any:
    """`ray.get`, with Reproof's own errors as they were raised."""
    try:
        return ray.get(references, timeout=timeout)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, ReproofError):
            raise error.cause from None
        raise
