"""A worker: an old and a new environment actor, reserved together on one node, with a lane actor beside them."""

import math
import secrets
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field
from typing import Any

import ray
from ray.util.placement_group import PlacementGroup, placement_group, placement_group_table, remove_placement_group
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from reproof.actors.environment_actor import EnvironmentActor, get
from reproof.actors.environments import Loaded
from reproof.actors.lane_actor import LaneActor
from reproof.actors.tenants import Tenant
from reproof.cluster.admission import Admission, Use
from reproof.cluster.demands import Needs, Route
from reproof.core import telemetry
from reproof.core.blobs import chunks
from reproof.core.errors import LimitError, StageError
from reproof.core.locks import Lock
from reproof.core.protocols import SIDES, Batch
from reproof.core.results import Results
from reproof.search.reports import EnvironmentFacts
from reproof.search.searches import Search

# For importing and making a strategy, however soon the target must load. Arbitrary.
_STRATEGY_SECONDS = 120
# After its time is up, a strategy may think for so long. Only the end of its process stops it. Arbitrary.
THINKING_SECONDS = 3.0


@dataclass(frozen=True)
class Cargo:
    """What a worker is loaded with."""

    tenant: Tenant
    search: Search
    locks: Mapping[str, Lock]
    job: str = field(default_factory=lambda: secrets.token_hex(8))
    """Tells this job's calls from those of the one that had the worker before."""


