"""How each task is set up: the paper's values where the code has others, seeds, a smoke test, and saved figures."""

import math
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from reproof.audit.repos.reading.options import Option
from reproof.audit.repos.rules.settings import described_in, number_of, setting_of
from reproof.papers.experiments import Experiment, Smoke
from reproof.papers.sources import Patch
from reproof.workflows.artifacts.reaches import Reach, value_given, with_value
from reproof.workflows.artifacts.recipes import Recipe, edited
from reproof.workflows.artifacts.records import Ambiguity

MOST_RUNS = 5
_LENGTH = re.compile(r"(n_?|num_|max_|num_train_)?(epochs?|steps|iters|iterations)")
_SHOW = re.compile(r"(?m)^([ \t]*)((?:plt|pyplot|pylab)\.)show\(\)")


def _settings(recipe: Recipe, reach: Reach) -> Iterator[tuple[str, Experiment, Option | None, float, str]]:
    """Each setting of each task: its option if it has one, its value, and where that stands."""
    for experiment in recipe.plan.experiments:
        options = [each for each in reach.options(experiment).values() if setting_of(each.name)]
        for option in options:
            given = value_given(option, experiment.command)
            if (value := number_of(option.default if given is None else given)) is not None:
                place = f"{option.path}:{option.line}" if given is None else experiment.description or experiment.id
                yield setting_of(option.name) or "", experiment, option, value, place
        for module in reach.modules(experiment):
            for name, assignments in module.assignments.items():
                if (setting := setting_of(name)) and all(setting_of(each.name) != setting for each in options):
                    for each in assignments:
                        if not each.within and (value := number_of(getattr(each.value, "value", None))) is not None:
                            yield setting, experiment, None, value, f"{module.path}:{each.value.lineno}"


def with_papers_setup(recipe: Recipe, reach: Reach) -> Recipe:
    said: dict[str, dict[float, str]] = defaultdict(dict)
    for number, page in enumerate(reach.survey.paper.pages if reach.survey.paper else (), 1):
        for setting, value, words in described_in(page):
            said[setting].setdefault(value, f'page {number} of the paper ("{words}")')
    for setting, experiment, option, value, place in list(_settings(recipe, reach)):
        if not (stated := said[setting]) or any(math.isclose(value, other) for other in stated):
            continue
        resolution, reason = (
            f"The code's {value:g} is kept.",
            "The paper gives several values, and none is plainly this task's.",
        )
        if len(stated) == 1 and option:
            wanted = f"{next(iter(stated)):.15g}"
            command = with_value(option, recipe.experiment(experiment.id).command, wanted)
            recipe = recipe.with_experiment(experiment.id, command=command)
            resolution, reason = (
                f"The paper's {wanted} is used.",
                "Where paper and code conflict, the paper's set-up wins.",
            )
        elif len(stated) == 1:
            reason = (
                "No option sets it. The paper's value needs a patch of the kind `method`, which a person must supply."
            )
        entry = Ambiguity(
            question=f"Is the {setting} {' or '.join(f'{each:g}' for each in stated)}, as in the paper, or {value:g}?",
            origin=(*stated.values(), place),
            resolution=resolution,
            reason=reason,
            sensitivity="high",
            tasks=(experiment.id,),
            by="reproof",
        )
        recipe = recipe.with_ambiguity(entry)
    return recipe


def with_seeds(recipe: Recipe, reach: Reach) -> Recipe:
    """A mean is judged as a mean, so a task behind one is run several times."""
    for experiment in recipe.plan.experiments:
        claims = [each for each in recipe.plan.claims if each.experiment == experiment.id]
        if not (means := [each for each in claims if each.reported_spread or (each.reported_runs or 0) > 1]):
            continue
        count, options = (
            min(MOST_RUNS, max(each.reported_runs or MOST_RUNS for each in means)),
            reach.options(experiment),
        )
        if any(re.fullmatch(r"(n_?|num_)?(runs|trials|repeats|seeds)", name) for name in options):
            resolution, reason = "It is run once.", "It has an option for the number of runs, and so repeats itself."
        elif option := options.get("seed") or options.get("random_seed"):
            command = with_value(option, experiment.command, "{seed}")
            recipe = recipe.with_experiment(experiment.id, command=command, seeds=tuple(range(1, count + 1)))
            resolution, reason = f"The mean over the seeds 1 to {count} is judged.", "The authors' seeds are not given."
        elif reach.is_unseeded(experiment):
            recipe = recipe.with_experiment(experiment.id, repeats=count)
            resolution, reason = f"The mean of {count} runs is judged.", "The code sets no seed."
        else:
            resolution, reason = (
                "It is run once.",
                "The code fixes its seed. To vary it, supply a patch of the kind `seed`.",
            )
        entry = Ambiguity(
            question=f"Over which runs of {experiment.id} is the reported mean taken?",
            origin=tuple(dict.fromkeys(each.paper_locator or each.id for each in means)),
            resolution=resolution,
            reason=reason,
            tasks=(experiment.id,),
            by="reproof",
        )
        recipe = recipe.with_ambiguity(entry)
    return recipe


def with_smoke_tests(recipe: Recipe, reach: Reach) -> Recipe:
    for experiment in recipe.plan.experiments:
        if option := next((each for name, each in reach.options(experiment).items() if _LENGTH.fullmatch(name)), None):
            recipe = recipe.with_experiment(
                experiment.id, smoke=Smoke(command=with_value(option, experiment.command, "1"))
            )
    return recipe


def with_saved_figures(recipe: Recipe, reach: Reach, tree: Path) -> Recipe:
    """A figure that is only shown leaves nothing to look at."""
    tasks = (reach.modules(each) for each in recipe.plan.experiments)
    paths = {
        module.path for modules in tasks if not any(each.called("savefig") for each in modules) for module in modules
    }

    def saving(path: str, text: str) -> str:
        stem = re.sub(r"\W", "_", posixpath.basename(path).removesuffix(".py"))

        def saved(found: re.Match[str]) -> str:
            line = text.count("\n", 0, found.start()) + 1
            return f'{found[1]}{found[2]}savefig("figure-{stem}-{line}.png"); {found[2]}close()'

        return _SHOW.sub(saved, text)

    patch = Patch(file="-", kind="output", reason="The code only shows its figures. Each is saved instead.")
    return recipe.with_patch(patch, diff) if (diff := edited(tree, sorted(paths), saving)) else recipe
