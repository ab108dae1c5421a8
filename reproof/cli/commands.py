"""The commands and their options."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reproof.core.errors import InputError, StageError

if TYPE_CHECKING:
    from reproof.cluster.sessions import Session
    from reproof.search.contracts.loading import LoadedContract

app = typer.Typer(
    help="Find out by execution whether a computed result still holds.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
Contracts = Annotated[list[Path], typer.Argument(metavar="CONTRACT...", help="TOML, YAML or JSON files.")]
Json = Annotated[bool, typer.Option("--json", help="Print one line of JSON for each file, and nothing else.")]


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"reproof {version('reproof')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def _load_all(session: "Session", paths: list[Path]) -> "list[LoadedContract]":
    """Every file is checked before anything starts."""
    loaded, errors = [], []
    for path in paths:
        try:
            loaded.append(session.load(path))
        except InputError as error:
            errors.append(str(error))
    if errors:
        raise InputError("\n".join(errors))
    return loaded


@app.command()
def run(
    contracts: Contracts,
    seed: Annotated[int, typer.Option(help="The same seed gives the same findings.")] = 0,
    strategy: Annotated[str, typer.Option(help="mixed, boundary, structure, climbing or uniform.")] = "mixed",
    evaluations: Annotated[int | None, typer.Option(help="In place of the contract's budget.")] = None,
    seconds: Annotated[float | None, typer.Option(help="In place of the contract's time limit.")] = None,
    workers: Annotated[int | None, typer.Option(help="Pairs of environments. By default, as many as fit.")] = None,
    exhaust: Annotated[bool, typer.Option("--exhaust", help="Spend the whole budget, and group witnesses.")] = False,
    as_json: Json = False,
) -> None:
    """Search for a valid input whose outcome differs between two environments.

    Exits 0 for no_witness, 1 for witness or break, 2 for a wrong file or option, 3 for unstable or incomplete.
    """
    from reproof.cli.terminal import Terminal
    from reproof.cluster.sessions import Cancelled, Session

    status = 0
    with Terminal(as_json) as terminal, Session(workers, progress=terminal.progress) as session:
        for contract in _load_all(session, contracts):
            try:
                result = session.run(
                    contract, seed=seed, strategy=strategy, evaluations=evaluations, seconds=seconds, exhaust=exhaust
                )
            except Cancelled as cancelled:
                terminal.show(cancelled.result)
                raise typer.Exit(cancelled.result.verdict.exit_status) from None
            terminal.show(result)
            status = max(status, result.verdict.exit_status)
    raise typer.Exit(status)


@app.command()
def replay(
    bundle: Annotated[Path, typer.Argument(help="The archive that `run` wrote, or its unpacked folder.")],
    digest: Annotated[
        str | None, typer.Option(help="The digest it must have. By default, the one in its name.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Check a bundle's digests, rebuild its environments, and run the code in it again.

    Exits 0 if what was recorded recurs, 1 if not, 2 if the bundle was changed, 3 if it could not be run.
    """
    from reproof.cli.terminal import Terminal
    from reproof.cluster.sessions import Session

    with Terminal(as_json) as terminal, Session(progress=terminal.progress) as session:
        terminal.show(result := session.replay(bundle, digest=digest))
    raise typer.Exit(result.exit_status)


@app.command()
def build(
    contracts: Contracts,
    refresh: Annotated[bool, typer.Option("--refresh", help="Resolve unpinned packages again.")] = False,
) -> None:
    """Build the environments, so that a later run needs no network."""
    from reproof.cli.terminal import Terminal
    from reproof.cluster.attempts import Progress
    from reproof.cluster.sessions import Session

    status = 0
    with Terminal(as_json=False) as terminal, Session() as session:
        for loaded in _load_all(session, contracts):
            terminal.progress(Progress(name := loaded.contract.name, "build"))
            try:
                for side, lock in session.build(loaded, refresh=refresh).items():
                    terminal.say(f"{name}: {side}: Python {lock.python}, lock {lock.digest[:12]}")
            except StageError as error:
                terminal.say(f"{name}: {error.cause}", error=True)
                status = 3
    raise typer.Exit(status)


@app.command()
def init(
    target: Annotated[str, typer.Argument(metavar="FILE.py:FUNCTION", help="Or package.module:function.")],
    output: Annotated[str, typer.Option("--output", "-o", help="A new .toml file, or - to print.")] = "contract.toml",
) -> None:
    """Draft a contract from a function's type annotations. The function is read, never run."""
    from reproof.search.contracts.drafts import draft_text, write_draft

    if output == "-":
        typer.echo(draft_text(target).encode(), nl=False)
    else:
        typer.echo(write_draft(target, Path(output)))


@app.command()
def schema() -> None:
    """Print the JSON Schema of a contract."""
    from reproof.search.contracts.model import json_schema

    print(json.dumps(json_schema(), indent=2))
