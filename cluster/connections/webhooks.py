"""Whether a delivery is the service's, and which request it is about.

Nothing else is taken from it. So one that comes twice, late or out of order only makes the server look once more.
"""

import hashlib
import hmac
import json
from collections.abc import Mapping
from urllib.parse import parse_qs

from reproof.cluster.connections.records import StoredConnection
from reproof.core.errors import InputError

MAX_BYTES = 8 << 20
# Labels, assignees and the like move no commit. `edited` may be a change of the target branch.
_GITHUB_ACTIONS = ("opened", "reopened", "synchronize", "closed", "edited", "ready_for_review")


def is_genuine(connection: StoredConnection, headers: Mapping[str, str], body: bytes) -> bool:
    """The names of `headers` are in lower case."""
    expected, header = connection.secret("webhook_secret"), "x-gitlab-token"
    if connection.shown.service == "github":
        expected = f"sha256={hmac.new(expected.encode(), body, hashlib.sha256).hexdigest()}"
        header = "x-hub-signature-256"
    return hmac.compare_digest(headers.get(header, "").encode(errors="replace"), expected.encode())


def request_in(connection: StoredConnection, headers: Mapping[str, str], body: bytes) -> int | None:
    """None if it is about something else, or about another repository, as an organisation's webhook may be."""
    on_github = connection.shown.service == "github"
    if headers.get("x-github-event" if on_github else "x-gitlab-event") not in ("pull_request", "Merge Request Hook"):
        return None
    try:
        # GitHub sends a form unless it is told otherwise.
        event = json.loads(parse_qs(body.decode())["payload"][0] if body.startswith(b"payload=") else body)
        if on_github:
            matters = event["repository"]["id"] == connection.repository and event["action"] in _GITHUB_ACTIONS
            number = event["number"]
        else:
            matters, number = event["project"]["id"] == connection.repository, event["object_attributes"]["iid"]
        if type(number) is not int or not 0 < number < 10**12:
            raise ValueError
    except (KeyError, TypeError, ValueError, RecursionError):
        raise InputError("the body is not the event that its header names; remove any custom template") from None
    return number if matters else None
