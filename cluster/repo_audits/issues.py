"""Collecting candidate issues from GitHub, or from the GitHub Enterprise at GITHUB_SERVER_URL."""

import re
from collections.abc import Iterator
from typing import Any

from reproof.audit.repos.candidates import candidate
from reproof.audit.repos.evaluation import PROJECT
from reproof.cluster.reviews.forges import github
from reproof.core.errors import InputError, StageError


def project_of(text: str) -> str:
    if not (found := re.fullmatch(rf"(?:https?://[^/@]+/)?({PROJECT}?)(?:\.git)?/?", text)):
        raise InputError(f"{text.rpartition('@')[2][:100]!r} is no repository; write OWNER/NAME")
    return found[1]


def collect(project: str, most: int) -> Iterator[dict[str, Any]]:
    """From its newest `most` issues and pull requests, open or closed. The commit is that of its default branch."""
    service = github(project)
    try:
        commit = service.get(f"{service.api}/repos/{project}/commits?per_page=1")[0]["sha"]
        url: str | None = f"{service.api}/repos/{project}/issues?state=all&per_page=100"
        while url and most > 0:
            reply = service.reply(url)
            yield from filter(None, (candidate(project, commit, issue) for issue in reply.json()[:most]))
            url, most = reply.links.get("next", {}).get("url"), most - max(len(reply.json()), 1)
            if url and not url.startswith(f"{service.api}/"):
                raise ValueError("the token would go to another host")
    except (LookupError, TypeError, ValueError):
        raise StageError("fetch", f"{service.origin} did not answer as GitHub does") from None
