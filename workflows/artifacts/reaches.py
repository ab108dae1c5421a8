"""What a task reaches in a repository: its scripts, the modules that they load, their imports and their options."""

import re
from collections.abc import Iterable
from functools import cached_property

from reproof.audit.repos.reading.commands import Command
from reproof.audit.repos.reading.modules import Import, Module
from reproof.audit.repos.reading.options import Option
from reproof.audit.repos.reading.tree import joined
from reproof.audit.repos.rules.imports import looks_own
from reproof.audit.repos.survey import Survey
from reproof.papers.experiments import Experiment
from reproof.papers.plan import Plan


def value_given(option: Option, command: tuple[str, ...]) -> str | None:
    """What the command gives the option."""
    words = [part for word in command for part in (word.split("=", 1) if word.startswith("-") else [word])]
    return next((value for flag, value in zip(words[-2::-1], words[::-1], strict=False) if flag in option.flags), None)


def with_value(option: Option, command: tuple[str, ...], value: str) -> tuple[str, ...]:
    kept = [
        word
        for before, word in zip(("", *command), command, strict=False)
        if before not in option.flags and word.partition("=")[0] not in option.flags
    ]
    return (*kept, max(option.flags, key=len), value)


class Reach:
    def __init__(self, survey: Survey, absent: Iterable[str]) -> None:
        self.survey, self.repository = survey, survey.repository
        self.absent = frozenset(absent)
        """The files that the repository lists, and that our copy lacks."""

    def _script(self, experiment: Experiment) -> str | None:
        return self.repository.target(Command("", 0, "", experiment.command, folder=joined("", experiment.workdir)))

    def scripts(self, experiment: Experiment) -> list[str]:
        """Its own, and those that a shell script among them runs."""
        found = list(filter(None, [self._script(experiment)]))
        for path in found:
            targets = map(self.repository.target, self.repository.scripts.get(path, ()))
            found += [each for each in dict.fromkeys(targets) if each and each not in found]
        return found

    def modules(self, experiment: Experiment) -> list[Module]:
        return [self.repository.modules[path] for path in sorted(self.survey.closure(self.scripts(experiment)))]

    def options(self, experiment: Experiment) -> dict[str, Option]:
        """By name. A shell script has none, and neither has a module that only defines them when it is run itself."""
        if (script := self._script(experiment)) not in self.repository.modules:
            return {}
        own = self.survey.options(script or "")
        others = (module for module in self.modules(experiment) if not module.has_main)
        found = own or [option for module in others for option in self.survey.options(module.path)]
        return {option.name: option for option in found if option.flags and option.flags[0].startswith("-")}

    @cached_property
    def _outside(self) -> list[tuple[str, Module, Import]]:
        every = ((name, *each) for name, found in self.repository.outside.items() for each in found)
        return [(name, module, line) for name, module, line in every if not self.is_lost(line.module)]

    def is_lost(self, module: str) -> bool:
        """Whether it seems to be the authors' own, and never committed. A package of that name is a stranger's."""
        return looks_own(self.survey, module.partition(".")[0])

    def needed(self, experiments: Iterable[Experiment], unless: int = 0) -> dict[str, tuple[Module, Import]]:
        """Each distribution that they import, with the first place. `unless` leaves out those in such surroundings."""
        paths = {module.path for each in experiments for module in self.modules(each)}
        found: dict[str, tuple[Module, Import]] = {}
        for name, module, line in self._outside:
            if module.path in paths and not line.within & unless:
                found.setdefault(name, (module, line))
        return found

    def imported_by(self, plan: Plan) -> set[str]:
        return set(self.needed(plan.experiments))

    def is_unseeded(self, experiment: Experiment) -> bool:
        """Whether it seems to draw random numbers without a seed."""
        code = "".join(module.text for module in self.modules(experiment))
        draws = re.search(r"(?i)random|shuffle|torch|tensorflow|keras|KMeans|train_test_split|TSNE|MLP", code)
        return bool(draws) and not re.search(r"(?i)seed|random_state|(?:rng|Random(?:State)?)\([^)]", code)
