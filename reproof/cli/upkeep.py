"""The `prune`, `backup` and `restore` commands."""

import os
from pathlib import Path
from typing import Annotated

import typer

from reproof.cli.options import Json
from reproof.core.errors import InputError

app = typer.Typer()


@app.command()
def prune(
    days: Annotated[float, typer.Option(min=0, help="Keep what was used within so many days.")] = 30,
    evidence: Annotated[
        bool, typer.Option("--evidence", help="Also delete older campaigns, their bundles and reports, for good.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be removed.")] = False,
    as_json: Json = False,
) -> None:
    """Remove images and caches that have gone unused. They are made again when they are needed."""
    from reproof.cli.terminal import Terminal
    from reproof.cluster.upkeep import pruning

    _require_local()
    with Terminal(as_json) as terminal:
        terminal.record(pruning.prune(days, evidence=evidence, dry_run=dry_run), str)


@app.command()
def backup(file: Annotated[Path, typer.Argument(help="A new ZIP file.")], as_json: Json = False) -> None:
    """Copy the ledger, the evidence and the reports into one file. A server may be running."""
    from reproof.cli.terminal import Terminal
    from reproof.cluster.upkeep import backups

    _require_local()
    with Terminal(as_json) as terminal:
        terminal.record(backups.back_up(file), lambda made: f"{file} holds {made}")


@app.command()
def restore(file: Annotated[Path, typer.Argument(help="What `backup` wrote.")], as_json: Json = False) -> None:
    """Fill an empty data folder, or an empty Redis and a store, from a backup."""
    from reproof.cli.terminal import Terminal
    from reproof.cluster.upkeep import backups

    _require_local()
    with Terminal(as_json) as terminal:
        terminal.record(backups.restore(file), lambda made: f"Restored {made}")


def _require_local() -> None:
    if os.environ.get("REPROOF_URL"):
        raise InputError("REPROOF_URL is set, but this works where the data is; run it on that machine, or unset it")
