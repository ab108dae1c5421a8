"""The Ray actor that holds an environment."""

import os
import time
from dataclasses import dataclass
from typing import Any

import ray

from reproof.actors.environments import Environment, Loaded, cpu_features
from reproof.actors.holders import MACHINE_VARIABLES
from reproof.actors.tenants import Tenant
from reproof.core import telemetry
from reproof.core.errors import LimitError, ReproofError
from reproof.core.locks import Lock
from reproof.core.programs import Program
from reproof.core.protocols import Batch
from reproof.core.results import Results


@dataclass(frozen=True)
class Held:
    """What decides the results of a held environment, beside its program."""

    python: str
    packages: dict[str, str]
    image: str
    cpu_features: tuple[str, ...]
    machine_variables: dict[str, str]


@ray.remote(concurrency_groups={"control": 1})  # type: ignore[call-overload]
class EnvironmentActor:
    """Holds one image at a time. The target never runs in the actor itself, whose Python is Ray's."""

    def __init__(self) -> None:
        self._environment: Environment | None = None
        self._job = ""

    def missing(self, tenant: Tenant, digests: list[str]) -> list[str]:
        return [digest for digest in digests if digest not in tenant.blobs]

    def receive(self, tenant: Tenant, chunks: list[Any]) -> str:
        return tenant.blobs.add(map(ray.get, chunks))

    def hold(self, job: str, tenant: Tenant, lock: Lock, program: Program) -> Held:
        self.release()
        image = tenant.images().build(lock)
        devices = os.environ.get("CUDA_VISIBLE_DEVICES", "") if ray.get_gpu_ids() else ""
        if devices and tenant.project:
            raise LimitError("start", "a server's sandboxes have no GPU; remove `resources.gpus`, or run it locally")
        self._job, self._environment = job, Environment(tenant.holder(image), program, tenant.blobs, devices)
        variables = {name: os.environ[name] for name in MACHINE_VARIABLES if name in os.environ}
        return Held(image.python_version, image.packages, image.digest, cpu_features(), variables)

    def restart(self, hash_seed: int) -> Loaded:
        assert self._environment
        return self._environment.restart(hash_seed)

    def evaluate(self, job: str, batch: Batch, seconds: float, trace: dict[str, str]) -> Results:
        """A batch that an earlier job still had on its way is skipped."""
        if job != self._job or not self._environment:
            return Results.skipped(batch.count)
        with telemetry.span("batch", trace, evaluations=batch.count):
            return self._environment.evaluate(batch, seconds)

    def evaluate_until(self, request: tuple[str, Batch, float, dict[str, str]]) -> Results:
        """The deadline is by the wall clock, so that time in the actor's queue counts.

        It takes one argument because Ray serialises each apart, and this call is made for every batch.
        """
        job, batch, deadline, trace = request
        return self.evaluate(job, batch, deadline - time.time(), trace)

    @ray.method(concurrency_group="control")
    def alive(self) -> None:
        pass

    @ray.method(concurrency_group="control")
    def interrupt(self) -> None:
        if environment := self._environment:
            environment.interrupt()

    def release(self) -> None:
        environment, self._environment = self._environment, None
        if environment:
            environment.close()
            telemetry.flush(0.2)


def get(references: Any, timeout: float | None = None) -> Any:
    """`ray.get`, with Reproof's own errors as they were raised."""
    try:
        return ray.get(references, timeout=timeout)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, ReproofError):
            raise error.cause from None
        raise
