"""The arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

from reproof.core.errors import InputError

Contracts = Annotated[list[Path], typer.Argument(metavar="CONTRACT...", help="TOML, YAML or JSON files.")]
Bundle = Annotated[str, typer.Argument(help="The archive or URL that `run` printed, or the unpacked archive.")]
Json = Annotated[bool, typer.Option("--json", help="Print one line of JSON for each result, and nothing else.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same findings.")]
Strategy = Annotated[str, typer.Option(help="mixed, one of its families alone, an outside baseline or a plug-in.")]
Evaluations = Annotated[int | None, typer.Option(help="In place of the contract's budget.")]
Seconds = Annotated[float | None, typer.Option(help="In place of the contract's time limit.")]
Workers = Annotated[
    int | None, typer.Option(help="Pairs of environments. By default, as many as fit here, or one on a server.")
]
Exhaust = Annotated[bool, typer.Option("--exhaust", help="Spend the whole budget, and group witnesses.")]


def pairs(option: str, given: list[str] | None, form: str = "NAME=VALUE", last: bool = False) -> list[tuple[str, str]]:
    """The values of a repeated option, each split at its first `=`, or at its `last`."""
    parts = [each.rpartition("=") if last else each.partition("=") for each in given or ()]
    for name, equals, value in parts:
        if not equals:
            raise InputError(f"{option}: {(name + value)[:80]!r} has no `=`; write {form}")
    return [(name, value) for name, _, value in parts]
