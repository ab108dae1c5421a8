"""The commands and their options."""

import json
from pathlib import Path
from typing import Annotated

import typer

from reproof.cli import (
    artifact,
    assistant,
    audit,
    campaigns,
    connections,
    corpus,
    discover,
    node,
    plans,
    results,
    upkeep,
)
from reproof.cli.compare import compare
from reproof.cli.doctor import doctor
from reproof.cli.investigate import investigate, share, verify
from reproof.cli.options import Bundle, Contracts, Evaluations, Exhaust, Json, Seconds, Seed, Strategy, Workers
from reproof.cli.places import in_session
from reproof.cli.reproduce import reproduce
from reproof.cli.review import review
from reproof.cli.serve import serve
from reproof.core.errors import StageError

app = typer.Typer(
    help="Find out by execution whether a computed result still holds.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(campaigns.app)
app.add_typer(plans.app, name="plan")
app.add_typer(node.app)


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


@app.command()
def run(
    contracts: Contracts,
    seed: Seed = 0,
    strategy: Strategy = "mixed",
    evaluations: Evaluations = None,
    seconds: Seconds = None,
    workers: Workers = None,
    exhaust: Exhaust = False,
    as_json: Json = False,
) -> None:
    """Search for a valid input whose outcome differs between two environments.

    Exits 0 for no_witness, 1 for witness or break, 2 for a wrong file or option, 3 for unstable or incomplete.
    """
    from reproof.cluster.sessions import Cancelled

    status = 0
    with in_session(as_json, workers) as (terminal, session):
        try:
            for result in session.run_all(
                contracts, seed=seed, strategy=strategy, evaluations=evaluations, seconds=seconds, exhaust=exhaust
            ):
                terminal.show(result)
                status = max(status, result.verdict.exit_status)
        except Cancelled as cancelled:
            terminal.show(cancelled.result)
            status = cancelled.result.verdict.exit_status
    raise typer.Exit(status)


@app.command()
def replay(
    bundle: Bundle,
    digest: Annotated[
        str | None, typer.Option(help="The digest it must have. By default, the one in its name.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Check a bundle's digests, rebuild its environments, and run the code in it again.

    Exits 0 if what was recorded recurs, 1 if not, 2 if the bundle was changed, 3 if it could not be run.
    """
    with in_session(as_json) as (terminal, session):
        terminal.show(result := session.replay(bundle, digest=digest))
    raise typer.Exit(result.exit_status)


@app.command()
def build(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Contracts or plans.")],
    refresh: Annotated[bool, typer.Option("--refresh", help="Resolve unpinned packages again.")] = False,
) -> None:
    """Build the environments, and fetch a plan's source and data, so that a later run needs no network."""
    from reproof.cluster.reproductions.recognition import is_about_a_paper

    papers = list(filter(is_about_a_paper, files))
    contracts, status = [file for file in files if file not in papers], 0
    with in_session(as_json=False) as (terminal, session):
        for name, built in session.build_all(contracts, refresh) if contracts else ():
            if isinstance(built, StageError):
                terminal.notice(f"{name}: {built.cause}")
                status = 3
            else:
                for side, lock in built.locks.items():
                    terminal.say(f"{name}: {side}: Python {lock.python}, lock {lock.digest[:12]}")
        for name, cause in session.build_plans(papers, refresh) if papers else ():
            (terminal.notice if cause else terminal.say)(f"{name}: {cause or 'ready'}")
            status = 3 if cause else status
    raise typer.Exit(status)


app.command()(investigate)
app.command()(verify)
app.command()(share)
app.command()(compare)
app.command()(reproduce)
app.command()(review)
app.add_typer(connections.app, name="connections")
app.add_typer(results.app, name="results")
app.add_typer(corpus.app, name="corpus")
app.command()(discover.discover)
app.add_typer(discover.app, name="candidates")
app.add_typer(audit.app, name="audit")
app.add_typer(artifact.app, name="artifact")
app.add_typer(assistant.app, name="assistant")
app.command()(serve)
app.command()(doctor)
app.add_typer(upkeep.app)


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
