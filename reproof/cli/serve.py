"""The `serve` command."""

from enum import StrEnum
from typing import Annotated

import typer


class Part(StrEnum):
    API = "api"
    DISPATCHER = "dispatcher"


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")] = 8000,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Beyond loopback, put TLS in front.")
    ] = "127.0.0.1",
    only: Annotated[Part | None, typer.Option(help="Run one part. Any number of each can share a Redis.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="The most jobs that this dispatcher runs at once.")] = None,
) -> None:
    """Serve campaigns over REST, and run them.

    Redis and Ray are started too, unless REPROOF_REDIS_URL and REPROOF_RAY_ADDRESS name existing ones.
    """
    from reproof.api import server

    server.serve(host, port, api=only != Part.DISPATCHER, dispatch=only != Part.API, workers=workers)
