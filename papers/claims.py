"""What a paper reports, where the plan finds the same quantity, and how the two are compared."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from reproof.core.fields import Real, Sha256
from reproof.core.models import Model
from reproof.papers.causes import Cause
from reproof.papers.checks import AnyCheck, Check, Curve, Digits, Table
from reproof.papers.extracts import Extract
from reproof.papers.fields import PLACEHOLDER, Count, Identifier, InnerPath, Name, Prose, Text, as_written
from reproof.papers.printed import Printed, checked_printed

MAX_CELLS = 2000
Kind = Literal["scalar", "curve", "table", "figure"]
Role = Literal["headline", "ablation", "baseline", "supporting"]
Statistic = Literal["mean", "median", "min", "max", "sd"]
_Bound = Annotated[Real | Identifier, Field(union_mode="left_to_right")]


class Spread(Model):
    value: Printed
    """What follows the ± sign."""
    kind: Literal["sd", "se", "ci95", "unknown"] = "unknown"
    """A standard deviation, a standard error, or half of a 95% confidence interval."""


class Conclusion(Model):
    """What the paper concludes from the number. If the number is off and this holds, the claim `deviates`."""

    statement: Prose
    """The conclusion in words."""
    above: _Bound | None = None
    """A number, or the id of a scalar claim whose measurement this one must exceed."""
    below: _Bound | None = None
    """The same, from the other side."""

    @model_validator(mode="before")
    @classmethod
    def _check(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("above") is None and given.get("below") is None:
            raise ValueError("a conclusion is tested; give `above`, `below` or both")
        return given

    @property
    def claims(self) -> tuple[str, ...]:
        return tuple(each for each in (self.above, self.below) if isinstance(each, str))


class ReportedFile(Model):
    path: InnerPath
    """From the source's root."""
    sha256: Sha256
    """As `sha256sum` prints it."""


def _reported(value: Any) -> Any:
    """Read here, so that a mistake is told once and not for each form that the value could have had."""
    if isinstance(value, dict):
        return {as_written(key): _reported(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_reported(inner) for inner in value]
    return checked_printed(text) if isinstance(text := as_written(value), str) else value


Reported = Printed | tuple[Printed, ...] | dict[str, Printed | dict[str, Printed]] | None


@dataclass(frozen=True)
class Cell:
    """One reported value. `place` fills the placeholders {x}, {row} and {column}."""

    label: str
    reported: str | None
    place: dict[str, str]


class Claim(Model):
    id: Identifier
    """What results call it."""
    statement: Prose | None = None
    """The claim in words."""
    paper_locator: Prose | None = None
    """Where it stands, such as "Table 1, row Method X"."""
    read_in: Literal["paper", "readme", "repository", "secondary", "unstated"] = "unstated"
    """Where the plan's author read the value."""
    role: Role = "supporting"
    kind: Kind = "scalar"
    """A `figure` is judged by a person."""
    reported_value: Annotated[Reported, BeforeValidator(_reported)] = None
    """As printed. A list for a curve; {row: value} or {row: {column: value}} for a table."""
    reported_file: ReportedFile | None = None
    """In place of `reported_value`: results that the authors shipped, which `extract` reads as it reads the run's."""
    reported_text: Prose | None = None
    """The paper's own words, such as "about half" or "p < 0.001"."""
    unit: Prose | None = None
    reported_spread: Spread | None = None
    reported_runs: Count | None = None
    """How many runs the paper's statistic is over."""
    noisy: bool = False
    """The value varies from run to run, so one run cannot refute it. A spread or several reported runs imply this."""
    statistic: Statistic = "mean"
    """What the paper reports of its runs. The check is applied to the same statistic of ours."""
    x: tuple[Printed, ...] = ()
    """A curve's position for each reported value."""
    x_label: Prose | None = None
    experiment: Identifier | None = None
    """The experiment that measures it."""
    setting: dict[Name, Text] = Field(default_factory=dict)
    """One value of each of the experiment's grid. A value may be "{x}", "{row}" or "{column}"."""
    extract: Extract | None = None
    """Where the value stands, such as {file: results.json, key: accuracy}."""
    extract_x: Extract | None = None
    """The measured curve's own positions. It is interpolated linearly at `x`, and never extrapolated."""
    suggested_check: AnyCheck = Digits(type="digits")
    """By default, agreement to the printed digits."""
    conclusion: Conclusion | None = None
    not_evaluable: Cause | None = None
    """In place of `experiment`: why the plan does not attempt this claim."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        value = self.reported_value
        forms: dict[Kind, tuple[type, str]] = {
            "scalar": (str, "one number"),
            "curve": (tuple, "a list of numbers"),
            "table": (dict, "{row: value} or {row: {column: value}}"),
            "figure": (type(None), "no `reported_value`"),
        }
        form, wanted = forms[self.kind]
        if value is not None and (not isinstance(value, form) or not self.cells):
            raise ValueError(f"a {self.kind} has {wanted}; change `kind` or `reported_value`")
        if len(self.cells) > MAX_CELLS:
            raise ValueError(f"more than {MAX_CELLS:,} values are reported; put them in a `reported_file`")
        return self

    @property
    def value_check(self) -> Check:
        """The check that each single value must pass."""
        check = self.suggested_check
        return check.each if isinstance(check, Curve | Table) else check

    @property
    def places(self) -> set[str]:
        """Which of {x}, {row} and {column} it uses."""
        texts = [*self.setting.values(), self.extract.model_dump_json() if self.extract else ""]
        return {name for text in texts for name in PLACEHOLDER.findall(text)} & {"x", "row", "column"}

    @property
    def cells_apart(self) -> bool:
        """Each cell is looked up by its own placeholders. Otherwise the values are taken in order."""
        return bool(self.places)

    @property
    def cells(self) -> list[Cell]:
        """Those of a `reported_file` are not known until it is read."""
        value = self.reported_value
        if isinstance(value, tuple):
            if len(self.x) == len(value):
                return [Cell(x, y, {"x": x}) for x, y in zip(self.x, value, strict=True)]
            return [Cell(str(number), y, {}) for number, y in enumerate(value, 1)]
        if not isinstance(value, dict):
            return [Cell("", value, {})]
        cells = []
        for row, inner in value.items():
            if isinstance(inner, str):
                cells.append(Cell(row, inner, {"row": row}))
            else:
                cells += [Cell(f"{row}, {name}", each, {"row": row, "column": name}) for name, each in inner.items()]
        return cells
