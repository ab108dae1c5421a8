"""A commit of a repository that a server fetches, with its day."""

import tarfile
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from reproof.cluster.repositories import export_commit
from reproof.cluster.reviews.checkouts import Commit
from reproof.cluster.settings import Settings
from reproof.core.errors import InputError


def fetch(
    url: str, revision: str, scratch: Path, settings: Settings, check: Callable[[], None]
) -> tuple[str, Commit, Path]:
    """As `export_commit`."""
    public, commit, archive = export_commit(url, revision, scratch, settings, check)
    try:
        with tarfile.open(archive, "r:") as tar:
            first = tar.next()
        # Git gives every file the time of the commit.
        return public, Commit(commit, datetime.fromtimestamp(first.mtime if first else 0, UTC).date()), archive
    except (tarfile.TarError, ValueError, OverflowError):
        raise InputError(f"the commit {commit[:12]} has no files, or no valid date; name another") from None
