"""What an investigation is asked, beyond what it always does."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, TypedDict

from pydantic import Field

from reproof.core.documents import validate
from reproof.core.errors import InputError
from reproof.core.fields import WHOLE, Positive
from reproof.core.models import Model
from reproof.core.specs import Requirement, Variables
from reproof.workflows.texts import read_text

MAX_HYPOTHESES, MAX_REFERENCE_BYTES = 16, 1 << 17
Names = Annotated[tuple[Annotated[str, Field(min_length=1, max_length=1024)], ...], Field(max_length=MAX_HYPOTHESES)]


class ReferenceFunction(Model):
    """It takes the target's inputs, one at a time, and gives what the result should be."""

    code: Annotated[str, Field(max_length=MAX_REFERENCE_BYTES)]
    """The text of a Python file."""
    function: Annotated[str, Field(pattern=r"^[^\W\d]\w*$", max_length=256)]
    packages: Annotated[tuple[Requirement, ...], Field(max_length=64)] = ()
    """What it needs on top of the new environment, such as "mpmath"."""


class Questions(Model):
    witness: Annotated[int, Field(ge=1), WHOLE] = 1
    """Which of the bundle's witnesses and breaks, counted from 1."""
    hold: Names = ()
    """Packages to hold back in the new environment, each in an experiment of its own. "python" is the interpreter."""
    variables: Annotated[Variables, Field(max_length=MAX_HYPOTHESES)] = Field(default_factory=dict)
    """Variables to set on both sides, together in one experiment."""
    threads: Annotated[int, Field(ge=1, le=4096), WHOLE] | None = None
    """A thread count to try on both sides."""
    substitute: Names = ()
    """Checkpoints at which to give the new side the old value: a name, a variable, or FILE:LINE."""
    checkpoints: Names = ()
    """More checkpoints to show whether they differ or not: a variable, or FILE:LINE."""
    reference: ReferenceFunction | None = None
    only_asked: bool = False
    """Run the experiments that are asked for, and skip every other stage."""
    builds: Annotated[int, Field(ge=0, le=200), WHOLE] = 40
    """The most environments to build."""
    seconds: Annotated[Positive, Field(le=86_400)] = 600
    """The most time for loading and running code. Builds do not count."""


class Asked(TypedDict, total=False):
    """`Questions` as a caller gives them. `reference` is "FILE.py:FUNCTION", and `packages` are what it needs."""

    witness: int
    hold: Sequence[str]
    variables: Mapping[str, str]
    threads: int | None
    substitute: Sequence[str]
    checkpoints: Sequence[str]
    reference: str | None
    packages: Sequence[str]
    builds: int
    seconds: float


def ask(asked: Asked) -> Questions:
    """Raises InputError."""
    fields, packages = {name: value for name, value in asked.items() if name != "packages"}, asked.get("packages", ())
    if (reference := asked.get("reference")) is not None:
        file, _, function = reference.rpartition(":")
        if not file.endswith(".py") or not function.isidentifier():
            raise InputError(f'reference: {reference!r} names no function; write "file.py:function"')
        code = read_text(Path(file), MAX_REFERENCE_BYTES)
        fields["reference"] = {"code": code, "function": function, "packages": packages}
    elif packages:
        raise InputError("packages are installed only for a reference; name one, or leave them out")
    return validate(Questions, fields, "options")
