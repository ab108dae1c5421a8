"""Submissions that arrive while others are with the ledger go to it together, next."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from reproof.cluster.ledger import Ledger, Receipt
from reproof.cluster.ledger.pipelines import Call, submit_together


class Batches:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._thread = ThreadPoolExecutor(1, "submissions")
        self._next: list[tuple[Call, asyncio.Future[Receipt | Exception]]] = []
        self._sending: asyncio.Task[None] | None = None

    async def submit(self, call: Call) -> Receipt:
        self._next.append((call, answered := asyncio.get_running_loop().create_future()))
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._send())
        if isinstance(outcome := await answered, Exception):
            raise outcome
        return outcome

    async def _send(self) -> None:
        while batch := self._next:
            self._next, calls = [], [call for call, _ in batch]
            outcomes: list[Receipt | Exception] = []
            try:
                outcomes += await asyncio.wrap_future(self._thread.submit(submit_together, self._ledger, calls))
            except Exception as error:
                outcomes += [error] * len(batch)
            for (_, answered), outcome in zip(batch, outcomes, strict=True):
                if not answered.cancelled():
                    answered.set_result(outcome)
