"""The commands that examine a bundle: `investigate`, `verify` and `share`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reproof.cli.options import Bundle, Json, pairs
from reproof.cli.places import in_session

if TYPE_CHECKING:
    from reproof.api.local import LocalSession
    from reproof.api.remote import RemoteSession
    from reproof.workflows.investigation.results import Investigation
    from reproof.workflows.repairs.results import Verification

Many = list[str] | None
_CHECKPOINT = "NAME|FILE:LINE"


def _examine(as_json: bool, work: "Callable[[LocalSession | RemoteSession], Investigation | Verification]") -> None:
    with in_session(as_json) as (terminal, session):
        result = work(session)
        terminal.report(result)
    raise typer.Exit(result.exit_status)


def investigate(
    bundle: Bundle,
    witness: Annotated[int, typer.Option(help="Which of the bundle's findings, counted from 1.")] = 1,
    hold: Annotated[Many, typer.Option(metavar="PACKAGE", help="Try the new environment with this held back.")] = None,
    settings: Annotated[Many, typer.Option("--set", metavar="NAME=VALUE", help="Try both sides with this set.")] = None,
    threads: Annotated[int | None, typer.Option(help="Try both sides with this many threads.")] = None,
    substitute: Annotated[Many, typer.Option(metavar=_CHECKPOINT, help="Try the new side with the old value.")] = None,
    checkpoint: Annotated[Many, typer.Option(metavar=_CHECKPOINT, help="Show this value on both sides.")] = None,
    reference: Annotated[
        str | None, typer.Option(metavar="FILE.py:FUNCTION", help="What the result should be.")
    ] = None,
    packages: Annotated[Many, typer.Option("--with", metavar="PACKAGE", help="What the reference needs.")] = None,
    builds: Annotated[int, typer.Option(help="The most environments to build.")] = 40,
    seconds: Annotated[float, typer.Option(help="The most time for running code. Builds do not count.")] = 600,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FOLDER", help="For the report.")] = None,
    as_json: Json = False,
) -> None:
    """Find which package, which release and which line cause a witness, and test hypotheses about it.

    This runs the code in the bundle. Exits 0 if every stage finished, 2 for a wrong file or option, and 3 if not.
    """
    from reproof.workflows.investigation.questions import Asked

    asked = Asked(
        reference=reference,
        packages=packages or (),
        witness=witness,
        hold=hold or (),
        variables=dict(pairs("--set", settings)),
        threads=threads,
        substitute=substitute or (),
        checkpoints=checkpoint or (),
        builds=builds,
        seconds=seconds,
    )
    _examine(as_json, lambda session: session.investigate(bundle, output=output, **asked))


def verify(
    bundle: Bundle,
    patch: Annotated[Path, typer.Argument(help="A unified diff of the source that was searched.")],
    seconds: Annotated[float | None, typer.Option(help="The most time for running code.")] = None,
    as_json: Json = False,
) -> None:
    """Check that a patch makes the new environment give the old results: on the witnesses, holdouts and a new search.

    Exits 0 if it is accepted, 1 if it is rejected, 2 for a wrong file or option, 3 if a check could not finish.
    """
    _examine(as_json, lambda session: session.verify(bundle, patch, seconds=seconds))


def share(
    source: Annotated[str, typer.Argument(metavar="BUNDLE|INVESTIGATION", help="A file, a folder or a URL.")],
    inputs: Annotated[bool, typer.Option("--inputs", help="Include the inputs, and results that are numbers.")] = False,
    public: Annotated[Many, typer.Option(metavar="PACKAGE", help="Name this one, wherever it came from.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="An .html, .json or .txt file to write.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write a redacted report, without source, paths, private names or inputs. It cannot be replayed."""
    from reproof.cli.terminal import Terminal
    from reproof.functions import share

    report = share(source, inputs=inputs, public=public or (), output=output)
    with Terminal(as_json) as terminal:
        terminal.report(report)
