"""`reproof assistant`: a language model's notes."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reproof.cli.options import Bundle, Json
from reproof.cli.outputs import notice
from reproof.core.text import printable

if TYPE_CHECKING:
    from reproof.api.assistant import Assistant
    from reproof.workflows.assistant.notes import Note, Step

app = typer.Typer(help="Ask a language model. Its words are kept apart from measurements.", no_args_is_help=True)

_SLOW = ("investigate", "hold_back", "use_old_value", "set_variable", "use_threads", "repair")
Question = Annotated[str | None, typer.Option("--ask", metavar="QUESTION", help="It is sent as you write it.")]
SendSource = Annotated[bool, typer.Option("--send-source", help="Let the model read code, names and text.")]
Tokens = Annotated[int | None, typer.Option(metavar="N", help="The most that this note may use.")]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FOLDER", help="For the note, its patches and its entries.")
]


def _write(send_source: bool, tokens: int | None, as_json: bool, work: "Callable[[Assistant], Note]") -> None:
    from reproof.api.assistant import Assistant
    from reproof.workflows.assistant.notes import step_line

    def trace(step: "Step") -> None:
        # Most tools answer at once, and would be shown twice.
        if step.state != "running" or (step.tool in _SLOW and (step.campaign or not step.result)):
            notice(step_line(step))

    note = work(Assistant(send_source=send_source, tokens=tokens, trace=trace, notice=notice))
    typer.echo(note.to_json() if as_json else str(note))
    raise typer.Exit(note.exit_status)


@app.command()
def status(as_json: Json = False) -> None:
    """Say which model is used, or that the assistant is off. Nothing is sent to the model."""
    from reproof.api.assistant import Assistant

    found = Assistant().status()
    typer.echo(found.model_dump_json() if as_json else printable(str(found)))


@app.command()
def explain(
    bundle: Bundle,
    ask: Question = None,
    witness: Annotated[int | None, typer.Option(help="Which of the bundle's findings, counted from 1.")] = None,
    investigation: Annotated[Path | None, typer.Option(metavar="FOLDER", help="An earlier one, to save time.")] = None,
    send_source: SendSource = False,
    tokens: Tokens = None,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Explain a witness. The model's hypotheses and repairs are run, and shown as supported or rejected.

    Like every task, it exits 0 if the note is finished, 2 for a wrong file or setting, and 3 if it is not finished.
    """
    _write(
        send_source,
        tokens,
        as_json,
        lambda it: it.explain(bundle, ask, witness=witness, investigation=investigation, output=output),
    )


@app.command()
def audit(
    table: Annotated[str, typer.Argument(help="A table of runs, or what `reproof audit runs --json` printed.")],
    ask: Question = None,
    send_source: SendSource = False,
    tokens: Tokens = None,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Summarise the audit of a table of runs, or answer a question from its findings."""
    _write(send_source, tokens, as_json, lambda it: it.audit(table, ask, output=output))


@app.command()
def claims(
    paper: Annotated[Path, typer.Argument(help="A PDF or a text file.")],
    ask: Question = None,
    send_source: SendSource = False,
    tokens: Tokens = None,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Draft a plan's claims from a paper, each with a quotation that is in it."""
    _write(send_source, tokens, as_json, lambda it: it.claims(paper, ask, output=output))


@app.command()
def review(
    plan: Annotated[Path, typer.Argument(help="A TOML, YAML or JSON file.")],
    paper: Annotated[Path | None, typer.Option(metavar="FILE", help="A PDF or a text file.")] = None,
    ask: Question = None,
    send_source: SendSource = False,
    tokens: Tokens = None,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Make remarks on a plan. They count as no review."""
    _write(send_source, tokens, as_json, lambda it: it.review(plan, ask, paper=paper, output=output))


@app.command()
def repo(
    folder: Annotated[Path, typer.Argument(help="A repository's folder.")],
    ask: Question = None,
    send_source: SendSource = False,
    tokens: Tokens = None,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Look for what a repository's audit has missed. Each finding has a file and a line that exist."""
    _write(send_source, tokens, as_json, lambda it: it.repository(folder, ask, output=output))


@app.command()
def unblock(
    artifact: Annotated[Path, typer.Argument(help="A folder that `reproof artifact` wrote.")],
    ask: Question = None,
    send_source: SendSource = False,
    tokens: Tokens = None,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Propose patches and ambiguity entries for an artifact's blocked tasks. Nothing is run."""
    _write(send_source, tokens, as_json, lambda it: it.unblock(artifact, ask, output=output))


@app.command()
def notes(
    about: Annotated[str | None, typer.Option(metavar="DIGEST", help="Such as a bundle's.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most to list.")] = 20,
    as_json: Json = False,
) -> None:
    """List the notes, newest first."""
    from reproof.api.assistant import Assistant

    for note in islice(Assistant().notes(about), limit):
        line = f"{note.id}  {note.task:<10}  {note.state:<9}  {note.about[:12]}  {note.model}  {note.question or ''}"
        typer.echo(note.to_json() if as_json else printable(line.rstrip(), one_line=True))


@app.command()
def show(id: Annotated[str, typer.Argument(help="A note's id.")], output: Output = None, as_json: Json = False) -> None:
    """Print a note again."""
    from reproof.api.assistant import Assistant

    note = Assistant().note(id, output=output)
    typer.echo(note.to_json() if as_json else str(note))


@app.command()
def policy(
    send_source: Annotated[
        bool | None, typer.Option("--send-source/--no-send-source", help="Whether the project allows it.")
    ] = None,
    tokens: Annotated[int | None, typer.Option(metavar="N", help="The project's whole grant.")] = None,
    as_json: Json = False,
) -> None:
    """Change a project's choices on a server."""
    from reproof.api.assistant import Assistant

    found = Assistant().set_policy(send_source=send_source, tokens=tokens)
    typer.echo(found.model_dump_json() if as_json else printable(str(found)))
