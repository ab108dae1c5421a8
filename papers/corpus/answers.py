"""What the corpus answers with."""

from typing import Literal

from reproof.core.models import Model
from reproof.core.text import counted, printable
from reproof.papers.corpus.manifests import Coverage

Cell = bool | int | float | str | None


class Answer(Model):
    format: Literal[1] = 1
    question: str | None = None
    """The name of a standing question. Null for SQL."""
    description: str | None = None
    columns: tuple[str, ...]
    rows: tuple[tuple[Cell, ...], ...]
    truncated: bool = False
    """There were more rows than an answer may hold."""
    coverage: Coverage

    @property
    def records(self) -> list[dict[str, Cell]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    def __str__(self) -> str:
        shown = [[self.shown(cell) for cell in row] for row in (self.columns, *self.rows)]
        widths = [min(60, max(map(len, column))) for column in zip(*shown, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in shown]
        heading = [f"{self.question}: {self.description}"] if self.question else []
        ending = [f"Only the first {len(self.rows):,} rows are shown."] * self.truncated + ["No rows."] * (
            not self.rows
        )
        return "\n".join([*heading, *lines, *ending])

    def shown(self, cell: Cell) -> str:
        if isinstance(cell, float) and self.question:
            return f"{cell:.3g}"
        return "-" if cell is None else printable(str(cell), one_line=True)


def coverage_line(coverage: Coverage) -> str:
    left_out = {"not verified": coverage.unverified, "whose evidence is lost or changed": coverage.unreadable}
    others = " and ".join(f"{number:,} {why}" for why, number in left_out.items() if number)
    held = f"The corpus holds {counted(coverage.verified, 'verified result')}, superseded ones included."
    return f"{held} It leaves out {others}." if others else held
