"""The first step: get the source, check it, and apply the plan's patches and launchers."""

import os
import re
import shutil
import sys
import time
from pathlib import Path

from reproof.actors.images.trees import unpack
from reproof.cluster import archives
from reproof.cluster.contexts import Outcome
from reproof.cluster.repositories import export_commit
from reproof.cluster.reproductions.dossiers import BESIDE
from reproof.cluster.reproductions.folders import MAX_FILES
from reproof.cluster.reproductions.gaps import MOST_NAMED, fill_gaps
from reproof.cluster.reproductions.steps import Hindered, Sourced, Task, cause_of
from reproof.cluster.settings import Settings, read_settings
from reproof.core.digests import digest_file, digest_json
from reproof.core.errors import InputError
from reproof.core.git import Git, GitError
from reproof.core.scratch import scratch_folder
from reproof.papers.loading import source_causes

_PATCH_SECONDS = 60


def source(task: Task) -> Outcome:
    task.enter("source")
    plan, dossier = task.paper.plan, task.paper.dossier
    shipped = {claim.reported_file.sha256: claim.reported_file.path for claim in plan.claims if claim.reported_file}
    manifests = [each.manifest for each in (plan.environment, *plan.environments.values())]
    changes = [[patch.file for patch in plan.patches], plan.launchers, dossier.beside]
    memo = digest_json(["source", dossier.source, plan.source.model_dump(), changes, shipped, manifests])
    # A branch or a tag may have moved.
    is_fixed = dossier.source or re.fullmatch("[0-9a-f]{7,64}", plan.source.revision or "")
    if is_fixed and (known := task.recalled(memo, Sourced)):
        return task.outcome("frozen", known)
    with scratch_folder() as scratch:
        (root := Path(scratch, "source")).mkdir()
        commit, lacking = None, list[str]()
        if dossier.source:
            unpack(task.shelf.path(dossier.source), root)
        else:
            commit, lacking = _fetch(task, scratch, root)
        for _, cause in source_causes(plan, root):
            raise Hindered(cause)
        reported = task.shelf.pack({digest: root / path for digest, path in shipped.items()}) if shipped else None
        if not (archive := None if dossier.beside else dossier.source):
            unpack(task.shelf.path(task.paper.digest), Path(scratch, "dossier"))
            _change(task, Path(scratch, "dossier", BESIDE), root)
            archive = task.shelf.pack(_members(root))
    named = tuple(lacking[:MOST_NAMED])
    sourced = Sourced(archive=archive, commit=commit, reported=reported, shipped=tuple(shipped), lacking=named)
    # It is not given as evidence, which every viewer could download: a source may hold what only its submitter may see.
    return task.outcome("frozen", sourced, memo=memo)


def _members(root: Path) -> dict[str, Path]:
    """Without links, which a patch could have made to lead anywhere."""
    paths = (Path(parent, name) for parent, folders, files in os.walk(root) for name in (*folders, *files))
    return {path.relative_to(root).as_posix(): path for path in paths if not path.is_symlink()}


def apply_patch(patch: bytes, root: Path) -> str | None:
    """Git's complaint, if the patch does not apply with its own line ends or with those of another system."""
    # Outside a repository and with no settings, `git apply` only writes files, and none beyond its folder.
    deadline, plain, complaints = time.monotonic() + _PATCH_SECONDS, patch.replace(b"\r\n", b"\n"), []

    def check() -> None:
        if time.monotonic() > deadline:
            raise GitError(f"it took more than {_PATCH_SECONDS} seconds")

    git = Git.apart(root, check, GIT_DIR=os.devnull, GIT_ALLOC_LIMIT="1g")
    for form in dict.fromkeys([patch, plain, plain.replace(b"\n", b"\r\n")]):
        try:
            git("apply", "--whitespace=nowarn", given=form)
        except GitError as error:
            complaints.append(str(error))
        else:
            return None
    return complaints[0]


def _change(task: Task, beside: Path, root: Path) -> None:
    for patch in task.paper.plan.patches:
        if complaint := apply_patch((beside / patch.file).read_bytes(), root):
            message = f"{patch.file} does not apply ({complaint}); make it against this source"
            raise Hindered(cause_of("patch_failed", "plan", message))
    for name in task.paper.plan.launchers:
        target = root / name
        blocked = target.resolve() != root.resolve() / name or any(map(Path.is_file, target.parents))
        if blocked or (target.exists() and (target.is_dir() or digest_file(target) != digest_file(beside / name))):
            message = f"the launcher {name} would replace a file of the source; rename it, or make it a patch"
            raise Hindered(cause_of("patch_failed", "plan", message))
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(beside / name, target)


def _fetch(task: Task, scratch: Path, root: Path) -> tuple[str, list[str]]:
    """The full commit, and what of it `root` lacks."""
    url, revision = task.paper.plan.source.git or "", task.paper.plan.source.revision or ""
    (scratch := scratch / "git").mkdir()
    try:
        if task.shelf.tenant.project:
            settings = read_settings()
            _, commit, tar = export_commit(url, revision, scratch, settings, task.tenure.check)
        else:
            settings = Settings.model_construct(max_files=MAX_FILES, max_unpacked_bytes=sys.maxsize)
            commit, tar = _export_own(task, url, revision, scratch)
        archives.normalise(tar, scratch / "normal", settings, skip_links=True)
    except InputError as error:
        raise Hindered(cause_of("source_unavailable", "unknown", f"{url} at {revision}: {error}")) from None
    unpack(scratch / "normal", root)
    return commit, fill_gaps(tar, root, settings)


def _export_own(task: Task, url: str, revision: str, scratch: Path) -> tuple[str, Path]:
    """On the user's own machine: with their logins, from any URL or folder, and for a shortened commit too."""
    git = Git.own(Path(task.paper.dossier.folder), task.tenure.check, GIT_DIR=scratch / "repository")
    try:
        git.create()
        try:
            git("fetch", "--quiet", "--depth=1", "--no-tags", "--", url, revision)
            revision = "FETCH_HEAD"
        except GitError:
            git("fetch", "--quiet", "--tags", "--", url, "+refs/heads/*:refs/heads/*")
        commit = git("rev-parse", "--verify", f"{revision}^{{commit}}").strip()
        git("archive", "--format=tar", f"--output={scratch / 'commit.tar'}", commit)
    except GitError as error:
        raise InputError(f"the commit cannot be fetched ({error}); check `git` and `revision`") from None
    return commit, scratch / "commit.tar"
