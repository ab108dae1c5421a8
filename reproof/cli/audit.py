"""The `audit` commands."""

from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from reproof.cli import repo_audits
from reproof.cli.options import Json, pairs
from reproof.cli.outputs import PAGE, check_place, notice, write_report
from reproof.core.errors import InputError

app = typer.Typer(help="Find out whether work can be trusted, before compute is spent on it.", no_args_is_help=True)
for command in (repo_audits.repo, repo_audits.evaluate, repo_audits.collect):
    app.command()(command)


def _option(metavar: str, words: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=words)


def _pairs(option: str, given: list[str] | None) -> list[tuple[str, str]]:
    return [(name.strip().lower().replace("-", "_"), value) for name, value in pairs(option, given)]


def _said(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


@app.command()
def runs(
    table: Annotated[
        str,
        typer.Argument(
            help="A CSV, TSV, Excel, JSON Lines or Parquet file; s3://bucket/key; mlflow:URI; or a database."
        ),
    ],
    column: Annotated[
        list[str] | None, _option("ROLE=NAME", "Give a column a role, such as test=acc. It can be repeated.")
    ] = None,
    direction: Annotated[str | None, _option("max|min", "Whether a higher or a lower score is better.")] = None,
    threshold: Annotated[
        list[str] | None, _option("NAME=VALUE", "Such as seeds=5 or test_gap=0.03. It can be repeated.")
    ] = None,
    test_size: Annotated[int | None, _option("N", "The number of examples in the test set.")] = None,
    train_data: Annotated[str | None, _option("FILE", "The training data, to check for overlap and shift.")] = None,
    test_data: Annotated[str | None, _option("FILE", "The test data.")] = None,
    query: Annotated[str | None, _option("SQL", "Read its rows from TABLE, a SQLite file or a SQLAlchemy URL.")] = None,
    experiment: Annotated[list[str] | None, _option("NAME", "Of MLflow. It can be repeated.")] = None,
    sheet: Annotated[str | None, _option("NAME", "Of a workbook.")] = None,
    encoding: Annotated[str | None, _option("NAME", "Of a text file that is not UTF-8.")] = None,
    decimal: Annotated[str | None, _option(".|,", "The decimal mark, where the table does not show it.")] = None,
    dates: Annotated[
        str | None, _option("ORDER", "day-first or month-first, where the table does not show it.")
    ] = None,
    rerun: Annotated[
        str | None, _option("COMMAND", "Run the queue with this command, which has {seed} and {COLUMN}.")
    ] = None,
    environment: Annotated[
        Path | None, _option("FILE", "For --rerun: an environment, or a requirements or lock file.")
    ] = None,
    python: Annotated[
        str | None, _option("VERSION", "For --rerun. Alone, it gives an environment with no packages.")
    ] = None,
    source: Annotated[Path | None, _option("FOLDER", "For --rerun: the code. By default, the current folder.")] = None,
    results: Annotated[
        str | None, _option("FILE", "For --rerun: where the command writes its metrics, if it does not print them.")
    ] = None,
    record: Annotated[
        list[str] | None, _option("ROLE=VALUE", "For --rerun: the new rows' dataset_version or commit.")
    ] = None,
    resource: Annotated[
        list[str] | None, _option("NAME=VALUE", "For --rerun: each run's cpus, gpus or memory.")
    ] = None,
    timeout: Annotated[
        float | None, _option("SECONDS", "For --rerun: each run's time limit. By default an hour.")
    ] = None,
    max_runs: Annotated[
        int | None, _option("N", "For --rerun: how much of the queue to run. By default 50 runs.")
    ] = None,
    html: Annotated[Path | None, _option("FILE", "Write the report, with plots, as one file.")] = None,
    output: Annotated[
        Path | None, _option("FOLDER", "Where to put the reports, the findings and the queue.", "--output", "-o")
    ] = None,
    as_json: Json = False,
) -> None:
    """Audit a table of machine-learning runs: findings, a score, a verdict, and the reruns that would settle it.

    Exits 0 for ready, 1 for not ready, 2 for a wrong file or option, 3 for undecided.
    """
    from reproof.api.audits import audit_runs

    columns = defaultdict[str, list[str]](list)
    for role, name in _pairs("--column", column):
        columns[role] += [name] if name else []
    options = _said(
        direction=direction, test_size=test_size, sheet=sheet, encoding=encoding, decimal=decimal, dates=dates
    )
    options |= {"columns": columns, "thresholds": dict(_pairs("--threshold", threshold))}
    recipe = _said(
        environment=environment,
        python=python,
        source=source,
        results=results,
        timeout_seconds=timeout,
        max_runs=max_runs,
    )
    if (recipe or record or resource) and rerun is None:
        raise InputError("an option for --rerun is given without it; add --rerun COMMAND")
    if rerun is not None and not (environment or python):
        raise InputError("--rerun needs an environment; give --environment FILE, or --python VERSION")
    check_place("--html", html, PAGE)
    with ExitStack() as stack:
        if rerun is not None:
            from reproof.cli.terminal import Terminal

            terminal = stack.enter_context(Terminal(as_json))
            resources = {
                name: float(value) if value.replace(".", "", 1).isdecimal() else value
                for name, value in _pairs("--resource", resource)
            }
            recipe = {
                "command": rerun,
                "environment": {},
                "record": dict(_pairs("--record", record)),
                "resources": resources,
            } | recipe
            options |= {"rerun": recipe, "progress": terminal.progress, "notice": terminal.notice}
        try:
            result = audit_runs(
                table,
                query=query,
                experiments=experiment or (),
                train_data=train_data,
                test_data=test_data,
                output=output,
                **options,
            )
        except KeyboardInterrupt:
            notice("Cancelled. Reruns that have succeeded are kept, and will not be run again.")
            raise typer.Exit(3) from None
    if html:
        result = result.model_copy(update={"report": str(html.absolute())})
        write_report(html, result.to_html())
    typer.echo((result.to_json() if as_json else str(result)).encode())
    raise typer.Exit(result.exit_status)