class Worker:
    """It is a `Pair`. It can be loaded for one job after another."""

    def __init__(self, needs: Needs, admission: Admission, use: Use) -> None:
        self.needs, self._admission = needs, admission
        self.lanes: Any = None
        self.sides: tuple[Any, ...] = ()
        """Until it is placed, these actors may be replaced."""
        self.facts: dict[str, EnvironmentFacts] = {}
        self.load_errors: dict[str, str] = {}
        self.job, self.evaluations = "", 0
        """The evaluations are those made through `evaluate`, not by lanes."""
        self._closed = False
        self._check: Callable[[], None] = lambda: None
        self._group: PlacementGroup | None = None
        self._route: Route | None = None
        self._placing = threading.Lock()
        self._in_line = ExitStack()
        self.ticket = self._in_line.enter_context(admission.ticket(needs.together, use))

    def placed(self) -> bool:
        """Until it is, this also keeps what it asks of Ray clear of the nodes that are set aside."""
        with self._placing:
            if self.ticket.node is None and not self._closed:
                if self._group and (group := placement_group_table(self._group))["state"] == "CREATED":
                    self._admission.placed(self.ticket, group["bundles_to_node_id"][0])
                elif (route := self._admission.route(self.ticket)) != self._route:
                    self._ask(route)
            return self.ticket.node is not None

    def _ask(self, route: Route | None) -> None:
        if self._group:
            for actor in (*self.sides, self.lanes):
                ray.kill(actor)
            remove_placement_group(self._group)
        self._group, self._route = None, route
        if route is None:
            return
        bundles = [side.bundle for side in self.needs.sides]
        group = self._group = placement_group(bundles, "STRICT_PACK", bundle_label_selector=[route.labels] * 2)

        def place(actor: Any, index: int, **options: float) -> Any:
            return actor.options(scheduling_strategy=PlacementGroupSchedulingStrategy(group, index), **options).remote()

        self.lanes = place(LaneActor, 0)
        self.sides = tuple(
            place(EnvironmentActor, index, num_cpus=bundle["CPU"], num_gpus=bundle.get("GPU", 0))
            for index, bundle in enumerate(bundles)
        )

    def _get(self, calls: Any, seconds: float = math.inf) -> Any:
        deadline = time.monotonic() + seconds
        while not self._closed:
            try:
                return get(calls, timeout=0.2)
            except ray.exceptions.GetTimeoutError:
                self._check()
                if time.monotonic() > deadline:
                    raise
        raise ray.exceptions.RayActorError

    def load(self, cargo: Cargo, check: Callable[[], None]) -> None:
        """Send the files that the node lacks, build the images there, and load the target.

        From now on, every wait for this worker calls `check`, which raises if the job must stop.
        """
        self._check, tenant, search, locks = check, cargo.tenant, cargo.search, cargo.locks
        self.job, self.evaluations = cargo.job, 0
        while not self.placed():
            if self._closed:
                raise ray.exceptions.RayActorError
            check()
            time.sleep(0.1)
        prepared = self.lanes.prepare.remote(self.job, search.spec, self.sides)
        needed = {blob for s in SIDES for blob in (*search.program(s).source.files.values(), *locks[s].blobs)}
        for actor in self.sides:
            for digest in self._get(actor.missing.remote(tenant, sorted(needed))):
                with tenant.blobs.path(digest).open("rb") as file:
                    self._get(actor.receive.remote(tenant, [ray.put(chunk) for chunk in chunks(file)]))
        actors = dict(zip(SIDES, self.sides, strict=True))
        held = self._get(
            [actor.hold.remote(self.job, tenant, locks[s], search.program(s)) for s, actor in actors.items()]
        )
        if held[0].cpu_features != held[1].cpu_features:
            # That alone could change a result, and would pass for a witness.
            raise StageError("place", "the two sides' pods are on different kinds of processor; set REPROOF_POD_NODE")
        if all(side.gpus for side in held) and {*held[0].gpus} != {*held[1].gpus}:
            models = f"{', '.join(held[0].gpus)} and {', '.join(held[1].gpus)}"
            raise StageError("place", f"the two sides got different GPUs ({models}); give each Ray node one model")
        loaded = self._restart(search.contract.hash_seed, search.contract.hash_seed)
        try:
            self._get(prepared, seconds := max(search.contract.budget.load_seconds, _STRATEGY_SECONDS))
        except ray.exceptions.GetTimeoutError:
            self.close()
            raise LimitError("strategy", f"it was not ready after {seconds:g} s; raise `load_seconds`") from None
        self.load_errors = {side: state.error for side, state in zip(SIDES, loaded, strict=True) if state.error}
        self.facts = {
            side: EnvironmentFacts(**asdict(image), lock=locks[side].digest, libraries=state.libraries)
            for side, image, state in zip(SIDES, held, loaded, strict=True)
        }

    def evaluate(self, old: Batch, new: Batch, seconds: float) -> tuple[Results, Results]:
        self._check()
        trace, batches = telemetry.carrier(), zip(self.sides, (old, new), strict=True)
        old_results, new_results = self._get([a.evaluate.remote(self.job, b, seconds, trace) for a, b in batches])
        self.evaluations += old.count + new.count
        return old_results, new_results

    def restart(self, hash_seed: int, new_seed: int | None = None) -> None:
        self._restart(hash_seed, hash_seed if new_seed is None else new_seed)

    def _restart(self, *seeds: int) -> list[Loaded]:
        return list(self._get([actor.restart.remote(seed) for actor, seed in zip(self.sides, seeds, strict=True)]))

    def alive(self) -> bool:
        try:
            self._get([self.lanes.alive.remote(), *(actor.idle_seconds.remote() for actor in self.sides)])
        except ray.exceptions.RayActorError:
            return False
        return True

    def idle_seconds(self) -> float:
        """For how long its environments have been asked for nothing. Within a lane, that is a strategy's time."""
        with suppress(ray.exceptions.RayActorError):  # Whoever waits for the lane hears of that.
            return float(min(self._get([actor.idle_seconds.remote() for actor in self.sides])))
        return 0

    def interrupt(self) -> list[Any]:
        return [actor.interrupt.remote() for actor in self.sides]

    def release(self) -> list[Any]:
        """End the children. The actors stay warm."""
        return [*self.interrupt(), *(actor.release.remote() for actor in self.sides)]

    def close(self) -> None:
        with self._placing, self._in_line:
            self._closed = True
            self._ask(None)
