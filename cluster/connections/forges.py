"""What Reproof asks of GitHub and GitLab, and what it tells them.

They are asked only which commits a request has. The files come whole, by git, so their lists of changed files and
their patches, which are paged, capped and collapsed, are never read.
"""

import json
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal
from urllib.parse import quote, urlsplit

import httpx

from reproof.core.errors import ReproofError

Service = Literal["github", "gitlab"]
Standing = Literal["pending", "running", "success", "failure", "error", "cancelled"]

ORIGIN, PART = r"https?://[A-Za-z0-9][A-Za-z0-9.-]*(?::[0-9]{1,5})?", r"(?!\.+(?:/|$))[\w.-]+"
CALL_SECONDS = 30
MAX_DESCRIPTION = 140
"""GitHub's limit for a status. GitLab's is 255."""
# GitHub asks for a minute where a rate limit names no time, and for a second between writes.
_UNSTATED_WAIT, _LONGEST_WAIT, _BETWEEN_WRITES = 60, 86_400, 1.0
_PAGE, _MOST_PAGES, _LARGEST_REPLY = 100, 100, 32 << 20


class Busy(ReproofError):
    """The same call may work later: after `seconds`, if the service has said when."""

    def __init__(self, text: str, seconds: float | None = None) -> None:
        super().__init__(text)
        self.seconds = seconds


class Denied(ReproofError):
    """The same call would be refused again."""

    def __init__(self, text: str, status: int = 0) -> None:
        super().__init__(text)
        self.status = status


@dataclass(frozen=True, kw_only=True)
class Pull:
    """A pull request or a merge request, as it is now."""

    path: str
    """Of the repository that it is made to, which may have been renamed."""
    title: str
    open: bool
    base: str
    """Where the branch left its target, so that what happened there since is no part of the review."""
    head: str
    from_fork: bool

    def __post_init__(self) -> None:
        commits = re.fullmatch("[0-9a-f]{40}( [0-9a-f]{40}|[0-9a-f]{24} [0-9a-f]{64})", f"{self.base} {self.head}")
        if not (commits and re.fullmatch(rf"{PART}(/{PART})+", self.path, re.ASCII)):
            raise ValueError("it names no commit or no repository")


