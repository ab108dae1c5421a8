"""Fetch one commit of a submitter's repository, with nothing of this machine's: no files, logins, hooks or config."""

import ipaddress
import re
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import SplitResult, unquote_to_bytes, urlsplit

from reproof.cluster.archives import TAR_BYTES_PER_FILE
from reproof.cluster.settings import Settings, TooLarge
from reproof.core.errors import InputError
from reproof.core.git import Git, GitError, basic_login, configured

# Plain enough that git, curl and urlsplit agree on the host.
_URL = re.compile(
    r"https?://(?:[\w.~%!$&'()*+,;=:-]+@)?(?:[a-z0-9][a-z0-9.-]*|\[[0-9a-f:]+\])(?::[0-9]{1,5})?/[\w.~%+@/-]*",
    re.ASCII | re.IGNORECASE,
)
_REVISION = re.compile(r"\w[\w./@+-]*", re.ASCII)


def export_commit(
    url: str, revision: str, scratch: Path, settings: Settings, check: Callable[[], None]
) -> tuple[str, str, Path]:
    """The URL without its login, the full commit, and a tar archive of its files within the empty folder `scratch`.

    If `check` raises, the fetch ends with that.
    """
    public, parts = public_url(url, revision), _parsed(url)
    login = parts.netloc.rpartition("@")[0]
    # A redirect could lead anywhere, and one pack is quicker to measure than loose objects.
    config = {"http.followRedirects": "false", "fetch.unpackLimit": "1", **pinned_addresses(parts, settings)}
    if login:
        config["http.extraHeader"] = basic_login(unquote_to_bytes(login if ":" in login else f"{login}:"))
    repository, archive = scratch / "repository", scratch / "commit.tar"
    git = Git.apart(
        scratch,
        partial(_check_limits, repository, archive, settings, time.monotonic() + settings.git_seconds, check),
        GIT_DIR=repository,
        GIT_ALLOC_LIMIT=str(max(settings.max_unpacked_bytes, 16 << 20)),
        **configured(config),
    )
    try:
        git.create()
        git("fetch", "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules", "--no-auto-gc", public, revision)
        commit = git("rev-parse", "--verify", "FETCH_HEAD^{commit}").strip()
        git("archive", "--format=tar", f"--output={archive}", commit)
    except GitError as error:
        raise InputError(
            f"the commit cannot be fetched ({str(error).replace(str(scratch), '')[:300]}); check the URL, which must "
            "not redirect, and its login, and give a full commit, a branch or a tag"
        ) from None
    return public, commit, archive


def public_url(url: str, revision: str) -> str:
    """The URL without its login. Raises InputError if it, or the revision, is malformed."""
    if not _REVISION.fullmatch(revision):
        raise InputError(f"{revision!r} is not a revision; give a full commit, a branch or a tag")
    parts = _parsed(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def _parsed(url: str) -> SplitResult:
    with suppress(ValueError):
        if _URL.fullmatch(url) and (parts := urlsplit(url)).port != 0:
            return parts
    raise InputError("this is not the http or https URL of a repository; write one such as https://host/team/repo.git")


def pinned_addresses(parts: SplitResult, settings: Settings) -> dict[str, str]:
    """Refuse a host that is not allowed. Git is told the addresses that were checked, and does not ask again."""
    host, port = parts.hostname or "", parts.port or {"http": 80, "https": 443}[parts.scheme]
    fix = "upload an archive, or ask the administrator to list the host in REPROOF_GIT_HOSTS"
    if listed := settings.git_hosts.lower().replace(",", " ").split():
        written = f"[{host}]" if ":" in host else host
        if written in listed or f"{written}:{port}" in listed:
            return {}
        raise InputError(f"this server does not fetch from {written}:{port}; {fix}")
    try:
        found = sorted({str(each[4][0]) for each in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)})
    except (OSError, UnicodeError):
        found = []
    if not found or not all(ipaddress.ip_address(address).is_global for address in found):
        raise InputError(f"{host} has no public address; {fix}")
    addresses = ",".join(f"[{address}]" if ":" in address else address for address in found)
    return {} if found == [host] else {"http.curloptResolve": f"{host}:{port}:{addresses}"}


def _check_limits(
    repository: Path, archive: Path, settings: Settings, deadline: float, check: Callable[[], None]
) -> None:
    def size(path: Path) -> int:
        with suppress(FileNotFoundError):
            return path.stat().st_size
        return 0

    unpacked = size(archive) - TAR_BYTES_PER_FILE * (settings.max_files + 4)
    fetched = sum(map(size, repository.glob("objects/pack/*")))
    if fetched > settings.max_archive_bytes or unpacked > settings.max_unpacked_bytes:
        raise TooLarge(
            f"the commit is larger than {settings.max_archive_bytes:,} bytes packed, or "
            f"{settings.max_unpacked_bytes:,} unpacked; upload an archive of the files that are needed"
        )
    if time.monotonic() > deadline:
        raise InputError(f"fetching took more than {settings.git_seconds:g} seconds; upload an archive")
    check()
