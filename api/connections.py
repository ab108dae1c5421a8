"""Connected repositories on a server."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from reproof.api.client import Client, route
from reproof.api.models import Approval, Page
from reproof.api.transport import M
from reproof.cluster.connections.models import (
    Connection,
    ConnectionChange,
    ConnectionRequest,
    FollowedRequest,
    NewConnection,
)
from reproof.core.documents import validate
from reproof.core.errors import InputError


@dataclass(frozen=True)
class RemoteConnections:
    """A client's `connections`."""

    client: Client

    def connect(self, name: str, url: str, token: str, **fields: Any) -> NewConnection:
        """`fields` are the others of `ConnectionRequest`."""
        body = validate(ConnectionRequest, {"name": name, "url": url, "token": token, **fields}, "connection")
        return self._call(NewConnection, "POST", body=body, repeatable=False)

    def change(self, name: str, **fields: Any) -> Connection:
        return self._call(Connection, "PATCH", name, body=validate(ConnectionChange, fields, "connection"))

    def disconnect(self, name: str) -> Connection:
        return self._call(Connection, "DELETE", name, repeatable=False)

    def connection(self, name: str) -> Connection:
        return self._call(Connection, "GET", name)

    def __iter__(self) -> Iterator[Connection]:
        return self.client.listing(Page[Connection], "connections", **self.client.scope)

    def requests(self, name: str) -> Iterator[FollowedRequest]:
        return self.client.listing(Page[FollowedRequest], route("connections", name, "requests"), **self.client.scope)

    def request(self, name: str, number: int) -> FollowedRequest:
        return self._call(FollowedRequest, "GET", name, "requests", str(number))

    def review(self, name: str, number: int) -> FollowedRequest:
        """Have it reviewed as it is now, unless that is under way."""
        return self._call(FollowedRequest, "POST", name, "requests", str(number), "review")

    def approve(self, name: str, number: int, commit: str) -> Approval:
        """Let the request's code run, if its head is still this full commit."""
        request = self.request(name, number)
        if request.head != commit:
            raise InputError(f"the request's head is {request.head}; read that commit, and give it in full")
        if not request.approval:
            raise InputError(f"the request is not waiting for approval; its review is {request.state}")
        return self.client.approve(request.approval)

    def _call(self, reply: type[M], method: str, *parts: str, **options: Any) -> M:
        return self.client.transport.call(
            reply, method, route("connections", *parts), query=self.client.scope, **options
        )
