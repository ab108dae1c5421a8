"""A task must not get its number from a shipped file that an earlier task writes anew."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping

from reproof.papers.experiments import Need
from reproof.workflows.artifacts.reaches import Reach
from reproof.workflows.artifacts.recipes import Recipe, Remedy
from reproof.workflows.artifacts.records import Repair


def fresh_inputs(recipe: Recipe, reach: Reach, task: str, changed: Mapping[str, Collection[str]]) -> Iterator[Remedy]:
    """`changed` has the shipped files that each task wrote with other bytes. Code is taken to read what it names."""
    experiments, later = recipe.plan.experiments, recipe.experiment(task)
    if all(claim.experiment != task for claim in recipe.plan.claims):
        return
    text = " ".join([*later.command, "", *map(reach.repository.tree.text, reach.scripts(later))])
    text += "".join(module.text for module in reach.modules(later))
    for earlier in experiments[: experiments.index(later)]:
        paths = [
            path
            for path in changed.get(earlier.id, ())
            if path not in changed.get(task, ())
            and _names(text, path)
            and reach.scripts(earlier) != reach.scripts(later)
        ]
        if paths:
            needs = dict.fromkeys([*later.needs, Need(experiment=earlier.id)])
            fresh = recipe.with_experiment(earlier.id, outputs=(*earlier.outputs, *paths))
            action = f"Ran {task} on the {paths[0]} that {earlier.id} writes, and not on the shipped one"
            repair = Repair(rule="fresh", action=action, evidence=f"{earlier.id} writes {paths[0]} with other bytes")
            yield repair, fresh.with_experiment(task, needs=tuple(needs))


def _names(text: str, path: str) -> bool:
    """The file, or its folder, since a file's name is often put together."""
    names = filter(None, (posixpath.basename(path), posixpath.basename(posixpath.dirname(path))))
    return any(re.search(rf"""['"/ =]{re.escape(name)}['"/ ]""", text) for name in names)
