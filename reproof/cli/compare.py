"""The `compare` command."""

from pathlib import Path
from typing import Annotated

import typer

from reproof.cli.options import Contracts, Workers
from reproof.cli.places import in_session


def compare(
    contracts: Contracts,
    strategies: Annotated[str, typer.Option(metavar="A,B", help="Their names, with commas between.")] = "mixed,uniform",
    trials: Annotated[int, typer.Option(help="For each contract and strategy.")] = 20,
    evaluations: Annotated[int | None, typer.Option(help="For each trial, in place of the contract's budget.")] = None,
    seed: Annotated[int, typer.Option(help="That of the first trial. The others count on from it.")] = 0,
    seconds: Annotated[
        float | None, typer.Option(help="For each trial. By default the contract's, and one more for each evaluation.")
    ] = None,
    workers: Workers = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FOLDER", help="Where to put the tables and the report.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one line of JSON, and nothing else.")] = False,
) -> None:
    """Compare search strategies at an equal budget, over many seeds.

    Exits 0 if every trial ran, whatever it found; 2 for a wrong file or option; 3 if some could not run.
    """
    with in_session(as_json, workers) as (terminal, session):
        result = session.compare(
            contracts,
            strategies=[name.strip() for name in strategies.split(",")],
            trials=trials,
            evaluations=evaluations,
            seed=seed,
            seconds=seconds,
            output=output,
        )
        terminal.report(result)
    raise typer.Exit(result.exit_status)
