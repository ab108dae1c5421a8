"""A review from its two checkouts to its result, on a laptop or on a server."""

import shlex
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

from reproof.cluster.reviews import contracts as searching
from reproof.cluster.reviews.checkouts import Checkouts
from reproof.cluster.reviews.contracts import Entry
from reproof.cluster.reviews.environments import Declared, Resolver
from reproof.cluster.reviews.means import Means
from reproof.cluster.reviews.sides import Runnable, declared_locks, on_side, runnable_locks
from reproof.cluster.reviews.suites import Suite, examine
from reproof.cluster.tenures import watched
from reproof.core.errors import InputError, Outage, StageError
from reproof.core.protocols import SIDES
from reproof.core.text import counted, listed
from reproof.workflows.reviews import formats
from reproof.workflows.reviews.differences import package_changes
from reproof.workflows.reviews.drafts import drafts
from reproof.workflows.reviews.options import ReviewOptions
from reproof.workflows.reviews.projects import Project
from reproof.workflows.reviews.results import Eligibility, Finding, PackageChange, Review, Side, SuiteSummary
from reproof.workflows.reviews.searches import contracts_in
from reproof.workflows.reviews.verdicts import conclude

MOST_DRAFTS = 200


class Reviewer:
    def __init__(self, means: Means, options: ReviewOptions, checkouts: Checkouts) -> None:
        self._means, self._options, self._checkouts = means, options, checkouts
        # One for the whole review, since it keeps the passwords of indexes from resolving to building.
        self._images = means.tenant.images()
        self._root = checkouts.top if means.tenant.project else None
        self._sides: dict[str, dict[str, Any]] = {
            side: {"commit": c.id, "day": str(c.day)} for side, c in checkouts.commits.items()
        }
        self._changed = checkouts.changed()
        self._changes: tuple[PackageChange, ...] = ()
        self._notes = list(checkouts.notes)
        self.drafts: dict[str, str] = {}

    def _review(self, **fields: Any) -> Review:
        return Review(
            name=self._checkouts.name,
            old=Side(**self._sides["old"]),
            new=Side(**self._sides["new"]),
            changes=self._changes,
            other_files_changed=len(self._changed) - len(self._dependency_files()),
            notes=tuple(self._notes),
            **fields,
        )

    def _not_run(self, eligibility: Eligibility, reason: str) -> Review:
        top = self._checkouts.top
        for side in SIDES:
            reason = reason.replace(f"{top}/{side}/", "").replace(f"{top}/{side}", ".")
        summary = f"Nothing was run: {reason}"
        return self._review(verdict="not_run", summary=summary, eligibility=eligibility, reason=reason)

    def result(self) -> Review:
        with watched(self._means.check, self._images.cancel):
            return self._result()

    def _result(self) -> Review:
        options, resolver = self._options, Resolver(self._images, self._means.tenant.blobs, self._root)
        try:
            self._means.announce("resolving the two environments")
            declared = {side: self._declared(side) for side in SIDES}
            resolved = declared_locks(resolver, declared, options)
            for side, each in resolved.items():
                self._sides[side] |= {"python": each.lock.python, "as_of": each.as_of and str(each.as_of)}
            locks, new = {side: each.lock for side, each in resolved.items()}, declared["new"]
            with on_side("new"):
                direct = {name for each in declared.values() for name in each.declaration.direct | each.project.direct}
            self._changes = package_changes(locks["old"], locks["new"], direct or None)
            if not self._changes:
                return self._not_run("no_dependency_change", self._why_the_same())
            contracts = list(contracts_in(new.project.folder))
            tests = not contracts if options.suite is None else options.suite
            if not (contracts or tests):
                raise InputError("--no-suite leaves nothing to run, since there is no contract; leave it out")
            self._means.announce("build")
            ready = runnable_locks(resolver, new, locks, self._changes, built=new.project.is_built, tests=tests)
            self._build(ready)
        except Outage:
            raise
        except StageError as error:
            return self._not_run("cannot_be_built", error.cause)
        self._notes += ready.notes
        for side, lock in ready.locks.items():
            self._sides[side]["lock"] = lock.digest
        return self._run(ready, contracts, tests)

    def _why_the_same(self) -> str:
        """This may be all that a commit's status shows, so it must not hide a change that was not reviewed."""
        if self._options.upgrade:
            return "the upgrade leads to the releases that are in use."
        same = f"{self._sides['new']['file']} installs the same packages in both commits."
        changed = self._dependency_files()
        return f"{same} What changed in {listed(changed)} was not reviewed." if changed else same

    def _dependency_files(self) -> list[str]:
        """Those that changed."""
        return [path for path in self._changed if formats.looks_like_one(path) or path == self._options.file]

    def _build(self, ready: Runnable) -> None:
        with ThreadPoolExecutor(len(SIDES)) as threads:
            building = {side: threads.submit(self._images.build, lock) for side, lock in ready.locks.items()}
            try:
                for side, future in building.items():
                    with on_side(side):
                        future.result()
            except BaseException:
                self._images.cancel()
                raise

    def _declared(self, side: str) -> Declared:
        checkouts = self._checkouts
        commit, prefix, folder = checkouts.commits[side], checkouts.prefix, checkouts.folder(side)
        with on_side(side):
            name = self._options.file or formats.choose(folder, self._changed)
            if name is None or not (folder / name).is_file():
                wanted = name or f"dependency file in {prefix or 'its top folder'}"
                raise InputError(f"the commit has no {wanted}; name one with --file")
            self._sides[side]["file"] = prefix + name
            declared = Declared(Project(folder), folder / name, formats.read(folder / name, self._root), commit.day)
            # What is wrong with the project's files shows here, where the side is known.
            declared.admits(declared.python or "3.11")
        if side == "new":
            self._notes += filter(None, [declared.declaration.note])
            used = (name, "pyproject.toml", "setup.py")
            if others := [path for path in self._dependency_files() if path not in used]:
                self._notes.append(f"{listed(others)} changed too, and counts only if {name} includes it; see --file.")
            if (checkouts.top / side / ".gitmodules").exists():
                self._notes.append("Submodules are not checked out.")
        return declared

    def _run(self, ready: Runnable, contracts: list[Path], tests: bool) -> Review:
        top, options = self._checkouts.top / "new", self._options
        entries = [Entry(path, path.relative_to(top).as_posix()) for path in contracts]
        findings: list[Finding] = []
        summary = None
        if tests:
            findings, summary, drafted = self._suite(ready)
            entries += drafted
        searches = searching.search(self._means, entries, ready.locks, bool(ready.project), top)
        # What the suite has shown and blamed already needs no second blame.
        known = {finding.subject for finding in findings if finding.kind == "moved"}
        for entry, searched in zip(entries, searches, strict=True):
            if not (entry.inferred and searched.result and searched.result.name in known):
                findings += filter(None, [searching.blamed(self._means, entry, searched, options.builds)])
        verdict, words = conclude(findings, searches, summary)
        found = {"findings": tuple(findings), "searches": tuple(searches), "suite": summary}
        return self._review(verdict=verdict, summary=words, eligibility="eligible", **found)

    def _suite(self, ready: Runnable) -> tuple[list[Finding], SuiteSummary, list[Entry]]:
        top, prefix, options = self._checkouts.top / "new", self._checkouts.prefix, self._options
        suite = Suite(
            self._means, self._images, top, prefix, ready.project, shlex.split(options.pytest), options.seconds
        )
        old, new = (ready.locks[side] for side in SIDES)
        direct = {change.name for change in self._changes if change.direct}
        names = [change.name for change in package_changes(old, new, direct)]
        findings, summary, recording = examine(suite, old, new, names, options.builds)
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
