"""`reproof connections`: repositories on GitHub and GitLab whose requests a server reviews."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from reproof.cli import review as reviews
from reproof.cli.options import Json
from reproof.cli.places import on_server

if TYPE_CHECKING:
    from reproof.api.connections import RemoteConnections
    from reproof.cli.terminal import Terminal
    from reproof.cluster.connections.models import Connection, FollowedRequest

app = typer.Typer(help="Have the server review the pull or merge requests of a repository.", no_args_is_help=True)
Name = Annotated[str, typer.Argument(metavar="NAME", help="The connection's.")]
Number = Annotated[int, typer.Argument(metavar="NUMBER", min=1, help="Of the pull or merge request.")]


@contextmanager
def _opened(as_json: bool) -> "Iterator[tuple[Terminal, RemoteConnections]]":
    with on_server(as_json) as (terminal, client):
        yield terminal, client.connections


def _token() -> str:
    """Never an argument, which other users and the shell's history would see."""
    return str(typer.prompt("Token", hide_input=True, err=True)) if sys.stdin.isatty() else sys.stdin.read(8192)


def _line(connection: "Connection") -> str:
    return f"{connection.name}  {connection.service}  {connection.url}  {connection.webhook_path}"


def _request_line(request: "FollowedRequest") -> str:
    marks = ["fork"] * request.from_fork + ["closed"] * (not request.open)
    parts = (request.head, request.verdict or request.state, *marks, request.campaign, request.title, request.problem)
    return "  ".join([f"{request.number:>5}", *(" ".join(part.split()) for part in parts if part)])


@app.command()
def add(
    name: Name,
    url: Annotated[str, typer.Argument(metavar="URL", help="The repository's.")],
    service: Annotated[str | None, typer.Option(help="github or gitlab, for a host of your own.")] = None,
    base_url: Annotated[str | None, typer.Option(help="Of a GitLab that is served under a path.")] = None,
    folder: Annotated[str, typer.Option(help="The project's, within the repository.")] = ".",
    file: reviews.File = None,
    python: reviews.Python = None,
    suite: reviews.Suite = None,
    pytest: reviews.Pytest = "",
    seconds: reviews.Seconds = 1800,
    budget: reviews.Budget = None,
    as_json: Json = False,
) -> None:
    """Connect a repository. Its token is read from standard input."""
    review = {"folder": folder, "file": file, "python": python, "suite": suite, "pytest": pytest, "seconds": seconds}
    with _opened(as_json) as (terminal, connections):
        settings = review | {"budget": reviews.amounts(budget) or {}}
        made = connections.connect(name, url, _token(), service=service, base_url=base_url, review=settings)
        events = "Pull requests" if made.service == "github" else "Merge request events"
        lines = (
            f"{made.url} is connected. In its settings, add a webhook for “{events}”:",
            f"  URL     {str(connections.client.transport.url).rstrip('/')}{made.webhook_path}",
            f"  Secret  {made.webhook_secret}",
            "The secret is shown this once.",
        )
        terminal.record(made, lambda _: "\n".join(lines))


@app.command("list")
def list_connections(as_json: Json = False) -> None:
    """List the project's connections."""
    with _opened(as_json) as (terminal, connections):
        for connection in connections:
            terminal.record(connection, _line)


@app.command()
def token(name: Name, as_json: Json = False) -> None:
    """Replace a connection's token with the one on standard input."""
    with _opened(as_json) as (terminal, connections):
        terminal.record(connections.change(name, token=_token()), _line)


@app.command()
def remove(name: Name, as_json: Json = False) -> None:
    """Forget a connection and its token, and cancel its reviews."""
    with _opened(as_json) as (terminal, connections):
        terminal.record(connections.disconnect(name), lambda each: f"{each.url} is no longer connected.")


@app.command()
def requests(name: Name, as_json: Json = False) -> None:
    """List a connection's requests, each with its latest review."""
    with _opened(as_json) as (terminal, connections):
        for request in connections.requests(name):
            terminal.record(request, _request_line)


@app.command()
def review(name: Name, number: Number, as_json: Json = False) -> None:
    """Review a request again, or one that no webhook has told of."""
    with _opened(as_json) as (terminal, connections):
        terminal.record(connections.review(name, number), lambda each: f"{each.url} will be reviewed.")


@app.command()
def approve(
    name: Name,
    number: Number,
    commit: Annotated[str, typer.Argument(metavar="COMMIT", help="The full head commit, which you have read.")],
    as_json: Json = False,
) -> None:
    """Let one commit of a request run. A newer push needs a new approval."""
    with _opened(as_json) as (terminal, connections):
        terminal.record(connections.approve(name, number, commit), lambda _: f"{commit} is approved.")
