"""The result of an investigation, as every interface gives it."""

from typing import Any, Literal

from pydantic import Field

from reproof.core.models import Model
from reproof.search.reports import Case, Report
from reproof.search.verdicts import Verdict
from reproof.workflows.bench import Effort

Answer = Literal["old", "new", "other", "skipped"]
"""Whose outcome an environment gave on the witness. It is skipped if it cannot be installed, or fails in a new way."""


class Stage(Model):
    status: Literal["done", "incomplete", "skipped"] = "done"
    """A stage is skipped if it was not asked for, or does not apply."""
    summary: str


class Change(Model):
    """One way in which the two environments differ."""

    name: str
    """A package's, "python", a variable's with `$` before it, "(resources)" or "(environment)"."""
    kind: Literal["package", "interpreter", "conda", "variable", "resources", "environment"]
    old: str | None
    new: str | None
    public: bool = False
    """Whether its name is known to be that of something published."""


class Probe(Model):
    """The old environment with some of the changes."""

    changes: tuple[str, ...]
    release: str | None = None
    """The one that stood in for a change's new version, such as "numpy 2.0.0"."""
    answer: Answer
    detail: str
    """The result, or why it was skipped."""


class Culprit(Change):
    first_release: str | None = None
    """Going from the old version to the new, the first that gave the change."""
    previous_release: str | None = None
    """The last before it that did not."""
    skipped_releases: tuple[str, ...] = ()
    """Those between the two that could not be tried. One of them may be the true first."""
    changed_again: bool = False
    """The first release gave neither the old outcome nor the new one, so a later one changed it again."""
    note: str | None = None
    """Why there is no first release."""


class Blame(Stage):
    culprits: tuple[Culprit, ...] = ()
    """Together they turn the old outcome into the new, and without any one of them it does not come."""
    companions: tuple[str, ...] = ()
    """Changes without which those cannot be installed or run, and which so could not be ruled out."""
    probes: tuple[Probe, ...] = ()
    builds: int = 0
    """For the culprits and their releases."""


class StepValue(Model):
    text: str
    """Cut short if it is long. Whole numbers have no decimal point."""
    dtype: str
    shape: tuple[int, ...]


class Checkpoint(Model):
    """One evaluation of one expression, on both sides. A side that did not come to it has None."""

    step: int
    file: str
    line: int
    expression: str
    name: str | None
    """That of its comment, or else of the variable that it is assigned to."""
    visit: int
    """How often the expression has been evaluated, this time included."""
    old: StepValue | None
    new: StepValue | None
    differs: tuple[Literal["value", "dtype", "shape", "reached"], ...]
    site: str
    """Tells the expression from others on its line."""


class Checkpoints(Stage):
    first: Checkpoint | None = None
    table: tuple[Checkpoint, ...] = ()
    """The steps around the first that differs, and the named ones."""
    steps: tuple[int, int] = (0, 0)
    """How many each side made."""
    varying: tuple[str, ...] = ()
    """Each FILE:LINE with a value that varies between two runs of one side, such as a time. Those are passed over."""


class Intervention(Model):
    kind: Literal["hold", "variables", "threads", "substitute"]
    description: str
    asked: bool
    """If not, it follows from blame or the checkpoints."""
    gone: bool | None
    """Whether the two sides then agree. None if the experiment could not tell, and `cause` says why."""
    cause: str | None = None
    treated: Case | None = None
    control: Case | None = None
    """The same two sides without the intervention, also in fresh processes."""


class Interventions(Stage):
    experiments: tuple[Intervention, ...] = ()


class Point(Model):
    x: float
    old: float | str | None
    new: float | str | None
    """None where it gave no value to plot."""
    changed: bool


class Surroundings(Stage):
    """Both sides while one number of the witness moves and the rest stay."""

    input: str = ""
    at: float = 0.0
    measure: str = ""
    has_threshold: bool = False
    """Then the points are margins, and the threshold is at zero."""
    near: tuple[Point, ...] = ()
    wide: tuple[Point, ...] = ()


class Reference(Stage):
    value: Any = None
    outcome: Any = None
    """Under a decision, its answer."""
    old_distance: float | None = None
    new_distance: float | None = None
    """Of the element that is furthest off. Infinite if that has no size, as between two texts."""
    nearer: Literal["old", "new", "neither"] | None = None
    agrees_with: Literal["old", "new", "both", "neither"] | None = None
    """Whose outcome it has, by the contract's rule."""


class Holdouts(Stage):
    digest: str | None = None
    count: int = 0


class Investigation(Report):
    format: Literal[1] = 1
    name: str
    digest: str
    """The bundle's."""
    verdict: Verdict
    rule: str
    witness: Case
    """As it recurred here, or else as it was recorded."""
    recurred: bool
    summary: str
    changes: tuple[Change, ...]
    blame: Blame
    checkpoints: Checkpoints
    interventions: Interventions
    reference: Reference
    surroundings: Surroundings
    holdouts: Holdouts
    spent: Effort
    reserved: Effort
    files: dict[str, str] = Field(default_factory=dict)
    """Where `report.html` and `investigation.json` are."""

    @property
    def stages(self) -> dict[str, Stage]:
        return {name: value for name, value in self if isinstance(value, Stage)}

    @property
    def exit_status(self) -> int:
        return 3 if any(stage.status == "incomplete" for stage in self.stages.values()) else 0

    def __str__(self) -> str:
        from reproof.workflows.investigation.wording import as_text

        return as_text(self)
