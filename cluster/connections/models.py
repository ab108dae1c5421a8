"""Connections and their requests, as callers give and get them. Only what a caller gives can hold a token."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PlainSerializer, SecretStr

from reproof.cluster.campaign_requests import Identifier
from reproof.cluster.ledger import CampaignState
from reproof.cluster.reviews.jobs import ReviewSettings
from reproof.core.models import Model

Number = Annotated[int, Field(ge=1, lt=10**12)]
Url = Annotated[str, Field(max_length=1024)]


def _token(secret: SecretStr) -> SecretStr:
    text = secret.get_secret_value().strip()
    if not (8 <= len(text) <= 4096 and text.isascii() and text.isprintable() and " " not in text):
        raise ValueError("it should have 8 to 4,096 ASCII characters and no blank; copy it again")
    return SecretStr(text)


def _without_upgrade(settings: ReviewSettings) -> ReviewSettings:
    if settings.upgrade:
        raise ValueError("a request names its own change; remove `upgrade`")
    return settings


# It is hidden from `repr`, and whole in JSON.
Secret = Annotated[SecretStr, AfterValidator(_token), PlainSerializer(SecretStr.get_secret_value, when_used="json")]
Settings = Annotated[ReviewSettings, AfterValidator(_without_upgrade)]


class ConnectionRequest(Model):
    name: Identifier
    url: Url
    """Of the repository, such as https://github.com/OWNER/NAME."""
    service: Literal["github", "gitlab"] | None = None
    """Needed for any host but github.com and gitlab.com."""
    base_url: Url | None = None
    """Of a GitLab that is served under a path. By default, the repository's host."""
    token: Secret
    """It must be able to read the repository, and to write comments and commit statuses."""
    review: Settings = Field(default_factory=ReviewSettings)


class ConnectionChange(Model):
    """What is left out stays as it is. `review` replaces all of those settings."""

    token: Secret | None = None
    review: Settings | None = None


class Connection(Model):
    name: str
    service: Literal["github", "gitlab"]
    url: str
    webhook_path: str
    """On this server. It is where the service should send its events about requests."""
    review: ReviewSettings
    created_at: datetime


class NewConnection(Connection):
    webhook_secret: str
    """Shown this once."""


class FollowedRequest(Model):
    """A pull or merge request, and its latest review. Until the service has been asked, only its number is known."""

    number: int
    url: str
    title: str = ""
    open: bool = True
    base: str | None = None
    head: str | None = None
    from_fork: bool = False
    campaign: str | None = None
    state: CampaignState | None = None
    """Of the campaign, when it was last looked at."""
    approval: str | None = None
    """The digest to approve, while the campaign waits for that. It covers this head alone."""
    verdict: str | None = None
    summary: str | None = None
    problem: str | None = None
    """Why the review cannot start, or why the service could not be asked or told."""
    updated_at: datetime
