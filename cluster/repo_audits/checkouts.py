"""A folder for what the user names: the folder itself, or one commit fetched with the user's own git."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from reproof.core.errors import InputError
from reproof.core.git import Git, GitError, configured
from reproof.core.scratch import scratch_folder

Wanted = tuple[str, str | None]
"""A folder or URL, and a revision."""
_NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}")


def is_url(place: str) -> bool:
    return bool(re.match(r"(?:https?|ssh|file)://|[\w.-]+@[\w.-]+:", place))


def check(place: str, revision: str | None) -> None:
    if re.match(r"https?://[^/]*@", place):
        raise InputError(
            "a URL with a login would be stored and shown; remove it, and let git's credential helper give it"
        )
    # Only a folder has the history that a form such as HEAD~1 needs.
    if revision is not None and not re.fullmatch(r"\w[\w./@+-]*" + r"([~^]\d*)*" * (not is_url(place)), revision):
        raise InputError(f"{revision!r} is not a revision; give a full commit, a branch or a tag")


def _fetch(url: str, revision: str, into: Git) -> tuple[str, str]:
    """As `_borrow`."""
    into.create()
    into(*_NO_HOOKS, "fetch", "-q", "--depth=1", "--no-tags", "--no-recurse-submodules", url, revision)
    return "FETCH_HEAD", ""


def _borrow(source: Path, revision: str, into: Git) -> tuple[str, str]:
    """Make a repository that reads the source's objects, which is quicker than a copy.

    The revision's commit, and the source's path from the top of its repository.
    """
    git = Git.apart(source, GIT_ALLOW_PROTOCOL="none", GIT_NO_LAZY_FETCH="1", **configured({"safe.directory": "*"}))
    into.create(git("rev-parse", "--show-object-format").strip())
    repository = Path(into.variables["GIT_DIR"])
    (repository / "objects/info").mkdir(parents=True, exist_ok=True)
    objects = (source / git("rev-parse", "--git-path", "objects").strip()).resolve()
    (repository / "objects/info/alternates").write_bytes(os.fsencode(objects))
    if (shallow := objects.with_name("shallow")).is_file():
        (repository / "shallow").write_bytes(shallow.read_bytes())
    try:
        commit = git("rev-parse", "--verify", f"{revision}^{{commit}}").strip()
    except GitError:
        raise GitError(f"it has no commit {revision!r}") from None
    return commit, git("rev-parse", "--show-prefix").removesuffix("\n")


@contextmanager
def checkout(place: str, revision: str | None = None, watch: Callable[[], None] = lambda: None) -> Iterator[Path]:
    """No hook or filter is run, and no submodule is fetched."""
    check(place, revision)
    if not is_url(place) and revision is None:
        yield Path(place)
        return
    if not is_url(place) and not os.path.isdir(place):
        raise InputError(f"{place}: this is no folder; give a repository's folder, or its https URL")
    with scratch_folder() as scratch:
        (folder := scratch / "tree").mkdir()
        git = Git.own(folder, watch, GIT_DIR=folder / ".git", GIT_ALLOW_PROTOCOL="http:https:ssh:file")
        try:
            wanted = revision or "HEAD"
            commit, within = _fetch(place, wanted, git) if is_url(place) else _borrow(Path(place), wanted, git)
            git("config", "core.bare", "false")
            git(*_NO_HOOKS, "checkout", "--quiet", "--detach", "--no-recurse-submodules", commit)
        except GitError as error:
            raise InputError(
                f"{place} cannot be fetched ({error}); check it, and give a full commit, a branch or a tag"
            ) from None
        # In that commit the path may be a link, which could lead anywhere.
        if not (part := folder / within).is_dir() or part.resolve() != folder.resolve() / within:
            raise InputError(f"{place}: {revision} has no folder {within}; give a revision that has it")
        yield part


def name_of(place: str) -> str:
    return place if is_url(place) else os.path.abspath(place)
