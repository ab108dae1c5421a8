"""`reproof review`."""

from pathlib import Path
from typing import Annotated

import typer

from reproof.cli.options import Json, pairs
from reproof.cli.places import in_session
from reproof.core.errors import InputError

File = Annotated[str | None, typer.Option(help="The dependency file. By default, it is looked for.")]
Python = Annotated[str | None, typer.Option(help="Such as 3.12, in place of what the project names.")]
Suite = Annotated[bool | None, typer.Option(help="Whether to record the tests. By default, if there is no contract.")]
Pytest = Annotated[str, typer.Option(metavar="ARGUMENTS", help='For pytest, such as "tests/unit -k fit".')]
Seconds = Annotated[float, typer.Option(help="The limit for each run of the suite.")]
Budget = Annotated[
    list[str] | None,
    typer.Option(metavar="UNIT=N", help="On a server, the most evaluations, cpu_seconds or gpu_seconds of a review."),
]


def amounts(given: list[str] | None) -> dict[str, float] | None:
    try:
        return {unit: int(amount) for unit, amount in pairs("--budget", given, "UNIT=N")} or None
    except ValueError:
        raise InputError("--budget: write a unit and a whole number, as in cpu_seconds=7200") from None


def review(
    repository: Annotated[
        str, typer.Argument(metavar="[REPO]", help="The project's folder, or the URL of a pull or merge request.")
    ] = ".",
    base: Annotated[str | None, typer.Option(metavar="REV", help="The commit before the change.")] = None,
    head: Annotated[str | None, typer.Option(metavar="REV", help="The commit after it. By default, HEAD.")] = None,
    upgrade: Annotated[
        list[str] | None, typer.Option(metavar="PACKAGE", help="Try its newest release, or one such as numpy==2.2.6.")
    ] = None,
    file: File = None,
    python: Python = None,
    suite: Suite = None,
    pytest: Pytest = "",
    seconds: Seconds = 1800,
    drafts: Annotated[int, typer.Option(help="How many of the draft contracts to search.")] = 8,
    builds: Annotated[int, typer.Option(help="The most environments to build for each blame.")] = 12,
    budget: Budget = None,
    approve: Annotated[str | None, typer.Option(metavar="COMMIT", help="Run this commit of a fork's request.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A folder for Markdown, JSON, JUnit, SARIF and the drafts.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Find the results that a dependency change in a git repository moves.

    Exits 0 if none is found, 1 for a change or a break, 2 for a wrong option, 3 if it could not run or finish.
    """
    with in_session(as_json) as (terminal, session):
        result = session.review(
            repository,
            output=output,
            base=base,
            head=head,
            upgrade=upgrade or (),
            file=file,
            python=python,
            suite=suite,
            pytest=pytest,
            seconds=seconds,
            drafts=drafts,
            builds=builds,
            budget=amounts(budget),
            approve=approve,
        )
        terminal.report(result)
    raise typer.Exit(result.exit_status)
