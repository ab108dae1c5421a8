"""A pull request on GitHub or a merge request on GitLab, as two commits in a private repository.

The services are asked only which commits those are. The files come whole, by git, so their lists of changed files
and their patches, which are paged, capped and collapsed, are never read.
"""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from reproof.cluster.git import Git, basic_login, configured
from reproof.core.errors import InputError, StageError
from reproof.core.specs import without_credentials

_ORIGIN, _PART = r"(?P<origin>https?://[A-Za-z0-9][A-Za-z0-9.-]*(?::[0-9]{1,5})?)", r"(?!\.+/)[\w.-]+"
_TAIL = r"/(?P<number>[0-9]{1,12})(?:[/?#]\S*)?"
_GITHUB = re.compile(rf"{_ORIGIN}/(?P<project>{_PART}/{_PART})/pull{_TAIL}", re.ASCII)
_GITLAB = re.compile(rf"{_ORIGIN}/(?P<project>{_PART}(?:/{_PART})+)/-/merge_requests{_TAIL}", re.ASCII)
GITHUB, GITLAB = "https://github.com", "https://gitlab.com"
_TOKENS = ("GITHUB_TOKEN", "GH_TOKEN", "GITLAB_TOKEN")
# GitHub asks for a minute where it names no time. A longer wait is left to the user.
_LONGEST_WAIT, _ATTEMPTS = 60, 3


@dataclass(frozen=True)
class Request:
    name: str
    base: str
    """Where the branch left its target, so that what happened there since is no part of the review."""
    head: str
    from_fork: bool


@dataclass(frozen=True)
class _Service:
    origin: str
    project: str
    number: str
    variable: str
    token: str = field(repr=False)

    @property
    def api(self) -> str:
        """GitHub's."""
        return "https://api.github.com" if self.origin == GITHUB else f"{self.origin}/api/v3"

    def get(self, url: str) -> Any:
        return self.reply(url).json()

    def reply(self, url: str) -> httpx.Response:
        headers = {"Accept": "application/json"} | ({"Authorization": f"Bearer {self.token}"} if self.token else {})
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                # httpx does not send the token on to another origin.
                reply = httpx.get(url, headers=headers, follow_redirects=True, timeout=30)
            except httpx.HTTPError as error:
                raise StageError("fetch", f"{self.origin} cannot be reached ({type(error).__name__})") from None
            if (wait := _wait(reply)) is None:
                break
            if wait > _LONGEST_WAIT or attempt == _ATTEMPTS:
                fix = f"try again in {wait:.0f} seconds" + ("" if self.token else f", or set {self.variable}")
                raise StageError("fetch", f"the rate limit of {self.origin} is used up; {fix}")
            time.sleep(wait)
        if reply.status_code in (401, 403, 404):
            fix = "check that the token may read it" if self.token else f"if it is private, set {self.variable}"
            raise InputError(f"{self.origin} answers {reply.status_code} for this request; check the URL, and {fix}")
        if not reply.is_success:
            raise StageError("fetch", f"{self.origin} answers {reply.status_code}; try again later")
        return reply

    def fetch(self, request: Request, project: str, user: str, folder: Path) -> None:
        if not all(re.fullmatch("[0-9a-f]{40}", each) for each in (request.base, request.head)):
            raise ValueError("it names no commit")
        config = {"http.followRedirects": "false"}
        if self.token:
            config[f"http.{self.origin}/.extraHeader"] = basic_login(f"{user}:{self.token}".encode())
        folder.mkdir()
        (git := Git.own(folder, GIT_DIR=folder, **configured(config))).create()
        url = f"{self.origin}/{quote(project)}.git"
        try:
            git("fetch", "--quiet", "--depth=1", url, request.base, request.head)
        except InputError as error:
            raise StageError("fetch", f"the commits cannot be fetched from {url}: {error}") from None