class Forge(ABC):
    """One repository. `before` is called ahead of every call, and may refuse it. For one thread at a time."""

    title: ClassVar[str]
    public: ClassVar[str]
    git_user: ClassVar[str]
    _mark: ClassVar[str]
    _author: ClassVar[str]

    def __init__(self, base: str, path: str, token: str, *, redirects: bool = False) -> None:
        self.base, self.path, self.token, self._redirects = base, path, token, redirects
        self.before: Callable[[], None] = lambda: None
        self._limited_until, self._written_at = 0.0, -_BETWEEN_WRITES
        self._next: str | None = None

    def name_of(self, number: int) -> str:
        return f"{self.path}{self._mark}{number}"

    @property
    def git_url(self) -> str:
        """With the token."""
        return f"{self.base}/{self.path}.git".replace("://", f"://{self.git_user}:{quote(self.token, safe='')}@", 1)

    @abstractmethod
    def url_of(self, number: int) -> str: ...

    @abstractmethod
    def pull(self, number: int) -> Pull: ...

    @abstractmethod
    def set_status(
        self, number: int, commit: str, from_fork: bool, name: str, standing: Standing, text: str
    ) -> None: ...

    @property
    @abstractmethod
    def _api(self) -> str: ...

    @property
    @abstractmethod
    def _repository(self) -> str: ...

    @abstractmethod
    def _comments(self, number: int) -> str: ...

    @abstractmethod
    def _edit(self, number: int, comment: int) -> tuple[str, str]: ...

    def identify(self) -> tuple[int, int]:
        """The ids of the repository, and of the token's user."""
        with self._understood():
            return int(self._call("GET", self._repository)["id"]), int(self._call("GET", "user")["id"])

    def page(self, path: str) -> tuple[list[Any], str | None]:
        """Of a listing, with the path of the next. Paths start at the API's root, so the token goes nowhere else."""
        with self._understood():
            items, following = self._call("GET", path), self._next
            if not isinstance(items, list) or not (following or f"{self._api}/").startswith(f"{self._api}/"):
                raise ValueError
            return items, following and following.removeprefix(f"{self._api}/")

    def find_comment(self, number: int, author: int, start: str) -> int | None:
        """Anyone can write the same text, so the author counts too."""
        with self._understood():
            path: str | None = f"{self._comments(number)}?per_page={_PAGE}"
            for _ in range(_MOST_PAGES):
                # GitLab leaves out the notes that this user may not see, so a short page need not be the last.
                comments, path = self.page(path) if path else ([], None)
                for each in comments:
                    if (each[self._author] or {}).get("id") == author and (each["body"] or "").startswith(start):
                        return int(each["id"])
        return None

    def write_comment(self, number: int, comment: int | None, text: str) -> int:
        """In place of `comment`, or as a new one."""
        method, path = ("POST", self._comments(number)) if comment is None else self._edit(number, comment)
        with self._understood():
            return int(self._call(method, path, {"body": text})["id"])

    @contextmanager
    def _understood(self) -> Iterator[None]:
        try:
            yield
        except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
            raise Denied(f"{self.base} does not answer as {self.title} does") from None

    @cached_property
    def _tls(self) -> Any:
        return httpx.create_ssl_context() if self.base.startswith("https") or self._redirects else False

    def _call(self, method: str, path: str, body: dict[str, str] | None = None) -> Any:
        if (left := self._limited_until - time.time()) > 0:
            raise Busy(f"the rate limit of {self.base} is used up", left)
        if body:
            time.sleep(max(0, self._written_at + _BETWEEN_WRITES - time.monotonic()))
        self.before()
        try:
            reply, content = self._exchange(method, f"{self._api}/{path}", body)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Busy(f"{self.base} cannot be reached ({type(error).__name__})") from None
        finally:
            self._written_at = time.monotonic() if body else self._written_at
        self._next = reply.links.get("next", {}).get("url")
        if reply.is_success:
            return json.loads(content)
        words, status = self._message(content), reply.status_code
        if (wait := _wait(reply, words)) is not None:
            self._limited_until = time.time() + (wait := min(wait, _LONGEST_WAIT))
            raise Busy(f"the rate limit of {self.base} is used up", wait)
        text = f"{self.base} answers {status}" + (f" ({words})" if words else "")
        # GitLab answers 409 while another status of the same commit is being written.
        raise Busy(text) if status >= 500 or status in (408, 409) else Denied(text, status)

    def _exchange(self, method: str, url: str, body: dict[str, str] | None) -> tuple[httpx.Response, bytes]:
        headers = {"Accept": "application/json", "User-Agent": "Reproof"}
        headers |= {"Authorization": f"Bearer {self.token}"} if self.token else {}
        deadline, content = time.monotonic() + CALL_SECONDS, bytearray()
        # httpx does not send the token on to another origin.
        options = {"follow_redirects": self._redirects, "timeout": CALL_SECONDS, "verify": self._tls}
        with httpx.stream(method, url, headers=headers, json=body, **options) as reply:
            for chunk in reply.iter_bytes():
                content += chunk
                if len(content) > _LARGEST_REPLY or time.monotonic() > deadline:
                    raise httpx.ReadTimeout("the answer does not end")
        return reply, bytes(content)

    def _message(self, content: bytes) -> str:
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            text = str(json.loads(content)["message"])
            return ascii(text.replace(self.token, "***") if self.token else text)[1:-1][:200]
        return ""


def _wait(reply: httpx.Response, message: str) -> float | None:
    """For how many seconds a rate limit holds. None if this reply is not about one."""
    headers = reply.headers
    if reply.status_code not in (403, 429):
        return None
    if re.fullmatch("[0-9]{1,9}", headers.get("retry-after", "")):
        return float(headers["retry-after"])
    for prefix in ("x-ratelimit", "ratelimit"):
        reset = headers.get(f"{prefix}-reset", "")
        if headers.get(f"{prefix}-remaining") == "0" and re.fullmatch("[0-9]{1,12}", reset):
            return max(1, int(reset) - time.time())
    return _UNSTATED_WAIT if reply.status_code == 429 or "rate limit" in message.lower() else None


