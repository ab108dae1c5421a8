"""A review on this machine, from its commits to its files."""

import os
import shlex
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reproof.actors.tenants import Tenant
from reproof.cluster import outputs
from reproof.cluster.reviews import campaigns, forges
from reproof.cluster.reviews.campaigns import Entry
from reproof.cluster.reviews.commits import Commit, Repository
from reproof.cluster.reviews.environments import Declared, Resolver
from reproof.cluster.reviews.sides import Runnable, declared_locks, on_side, runnable_locks
from reproof.cluster.reviews.suites import Suite, examine
from reproof.cluster.sites import prepare
from reproof.core.digests import digest_bytes
from reproof.core.documents import validate
from reproof.core.errors import InputError, StageError
from reproof.core.home import home
from reproof.core.progress import Progress
from reproof.core.protocols import SIDES
from reproof.core.scratch import scratch_folder
from reproof.core.text import counted
from reproof.workflows.reviews import formats
from reproof.workflows.reviews.differences import package_changes
from reproof.workflows.reviews.drafts import SUFFIX, drafts
from reproof.workflows.reviews.options import Asked, Options
from reproof.workflows.reviews.outputs import JSON, OUTPUTS
from reproof.workflows.reviews.projects import Project
from reproof.workflows.reviews.results import Eligibility, Finding, PackageChange, Review, Side, SuiteSummary
from reproof.workflows.reviews.searches import contracts_in
from reproof.workflows.reviews.verdicts import conclude

if TYPE_CHECKING:
    from reproof.cluster.sessions import Session

MOST_DRAFTS = 200


def review(
    session: "Session", place: str | os.PathLike[str], output: str | os.PathLike[str] | None, asked: Asked
) -> Review:
    options, where = validate(Options, asked, "options"), os.fspath(place)
    _check(options, forges.is_url(where))
    folder = None if output is None else outputs.claim(output, JSON)
    with ExitStack() as stack:
        scratch = stack.enter_context(scratch_folder())
        if forges.is_url(where):
            request = forges.fetch_request(where, scratch / "repository")
            stack.enter_context(forges.without_tokens())
            name, repository, revisions = request.name, Repository(scratch / "repository"), (request.base, request.head)
            approved = not request.from_fork or options.approve == request.head
        else:
            name, repository, approved = Path(where).resolve().name, Repository(Path(where)), True
            revisions = options.base or "HEAD", options.head or (options.upgrade and options.base) or "HEAD"
        commits = [repository.commit(*each) for each in zip(revisions, ("--base", "--head"), strict=True)]
        work = _Reviewer(session, options, name, repository, dict(zip(SIDES, commits, strict=True)), scratch)
        result = work.result(approved)
    return _written(result, work.drafts, folder)


def _check(options: Options, is_request: bool) -> None:
    if is_request and (options.base or options.head or options.upgrade):
        raise InputError("a request names its own commits; leave out --base, --head and --upgrade")
    if options.approve and not is_request:
        raise InputError("--approve is for the URL of a request from a fork; leave it out")
    if options.upgrade and options.head:
        raise InputError("--upgrade makes the new side itself; leave out --head, and name the commit with --base")
    if not (is_request or options.base or options.upgrade):
        raise InputError("there is nothing to compare; give --base REV, --upgrade PACKAGE or the URL of a request")


def _written(result: Review, drafted: dict[str, str], folder: Path | None) -> Review:
    folder = (folder or home() / "reviews" / digest_bytes(result.to_json().encode())[:16]).absolute()
    drafted = {f"drafts/{name}": text for name, text in drafted.items()}
    result = result.model_copy(update={"files": {name: str(folder / name) for name in (*OUTPUTS, *drafted)}})
    for earlier in folder.glob(f"drafts/*{SUFFIX}"):
        earlier.unlink()
    for name, text in ({name: render(result) for name, render in OUTPUTS.items()} | drafted).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8", errors="backslashreplace")
    return result


