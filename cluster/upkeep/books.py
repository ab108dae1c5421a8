"""The ledger and the store that this machine's settings name."""

from collections.abc import Iterator
from contextlib import contextmanager

from reproof.cluster.ledger import Ledger
from reproof.cluster.redis_server import configured_redis
from reproof.cluster.settings import read_settings
from reproof.cluster.stores import Store, open_store
from reproof.core.errors import StageError


@contextmanager
def open_books(*, alone_for: str | None = None) -> Iterator[tuple[Ledger, Store]]:
    """With `alone_for`, the name of a stage, it raises StageError if another process is using the ledger."""
    settings = read_settings()
    store = open_store(settings.store_url)
    with configured_redis(settings) as url, Ledger(url, patience=10) as ledger:
        if settings.redis_url:
            ledger.check()
        if alone_for and ledger.is_in_use():
            raise StageError(alone_for, "a server or a command is using this ledger; stop it first")
        yield ledger, store
