"""The commands that audit repositories, and that measure how well they do."""

import gc
import json
from pathlib import Path
from typing import Annotated

import typer

from reproof.cli.options import Json
from reproof.cli.outputs import PAGE, check_place, notice, write_report
from reproof.core.errors import InputError, ReproofError

Listing = Annotated[Path | None, typer.Option("--list", metavar="FILE", help="More repositories, one on each line.")]


def _listed(listing: Path | None) -> list[str]:
    if listing is None:
        return []
    from reproof.audit.repos.evaluation import read_lines

    return [line for _, line in read_lines(listing)]


def repo(
    repositories: Annotated[
        list[str] | None, typer.Argument(metavar="FOLDER|URL...", help="Several are audited as one campaign.")
    ] = None,
    paper: Annotated[Path | None, typer.Option(metavar="PDF", help="Compare its settings with the code's.")] = None,
    revision: Annotated[str | None, typer.Option(metavar="REV", help="A full commit, a branch or a tag.")] = None,
    listing: Listing = None,
    everything: Annotated[bool, typer.Option("--all", help="Print every finding, and not only the top 10.")] = False,
    sarif: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the findings as SARIF.")] = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the report as one page.")] = None,
    as_json: Json = False,
) -> None:
    """Find what would stop someone from running a repository. None of its code is run.

    Exits 0 without a serious finding, 1 with one, 2 for a wrong folder or option, 3 if one of several was not audited.
    """
    from reproof.api.repo_audits import audit_repo, audit_repos
    from reproof.audit.repos import outputs
    from reproof.audit.repos.results import TOP

    places = [*(repositories or ()), *_listed(listing)]
    check_place("--html", html, PAGE)
    check_place("--sarif", sarif, (".sarif", ".json"))
    if len(places) == 1 and listing is None:
        gc.disable()  # The process ends soon, and collecting the syntax trees would only delay that.
        try:
            audits = [audit_repo(places[0], paper=paper, revision=revision)]
        finally:
            gc.freeze()
            gc.enable()
    elif paper:
        raise InputError("--paper belongs to one repository; give one folder or URL with it")
    else:
        audits = audit_repos([(place, revision) for place in places], notice=notice)
    for path, render in ((sarif, outputs.as_sarif), (html, outputs.as_html)):
        if path:
            write_report(path, render(audits))
    texts = (each.to_json() if as_json else outputs.as_text(each, None if everything else TOP) for each in audits)
    typer.echo(("\n" if as_json else "\n\n").join(texts).encode())
    raise typer.Exit(max(each.exit_status for each in audits))


def evaluate(
    labels: Annotated[list[Path], typer.Argument(metavar="LABELS...", help="JSON Lines files of labelled issues.")],
    origin: Annotated[
        str, typer.Option("--from", metavar="URL|FOLDER", help="Where each OWNER/NAME is.")
    ] = "https://github.com",
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many findings of a repository count.")] = 10,
    as_json: Json = False,
) -> None:
    """Score `audit repo` against labelled issues. Exits 3 if a labelled commit could not be had."""
    from reproof.api import repo_audits

    result = repo_audits.evaluate(labels, origin=origin, top=top, notice=notice)
    typer.echo((result.model_dump_json() if as_json else str(result)).encode())
    raise typer.Exit(3 if result.not_audited else 0)


def collect(
    repositories: Annotated[list[str] | None, typer.Argument(metavar="OWNER/NAME...")] = None,
    listing: Listing = None,
    most: Annotated[int, typer.Option(min=1, metavar="N", help="How many of the newest issues to read in each.")] = 500,
) -> None:
    """Print, as JSON Lines to be labelled, the GitHub issues that may report a blocker. Exits 3 if one was not read."""
    from reproof.cluster.repo_audits import issues

    if not (projects := [issues.project_of(each) for each in (*(repositories or ()), *_listed(listing))]):
        raise InputError("there is no repository; give one as OWNER/NAME")
    status = 0
    for project in dict.fromkeys(projects):
        try:
            for each in issues.collect(project, most):
                print(json.dumps(each), flush=True)
        except ReproofError as error:
            notice(f"{project}: {error}")
            status = 3
            if "rate limit" in str(error):
                break
    raise typer.Exit(status)
