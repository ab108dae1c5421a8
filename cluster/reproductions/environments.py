"""The step that resolves an environment, with the authors' manifest and the plan's changes to it."""

import re
from collections.abc import Iterator
from datetime import date
from pathlib import Path

from pydantic import ValidationError

from reproof.actors.images.bounds import Bounds
from reproof.actors.images.credentials import ProjectCredentials
from reproof.actors.images.inputs import Inputs
from reproof.actors.images.requirements_file import read_requirements, read_text
from reproof.actors.images.trees import unpack
from reproof.actors.runs.orders import LOCK
from reproof.cluster.contexts import Outcome
from reproof.cluster.reproductions.graphs import SOURCE, environment_of
from reproof.cluster.reproductions.steps import Built, Hindered, Sourced, Task, cause_of
from reproof.cluster.tenures import watched
from reproof.core.digests import digest_bytes
from reproof.core.errors import Outage, StageError
from reproof.core.locks import Lock
from reproof.core.scratch import scratch_folder
from reproof.core.specs import EnvironmentSpec
from reproof.papers.causes import Cause
from reproof.papers.records import File
from reproof.papers.sources import Environment, package_name

_OTHERS, _CONSTRAINTS = ".reproof-manifest.txt", ".reproof-constraints.txt"
_OFFLINE = re.compile(r"(?i)dns error|failed to (connect|lookup)|connection (refused|reset)|timed out|may not connect")


def build_cause(text: str) -> Cause:
    """Nothing tells whether the authors' pins, the plan's or an index is to blame for a build."""
    if _OFFLINE.search(text):
        return cause_of("network", "platform", f"the environment could not be fetched: {text}")
    return cause_of("build_failed", "unknown", f"the environment could not be built: {text}")


def environment(task: Task) -> Outcome:
    sourced = task.needed(SOURCE, Sourced)
    task.enter("build")
    name, as_of = environment_of(task.item)
    asked, shelf, (folder, root) = task.paper.plan.environment_named(name), task.shelf, task.folder()
    try:
        if asked.manifest:
            lock = _with_manifest(task, asked, sourced, as_of, folder, root)
        else:
            lock = _lock(task, asked.spec((), as_of), folder, root)
    except Outage:
        raise
    except StageError as error:
        raise Hindered(build_cause(error.cause)) from None
    except ValidationError as error:
        cause = error.errors()[0]["msg"].removeprefix("Value error, ")
        fix = "drop or override it in `pins`, or set `manifest_syntax`"
        raise Hindered(cause_of("build_failed", "unknown", f"{asked.manifest}: {cause}. Or {fix}")) from None
    for blob in lock.blobs:
        with shelf.blobs.path(blob).open("rb") as content:
            shelf.keep(content)
    text = lock.model_dump_json().encode()
    file = File(sha256=digest_bytes(text), size=len(text))
    built = Built(archive=shelf.pack({LOCK: text}), lock=file, digest=lock.digest, blobs=tuple(sorted(lock.blobs)))
    return task.outcome("built", built, built.archive)


def _lock(task: Task, spec: EnvironmentSpec, folder: Path, root: Path | None) -> Lock:
    """A private Ray's workers have no credentials, so for them the image is built here too."""
    images, build = task.shelf.tenant.images(), task.paper.dossier.build
    with watched(task.tenure.check, images.cancel):
        lock = images.resolve(spec, folder, root=root, refresh=build == "afresh")
        if build or task.context.site.embedded:
            images.build(lock)
    return lock


def _with_manifest(
    task: Task, asked: Environment, sourced: Sourced, as_of: date | None, folder: Path, root: Path | None
) -> Lock:
    with scratch_folder() as source:
        unpack(task.shelf.path(sourced.archive), source)
        if not (manifest := source / (asked.manifest or "")).is_file():
            raise StageError("build", f"a patch has removed {asked.manifest}")
        if asked.manifest_syntax == "conda":
            lines = (line.partition("#")[0].strip() for line in read_text(manifest).splitlines())
            packages = [line for line in lines if line and package_name(line) != "python"]
            return _lock(task, asked.spec(packages, as_of), folder, root)
        # The manifest is the authors', so it is given none of the user's variables.
        inputs = Inputs(ProjectCredentials(), Bounds(source))
        try:
            read_requirements(manifest, inputs)
        except StageError as error:
            raise StageError("build", error.cause.replace(str(source), "the source")) from None
        spec = asked.spec(inputs.requirements, as_of)
        if not (others := list(_other_lines(asked, inputs, source))):
            return _lock(task, spec, folder, root)
        if asked.lock or asked.project or asked.wheels:
            fix = "patch that out, or do without `lock`, `project` and `wheels`"
            raise StageError("build", f"{asked.manifest} has a line such as {others[0]!r}; {fix}")
        (source / _OTHERS).write_text("\n".join(others))
        return _lock(task, spec.model_copy(update={"lock": _OTHERS}), source, root and source)


def _other_lines(asked: Environment, inputs: Inputs, source: Path) -> Iterator[str]:
    """What a manifest says beside its requirements, for a requirements file at the source's root."""
    changed = {package_name(pin.drop or pin.override or "") for pin in asked.pins}
    if constraints := [line for line in inputs.constraints if package_name(line) not in changed]:
        (source / _CONSTRAINTS).write_text("\n".join(constraints))
        yield f"--constraint {_CONSTRAINTS}"
    yield from inputs.options
    yield from [f"--index-url {inputs.default_index}"] if inputs.default_index else []
    yield from (f"--extra-index-url {url}" for url in inputs.indexes)
    yield from (f"--find-links {url}" for url in inputs.find_links)
    yield from (f"--find-links ./{path.relative_to(source)}" for path in inputs.wheel_folders)
    yield from (f"./{each.path.relative_to(source)}{each.extras}{each.marker}" for each in inputs.locals)