def _wait(reply: httpx.Response) -> float | None:
    """For how many seconds a rate limit holds. None if this reply is not about one."""
    headers = reply.headers
    if reply.status_code not in (403, 429):
        return None
    if headers.get("retry-after", "").isdecimal():
        return float(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        return max(1, int(headers["x-ratelimit-reset"]) - time.time())
    return _LONGEST_WAIT if reply.status_code == 429 or "rate limit" in reply.text.lower() else None


def _github(service: _Service, folder: Path) -> Request:
    api = service.api
    pull = service.get(f"{api}/repos/{service.project}/pulls/{service.number}")
    base, head = pull["base"], pull["head"]
    compared = service.get(f"{api}/repos/{service.project}/compare/{base['sha']}...{head['sha']}?per_page=1")
    # A fork that was deleted has no repository.
    from_fork = (head["repo"] or {}).get("id") != base["repo"]["id"]
    request = Request(
        f"{service.project}#{service.number}", compared["merge_base_commit"]["sha"], head["sha"], from_fork
    )
    service.fetch(request, base["repo"]["full_name"], "x-access-token", folder)
    return request


def _gitlab(service: _Service, folder: Path) -> Request:
    project = quote(service.project, safe="")
    merge = service.get(f"{service.origin}/api/v4/projects/{project}/merge_requests/{service.number}")
    if not (commits := merge["diff_refs"]):
        raise StageError("fetch", "GitLab has not yet worked out this request's commits; try again in a moment")
    from_fork = merge["source_project_id"] != merge["target_project_id"]
    request = Request(f"{service.project}!{service.number}", commits["base_sha"], commits["head_sha"], from_fork)
    service.fetch(request, service.project, "oauth2", folder)
    return request


def is_url(text: str) -> bool:
    return "://" in text


def _token(origin: str, server: str, default: str, *names: str) -> tuple[str, str]:
    """What to set for a token, and the token. It goes to the one host that it is for, whatever URL is given."""
    if origin != os.environ.get(server, default).rstrip("/").lower():
        return f"{names[0]}, and {server} to {origin}", ""
    token = next(filter(None, (os.environ.get(name, "").strip() for name in names)), "")
    if not re.fullmatch(r"[!-~]*", token):
        raise InputError(f"{names[0]} holds a blank or a character that no token has; copy it again")
    return names[0], token


def github(project: str) -> _Service:
    """The one at GITHUB_SERVER_URL, or else the public one."""
    origin = os.environ.get("GITHUB_SERVER_URL", GITHUB).rstrip("/").lower()
    return _Service(origin, project, "", *_token(origin, "GITHUB_SERVER_URL", GITHUB, "GITHUB_TOKEN", "GH_TOKEN"))


def fetch_request(url: str, folder: Path) -> Request:
    """Make `folder` a repository that holds the request's two commits."""
    if not (found := _GITLAB.fullmatch(url) or _GITHUB.fullmatch(url)):
        raise InputError(
            f"{without_credentials(url)[:200]} is not the URL of a request; write one such as "
            "https://HOST/OWNER/NAME/pull/7 or https://HOST/GROUP/NAME/-/merge_requests/7, or clone the repository"
        )
    origin, on_github = found["origin"].lower(), found.re is _GITHUB
    if on_github:
        token = _token(origin, "GITHUB_SERVER_URL", GITHUB, "GITHUB_TOKEN", "GH_TOKEN")
    else:
        token = _token(origin, "CI_SERVER_URL", GITLAB, "GITLAB_TOKEN")
    try:
        return (_github if on_github else _gitlab)(_Service(origin, found["project"], found["number"], *token), folder)
    except (AttributeError, KeyError, TypeError, ValueError):
        raise StageError("fetch", f"{origin} did not answer as {'GitHub' if on_github else 'GitLab'} does") from None


@contextmanager
def without_tokens() -> Iterator[None]:
    """A request's requirements file can name any variable in a URL, and must not find these."""
    hidden = {name: os.environ.pop(name) for name in _TOKENS if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)
