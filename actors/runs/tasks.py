"""The Ray tasks of a run. They are tasks and not actors, so that Ray keeps the workers warm and holds nothing idle."""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import ray

from reproof.actors.environment_actor import own_devices
from reproof.actors.runs.execution import execute
from reproof.actors.runs.harvests import PIECE_BYTES
from reproof.actors.runs.orders import Message, Order, Piece, Placed, Printed
from reproof.actors.runs.volumes import measure
from reproof.actors.tenants import Tenant
from reproof.core.digests import digest_file
from reproof.core.errors import StageError

_MOST_MESSAGES = 1000


# By default Ray ends a worker after each task that had a GPU. Here only the child touches it. With the backpressure,
# no more than a few batches exist at once, however much the run writes.
@ray.remote(num_returns="streaming", max_calls=0, max_retries=0, _generator_backpressure_num_objects=4)  # type: ignore[call-overload, untyped-decorator]
def carry_out(order: Order, enclosed: Mapping[str, bytes]) -> Iterator[list[Message]]:
    """Small blobs come `enclosed`. It asks for any other that the node lacks, and waits until `receive` has them."""
    blobs = order.tenant.blobs
    lacking = [digest for digest in order.blobs if digest not in blobs]
    for digest in order.blobs:
        if digest in lacking and digest in enclosed:
            blobs.add([enclosed[digest]])
        blobs.note_use(digest, borrowed=digest in lacking)
    missing = tuple(digest for digest in lacking if digest not in enclosed)
    yield [Placed(ray.get_runtime_context().get_node_id(), tuple(map(str, ray.get_gpu_ids())), missing)]
    while not all(digest in blobs for digest in missing):
        time.sleep(0.05)
    batch: list[Message] = []
    size = 0
    for message in execute(order, own_devices()):
        batch += [message] if message else []
        size += len(message.data) if isinstance(message, Piece | Printed) else 0
        if batch and (message is None or size >= PIECE_BYTES or len(batch) >= _MOST_MESSAGES):
            yield batch
            batch, size = [], 0
    yield batch


@ray.remote(num_cpus=0, max_retries=0)
def receive(tenant: Tenant, digest: str, transfer: str, data: bytes) -> None:
    """Add to a blob that is on its way. No data ends the transfer."""
    tenant.blobs.folder.mkdir(parents=True, exist_ok=True)
    with (partial := tenant.blobs.folder / f".{transfer}").open("ab") as file:
        file.write(data)
    if not data:
        if digest_file(partial) != digest:
            partial.unlink()
            raise StageError("evidence", f"the file {digest} was changed in the store")
        partial.replace(tenant.blobs.path(digest))


@ray.remote(num_cpus=0, max_retries=0)
def freeze_volume(folder: str) -> str:
    return measure(Path(folder))[0]


@ray.remote(num_cpus=0, max_retries=0)
def answer() -> None:
    """Shows that its node is alive."""
