"""What is wrong between the parts of a plan, when each part is well formed."""

import graphlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import cache

from pydantic import ValidationError

from reproof.core.documents import Problem, suggest
from reproof.papers.checks import Curve, PredictionInterval, Table
from reproof.papers.claims import Claim
from reproof.papers.expansion import ExpansionError, covers, expand
from reproof.papers.experiments import Experiment, Study
from reproof.papers.extractors import extract_problems
from reproof.papers.fields import PLACEHOLDER, fill
from reproof.papers.plan import Plan
from reproof.papers.printed import read_printed

MAX_CHAIN = 50


def problems_of(plan: Plan) -> Iterator[Problem]:
    """A plan that has none can be expanded and judged."""
    found = False
    for problem in _References(plan).problems():
        found = True
        yield problem
    if not found:
        yield from _expanded_problems(plan)


def _unknown(field: str, names: Iterable[str | None], what: str, known: Collection[str]) -> Iterator[Problem]:
    for name in names:
        if name is not None and name not in known:
            yield field, f"there is no {what} {name!r}; {suggest(name, known) if known else 'add it to the plan'}"


def placeholders(experiment: Experiment) -> set[str]:
    """Those that reach the program."""
    texts = (*experiment.command, *experiment.variables.values(), experiment.workdir)
    return {name for text in texts for name in PLACEHOLDER.findall(text)}


