"""Specifying, making and verifying an artifact. All of it happens on this machine, and needs neither Ray nor Redis."""

import os
import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from reproof.audit.repos.reading.papers import read_paper
from reproof.audit.repos.reading.repository import Repository
from reproof.audit.repos.survey import Survey
from reproof.cluster.artifacts.benches import RUN_VARIABLES, CleanShell, LocalBench, tenant_for
from reproof.cluster.artifacts.sources import copy_patched, copy_source, links_in
from reproof.cluster.repo_audits.checkouts import checkout, is_url
from reproof.core.errors import InputError, Outage
from reproof.core.paths import PathLike
from reproof.core.scratch import scratch_folder
from reproof.papers.plan import Ambiguity
from reproof.workflows.artifacts import specification, verification
from reproof.workflows.artifacts.challenges import tree_digest
from reproof.workflows.artifacts.execution import Effort
from reproof.workflows.artifacts.preservation import plan_text
from reproof.workflows.artifacts.reaches import Reach
from reproof.workflows.artifacts.records import Artifact, Verified
from reproof.workflows.artifacts.scripts import LEFTOVERS
from reproof.workflows.artifacts.stages import carry_out

Say = Callable[[str], None]


def _path(given: PathLike | None) -> Path | None:
    return None if given is None else Path(given)


def _check(**limits: float) -> None:
    if os.environ.get("REPROOF_URL"):
        raise InputError(
            "an artifact is made and verified on this machine, and not on a server; unset REPROOF_URL for that. "
            "`reproof reproduce FOLDER/plan.yaml` then runs the artifact on the server"
        )
    for name, value in limits.items():
        if not 0 < value <= 366 * 86400:
            raise InputError(
                f"--{name.replace('_', '-')}: {value:g} is no time limit; give a number of seconds above 0"
            )


@contextmanager
def _opened(
    source: str, revision: str | None, paper: PathLike | None, include: Collection[str]
) -> Iterator[tuple[Reach, Path]]:
    """What is read from the repository, and a scratch folder whose `source` is our copy of it."""
    text = None if paper is None else read_paper(Path(paper))
    if include and (revision or is_url(source)):
        raise InputError(
            "--include takes files from a folder as it is; check the commit out there, and name that folder"
        )
    with checkout(source, revision) as folder, scratch_folder() as scratch:
        repository = Repository(folder)
        absent = copy_source(repository.tree, include, scratch / "source")
        name = source if is_url(source) else Path(source).resolve().name
        yield Reach(Survey(repository, name, text), absent), scratch


def draft(source: PathLike, *, revision: str | None = None, paper: PathLike | None = None) -> str:
    """The plan that would be drafted, as YAML to edit. Nothing is built or run."""
    with _opened(os.fspath(source), revision, paper, ()) as (reach, _):
        recipe = specification.draft(reach)[0]
    entries = [
        Ambiguity(question=each.question, choice=f"{each.resolution} {each.reason} ({'; '.join(each.origin)})")
        for each in recipe.ambiguities
    ]
    return plan_text(recipe.with_plan(ambiguities=tuple(entries)).plan)


def make_artifact(
    source: PathLike,
    output: PathLike,
    *,
    revision: str | None = None,
    paper: PathLike | None = None,
    plan: PathLike | None = None,
    amend: PathLike | None = None,
    include: Collection[str] = (),
    seconds: float = Effort.seconds,
    smoke_seconds: float = Effort.smoke_seconds,
    repairs: int = Effort.repairs,
    smoke_only: bool = False,
    sandbox: bool = True,
    say: Say = lambda _: None,
) -> Artifact:
    """Specify, execute and preserve the repository in a folder or at a URL, as an artifact in the new folder `output`.

    The options are those of `reproof artifact`. A wrong file or option raises `InputError` before anything runs. What
    cannot be built or run makes tasks `blocked`, with the cause.
    """
    _check(seconds=seconds, smoke_seconds=smoke_seconds)
    source, folder = os.fspath(source), Path(output)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: it is not an empty folder, and what it holds is kept; name a new one")
    with _opened(source, revision, paper, include) as (reach, scratch):
        private = (folder.resolve(), reach.repository.tree.root)
        code = "".join(module.text for module in reach.repository.modules.values())
        bench = LocalBench(tenant_for(sandbox), scratch / "source", scratch, private, code)
        origin = source if is_url(source) and not source.startswith("file:") else None
        specified = specification.specify(reach, bench, origin, _path(plan), _path(amend))
        try:
            return carry_out(specified, reach, bench, folder, Effort(seconds, smoke_seconds, repairs, smoke_only), say)
        except (KeyboardInterrupt, Outage) as ending:
            ending.add_note(f"{folder} is no artifact, and has the attempts so far. Start again in a new folder.")
            raise


def verify_artifact(
    artifact: PathLike, *, seconds: float = Effort.seconds, sandbox: bool = True, say: Say = lambda _: None
) -> Verified:
    """Check an artifact's files, rebuild it in a clean shell, and run it. Nothing is written into its folder."""
    _check(seconds=seconds)
    folder = Path(artifact)
    left = {folder / name for name in LEFTOVERS}
    if links := links_in(folder, left):
        raise InputError(f"{links[0]}: an artifact holds only plain files and folders; get a copy as it was written")
    record, tenant = verification.read_artifact(folder), tenant_for(sandbox)
    with scratch_folder() as scratch:
        copy = scratch / "shell" / "artifact"
        shutil.copytree(
            folder, copy, ignore=lambda parent, names: [name for name in names if Path(parent, name) in left]
        )

        def patched(original: Path, diffs: Sequence[str]) -> str:
            copy_patched(original, diffs, scratch / "patched")
            return tree_digest(scratch / "patched")

        checks = list(verification.on_paper(record, folder, patched, RUN_VARIABLES))
        environment = record.plan.environment
        shell = CleanShell(tenant, copy, environment.python, bool(environment.conda))
        if all(each.passed for each in checks):
            checks += verification.in_a_shell(record, shell, seconds, say)
    verified = all(each.passed for each in checks)
    return Verified(
        name=record.name, verified=verified, verdict=record.verdict, checks=tuple(checks), isolation=shell.isolation
    )
