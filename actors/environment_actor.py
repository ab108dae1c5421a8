"""The Ray actor that holds an environment."""

import os
import time
from dataclasses import dataclass
from typing import Any

import ray

from reproof.actors.environments import Environment, Loaded, cpu_features
from reproof.actors.holders import MACHINE_VARIABLES, ProcessHolder
from reproof.actors.images import Images
from reproof.core.errors import ReproofError
from reproof.core.home import home, local_blobs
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
        self._blobs = local_blobs()
        self._images = Images(home() / "images", self._blobs)
        self._environment: Environment | None = None

    def missing(self, digests: list[str]) -> list[str]:
        return [digest for digest in digests if digest not in self._blobs]

    def receive(self, chunks: list[Any]) -> str:
        return self._blobs.add(map(ray.get, chunks))

    def hold(self, lock: Lock, program: Program) -> Held:
        self.release()
        image = self._images.build(lock)
        devices = os.environ.get("CUDA_VISIBLE_DEVICES", "") if ray.get_gpu_ids() else ""
        self._environment = Environment(ProcessHolder(image), program, self._blobs, devices)
        variables = {name: os.environ[name] for name in MACHINE_VARIABLES if name in os.environ}
        return Held(image.python_version, image.packages, image.digest, cpu_features(), variables)

    def restart(self, hash_seed: int) -> Loaded:
        assert self._environment
        return self._environment.restart(hash_seed)

    def evaluate(self, batch: Batch, seconds: float) -> Results:
        return self._environment.evaluate(batch, seconds) if self._environment else Results.skipped(batch.count)

    def evaluate_until(self, batch: Batch, deadline: float) -> Results:
        """The deadline is by the wall clock, so that time in the actor's queue counts."""
        return self.evaluate(batch, deadline - time.time())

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


def get(references: Any) -> Any:
    """`ray.get`, with Reproof's own errors as they were raised."""
    try:
        return ray.get(references)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, ReproofError):
            raise error.cause from None
        raise