class GitHub(Forge):
    title, public, git_user, _mark, _author = "GitHub", "https://github.com", "x-access-token", "#", "user"

    @property
    def _api(self) -> str:
        if self.base == self.public or (urlsplit(self.base).hostname or "").endswith(".ghe.com"):
            return self.base.replace("://", "://api.", 1)
        return f"{self.base}/api/v3"

    @property
    def _repository(self) -> str:
        return f"repos/{self.path}"

    def _comments(self, number: int) -> str:
        return f"{self._repository}/issues/{number}/comments"

    def _edit(self, number: int, comment: int) -> tuple[str, str]:
        return "PATCH", f"{self._repository}/issues/comments/{comment}"

    def url_of(self, number: int) -> str:
        return f"{self.base}/{self.path}/pull/{number}"

    def pull(self, number: int) -> Pull:
        with self._understood():
            found = self._call("GET", f"{self._repository}/pulls/{number}")
            base, head = found["base"], found["head"]
            pull = Pull(
                path=base["repo"]["full_name"],
                title=str(found["title"]),
                open=found["state"] == "open",
                base=base["sha"],
                head=head["sha"],
                # A fork that was deleted has no repository.
                from_fork=(head["repo"] or {}).get("id") != base["repo"]["id"],
            )
            # Only the first page has the files and their patches.
            compared = self._call("GET", f"{self._repository}/compare/{pull.base}...{pull.head}?per_page=1&page=2")
            return replace(pull, base=compared["merge_base_commit"]["sha"])

    def set_status(self, number: int, commit: str, from_fork: bool, name: str, standing: Standing, text: str) -> None:
        state = {"running": "pending", "cancelled": "error"}.get(standing, standing)
        with self._understood():
            self._call(
                "POST", f"{self._repository}/statuses/{commit}", {"state": state, "context": name, "description": text}
            )


class GitLab(Forge):
    title, public, git_user, _mark, _author = "GitLab", "https://gitlab.com", "oauth2", "!", "author"

    @property
    def _api(self) -> str:
        return f"{self.base}/api/v4"

    @property
    def _repository(self) -> str:
        return f"projects/{quote(self.path, safe='')}"

    def _comments(self, number: int) -> str:
        return f"{self._repository}/merge_requests/{number}/notes"

    def _edit(self, number: int, comment: int) -> tuple[str, str]:
        return "PUT", f"{self._comments(number)}/{comment}"

    def url_of(self, number: int) -> str:
        return f"{self.base}/{self.path}/-/merge_requests/{number}"

    def pull(self, number: int) -> Pull:
        with self._understood():
            found = self._call("GET", f"{self._repository}/merge_requests/{number}")
            if not (commits := found["diff_refs"]):
                raise Busy("GitLab has not yet worked out this request's commits")
            return Pull(
                path=self.path,
                title=str(found["title"]),
                open=found["state"] in ("opened", "locked"),
                base=commits["base_sha"],
                head=commits["head_sha"],
                from_fork=found["source_project_id"] != found["target_project_id"],
            )

    def set_status(self, number: int, commit: str, from_fork: bool, name: str, standing: Standing, text: str) -> None:
        state = {"failure": "failed", "error": "failed", "cancelled": "canceled"}.get(standing, standing)
        # A status needs a ref, which GitLab finds for a commit on one of the project's own branches.
        ref = {"ref": f"refs/merge-requests/{number}/head"} if from_fork else {}
        try:
            with self._understood():
                self._call(
                    "POST",
                    f"{self._repository}/statuses/{commit}",
                    {"state": state, "name": name, "description": text} | ref,
                )
        except Denied as error:
            if "Cannot transition status" not in str(error):  # Otherwise it is pending or running already.
                raise


FORGES: dict[Service, type[GitHub | GitLab]] = {"github": GitHub, "gitlab": GitLab}
