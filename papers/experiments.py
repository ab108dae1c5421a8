"""The commands that a plan runs, and the ways in which it varies them."""

from datetime import date
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from reproof.core.fields import Positive
from reproof.core.models import Model
from reproof.core.resources import Resources
from reproof.core.specs import without_secrets
from reproof.papers.fields import (
    DISTINCT,
    Command,
    Count,
    Grid,
    Identifier,
    InnerFolder,
    InnerPath,
    Name,
    Prose,
    Scope,
    Seeds,
    Text,
    Work,
)

Seconds = Annotated[Positive, Field(le=366 * 86400)]


class RunResources(Resources):
    """For each run. Unless `threads` is given, there is one for each whole CPU."""

    gpus_optional: bool = False
    """Run without GPUs on a cluster that has none."""

    @model_validator(mode="after")
    def _threads(self) -> Self:
        if "threads" not in self.model_fields_set:
            self.__dict__["threads"] = min(4096, max(1, int(self.cpus)))
            self.model_fields_set.add("threads")
        return self


class Need(Model):
    """A run gets the outputs of those runs of an earlier experiment that share its seed and settings."""

    experiment: Identifier
    """The earlier experiment."""
    into: InnerFolder = "."
    """The folder under which they appear. Placeholders are the earlier run's, as in "runs/{seed}"."""


def _need(value: Any) -> Any:
    return {"experiment": value} if isinstance(value, str) else value


class Smoke(Model):
    """A short run that must succeed before the experiment's own runs start. It never yields a score."""

    command: Command | None = None
    """By default, the experiment's."""
    settings: dict[Name, Text] = Field(default_factory=dict)
    """In place of the experiment's, such as {epochs: 1}."""
    timeout_seconds: Seconds = 300


class Experiment(Model):
    """One command, run for each setting of the grid and each seed. Paths start at the source's root."""

    id: Identifier
    """What claims call it."""
    description: Prose | None = None
    command: Command
    """The program and its arguments. {seed} and each setting's {name} are filled in."""
    workdir: InnerFolder = "."
    """The folder in which the command starts."""
    variables: Annotated[dict[Name, Text], AfterValidator(without_secrets)] = Field(default_factory=dict)
    """Environment variables. Placeholders are filled in."""
    environment: Identifier | None = None
    """One of `environments`. By default, `environment`."""
    seeds: Seeds = ()
    """One run for each. It is passed as {seed}, and in the variable REPROOF_SEED."""
    repeats: Count = 1
    """In place of `seeds`, for a program that is random and takes no seed."""
    settings: dict[Name, Text] = Field(default_factory=dict)
    """Placeholders with one value, which a smoke test or a robustness study can change."""
    grid: Grid = Field(default_factory=dict)
    """Placeholders with several values. Every combination is run."""
    data: tuple[Identifier, ...] | None = None
    """The `data` that it reads. By default, all."""
    needs: tuple[Annotated[Need, BeforeValidator(_need, json_schema_input_type=Need | str)], ...] = ()
    """Experiments whose outputs it reads."""
    outputs: Annotated[tuple[InnerPath, ...], Field(max_length=200)] = ()
    """Files, folders or patterns with *. They are removed from the run's private copy before it starts."""
    checkpoints: InnerPath | None = None
    """A folder that is saved while the run lasts, and put back if it must start again on another node."""
    required_lines: tuple[Annotated[Text, Field(min_length=1, max_length=1000)], ...] = ()
    """Texts that the run must print, to prove that the intended set-up ran. Placeholders are filled in."""
    smoke: Smoke | None = None
    scope: Scope = "full"
    """Whether this is the paper's experiment in `full`, a `subset` of it, or a `smoke` test, which yields no score."""
    work: Work | None = None
    """In place of the plan's."""
    timeout_seconds: Seconds = 3600
    """For each run."""
    estimated_seconds: Seconds | None = None
    """How long one run is expected to take."""
    resources: RunResources = Field(default_factory=RunResources)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.seeds and self.repeats > 1:
            raise ValueError("`seeds` and `repeats` are both given; keep one")
        if both := sorted(self.settings.keys() & self.grid.keys()):
            raise ValueError(f"{both[0]!r} is in both `settings` and `grid`; keep one")
        if taken := sorted({"seed", "repeat", "as_of", "x", "row", "column"} & {*self.settings, *self.grid}):
            raise ValueError(f"Reproof has its own use for the placeholder {taken[0]!r}; rename the setting")
        return self


class Study(Model):
    """Judge claims again under one kind of change: other `seeds`, other `settings`, or other `as_of` dates."""

    id: Identifier
    """What reports call it."""
    description: Prose | None = None
    claims: Annotated[tuple[Identifier, ...], Field(min_length=1), DISTINCT]
    """The claims to judge again."""
    seeds: Seeds = ()
    """In place of the experiments' own. They are judged together."""
    settings: Grid = Field(default_factory=dict)
    """Other values for the experiments' `settings`. Each combination is judged apart."""
    as_of: Annotated[tuple[date, ...], DISTINCT] = ()
    """Days as of which dependencies are resolved. Each is judged apart."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(map(bool, (self.seeds, self.settings, self.as_of))) != 1:
            raise ValueError("give exactly one of `seeds`, `settings` and `as_of`, so that a change has one cause")
        return self
