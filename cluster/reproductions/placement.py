"""Have Ray place an order, send its node what it lacks, and pass on what it tells."""

import itertools
import secrets
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import ray

from reproof.actors.environment_actor import get
from reproof.actors.runs.orders import Ended, Message, Order, Placed
from reproof.actors.runs.tasks import answer, carry_out, freeze_volume, receive
from reproof.cluster.admission import Admission, Ticket
from reproof.cluster.demands import Demand, Route
from reproof.cluster.reproductions.shelves import Shelf
from reproof.cluster.reproductions.steps import Hindered, Task, cause_of
from reproof.core.blobs import chunks
from reproof.core.errors import StageError

# Ray passes arguments up to 100 kB within the call itself.
_ENCLOSED_BYTES = 90_000
_TURN_SECONDS = 0.2
# After so long, workers that searches have left idle give their places up.
_GIVE_WAY_SECONDS = 1.0


def granted(task: Task, demand: Demand, gpus_optional: bool = False) -> Demand:
    """As much of the demand as there is any point in asking for."""
    site = task.context.site
    if gpus_optional and not site.connect().could_hold(demand):
        demand = replace(demand, gpus=0, gpu_type=None)
    if site.embedded:  # Fewer cores only take longer.
        demand = replace(demand, cpus=min(demand.cpus, site.connect().nodes()[0].resources["CPU"]))
    return demand


def conduct(task: Task, order: Order, demand: Demand) -> Generator[Message, None, None]:
    """From `Placed` to `Ended`. Closing it earlier kills the run. A lost worker or node is a StageError."""
    admission = task.context.site.connect().admission
    task.enter("place")
    with admission.ticket(demand) as ticket:
        call = _Call(task.tenure.check)
        try:
            placed = _place(task, order, ticket, call)
            admission.placed(ticket, placed.node, placed.devices)
            task.enter("run")
            for digest in placed.missing:
                _send(task, digest, placed.node)
            while call.stream:
                yield from call.news()
        except ray.exceptions.RayError as error:
            if ticket.node and not isinstance(error, ray.exceptions.RayTaskError):
                _ask_after(ticket.node, admission)
            cause = error.cause if isinstance(error, ray.exceptions.RayTaskError) else type(error).__name__
            raise StageError("run", f"its worker or node was lost, or failed ({cause})") from None
        finally:
            call.cancel()


def _ask_after(node: str, admission: Admission) -> None:
    admission.lost(node)
    asked = answer.options(**Demand(cpus=0).options(Route(node))).remote().future()
    asked.add_done_callback(lambda done: None if done.exception() else admission.answered(node))


def volume_digest(task: Task, folder: str) -> str:
    """It is read on a node that takes runs, as a head need not have it, and waits for no place there."""
    least = Demand(cpus=0.01)
    node = next(filter(least.fits, task.context.site.connect().nodes()), None)
    options = Demand(cpus=0).options(Route(node.id)) if node else least.options(Route())
    return str(_wait(freeze_volume.options(**options).remote(folder), task.tenure.check))


def _wait(reference: Any, check: Callable[[], None]) -> Any:
    while True:
        try:
            return get(reference, _TURN_SECONDS)
        except ray.exceptions.GetTimeoutError:
            check()


class _Call:
    def __init__(self, check: Callable[[], None]) -> None:
        self._check = check
        self.stream: Any = None

    def news(self) -> Sequence[Message]:
        """The next messages, or none if they take long."""
        self._check()
        if not ray.wait([self.stream], timeout=_TURN_SECONDS, fetch_local=False)[0]:
            return ()
        try:
            batch: list[Message] = _wait(next(self.stream), self._check)
        except (StageError, ray.exceptions.RayTaskError):
            self.stream = None
            raise
        if isinstance(batch[-1], Ended):
            self.stream = None
        return batch

    def cancel(self) -> None:
        """By force, since only the end of its worker surely stops a task. The command dies with the worker."""
        stream, self.stream = self.stream, None
        if stream:
            ray.cancel(stream, force=True)


@lru_cache(256)
def _function(demand: Demand, route: Route) -> Any:
    return carry_out.options(**demand.options(route))


def _place(task: Task, order: Order, ticket: Ticket, call: _Call) -> Placed:
    pool, enclosed, demand = task.context.site.connect(), _enclosed(task.shelf, order.blobs), ticket.demand
    asked: Route | None = None
    give_way = time.monotonic() + _GIVE_WAY_SECONDS
    while True:
        if pool.hopeless(demand, at_once=task.context.site.embedded):
            message = f"no node has {demand} ({pool.offer()}); lower `resources`, or run it on a cluster that has them"
            raise Hindered(cause_of("hardware", "platform", message))
        task.tenure.check()
        route = pool.admission.route(ticket, 0 if call.stream else _TURN_SECONDS)
        # A call that Ray has placed is left alone, even if the route has changed meanwhile.
        if route != asked and not (call.stream and ray.wait([call.stream], timeout=0)[0]):
            call.cancel()
            call.stream, asked = route and _function(demand, route).remote(order, enclosed), route
        try:
            if call.stream and (news := call.news()):
                assert isinstance(news[0], Placed)
                return news[0]
        except ray.exceptions.RayError:
            if not (asked and asked.node):
                raise
            call.stream = asked = None
            pool.admission.missed(ticket)
        if time.monotonic() > give_way:
            pool.tidy(everything=True)


@lru_cache(32)
def _enclosed(shelf: Shelf, blobs: frozenset[str]) -> Mapping[str, bytes]:
    """Every blob is fetched to this machine here, before the first run takes a place that it would have to wait in."""
    enclosed, room = {}, _ENCLOSED_BYTES
    for size, path in sorted((path.stat().st_size, path) for path in map(shelf.path, blobs)):
        if (room := room - size) >= 0:
            enclosed[path.name] = path.read_bytes()
    return enclosed


def _send(task: Task, digest: str, node: str) -> None:
    there = receive.options(**Demand(cpus=0).options(Route(node)))
    transfer = secrets.token_hex(8)
    with task.shelf.path(digest).open("rb") as file:
        for data in itertools.chain(chunks(file), [b""]):
            _wait(there.remote(task.shelf.tenant, digest, transfer, data), task.tenure.check)
