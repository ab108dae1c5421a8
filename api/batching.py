"""Submissions that arrive while others are with the ledger go to it together, next."""

import asyncio
import threading
from collections.abc import Sequence
from contextlib import suppress
from queue import SimpleQueue

from reproof.cluster.ledger import Ledger, Receipt
from reproof.cluster.ledger.pipelines import Call, submit_together

_Answer = asyncio.Future[Receipt | Exception]


class Batches:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._waiting: SimpleQueue[tuple[Call, _Answer]] = SimpleQueue()
        threading.Thread(target=self._send, name="submissions", daemon=True).start()

    async def submit(self, call: Call) -> Receipt:
        self._waiting.put((call, answer := asyncio.get_running_loop().create_future()))
        if isinstance(outcome := await answer, Exception):
            raise outcome
        return outcome

    def _send(self) -> None:
        while first := self._waiting.get():
            calls, answers = zip(first, *(self._waiting.get() for _ in range(self._waiting.qsize())), strict=True)
            outcomes: Sequence[Receipt | Exception]
            try:
                outcomes = submit_together(self._ledger, calls)
            except Exception as error:
                outcomes = [error] * len(calls)
            with suppress(RuntimeError):  # The server has stopped.
                answers[0].get_loop().call_soon_threadsafe(_deliver, answers, outcomes)


def _deliver(answers: Sequence[_Answer], outcomes: Sequence[Receipt | Exception]) -> None:
    for answer, outcome in zip(answers, outcomes, strict=True):
        if not answer.cancelled():
            answer.set_result(outcome)
