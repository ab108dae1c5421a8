"""Parameters that several routes take."""

from typing import Annotated

from fastapi import Path, Query

from reproof.cluster.campaign_requests import Identifier
from reproof.cluster.ledger import limits
from reproof.core.programs import Digest

MAX_WAIT_SECONDS = 3600

Name = Annotated[Identifier, Path()]
DigestInPath = Annotated[Digest, Path()]
Cursor = Annotated[str | None, Query(pattern="^[0-9]{1,14}$", description="From the page before.")]
PageSize = Annotated[int, Query(ge=1, le=limits.MAX_PAGE)]
Wait = Annotated[
    float, Query(ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for the campaign to end or pause.")
]
