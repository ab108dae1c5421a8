"""`reproof artifact`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from reproof.cli.options import Json


class _MakeByDefault(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        is_source = args and args[0] not in (*self.commands, *ctx.help_option_names)
        return super().parse_args(ctx, ["make", *args] if is_source else args)


app = typer.Typer(
    cls=_MakeByDefault,
    no_args_is_help=True,
    help="Package a repository so that the next person can run it. With a folder or a URL, it does `make`.",
)

Source = Annotated[str, typer.Argument(metavar="FOLDER|URL", help="The repository.")]
Revision = Annotated[str | None, typer.Option(metavar="REV", help="A commit, in place of the files as they are.")]
Paper = Annotated[Path | None, typer.Option(metavar="PDF", help="Its set-up wins over the code's.")]
Seconds = Annotated[float, typer.Option(help="The limit for each scored run.")]
Sandbox = Annotated[bool, typer.Option(help="Without one, the code runs as you, with your files and your network.")]


@app.command()
def make(
    source: Source,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="A new folder for the artifact.")],
    revision: Revision = None,
    paper: Paper = None,
    plan: Annotated[Path | None, typer.Option(metavar="FILE", help="A plan, in place of the drafted one.")] = None,
    amend: Annotated[Path | None, typer.Option(metavar="FILE", help="Patches, pins and ambiguities to add.")] = None,
    include: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="Data in the folder that git does not list. Repeatable.")
    ] = None,
    seconds: Seconds = 1800,
    smoke_seconds: Annotated[float, typer.Option(help="The limit for each smoke test.")] = 60,
    repairs: Annotated[int, typer.Option(min=0, help="The most repairs to try.")] = 12,
    smoke_only: Annotated[bool, typer.Option("--smoke-only", help="Make no scored run.")] = False,
    sandbox: Sandbox = True,
    as_json: Json = False,
) -> None:
    """Draft and freeze a plan, find an environment, run the tasks in a sandbox, and write the artifact.

    Exits 0 if every task runs and no number is off; 1 if a number is off; 2 for a wrong file or option; 3 if a task is
    blocked or a check failed. Only the verdict `reproduced` says that a result was reproduced.
    """
    from reproof.cli.terminal import Terminal
    from reproof.cluster.artifacts import local

    with Terminal(as_json) as terminal:
        artifact = local.make_artifact(
            source,
            output,
            revision=revision,
            paper=paper,
            plan=plan,
            amend=amend,
            include=include or (),
            seconds=seconds,
            smoke_seconds=smoke_seconds,
            repairs=repairs,
            smoke_only=smoke_only,
            sandbox=sandbox,
            say=terminal.notice,
        )
        terminal.record(artifact, str)
    raise typer.Exit(artifact.exit_status)


@app.command()
def draft(source: Source, revision: Revision = None, paper: Paper = None) -> None:
    """Print the plan that would be drafted, to edit and give to --plan. Nothing is built or run."""
    from reproof.cluster.artifacts import local

    typer.echo(local.draft(source, revision=revision, paper=paper), nl=False)


@app.command()
def verify(
    folder: Annotated[Path, typer.Argument(help="An artifact.")],
    seconds: Seconds = 1800,
    sandbox: Sandbox = True,
    as_json: Json = False,
) -> None:
    """Trace each number to its file, rebuild in a clean shell, and run every smoke test and one scored run.

    Exits 0 if the artifact is what its record says; 1 if a check failed; 2 if the folder is no artifact.
    """
    from reproof.cli.terminal import Terminal
    from reproof.cluster.artifacts import local

    with Terminal(as_json) as terminal:
        result = local.verify_artifact(folder, seconds=seconds, sandbox=sandbox, say=terminal.notice)
        terminal.record(result, str)
    raise typer.Exit(result.exit_status)
