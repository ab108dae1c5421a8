"""Collecting candidate issues from GitHub, or from the GitHub Enterprise at GITHUB_SERVER_URL."""

import re
from collections.abc import Iterator
from operator import methodcaller
from typing import Any

from reproof.audit.repos.candidates import candidate
from reproof.audit.repos.evaluation import PROJECT
from reproof.cluster.reviews.requests import UsersForge
from reproof.core.errors import InputError, StageError


def project_of(text: str) -> str:
    if not (found := re.fullmatch(rf"(?:https?://[^/@]+/)?({PROJECT}?)(?:\.git)?/?", text)):
        raise InputError(f"{text.rpartition('@')[2][:100]!r} is no repository; write OWNER/NAME")
    return found[1]


def collect(project: str, most: int) -> Iterator[dict[str, Any]]:
    """From its newest `most` issues and pull requests, open or closed. The commit is that of its default branch."""
    github = UsersForge("github", project)
    try:
        commit = github.ask(methodcaller("page", f"repos/{project}/commits?per_page=1"))[0][0]["sha"]
        path = f"repos/{project}/issues?state=all&per_page=100"
        while path and most > 0:
            issues, path = github.ask(methodcaller("page", path))
            yield from filter(None, (candidate(project, commit, issue) for issue in issues[:most]))
            most -= max(len(issues), 1)
    except (LookupError, TypeError, ValueError):
        raise StageError("fetch", f"{github.forge.base} does not answer as GitHub does") from None
