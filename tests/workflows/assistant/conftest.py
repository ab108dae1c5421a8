import os
import socket

import pytest

from reproof.core import keys
from tests.providers import providing


@pytest.fixture
def connect(monkeypatch, tmp_path):
    """Point the assistant at a loopback provider. Looking up or reaching any other address fails the test."""
    strays = []

    def guard(owner, name, host_of):
        real = getattr(owner, name)

        def guarded(*arguments, **options):
            if (host := host_of(*arguments)) not in ("127.0.0.1", b"127.0.0.1", None):
                strays.append(host)
                raise OSError("not loopback")
            return real(*arguments, **options)

        monkeypatch.setattr(owner, name, guarded)

    guard(socket, "getaddrinfo", lambda host, *_: host)
    guard(socket.socket, "connect", lambda _, address: address[0] if isinstance(address, tuple) else None)
    monkeypatch.setattr(keys, "_withheld", {})
    for name in [name for name in os.environ if name.startswith("REPROOF_ASSISTANT_")]:
        monkeypatch.delenv(name)
    with providing() as provider:

        def connect(protocol="openai", **settings):
            more = {f"REPROOF_ASSISTANT_{name.upper()}": str(value) for name, value in settings.items()}
            for name, value in (provider.variables(protocol, tmp_path) | more).items():
                monkeypatch.setenv(name, value)
            return provider

        yield connect
    assert strays == []


@pytest.fixture
def model(connect):
    return connect()
