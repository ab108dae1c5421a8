"""A terminal, with the place that does a command's work and reports to it. Nothing is imported until one is opened."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from reproof.api.client import Client
    from reproof.api.history import LocalHistory
    from reproof.api.local import LocalSession
    from reproof.api.remote import RemoteSession
    from reproof.cli.terminal import Terminal


@contextmanager
def in_session(as_json: bool, workers: int | None = None) -> "Iterator[tuple[Terminal, LocalSession | RemoteSession]]":
    from reproof.api.places import open_session
    from reproof.cli.terminal import Terminal

    with Terminal(as_json) as terminal, open_session(workers, terminal.progress, terminal.notice) as session:
        yield terminal, session


@contextmanager
def in_history(as_json: bool) -> "Iterator[tuple[Terminal, LocalHistory | Client]]":
    from reproof.api.places import open_history
    from reproof.cli.terminal import Terminal

    with Terminal(as_json) as terminal, open_history(terminal.notice) as history:
        yield terminal, history


@contextmanager
def on_server(as_json: bool) -> "Iterator[tuple[Terminal, Client]]":
    from reproof.api.places import open_server
    from reproof.cli.terminal import Terminal

    with Terminal(as_json) as terminal, open_server(terminal.notice) as client:
        yield terminal, client
