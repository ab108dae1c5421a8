"""The workers, CPUs and GPUs of a whole server, from what its dispatchers report."""

from collections.abc import Sequence
from dataclasses import dataclass

from reproof.cluster.ledger import Presence


@dataclass(frozen=True)
class Capacity:
    searching: int
    most: int | None
    """The jobs that hold workers, and the limit on those if every dispatcher has one."""
    nodes: int
    cpus: float
    used_cpus: float
    gpus: float
    used_gpus: float


def capacity_of(presences: Sequence[Presence]) -> Capacity | None:
    """None if no dispatcher is running. Those that have a node in common are on one Ray, which counts once."""
    rays: list[Presence] = []
    for each in presences:
        if all(set(each.nodes).isdisjoint(other.nodes) for other in rays):
            rays.append(each)
    if not rays:
        return None
    return Capacity(
        searching=sum(each.searching for each in presences),
        most=sum(each.most or 0 for each in presences) if all(each.most for each in presences) else None,
        nodes=sum(len(ray.nodes) for ray in rays),
        cpus=sum(ray.cpus for ray in rays),
        used_cpus=sum(ray.cpus - ray.free_cpus for ray in rays),
        gpus=sum(ray.gpus for ray in rays),
        used_gpus=sum(ray.gpus - ray.free_gpus for ray in rays),
    )
