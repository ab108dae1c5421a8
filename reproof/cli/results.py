"""`reproof results`: the stored results of papers, their reports and their reviews."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from reproof.cli.options import Json, pairs
from reproof.core.digests import PATTERN
from reproof.core.errors import InputError

if TYPE_CHECKING:
    from reproof.api.catalogues import Results
    from reproof.cli.terminal import Terminal

app = typer.Typer(help="List, read and review the stored results of papers. Alone, it lists them, oldest first.")

Which = Annotated[str, typer.Argument(metavar="RESULT", help="A result's digest, or a paper's id for its latest.")]
Count = Annotated[int | None, typer.Option(metavar="N", help="How many people must review each.")]


@contextmanager
def _opened(as_json: bool) -> "Iterator[tuple[Terminal, Results]]":
    from reproof.api.places import open_results
    from reproof.cli.terminal import Terminal

    with Terminal(as_json) as terminal, open_results(terminal.notice) as results:
        yield terminal, results


def _digest(results: "Results", which: str) -> str:
    if re.fullmatch(PATTERN, which):
        return which
    if not (found := [each.digest for each in results.results(paper=which)]):
        raise InputError(f"no result is of a paper {which[:100]!r}; give an id or a digest from `reproof results`")
    return found[-1]


@app.callback(invoke_without_command=True)
def _list(
    context: typer.Context,
    paper: Annotated[str | None, typer.Option(metavar="ID", help="Only this paper's.")] = None,
    standing: Annotated[
        Literal["approved", "not_required", "pending", "disputed", "rejected"] | None,
        typer.Option(help="Only those in this state of review."),
    ] = None,
    as_json: Json = False,
) -> None:
    if context.invoked_subcommand:
        context.default_map = {context.invoked_subcommand: {"as_json": as_json}}
        return
    with _opened(as_json) as (terminal, results):
        is_empty = True
        for each in results.results(paper=paper, standing=standing):
            terminal.record(each, str)
            is_empty = False
        terminal.notice("There is no such result." if is_empty else None)


@app.command()
def report(
    which: Which,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FOLDER", help="Where to put the paper's folder.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write a result's reports and evidence, with the present state of its reviews."""
    with _opened(as_json) as (terminal, results):
        terminal.record(results.download(_digest(results, which), output), str)


@app.command()
def evidence(
    which: Which,
    sha256: Annotated[str, typer.Argument(help="The file's digest, as in the report.")],
    file: Annotated[Path, typer.Argument(help="A new file.")],
) -> None:
    """Save one log or output. A report's folder leaves out those that are large."""
    with _opened(as_json=False) as (_, results):
        results.save_evidence(_digest(results, which), sha256, file)


@app.command()
def history(which: Which, as_json: Json = False) -> None:
    """List what a result is based on, newest first."""
    with _opened(as_json) as (terminal, results):
        for each in results.history(_digest(results, which)):
            terminal.record(each, str)


@app.command()
def review(
    digest: Annotated[str, typer.Argument(help="The result that you have read.")],
    decision: Literal["approve", "reject"],
    of: Annotated[str, typer.Option(help="result, plan, or the path of a patch or a launcher.")] = "result",
    comment: Annotated[str | None, typer.Option(help="A rejection needs one.")] = None,
    figure: Annotated[
        list[str] | None, typer.Option(metavar="CLAIM=STATUS", help="Judge a figure. It can be repeated.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Record a review of a result, its plan, or one of its patches."""
    if not re.fullmatch(PATTERN, digest):
        raise InputError("a review names its result by the whole digest; copy it from the report")
    figures = dict(pairs("--figure", figure, "CLAIM=STATUS, as in figure_2=reproduced", last=True))
    with _opened(as_json) as (terminal, results):
        terminal.record(results.review(digest, decision, of=of, comment=comment, figures=figures), str)


@app.command()
def policy(plan: Count = None, patch: Count = None, result: Count = None, as_json: Json = False) -> None:
    """Show or change the reviews that a result needs to count as verified. It applies to earlier results too."""
    with _opened(as_json) as (terminal, results):
        is_read = plan is None and patch is None and result is None
        now = results.policy() if is_read else results.set_policy(plan=plan, patch=patch, result=result)
        terminal.record(now, lambda _: f"Reviews needed: plan {now.plan}, patch {now.patch}, result {now.result}")
