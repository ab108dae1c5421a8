"""The user's own repository: commits, and their files. Its work tree and its index are never touched."""

import os
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path

from reproof.actors.images import projects
from reproof.cluster.git import Git
from reproof.core.errors import InputError


@dataclass(frozen=True)
class Commit:
    id: str
    day: date


class Repository:
    def __init__(self, folder: Path) -> None:
        """`folder` is the project's, which may lie anywhere within the repository."""
        if not folder.is_dir():
            raise InputError(f"{folder}: there is no such folder; name a repository's, or the URL of a request")
        try:
            self._git_folder = Path(Git.own(folder)("rev-parse", "--absolute-git-dir").removesuffix("\n"))
        except InputError as error:
            raise InputError(f"{folder}: {error}; name a folder of a git repository") from None
        self._folder = folder
        self.prefix = Git.own(folder)("rev-parse", "--show-prefix").removesuffix("\n")

    def commit(self, revision: str, option: str) -> Commit:
        try:
            found = Git.own(self._folder)("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").strip()
        except InputError:
            raise InputError(
                f"{option}: {revision!r} names no commit here; check it, and in a shallow clone fetch it first"
            ) from None
        seconds = Git.own(self._folder)("log", "-1", "--no-show-signature", "--format=%ct", found)
        return Commit(found, datetime.fromtimestamp(int(seconds), UTC).date())

    def changed(self, old: Commit, new: Commit) -> list[str]:
        """From the project's folder."""
        listed = Git.own(self._git_folder)("diff-tree", "-r", "-z", "--name-only", old.id, new.id).split("\0")
        return [path.removeprefix(self.prefix) for path in listed if path and path.startswith(self.prefix)]

    def export(self, commit: Commit, top: Path) -> Path:
        """Write all of the commit's files, also those that `git archive` leaves out. Returns the project's folder."""
        top.mkdir()
        git = Git.own(top, GIT_DIR=self._git_folder, GIT_WORK_TREE=top, GIT_INDEX_FILE=top.with_suffix(".index"))
        git("read-tree", commit.id)
        git("checkout-index", "--all")
        for link in (path for path in top.rglob("*") if path.is_symlink()):
            if not Path(os.path.realpath(link)).is_relative_to(top):
                link.unlink()  # It is no part of the commit, and would be read into builds and bundles.
        return top / self.prefix

    def name_version(self, commit: Commit, folder: Path) -> None:
        """An export has no history, so a project that takes its version from there is given the latest tag."""
        if projects.takes_version_from_git(folder) and not (folder / "PKG-INFO").exists():
            tag = Git.own(self._folder)("describe", "--tags", "--abbrev=0", "--always", commit.id).strip()
            for name, text in projects.version_file("" if tag == commit.id else tag).items():
                (folder / name).write_text(text, encoding="utf-8")