class _References:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.experiments = {each.id: each for each in plan.experiments}
        self.claims = {each.id: each for each in plan.claims}
        self._data = dict.fromkeys(each.id for each in plan.data)
        self._variable = cache(self._find_variable)

    def problems(self) -> Iterator[Problem]:
        plan = self.plan
        for part in ("data", "experiments", "claims", "robustness"):
            first: dict[str, int] = {}
            for number, each in enumerate(getattr(plan, part)):
                if first.setdefault(each.id, number) != number:
                    yield f"{part}[{number}].id", f"{part}[{first[each.id]}] is called {each.id!r} too; rename one"
        for name, environment in [(None, plan.environment), *plan.environments.items()]:
            try:
                environment.spec()
            except ValidationError as error:
                cause = error.errors()[0]["msg"].removeprefix("Value error, ")
                yield "environment.pins" if name is None else f"environments.{name}.pins", cause
        for number, data in enumerate(plan.data):
            name = data.prepare.environment if data.prepare else None
            yield from _unknown(f"data[{number}].prepare.environment", [name], "environment", plan.environments)
        for number, experiment in enumerate(plan.experiments):
            yield from ((f"experiments[{number}].{field}", text) for field, text in self._experiment(experiment))
        yield from self._cycles()
        for number, claim in enumerate(plan.claims):
            yield from ((f"claims[{number}].{field}", text) for field, text in self._claim(claim))
        for number, study in enumerate(plan.robustness):
            yield from ((f"robustness[{number}].{field}", text) for field, text in self._study(study))
        for part in ("ambiguities", "follow_on"):
            for number, each in enumerate(getattr(plan, part)):
                yield from _unknown(f"{part}[{number}].claims", each.claims, "claim", self.claims)

    def _find_variable(self, name: str) -> set[str]:
        """What a study can change in the experiment, or in any whose outputs lead to it."""
        found: dict[str, Experiment] = {}
        waiting = [name]
        while waiting:
            if (each := self.experiments.get(waiting.pop())) and each.id not in found:
                found[each.id] = each
                waiting += [need.experiment for need in each.needs]
        variable = {name for each in found.values() for name in each.settings}
        for each in found.values():
            environment = self.plan.environments.get(each.environment or "", self.plan.environment)
            variable.update(["seed"] if each.seeds else [], [] if environment.image else ["as_of"])
        return variable

    def _experiment(self, experiment: Experiment) -> Iterator[Problem]:
        yield from _unknown("environment", [experiment.environment], "environment", self.plan.environments)
        yield from _unknown("data", experiment.data or (), "data", self._data)
        yield from _unknown("needs", [need.experiment for need in experiment.needs], "experiment", self.experiments)
        if experiment.smoke:
            known = [*experiment.settings, *experiment.grid]
            yield from _unknown("smoke.settings", experiment.smoke.settings, "setting", known)
        used = placeholders(experiment)
        if "seed" in used and not experiment.seeds:
            yield "seeds", "{seed} is used, but there are no seeds; list them"
        earlier = [
            self.experiments[need.experiment] for need in experiment.needs if need.experiment in self.experiments
        ]
        used.update(name for each in earlier for name in each.grid)
        for part in ("settings", "grid"):
            for name in getattr(experiment, part):
                if name not in used:
                    yield (
                        f"{part}.{name}",
                        f"it never reaches the program; write {{{name}}} in `command` or `variables`",
                    )
        for each in earlier:
            if not each.outputs:
                yield "needs", f"{each.id} has no outputs to hand on; declare them"
            if each.seeds and experiment.seeds and (extra := sorted({*experiment.seeds} - {*each.seeds})):
                yield "seeds", f"{each.id} is not run with the seed {extra[0]}; give both the same seeds"
            own = {**{name: (value,) for name, value in experiment.settings.items()}, **experiment.grid}
            for name in own.keys() & each.grid.keys():
                if missing := sorted({*own[name]} - {*each.grid[name]}):
                    yield "needs", f"{each.id} is not run with {name} = {missing[0]}; add that to its grid"

    def _cycles(self) -> Iterator[Problem]:
        graph = {name: [need.experiment for need in each.needs] for name, each in self.experiments.items()}
        depths: dict[str, int] = {}
        try:
            for name in graphlib.TopologicalSorter(graph).static_order():
                depths[name] = 1 + max((depths[each] for each in graph.get(name, ())), default=0)
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            number = [each.id for each in self.plan.experiments].index(cycle[0])
            yield f"experiments[{number}].needs", f"a cycle: {' needs '.join(cycle)}; remove one of these needs"
        if max(depths.values(), default=0) > MAX_CHAIN:
            yield "experiments", f"more than {MAX_CHAIN} experiments wait for one another in a chain; join some"

    def _claim(self, claim: Claim) -> Iterator[Problem]:
        if claim.not_evaluable:
            if claim.experiment:
                yield "not_evaluable", "the claim has an experiment too; keep one or the other"
            return
        if claim.experiment is None:
            yield "experiment", "missing; name the experiment that measures it, or say why not in `not_evaluable`"
        yield from _unknown("experiment", [claim.experiment], "experiment", self.experiments)
        if experiment := self.experiments.get(claim.experiment or ""):
            yield from _setting_problems(claim, experiment)
        if claim.extract is None:
            yield "extract", "missing; say where the value stands, as in {file: results.json, key: accuracy}"
        elif claim.kind == "figure":
            if not claim.extract.file:
                yield "extract", "a person judges a figure from a file; name it, as in {file: figure.png}"
        else:
            for field, extract in (("extract", claim.extract), ("extract_x", claim.extract_x)):
                yield from ((f"{field}.{key}", text) for key, text in (extract_problems(extract) if extract else ()))
        if claim.kind != "figure":
            yield from _form_problems(claim)
        if claim.conclusion:
            yield from _unknown("conclusion", claim.conclusion.claims, "claim", self.claims)
            others = [self.claims[name] for name in claim.conclusion.claims if name in self.claims]
            if any(each.kind != "scalar" or each.not_evaluable or each is claim for each in others):
                yield "conclusion", "it can be compared only with another scalar claim that is measured; name one"
            if claim.kind == "figure":
                yield "conclusion", "a figure has no number to test; remove the conclusion"

    def _study(self, study: Study) -> Iterator[Problem]:
        yield from _unknown("claims", study.claims, "claim", self.claims)
        for claim in (self.claims[name] for name in study.claims if name in self.claims):
            if claim.not_evaluable:
                yield "claims", f"the plan does not attempt {claim.id}; remove it here"
            if claim.experiment not in self.experiments:
                continue
            variable = self._variable(claim.experiment)
            if study.seeds and "seed" not in variable:
                yield "seeds", f"nothing behind {claim.id} takes a seed; give its experiment `seeds`"
            rivals = claim.conclusion.claims if claim.conclusion else ()
            for each in (self.claims[name] for name in (claim.id, *rivals) if name in self.claims):
                own = self.experiments.get(each.experiment or "")
                if len(study.seeds) == 1 and each.statistic == "sd" and own and own.seeds:
                    yield "seeds", f"one run has no standard deviation, which {each.id} reports; give several seeds"
            for name in (name for name in study.settings if name not in variable or name in ("seed", "as_of")):
                yield f"settings.{name}", f"nothing behind {claim.id} has it; add it to the experiment's `settings`"
            if study.as_of and "as_of" not in variable:
                yield "as_of", f"{claim.id} runs in an `image`, which no date changes; list packages in its place"


