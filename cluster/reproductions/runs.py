"""The steps that run a command on a node: an experiment's run, and the preparing of data."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from reproof.actors.runs.orders import OUTPUTS, Mount, Order, Volume
from reproof.actors.runs.volumes import folder_digest
from reproof.cluster.contexts import Outcome
from reproof.cluster.demands import Demand
from reproof.cluster.reproductions.dossiers import DATA
from reproof.cluster.reproductions.environments import build_cause
from reproof.cluster.reproductions.gaps import with_gaps
from reproof.cluster.reproductions.graphs import PREPARING, SOURCE, Step, demand_of, environment_step
from reproof.cluster.reproductions.placement import granted, volume_digest
from reproof.cluster.reproductions.recordings import record
from reproof.cluster.reproductions.steps import Built, Frozen, Hindered, Ran, Sourced, Task, cause_of
from reproof.cluster.settings import read_settings
from reproof.core.digests import digest_json
from reproof.core.errors import LimitError, Outage, StageError
from reproof.papers.causes import Cause, failure_cause
from reproof.papers.expansion import Run
from reproof.papers.experiments import RunResources
from reproof.papers.records import Hardware, RunRecord, RunStatus, Setup
from reproof.papers.sources import Data, Prepare

_NO_RECIPE = "0" * 64


def experiment(task: Task) -> Outcome:
    run = task.paper.expansion.runs[task.item]
    sourced = task.needed(SOURCE, Sourced)
    built = task.needed(environment_step(run.environment, run.as_of), Built)
    digests, mounts, volumes = _data(task, run)
    earlier = {name: _succeeded(task, name) for name in run.after}
    mounts += [Mount(earlier[each.run].archive or "", OUTPUTS, each.into) for each in run.inputs]
    inputs = {name: {path: file.sha256 for path, file in ran.record.outputs.items()} for name, ran in earlier.items()}
    key = run.key(sourced.archive, built.digest, digests, inputs)
    demand = granted(task, demand_of(run.resources), run.resources.gpus_optional)
    memo = digest_json(["run", key, demand.gpus, demand.gpu_type])
    own: dict[str, Any] = {"run": run.id, "recipe": run.recipe, "key": key}
    if ran := task.recalled(memo, Ran):
        setup = ran.record.setup.model_copy(update={"commit": sourced.commit})
        own |= {"cached": True, "setup": setup}
    else:
        order = replace(
            _order(task, sourced, built, run.resources, run.command, run.workdir, run.variables, run.timeout_seconds),
            mounts=tuple(mounts),
            volumes=tuple(volumes),
            outputs=run.outputs,
            checkpoints=run.checkpoints,
        )
        setup = Setup(source=sourced.archive, commit=sourced.commit, lock=built.lock, data=digests)
        ran = _ran(task, order, demand, setup, sourced)
    done = ran.record.model_copy(update=own)
    is_new = done.status == "succeeded" and not done.cached
    verdict = "cached" if done.cached else done.status
    return task.outcome(verdict, Ran(record=done, archive=ran.archive), ran.archive, memo if is_new else None)


def _succeeded(task: Task, name: str) -> Ran:
    ran = task.needed(Step("experiment", name), Ran)
    if cause := ran.record.cause:
        raise Hindered(cause_of(cause.category, cause.whose, f"it needs the run {name}: {cause.message}"))
    return ran


def _data(task: Task, run: Run) -> tuple[dict[str, str], list[Mount], list[Volume]]:
    digests, mounts, volumes = {}, [], []
    for each in (task.paper.graph.data[name] for name in run.data):
        if each.file:
            digests[each.id] = each.sha256 or ""
            mounts.append(Mount(task.paper.dossier.data[each.id], DATA, each.path))
            continue
        frozen = task.needed(Step("data", each.id), Frozen)
        digests[each.id] = frozen.digest
        if frozen.archive:
            mounts.append(Mount(frozen.archive, f"{OUTPUTS}/{each.path}", each.path))
        else:
            volumes.append(Volume(_volume_folder(task, each), frozen.digest, each.path))
    return digests, mounts, volumes


def data(task: Task) -> Outcome:
    asked = task.paper.graph.data[task.item]
    sourced = task.needed(SOURCE, Sourced)
    if asked.prepare:
        frozen, memo = _prepared(task, asked, asked.prepare, sourced)
    else:
        task.enter("data")
        try:
            frozen, memo = Frozen(digest=volume_digest(task, _volume_folder(task, asked))), None
        except StageError as error:
            raise Hindered(cause_of("missing_data", "platform", f"data {asked.id}: {error.cause}")) from None
    if asked.sha256 not in (None, frozen.digest):
        message = f"our copy of the data {asked.id} has the digest {frozen.digest}; restore it, or correct the checksum"
        raise Hindered(cause_of("checksum_mismatch", "copy", message), frozen.archive)
    return task.outcome("frozen", frozen, frozen.archive, memo)


def _prepared(task: Task, asked: Data, prepare: Prepare, sourced: Sourced) -> tuple[Frozen, str]:
    built = task.needed(environment_step(prepare.environment), Built)
    variables = {**task.paper.plan.environment_named(prepare.environment).variables, **prepare.variables}
    how = [prepare.command, prepare.workdir, variables, asked.path, asked.sha256]
    if known := task.recalled(memo := digest_json(["data", sourced.archive, built.digest, *how]), Frozen):
        return known, memo
    order = _order(
        task, sourced, built, PREPARING, prepare.command, prepare.workdir, variables, prepare.timeout_seconds
    )
    order = replace(order, outputs=(asked.path,), hosts=prepare.hosts)
    ran = _ran(task, order, granted(task, demand_of(PREPARING)), Setup(), sourced)
    if cause := ran.record.cause:
        message = f"the data {asked.id} could not be prepared: {cause.message}"
        raise Hindered(cause_of(cause.category, cause.whose, message), ran.archive)
    if not (files := {path.removeprefix(asked.path)[1:]: file.sha256 for path, file in ran.record.outputs.items()}):
        message = f"the command that prepares {asked.id} wrote nothing at {asked.path}; correct the `path`"
        raise Hindered(cause_of("missing_data", "plan", message), ran.archive)
    return Frozen(digest=files.get("") or folder_digest(files), archive=ran.archive), memo


def _volume_folder(task: Task, asked: Data) -> str:
    if (folder := read_settings().volume(task.shelf.project, asked.volume or "")) is None:
        message = f"there is no volume {asked.volume}; an administrator can name it in REPROOF_VOLUMES"
        raise Hindered(cause_of("missing_data", "platform", message))
    return folder


def _order(
    task: Task,
    sourced: Sourced,
    built: Built,
    resources: RunResources,
    command: tuple[str, ...],
    workdir: str,
    variables: Mapping[str, str],
    seconds: float,
) -> Order:
    return Order(
        tenant=task.shelf.tenant,
        source=sourced.archive,
        lock=built.archive,
        built_from=built.blobs,
        command=command,
        workdir=workdir,
        variables=dict(variables),
        seconds=seconds,
        cpus=resources.cpus,
        threads=resources.threads,
        memory=int(resources.memory),
    )


def _ran(task: Task, order: Order, demand: Demand, setup: Setup, sourced: Sourced) -> Ran:
    """Its record has yet to be told which run it is of."""
    try:
        seen = record(task, order, demand)
    except StageError as error:
        if cause := _lasting(error):
            raise Hindered(cause) from None
        raise
    ended, cause = seen.ended, None
    status: RunStatus = "succeeded"
    if ended.stopped_because:
        message = f"it was stopped, because {ended.stopped_because}"
        status, cause = "killed", cause_of("out_of_memory" if "memory" in message else "killed", "plan", message)
    elif ended.status != 0:
        status = "timed_out" if ended.status is None else "killed" if ended.status in (-9, 128 + 9) else "failed"
        cause = with_gaps(failure_cause(status, ended.status, seen.errors), sourced.lacking, seen.errors)
    hardware = Hardware(
        cpu_features=ended.cpu_features,
        cpus=demand.cpus,
        threads=order.threads,
        memory_bytes=order.memory,
        gpus=ended.gpus,
        driver=ended.driver,
    )
    done = RunRecord(
        run="",
        recipe=_NO_RECIPE,
        status=status,
        cause=cause,
        exit_code=ended.status,
        stdout=seen.stdout,
        stderr=seen.stderr,
        outputs=seen.outputs,
        setup=setup.model_copy(update={"python": ended.python, "image": ended.image, "isolation": ended.holder}),
        hardware=hardware,
        started=seen.started,
        seconds=seen.seconds,
        attempts=task.tenure.lease.attempt,
        resumed=seen.resumed,
    )
    return Ran(record=done, archive=seen.archive)


def _lasting(error: StageError) -> Cause | None:
    """None if another attempt may do better."""
    if isinstance(error, Outage):
        return None
    if error.stage == "build":
        return build_cause(error.cause)
    if error.stage == "volume":
        return cause_of("missing_data", "platform", error.cause)
    if error.stage == "copy" or isinstance(error, LimitError):
        return cause_of("other", "plan", error.cause)
    return None
