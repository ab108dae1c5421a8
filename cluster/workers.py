"""A worker: an old and a new environment actor, reserved together on one node, with a lane actor beside them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import ray
from ray.util.placement_group import placement_group, remove_placement_group
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from reproof.actors.environment_actor import EnvironmentActor, get
from reproof.actors.environments import Loaded
from reproof.actors.lane_actor import LaneActor
from reproof.core.blobs import Blobs, chunks
from reproof.core.locks import Lock
from reproof.core.protocols import SIDES, Batch
from reproof.core.results import Results
from reproof.search.reports import EnvironmentFacts
from reproof.search.searches import Search


@dataclass(frozen=True)
class Needs:
    """What Ray reserves for each side."""

    cpus: float
    gpus: float

    def fits(self, node: Mapping[str, float]) -> int:
        """How many workers a node with these resources can hold."""
        sides = [node.get("CPU", 0) / self.cpus, *([node.get("GPU", 0) / self.gpus] if self.gpus else [])]
        return int(min(sides) / 2 + 1e-9)


class Worker:
    """It is a `Pair`. It can be loaded with one search after another."""

    def __init__(self, needs: Needs) -> None:
        self.needs = needs
        bundle = {"CPU": needs.cpus, **({"GPU": needs.gpus} if needs.gpus else {})}
        self._group = placement_group([bundle, bundle], strategy="STRICT_PACK")

        def place(actor: Any, index: int, **options: float) -> Any:
            strategy = PlacementGroupSchedulingStrategy(self._group, index)
            return actor.options(scheduling_strategy=strategy, **options).remote()

        self.lanes = place(LaneActor, 0)
        old, new = (place(EnvironmentActor, index, num_cpus=needs.cpus, num_gpus=needs.gpus) for index in range(2))
        self.sides = old, new
        self.facts: dict[str, EnvironmentFacts] = {}
        self.load_errors: dict[str, str] = {}

    def load(self, search: Search, locks: Mapping[str, Lock], blobs: Blobs) -> None:
        """Send the files that the node lacks, build the images there, and load the target."""
        prepared = self.lanes.prepare.remote(search.spec, self.sides)
        needed = {*search.spec.source.files.values(), *(blob for lock in locks.values() for blob in lock.blobs)}
        for actor in self.sides:
            for digest in get(actor.missing.remote(sorted(needed))):
                with blobs.path(digest).open("rb") as file:
                    get(actor.receive.remote([ray.put(chunk) for chunk in chunks(file)]))
        actors = dict(zip(SIDES, self.sides, strict=True))
        held = get([actor.hold.remote(locks[side], search.program(side)) for side, actor in actors.items()])
        loaded = self._restart(search.contract.hash_seed)
        get(prepared)
        threads = search.contract.resources.threads
        self.load_errors = {side: state.error for side, state in zip(SIDES, loaded, strict=True) if state.error}
        self.facts = {
            side: EnvironmentFacts(**asdict(image), lock=locks[side].digest, libraries=state.libraries, threads=threads)
            for side, image, state in zip(SIDES, held, loaded, strict=True)
        }

    def evaluate(self, old: Batch, new: Batch, seconds: float) -> tuple[Results, Results]:
        calls = [a.evaluate.remote(batch, seconds) for a, batch in zip(self.sides, (old, new), strict=True)]
        old_results, new_results = get(calls)
        return old_results, new_results

    def restart(self, hash_seed: int) -> None:
        self._restart(hash_seed)

    def _restart(self, hash_seed: int) -> list[Loaded]:
        return list(get([actor.restart.remote(hash_seed) for actor in self.sides]))

    def alive(self) -> bool:
        try:
            get([self.lanes.__ray_ready__.remote(), *(actor.alive.remote() for actor in self.sides)])
        except ray.exceptions.RayActorError:
            return False
        return True

    def interrupt(self) -> list[Any]:
        return [actor.interrupt.remote() for actor in self.sides]

    def release(self) -> list[Any]:
        """End the children. The actors stay warm."""
        return [*self.interrupt(), *(actor.release.remote() for actor in self.sides)]

    def close(self) -> None:
        for actor in (*self.sides, self.lanes):
            ray.kill(actor)
        remove_placement_group(self._group)
