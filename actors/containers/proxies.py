"""The outer end of a container's proxy: each connection that its agent passes on is joined to the gateway."""

import socket
import threading
from contextlib import ExitStack, suppress

from reproof.actors.containers.inside.agent import FIRST_CONNECTION, MOST_CONNECTIONS
from reproof.actors.containers.inside.channel import Channel, Stream, in_thread, splice
from reproof.actors.sandboxes.gateway import gateway_on
from reproof.core.errors import StageError
from reproof.core.scratch import scratch_folder


class Proxy:
    def __init__(self, only: tuple[str, ...] | None) -> None:
        self._stack = ExitStack()
        self._address = f"{self._stack.enter_context(scratch_folder())}/proxy"
        listening = socket.socket(socket.AF_UNIX)
        listening.bind(self._address)
        listening.listen(2 * MOST_CONNECTIONS)
        self.refused = self._stack.enter_context(gateway_on(listening, only))
        # The agent counts a connection as over a moment before this end does.
        self._free = threading.Semaphore(2 * MOST_CONNECTIONS)

    def connect(self, channel: Channel, number: int) -> None:
        if number < FIRST_CONNECTION or number in channel.streams or not self._free.acquire(blocking=False):
            raise ValueError("it opened too many connections")
        in_thread(self._carry, channel.open(number))

    def _carry(self, stream: Stream) -> None:
        with suppress(OSError, StageError), socket.socket(socket.AF_UNIX) as connection:
            connection.connect(self._address)
            splice(stream, connection)
        self._free.release()

    def close(self) -> None:
        self._stack.close()
