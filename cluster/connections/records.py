"""Connections and their requests, as they lie in the ledger."""

from collections.abc import Iterator
from typing import Literal, Self

from reproof.cluster.connections import sealing
from reproof.cluster.connections.forges import FORGES, Forge
from reproof.cluster.connections.models import Connection, FollowedRequest
from reproof.cluster.ledger import CampaignState, Ledger
from reproof.core.models import Model

CONNECTION, REQUEST = "connection", "request"
"""The kinds of record, and the labels of a review's campaign."""
BY_WEBHOOK, AGAIN = "webhook", "again"
"""Why a request is woken."""
SecretName = Literal["token", "webhook_secret"]


class StoredConnection(Model):
    format: Literal[1] = 1
    id: str
    """A later connection with the same name has another."""
    shown: Connection
    base: str
    path: str
    repository: int
    user: int
    """These two are the service's ids."""
    sealed: dict[SecretName, str] = {}  # noqa: RUF012

    @property
    def requests(self) -> str:
        """The kind of its requests' records."""
        return f"{REQUEST}.{self.id}"

    def _purpose(self, name: SecretName) -> str:
        """So whoever can write to the ledger cannot have a token sent to another host."""
        return f"{name} {self.id} {self.base}/{self.path}"

    def with_secret(self, name: SecretName, text: str) -> Self:
        return self.model_copy(update={"sealed": self.sealed | {name: sealing.seal(text, self._purpose(name))}})

    def secret(self, name: SecretName) -> str:
        """Raises Locked."""
        return sealing.unseal(self.sealed[name], self._purpose(name))

    def forge(self, token: str = "") -> Forge:
        return FORGES[self.shown.service](self.base, self.path, token)


class Tending(Model, frozen=False):
    """All that must outlast the process that tends a request. Times are seconds since 1970."""

    format: Literal[1] = 1
    connection: str
    shown: FollowedRequest
    round: int = 0
    """Counts its reviews, and so keeps one from being submitted twice."""
    looks: list[float] = []  # noqa: RUF012
    """When to ask the service how the request stands."""
    again: bool = False
    comment: int | None = None
    posted: dict[str, str] = {}  # noqa: RUF012
    """The digests of the last comment and status."""
    refused: dict[str, str] = {}  # noqa: RUF012
    """Why the service did not take one of those. It is sent again only when the request is woken."""
    pending_on: str | None = None
    """The commit whose status says that a review is under way."""
    failures: int = 0


def stored(ledger: Ledger, project: str, name: str) -> StoredConnection:
    return StoredConnection.model_validate_json(ledger.record(project, CONNECTION, name).value)


def unfinished(ledger: Ledger, project: str, labels: dict[str, str]) -> Iterator[str]:
    """The campaigns with these labels that could still run."""
    for state in (state for state in CampaignState if not state.ended and state != CampaignState.CANCELLING):
        yield from (each.id for each in ledger.all_campaigns(project, state=state, labels=labels))
