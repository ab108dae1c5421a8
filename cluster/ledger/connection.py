"""Running the ledger's steps in Redis."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TypeVar

T = TypeVar("T")


class Connection:
    def __init__(self, url: str, patience: float) -> None: ...

    def close(self) -> None: ...

    def check(self) -> None: ...

    def ready(self) -> bool:
        raise NotImplementedError

    def read(self, step: str, kind: type[T], /, **arguments: object) -> T:
        raise NotImplementedError

    def write(self, step: str, kind: type[T], data: bytes | None = None, /, **arguments: object) -> T:
        raise NotImplementedError

    def wait_for_stream(self, key: str, seconds: float) -> bool:
        raise NotImplementedError

    def listening(self, channel: str) -> AbstractContextManager[Callable[[float], bool]]:
        raise NotImplementedError
