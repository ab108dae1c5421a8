"""The URL of a pull or merge request, as two commits in a private repository on this machine."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from reproof.cluster.connections.forges import FORGES, ORIGIN, PART, Busy, Denied, Forge, Pull, Service
from reproof.core.errors import InputError, StageError
from reproof.core.git import Git, GitError, basic_login, configured
from reproof.core.specs import without_credentials

T = TypeVar("T")

_TAIL = r"/(?P<number>[0-9]{1,12})(?:[/?#]\S*)?"
# For each service: its URLs, the variable that names the server which its token is for, and those with the token.
_SERVICES: dict[Service, tuple[str, str, tuple[str, ...]]] = {
    "gitlab": (rf"(?P<path>{PART}(?:/{PART})+)/-/merge_requests{_TAIL}", "CI_SERVER_URL", ("GITLAB_TOKEN",)),
    "github": (rf"(?P<path>{PART}/{PART})/pull{_TAIL}", "GITHUB_SERVER_URL", ("GITHUB_TOKEN", "GH_TOKEN")),
}
# A longer wait is left to the user.
_LONGEST_WAIT, _ATTEMPTS = 60, 3


def is_url(text: str) -> bool:
    return "://" in text


def _own_server(service: Service) -> str:
    return os.environ.get(_SERVICES[service][1], FORGES[service].public).rstrip("/")


class UsersForge:
    """With the user's token, which goes to the one server that it is for, whatever URL is given."""

    def __init__(self, service: Service, path: str, base: str | None = None) -> None:
        (_, server, names), own = _SERVICES[service], _own_server(service)
        is_own = base is None or base.lower() == own.lower()
        token = next(filter(None, (os.environ.get(name, "").strip() for name in names if is_own)), "")
        if not re.fullmatch(r"[!-~]*", token):
            raise InputError(f"{names[0]} holds a blank or a character that no token has; copy it again")
        self.forge = FORGES[service](own if is_own else (base or "").lower(), path, token, redirects=True)
        self._setting = names[0] if is_own else f"{names[0]}, and {server} to {self.forge.base}"

    def ask(self, call: Callable[[Forge], T]) -> T:
        """A short rate limit is waited for."""
        attempt, has_token = 1, bool(self.forge.token)
        while True:
            try:
                return call(self.forge)
            except Denied as error:
                if error.status not in (401, 403, 404):
                    raise StageError("fetch", str(error)) from None
                fix = "that the token may read it" if has_token else f"if it is private, set {self._setting}"
                raise InputError(f"{error}; check the URL, and {fix}") from None
            except Busy as error:
                if error.seconds is None:
                    raise StageError("fetch", f"{error}; try again later") from None
                if error.seconds > _LONGEST_WAIT or (attempt := attempt + 1) > _ATTEMPTS:
                    fix = f"try again in {error.seconds:.0f} seconds" + f", or set {self._setting}" * (not has_token)
                    raise StageError("fetch", f"{error}; {fix}") from None
                time.sleep(error.seconds)


def _located(url: str) -> tuple[UsersForge, int]:
    for service, (pattern, _, _) in _SERVICES.items():
        # A server's own URL may have a path.
        if found := re.fullmatch(
            rf"(?P<base>(?i:{re.escape(_own_server(service))})|{ORIGIN})/{pattern}", url, re.ASCII
        ):
            return UsersForge(service, found["path"], found["base"]), int(found["number"])
    raise InputError(
        f"{without_credentials(url)[:200]} is not the URL of a request; write one such as "
        "https://HOST/OWNER/NAME/pull/7 or https://HOST/GROUP/NAME/-/merge_requests/7, or clone the repository"
    )


def fetch_request(url: str, folder: Path) -> tuple[str, Pull]:
    """Make `folder` a repository that holds the request's two commits. Gives its name too."""
    users, number = _located(url)
    forge, pull = users.forge, users.ask(lambda forge: forge.pull(number))
    settings = {"http.followRedirects": "false"}
    if forge.token:
        settings[f"http.{forge.base}/.extraHeader"] = basic_login(f"{forge.git_user}:{forge.token}".encode())
    folder.mkdir()
    (git := Git.own(folder, GIT_DIR=folder, **configured(settings))).create()
    try:
        git("fetch", "--quiet", "--depth=1", origin := f"{forge.base}/{pull.path}.git", pull.base, pull.head)
    except GitError as error:
        raise StageError("fetch", f"the commits cannot be fetched from {origin}: {error}") from None
    return forge.name_of(number), pull


@contextmanager
def without_tokens() -> Iterator[None]:
    """A request's requirements file can name any variable in a URL, and must not find these."""
    hidden = {name: os.environ.pop(name) for *_, names in _SERVICES.values() for name in names if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)
