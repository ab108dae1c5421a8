"""What a review is asked."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Annotated, TypedDict

from pydantic import AfterValidator, Field

from reproof.core.fields import WHOLE, Positive
from reproof.core.models import Model
from reproof.core.programs import InnerPath
from reproof.core.specs import Requirement


def _arguments(text: str) -> str:
    shlex.split(text)
    return text


class ReviewOptions(Model):
    upgrade: Annotated[tuple[Requirement, ...], Field(max_length=100)] = ()
    """Packages to try a release of, on top of the base."""
    file: Annotated[InnerPath, Field(max_length=1024)] | None = None
    """The dependency file, from the project's folder. By default, it is looked for."""
    python: Annotated[str, Field(pattern=r"^3\.[0-9]{1,3}$")] | None = None
    suite: bool | None = None
    """By default the suite runs only if there is no contract."""
    pytest: Annotated[str, Field(max_length=16_384), AfterValidator(_arguments)] = ""
    seconds: Positive = 1800
    """For each run of the suite."""
    drafts: Annotated[int, Field(ge=0, le=200), WHOLE] = 8
    builds: Annotated[int, Field(ge=0, le=200), WHOLE] = 12


class Command(ReviewOptions):
    """With what chooses the commits."""

    base: str | None = None
    head: str | None = None
    budget: dict[str, int | float] | None = None
    """For a server, which checks it."""
    approve: Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")] | None = None


class Asked(TypedDict, total=False):
    """`Command` as a caller gives them."""

    base: str | None
    head: str | None
    upgrade: Sequence[str]
    file: str | None
    python: str | None
    suite: bool | None
    pytest: str
    seconds: float
    drafts: int
    builds: int
    budget: Mapping[str, float] | None
    approve: str | None