def _setting_problems(claim: Claim, experiment: Experiment) -> Iterator[Problem]:
    yield from _unknown("setting", claim.setting, f"grid setting of {experiment.id} called", experiment.grid)
    for name, options in experiment.grid.items():
        if name in claim.setting:
            wanted = dict.fromkeys(fill(claim.setting[name], cell.place) for cell in claim.cells)
            yield from _unknown(f"setting.{name}", wanted, f"run with {name} =", dict.fromkeys(options))
        elif len(options) > 1:
            yield (
                "setting",
                f"{experiment.id} runs for several values of {name}; choose, as in {{{name}: {options[0]}}}",
            )
    if claim.statistic == "sd" and max(len(experiment.seeds), experiment.repeats) < 2:
        yield "statistic", f"one run has no standard deviation; give {experiment.id} several seeds"


def _form_problems(claim: Claim) -> Iterator[Problem]:
    check, value = claim.suggested_check, claim.reported_value
    if isinstance(check, Curve | Table) and check.type != claim.kind:
        yield "suggested_check.type", f"the claim is a {claim.kind}; use its `kind` here, or a check of one value"
    if isinstance(claim.value_check, PredictionInterval) and claim.statistic not in ("mean", "median"):
        yield "suggested_check", f"a prediction interval says nothing of a {claim.statistic}; use a `tolerance`"
    in_order = claim.reported_file or (claim.kind == "curve" and not claim.cells_apart)
    if in_order and any(each and each.match for each in (claim.extract, claim.extract_x)):
        yield "extract.match", "this claim takes every value that is found; remove `match`"
    if claim.reported_file:
        if value is not None or claim.kind == "scalar":
            yield "reported_file", "it stands for the values of a curve or a table; remove it or `reported_value`"
        if claim.extract and not claim.extract.file:
            yield "extract", "the shipped results are read as the run's are; name an output `file`"
        if claim.extract_x or claim.cells_apart:
            yield "reported_file", "its values are compared in order; remove `extract_x`, {x}, {row} and {column}"
        return
    if value is None and (claim.kind != "scalar" or not claim.reported_text):
        yield "reported_value", "missing; add it as printed, or for a scalar give the words in `reported_text`"
        return
    if (claim.x or claim.extract_x) and (claim.kind != "curve" or len(claim.x) != len(claim.cells)):
        yield "x", "a curve has one x for each reported value; correct the list"
    elif claim.cells_apart:
        used = claim.places
        if claim.extract_x:
            yield "extract_x", "{x} already says where each value stands; keep one or the other"
        elif wrong := next((used ^ cell.place.keys() for cell in claim.cells if used != cell.place.keys()), None):
            yield (
                "extract",
                f"{{{min(wrong)}}} is not in both the reported values and here or `setting`; add or remove it",
            )
    elif claim.kind == "table" and len(claim.cells) > 1:
        yield "extract", "every cell would get the same value; write {row} and {column} here or in `setting`"
    for cell in claim.cells:
        try:
            check.accepts(None if cell.reported is None else read_printed(cell.reported), ())
        except ValueError as error:
            yield "suggested_check", f"{cell.label}: {error}".removeprefix(": ")
            break


def _expanded_problems(plan: Plan) -> Iterator[Problem]:
    """Paths can be compared only once their placeholders are filled in."""
    try:
        expansion = expand(plan)
    except ExpansionError as error:
        yield error.field, error.cause
        return
    numbers = {each.id: number for number, each in enumerate(plan.experiments)}
    kept = {each.path: f"the data {each.id}" for each in plan.data} | dict.fromkeys(plan.launchers, "a launcher")
    for name, outputs, workdir in dict.fromkeys((r.experiment, r.outputs, r.workdir) for r in expansion.runs.values()):
        for path, what in {**kept, workdir: "the working folder"}.items():
            if hit := next((each for each in outputs if path != "." and covers(each, path)), None):
                yield f"experiments[{numbers[name]}].outputs", f"removing {hit} would remove {what}; name less"
    for path, times in Counter(each.path for each in plan.data).items():
        if times > 1:
            yield "data", f"{times} entries appear at {path}; give each a path of its own"
    for number, claim in enumerate(plan.claims):
        for field, extract in (("extract", claim.extract), ("extract_x", claim.extract_x)):
            if extract and extract.file and not claim.not_evaluable:
                cells = zip(claim.cells, expansion.trials[claim.id].samples, strict=True)
                for cell, run in ((cell, expansion.runs[names[0]]) for cell, names in cells):
                    if not run.is_output(path := fill(extract.file, {**run.values, **cell.place})):
                        fix = "add it there, with its path from the source's root, so that an old copy is never read"
                        yield (
                            f"claims[{number}].{field}.file",
                            f"{path} is not in the `outputs` of {run.experiment}; {fix}",
                        )
                        break
