"""The cheap check of a plan before any compute is spent. It runs nothing and fetches nothing."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from reproof.core.documents import Problem, Refusal
from reproof.core.errors import InputError
from reproof.core.models import Model
from reproof.core.text import counted, printable_lines
from reproof.papers.checks import PredictionInterval
from reproof.papers.costs import Estimate, estimate
from reproof.papers.expansion import Expansion, expand
from reproof.papers.loading import load_plan
from reproof.papers.references import placeholders
from reproof.papers.statuses import noise_of


class Remark(Model):
    field: str
    message: str


class PlannedRun(Model):
    id: str
    command: tuple[str, ...]
    workdir: str
    variables: dict[str, str]
    outputs: tuple[str, ...]


class PlanCheck(Model):
    format: Literal[1] = 1
    file: str
    problems: tuple[Remark, ...] = ()
    """The plan is fit to run if there are none. The fields below are filled in only then."""
    warnings: tuple[Remark, ...] = ()
    paper: str | None = None
    digest: str | None = None
    claims: int | None = None
    cost: Estimate | None = None
    runs: tuple[PlannedRun, ...] = ()

    def text(self) -> str:
        lines = [": ".join(filter(None, (self.file, each.field, each.message))) for each in self.problems]
        if cost := self.cost:
            lines += [
                f"{self.file}: fit to run: {counted(self.claims or 0, 'claim')}, {counted(cost.runs, 'run')}",
                f"  digest    {self.digest}",
                f"  expected  {cost.expected.text() if cost.expected else 'unknown without `estimated_seconds`'}",
                f"  at most   {cost.at_most.text()}",
                f"  one node  {cost.most_cpus:g} CPU, {cost.most_gpus:g} GPU, {cost.most_memory_bytes / 2**30:.3g} GiB",
            ]
        lines += [f"  warning   {each.field}: {each.message}" for each in self.warnings]
        lines += [f"  run       {each.id}: {shlex.join(each.command)}" for each in self.runs]
        return printable_lines(lines)


def check_plan(path: Path, list_runs: bool = False) -> PlanCheck:
    try:
        plan = load_plan(path, with_source=True).plan
    except InputError as error:
        problems = error.problems if isinstance(error, Refusal) else [("", str(error).removeprefix(f"{path}: "))]
        return PlanCheck(file=str(path), problems=tuple(Remark(field=at, message=text) for at, text in problems))
    expansion = expand(plan)
    runs = expansion.runs.values() if list_runs else ()
    return PlanCheck(
        file=str(path),
        warnings=tuple(Remark(field=field, message=text) for field, text in warnings_of(expansion)),
        paper=plan.paper.id,
        digest=plan.digest,
        claims=len(plan.claims),
        cost=estimate(expansion),
        runs=tuple(PlannedRun.model_validate(run, from_attributes=True) for run in runs),
    )


def warnings_of(expansion: Expansion) -> Iterator[Problem]:
    """What may be meant, but usually wastes the runs."""
    plan = expansion.plan
    if not plan.claims:
        yield "claims", "there are none, so nothing will be judged; add what the paper reports"
    if plan.source.revision and not re.fullmatch("[0-9a-f]{7,64}", plan.source.revision):
        yield "source.revision", "a branch or a tag can move; name the commit"
    if plan.source.git and (plan.source.required_files or any(claim.reported_file for claim in plan.claims)):
        yield "source", "its files are checked when the repository is fetched, and not now"
    for number, experiment in enumerate(plan.experiments):
        if len(experiment.seeds) > 1 and "seed" not in placeholders(experiment) and not experiment.needs:
            fix = "write {seed} in `command` or `variables`, unless the program reads REPROOF_SEED"
            yield f"experiments[{number}].seeds", f"the seed may never reach the program; {fix}"
        if (experiment.estimated_seconds or 0) > experiment.timeout_seconds:
            yield f"experiments[{number}].timeout_seconds", "it is below `estimated_seconds`; raise it"
    for number, claim in enumerate(plan.claims):
        trial, check = expansion.trials[claim.id], claim.value_check
        if not claim.paper_locator:
            yield f"claims[{number}].paper_locator", "a reader cannot find this claim in the paper; say where it stands"
        if not trial.samples or claim.kind == "figure":
            continue
        if any(expansion.runs[name].scope == "smoke" for name in trial.behind):
            yield f"claims[{number}].experiment", "it rests on a smoke test, so it will not be evaluable"
        runs = len(trial.samples[0])
        if isinstance(check, PredictionInterval) and runs < check.min_runs:
            yield f"claims[{number}].suggested_check", f"it is inconclusive below {check.min_runs} runs; add seeds"
        elif runs == 1 and noise_of(claim).varies:
            yield f"claims[{number}].experiment", "one run says little of a value that varies; add seeds"
