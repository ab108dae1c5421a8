"""From the user's own repository, or the URL of a request, to two checkouts. No work tree or index is touched."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from reproof.cluster.reviews import requests
from reproof.cluster.reviews.checkouts import Checkouts, Commit, name_version
from reproof.core.errors import InputError
from reproof.core.git import Git, GitError
from reproof.core.protocols import SIDES
from reproof.core.scratch import scratch_folder
from reproof.workflows.reviews.formats import looks_like_one
from reproof.workflows.reviews.options import Command
from reproof.workflows.reviews.results import Review, Side


class Repository:
    def __init__(self, folder: Path) -> None:
        """`folder` is the project's, which may lie anywhere within the repository."""
        if not folder.is_dir():
            raise InputError(f"{folder}: there is no such folder; name a repository's, or the URL of a request")
        self._git = Git.own(folder, GIT_OPTIONAL_LOCKS="0")
        try:
            self._git_folder = Path(self._git("rev-parse", "--absolute-git-dir").removesuffix("\n"))
        except GitError as error:
            raise InputError(f"{folder}: {error}; name a folder of a git repository") from None
        self.prefix = self._git("rev-parse", "--show-prefix").removesuffix("\n")

    def commit(self, revision: str, option: str) -> Commit:
        try:
            found = self._git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").strip()
        except GitError:
            raise InputError(
                f"{option}: {revision!r} names no commit here; check it, and in a shallow clone fetch it first"
            ) from None
        seconds = self._git("log", "-1", "--no-show-signature", "--format=%ct", found)
        return Commit(found, datetime.fromtimestamp(int(seconds), UTC).date())

    def export(self, commit: Commit, top: Path) -> Path:
        """Write all of the commit's files, also those that `git archive` leaves out. Returns the project's folder."""
        top.mkdir()
        git = Git.own(top, GIT_DIR=self._git_folder, GIT_WORK_TREE=top, GIT_INDEX_FILE=top.with_suffix(".index"))
        git("read-tree", commit.id)
        git("checkout-index", "--all")
        for link in [path for path in top.rglob("*") if path.is_symlink()]:
            if not Path(os.path.realpath(link)).is_relative_to(top):
                link.unlink()  # It is no part of the commit, and would be read into builds and bundles.

        def tag() -> str:
            return self._git("describe", "--tags", "--abbrev=0", "--always", commit.id).removeprefix(commit.id)

        name_version(top / self.prefix, tag)
        return top / self.prefix

    def surprises(self, old: Commit, new: Commit, file: str | None) -> Iterator[str]:
        """Where the two commits may not be what the user has in mind."""
        with suppress(GitError):
            if (fork := self._git("merge-base", old.id, new.id).strip()) not in (old.id, new.id):
                yield (
                    "The base has commits that the head lacks, and their changes show as undone. "
                    f"For the head's own changes alone, give --base {fork[:12]}."
                )
        with suppress(GitError):
            edited = self._git("diff", "-z", "--name-only", "--no-ext-diff", "--relative", "HEAD", "--").split("\0")
            if files := [path for path in edited if looks_like_one(path) or path == file]:
                yield f"{', '.join(files[:10])} has changes that are not committed, and those were not read."


@contextmanager
def checked_out(place: str, asked: Command) -> Iterator[Checkouts | Review]:
    """Or the whole review, if nothing of the request may be read yet. Even resolving may run a package's code."""
    _check(asked, is_request := requests.is_url(place))
    with ExitStack() as stack:
        top = stack.enter_context(scratch_folder())
        if is_request:
            name, pull = requests.fetch_request(place, top / "repository")
            stack.enter_context(requests.without_tokens())
            repository, revisions = Repository(top / "repository"), (pull.base, pull.head)
        else:
            name, repository = Path(place).resolve().name, Repository(Path(place))
            revisions = asked.base or "HEAD", asked.head or (asked.upgrade and asked.base) or "HEAD"
        old, new = (repository.commit(*each) for each in zip(revisions, ("--base", "--head"), strict=True))
        if is_request and pull.from_fork and asked.approve != new.id:
            yield _unapproved(name, old, new)
            return
        commits = dict(zip(SIDES, (old, new), strict=True))
        for side, commit in commits.items():
            repository.export(commit, top / side)
        notes = () if is_request else tuple(repository.surprises(old, new, asked.file))
        yield Checkouts(name, top, repository.prefix, commits, notes)


def _check(asked: Command, is_request: bool) -> None:
    if is_request and (asked.base or asked.head or asked.upgrade):
        raise InputError("a request names its own commits; leave out --base, --head and --upgrade")
    if asked.approve and not is_request:
        raise InputError("--approve is for the URL of a request from a fork; leave it out")
    if asked.upgrade and asked.head:
        raise InputError("--upgrade makes the new side itself; leave out --head, and name the commit with --base")
    if not (is_request or asked.base or asked.upgrade):
        raise InputError("there is nothing to compare; give --base REV, --upgrade PACKAGE or the URL of a request")


def _unapproved(name: str, old: Commit, new: Commit) -> Review:
    reason = f"the request is from a fork, and a review runs its code; read the change, then add --approve {new.id}"
    return Review(
        name=name,
        verdict="not_run",
        summary=f"Nothing was run: {reason}",
        eligibility="awaiting_approval",
        reason=reason,
        old=Side(commit=old.id, day=str(old.day)),
        new=Side(commit=new.id, day=str(new.day)),
    )