class _Reviewer:
    def __init__(
        self,
        session: "Session",
        options: Options,
        name: str,
        repository: Repository,
        commits: dict[str, Commit],
        scratch: Path,
    ) -> None:
        self._session, self._options, self._name, self._repository = session, options, name, repository
        self._commits, self._scratch, self._tenant = commits, scratch, Tenant()
        self._sides: dict[str, dict[str, Any]] = {
            side: {"commit": c.id, "day": str(c.day)} for side, c in commits.items()
        }
        self._changed = repository.changed(*commits.values())
        self._changes: tuple[PackageChange, ...] = ()
        self._notes: list[str] = []
        self.drafts: dict[str, str] = {}

    def _announce(self, stage: str) -> None:
        if self._session.progress:
            self._session.progress(Progress(self._name, stage))

    def _review(self, **fields: Any) -> Review:
        return Review(
            name=self._name,
            old=Side(**self._sides["old"]),
            new=Side(**self._sides["new"]),
            changes=self._changes,
            other_files_changed=sum(not formats.looks_like_one(p) and p != self._options.file for p in self._changed),
            notes=tuple(self._notes),
            **fields,
        )

    def _not_run(self, eligibility: Eligibility, reason: str) -> Review:
        for side in SIDES:
            reason = reason.replace(f"{self._scratch}/{side}/", "").replace(f"{self._scratch}/{side}", ".")
        summary = f"Nothing was run: {reason}"
        return self._review(verdict="not_run", summary=summary, eligibility=eligibility, reason=reason)

    def result(self, approved: bool) -> Review:
        if not approved:  # Even resolving may run a package's build code.
            fix = f"read the change, then add --approve {self._commits['new'].id}"
            return self._not_run("awaiting_approval", f"the request is from a fork, whose code would run as you; {fix}")
        options, resolver = self._options, Resolver(self._tenant.images(), self._tenant.blobs)
        try:
            self._announce("resolving the two environments")
            declared = {side: self._declared(side) for side in SIDES}
            resolved = declared_locks(resolver, declared, options)
            for side, each in resolved.items():
                self._sides[side] |= {"python": each.lock.python, "as_of": each.as_of and str(each.as_of)}
            locks, new = {side: each.lock for side, each in resolved.items()}, declared["new"]
            with on_side("new"):
                direct = {name for each in declared.values() for name in each.declaration.direct | each.project.direct}
            self._changes = package_changes(locks["old"], locks["new"], direct or None)
            if not self._changes:
                same = (
                    "the upgrade leads to the releases that are in use"
                    if options.upgrade
                    else "both commits give the same packages"
                )
                return self._not_run("no_dependency_change", f"{same}.")
            contracts = list(contracts_in(new.project.folder))
            tests = not contracts if options.suite is None else options.suite
            if not (contracts or tests):
                raise InputError("--no-suite leaves nothing to run, since there is no contract; leave it out")
            self._announce("build")
            ready = runnable_locks(resolver, new, locks, self._changes, built=new.project.is_built, tests=tests)
            prepare(self._tenant, lambda _, side: ready.locks[side], lambda: None, build=True)
        except StageError as error:
            return self._not_run("cannot_be_built", error.cause)
        self._notes += ready.notes
        for side, lock in ready.locks.items():
            self._sides[side]["lock"] = lock.digest
        return self._run(ready, contracts, tests)

    def _declared(self, side: str) -> Declared:
        commit, prefix = self._commits[side], self._repository.prefix
        with on_side(side):
            folder = self._repository.export(commit, self._scratch / side)
            name = self._options.file or formats.choose(folder, self._changed)
            if name is None or not (folder / name).is_file():
                wanted = name or f"dependency file in {prefix or 'its top folder'}"
                raise InputError(f"the commit has no {wanted}; name one with --file")
            self._sides[side]["file"] = prefix + name
            self._repository.name_version(commit, folder)
            declared = Declared(Project(folder), folder / name, formats.read(folder / name), commit.day)
            # What is wrong with the project's files shows here, where the side is known.
            declared.admits(declared.python or "3.11")
        if side == "new":
            self._notes += filter(None, [declared.declaration.note])
            used = (name, "pyproject.toml", "setup.py")
            if others := [path for path in self._changed if formats.looks_like_one(path) and path not in used]:
                listed = ", ".join(others[:10])
                self._notes.append(f"{listed} changed too, and counts only if {name} includes it; see --file.")
            if (self._scratch / side / ".gitmodules").exists():
                self._notes.append("Submodules are not checked out.")
        return declared

    def _run(self, ready: Runnable, contracts: list[Path], tests: bool) -> Review:
        top, options = self._scratch / "new", self._options
        entries = [Entry(path, path.relative_to(top).as_posix()) for path in contracts]
        findings: list[Finding] = []
        summary = None
        if tests:
            findings, summary, drafted = self._suite(ready)
            entries += drafted
        searches = campaigns.search(self._session, entries, ready.locks, bool(ready.project), self._tenant.blobs, top)
        # What the suite has shown and blamed already needs no second blame.
        known = {finding.subject for finding in findings if finding.kind == "moved"}
        for entry, searched in zip(entries, searches, strict=True):
            if not (entry.inferred and searched.result and searched.result.name in known):
                findings += filter(None, [campaigns.blamed(self._session, entry, searched, options.builds)])
        verdict, words = conclude(findings, searches, summary)
        found = {"findings": tuple(findings), "searches": tuple(searches), "suite": summary}
        return self._review(verdict=verdict, summary=words, eligibility="eligible", **found)

    def _suite(self, ready: Runnable) -> tuple[list[Finding], SuiteSummary, list[Entry]]:
        top, prefix, options = self._scratch / "new", self._repository.prefix, self._options
        suite = Suite(self._tenant, top, prefix, ready.project, shlex.split(options.pytest), options.seconds)
        old, new = (ready.locks[side] for side in SIDES)
        direct = {change.name for change in self._changes if change.direct}
        names = [change.name for change in package_changes(old, new, direct)]
        findings, summary, recording = examine(suite, old, new, names, options.builds, self._announce)
        entries = []
        for draft in islice(drafts(recording, summary.unstable, {each.subject for each in findings}), MOST_DRAFTS):
            self.drafts[draft.file] = text = draft.text(ready.locks, bool(ready.project))
            # One that was accepted runs as a contract.
            if not (file := top / prefix / draft.file).exists():
                file.write_text(text, encoding="utf-8", errors="backslashreplace")
                entries.append(Entry(file, draft.file, True, (prefix + draft.place.path, draft.place.line)))
        if (left := len(entries) - options.drafts) > 0:
            self._notes.append(f"{counted(left, 'draft')} of {len(entries)} went without a search; see --drafts.")
        placed = [each.model_copy(update={"path": each.path and prefix + each.path}) for each in findings]
        return placed, summary, entries[: options.drafts]
