"""A project's connections: all that the REST API and the pages do with them."""

import logging
import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import urlsplit

from reproof.cluster.connections import webhooks
from reproof.cluster.connections.forges import FORGES, ORIGIN, PART, Busy, Denied, Forge
from reproof.cluster.connections.models import (
    Connection,
    ConnectionChange,
    ConnectionRequest,
    FollowedRequest,
    NewConnection,
)
from reproof.cluster.connections.records import (
    AGAIN,
    BY_WEBHOOK,
    CONNECTION,
    StoredConnection,
    Tending,
    stored,
    unfinished,
)
from reproof.cluster.connections.sealing import Locked, require_key
from reproof.cluster.faults import within
from reproof.cluster.ledger import Ledger, NotFound, Page, Record, Unauthenticated
from reproof.cluster.repositories import pinned_addresses
from reproof.cluster.settings import Settings
from reproof.core.errors import InputError


def require_allowed(base: str, settings: Settings) -> None:
    """The rules are those for fetching a repository. A certificate keeps a name from leading elsewhere afterwards."""
    try:
        parts = urlsplit(base)
        if parts.scheme != "https" and not settings.git_hosts:
            raise InputError("a token goes over plain http only to a host in REPROOF_GIT_HOSTS; use https")
        pinned_addresses(parts, settings)
    except ValueError:
        raise InputError("its port is out of range; correct it") from None
    except InputError as error:
        raise InputError(str(error).replace("upload an archive, or ", "")) from None


@dataclass(frozen=True)
class Connections:
    """`connect` and `change` call the service, and may take seconds."""

    ledger: Ledger
    settings: Settings
    project: str

    def connect(self, request: ConnectionRequest) -> NewConnection:
        require_key(self.settings)
        token, secret = request.token.get_secret_value(), secrets.token_hex(32)
        with within("url"):
            base, path = _split(request.url, request.base_url)
            require_allowed(base, self.settings)
        with within("service"):
            service = request.service or next((name for name, each in FORGES.items() if each.public == base), None)
            if not service:
                raise InputError(f"missing; say whether {base} is github or gitlab")
        repository, user = _identified(FORGES[service](base, path, token))
        shown = Connection(
            name=request.name,
            service=service,
            url=f"{base}/{path}",
            webhook_path=f"/webhooks/{self.project}/{request.name}",
            review=request.review,
            created_at=datetime.now(UTC),
        )
        record = StoredConnection(
            id=secrets.token_hex(8), shown=shown, base=base, path=path, repository=repository, user=user
        )
        record = record.with_secret("token", token).with_secret("webhook_secret", secret)
        self.ledger.put_record(self.project, CONNECTION, request.name, record.model_dump_json())
        return NewConnection(**dict(shown), webhook_secret=secret)

    def change(self, name: str, change: ConnectionChange) -> Connection:
        record = stored(self.ledger, self.project, name)
        if change.token:
            require_allowed(record.base, self.settings)
            record.secret("webhook_secret")  # Otherwise the two would be under different keys.
            token = change.token.get_secret_value()
            record = record.with_secret("token", token).model_copy(update={"user": _identified(record.forge(token))[1]})
        shown = record.shown.model_copy(update={"review": change.review or record.shown.review})
        value = record.model_copy(update={"shown": shown}).model_dump_json()
        self.ledger.put_record(self.project, CONNECTION, name, value, replace=True)
        return shown

    def disconnect(self, name: str) -> Connection:
        """Forget the token and the requests, and cancel their reviews. Comments and evidence stay."""
        record = stored(self.ledger, self.project, name)
        self.ledger.drop_record(self.project, CONNECTION, name)
        while requests := self.ledger.records(self.project, record.requests).items:
            for each in requests:
                with suppress(NotFound):
                    self.ledger.drop_record(self.project, each.kind, each.name)
        for campaign in list(unfinished(self.ledger, self.project, {CONNECTION: name})):
            self.ledger.cancel(self.project, campaign, "its connection was removed")
        return record.shown

    def connection(self, name: str) -> Connection:
        return stored(self.ledger, self.project, name).shown

    def connections(self, cursor: str | None = None, limit: int = 50) -> Page[Connection]:
        """Newest first."""
        page = self.ledger.records(self.project, CONNECTION, cursor=cursor, limit=limit)
        return Page([StoredConnection.model_validate_json(each.value).shown for each in page.items], page.cursor)

    def requests(self, name: str, cursor: str | None = None, limit: int = 50) -> Page[FollowedRequest]:
        """The one that was last to be first heard of comes first."""
        kind = stored(self.ledger, self.project, name).requests
        page = self.ledger.records(self.project, kind, cursor=cursor, limit=limit)
        return Page(list(map(_shown, page.items)), page.cursor)

    def request(self, name: str, number: int) -> FollowedRequest:
        return _shown(self.ledger.record(self.project, stored(self.ledger, self.project, name).requests, str(number)))

    def review(self, name: str, number: int) -> FollowedRequest:
        """Have the request looked at, and reviewed unless that is under way. A fork still needs its approval."""
        return self._wake(stored(self.ledger, self.project, name), number, AGAIN)

    def deliver(self, name: str, headers: Mapping[str, str], body: bytes) -> int | None:
        """Take a webhook, and give the request that it woke. A stranger does not learn which connections exist."""
        try:
            record = stored(self.ledger, self.project, name)
            if webhooks.is_genuine(record, headers, body):
                number = webhooks.request_in(record, headers, body)
                return number and self._wake(record, number, BY_WEBHOOK).number
        except NotFound:
            pass
        except Locked as error:
            logging.getLogger("reproof").warning("a webhook for %s/%s is refused: %s", self.project, name, error)
        raise Unauthenticated("there is no such connection, or the secret is not its own; check the webhook's settings")

    def _wake(self, record: StoredConnection, number: int, reason: str) -> FollowedRequest:
        shown = FollowedRequest(number=number, url=record.forge().url_of(number), updated_at=datetime.now(UTC))
        first = Tending(connection=record.shown.name, shown=shown).model_dump_json()
        return _shown(self.ledger.wake_record(self.project, record.requests, str(number), first, reason))


def _shown(record: Record) -> FollowedRequest:
    return Tending.model_validate_json(record.value).shown


def _split(url: str, base: str | None) -> tuple[str, str]:
    """The service's own URL, and the repository's path."""
    found = re.fullmatch(rf"({ORIGIN})((?:/{PART}){{2,}})", url.strip().rstrip("/").removesuffix(".git"), re.ASCII)
    if not found or re.search(r"/-/|/pull/\d", found[2]):
        raise InputError(
            "this is not the URL of a repository; write one such as https://HOST/OWNER/NAME, with no login"
        )
    whole = found[1].lower() + found[2]
    base = base.strip().rstrip("/") if base else found[1].lower()
    if not (re.match(ORIGIN, base) and whole.startswith(f"{base}/") and "/" in whole[len(base) + 1 :]):
        raise InputError("it does not lie under `base_url`; correct one of them")
    return base, whole[len(base) + 1 :]


def _identified(forge: Forge) -> tuple[int, int]:
    with within("token"):
        try:
            return forge.identify()
        except Denied as error:
            raise InputError(
                f"{error}; check the URL, which must not redirect, and that the token may read it"
            ) from None
        except Busy as error:
            raise InputError(f"it cannot be checked, since {error}; try again later") from None
