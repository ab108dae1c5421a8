"""Run the witness under the tracer, and read what it recorded."""

import posixpath
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from reproof.core.documents import suggest
from reproof.core.errors import StageError
from reproof.core.models import Model
from reproof.core.programs import Function
from reproof.core.protocols import SIDES, Setup
from reproof.core.results import Results
from reproof.search.cases import error_of
from reproof.workflows.investigation import tracer
from reproof.workflows.investigation.inquiries import Inquiry

_TRACER = Function(module="_reproof_tracer", function="instrument", file=".reproof/tracer.py")
# A traced call is slower by far more than this, but most calls are far within their limit.
_PATIENCE = 6


class Step(NamedTuple):
    number: int
    site: str
    visit: int
    facts: tuple[str, str, tuple[int, ...]] | None
    """The digest of its value, its dtype and its shape. None for what cannot be compared, such as a generator."""
    shown: tuple[str, str] | None
    """Its text and its dtype."""


class Site(Model):
    file: str
    line: int
    expression: str
    variable: str | None
    label: str | None
    whole: bool
    """Whether it is the value of its statement, and not a part."""
    replaceable: bool


class Trace(Model):
    count: int
    digests: list[str]
    """One for each window of steps."""
    steps: list[Step]
    """Those of the window that was asked for."""
    last: list[Step]
    """The last visit to each site."""
    sites: dict[str, Site]
    sums: dict[str, int]
    """For each site, a checksum of all its values."""
    captured: dict[str, list[Any] | str]
    """For each site that was asked for, its values, or why they cannot be carried."""

    def find(self, name: str) -> list[str]:
        """The sites of a label, a variable or FILE:LINE. Raises StageError if the witness comes to none."""
        file, _, line = name.replace("\\", "/").rpartition(":")
        on_line = [
            key
            for key, site in self.sites.items()
            if str(site.line) == line and f"/{site.file}".endswith("/" + posixpath.normpath(file))
        ]
        found = [key for key, site in self.sites.items() if site.label == name]
        found = found or [key for key, site in self.sites.items() if site.variable == name and site.whole]
        if found := found or [key for key in on_line if self.sites[key].whole] or on_line[-1:]:
            return found
        names = {each for site in self.sites.values() if (each := site.label or site.variable)}
        fix = "give a line that computes something" if file or not names else suggest(name, sorted(names))
        raise StageError("checkpoints", f"the witness comes to no checkpoint {name!r}; {fix}")


def traced(
    inquiry: Inquiry,
    side: str,
    *,
    window: int = 0,
    capture: Sequence[str] = (),
    substitute: Mapping[str, Any] = {},
    ignore: Collection[str] = (),
) -> Setup:
    subject = inquiry.subject
    program = subject.search.program(side)
    source, digest = program.source, inquiry.bench.lab.blobs.add_file(Path(tracer.__file__))
    # Steps can be matched only in code that is the same on both sides.
    old, new = ({(p.name, p.blob) for p in subject.locks[s].packages if p.tree} for s in SIDES)
    settings = {
        "files": {name: posixpath.relpath(name, source.folder) for name in source.files if name.endswith(".py")},
        "projects": sorted(name for name, _ in old & new),
        "vectorised": program.vectorised,
        "window": window,
        "capture": list(capture),
        "substitute": dict(substitute),
        "ignore": sorted(ignore),
    }
    return subject.setup(
        side,
        source=source.model_copy(update={"files": source.files | {_TRACER.file: digest}, "valid": None}),
        call_seconds=_PATIENCE * program.call_seconds,
        wrapper=_TRACER,
        wrapper_settings=settings,
    )


def trace(inquiry: Inquiry, **settings: Any) -> tuple[tuple[Results, Results], list[Trace]]:
    """Each side's result and trace. Raises StageError unless the witness recurs under the tracer."""
    results = inquiry.run(*(traced(inquiry, side, **settings) for side in SIDES))
    traces = []
    for side, result, record in zip(SIDES, results, inquiry.again(), strict=True):
        if inquiry.answer(result) != side:
            how = f" ({error})" if (error := error_of(result)) else ""
            raise StageError("checkpoints", f"the {side} side gives another outcome while it is traced{how}")
        if error := error_of(record):
            raise StageError("checkpoints", f"the {side} side left no trace: {error}")
        try:
            traces.append(found := Trace.model_validate_json(str(record.value(0))))
            whole = all(step.site in found.sites for step in (*found.steps, *found.last))
        except ValidationError:
            whole = False
        if not whole:
            raise StageError("checkpoints", f"the {side} side's trace cannot be read")
    return results, traces
