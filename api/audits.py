"""An audit of runs from wherever they are. Only a rerun needs a cluster, so only that imports one."""

import os
import re
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reproof.audit.runs.auditing import audit
from reproof.audit.runs.options import Options, Recipe
from reproof.audit.runs.reading.addresses import public
from reproof.audit.runs.reading.files import read_file
from reproof.audit.runs.reading.tables import Table
from reproof.audit.runs.results import RunAudit
from reproof.core.documents import validate
from reproof.core.errors import InputError
from reproof.core.paths import PathLike

if TYPE_CHECKING:
    from reproof.cluster.reproductions.reports import Reproduction
    from reproof.core.progress import Progress


def audit_runs(
    table: PathLike,
    *,
    query: str | None = None,
    experiments: Sequence[str] = (),
    train_data: PathLike | None = None,
    test_data: PathLike | None = None,
    rerun: Recipe | dict[str, Any] | None = None,
    output: PathLike | None = None,
    progress: "Callable[[Progress], None]" = lambda _: None,
    notice: Callable[[str], None] | None = None,
    **options: Any,
) -> RunAudit:
    """Audit a table of runs: a file, `s3://bucket/key`, `mlflow:URI`, or a database with a `query`.

    `options` are the fields of `reproof.audit.runs.options.Options`, such as `columns` and `direction`. With `rerun`,
    the queue is run as a campaign, here or on the server at REPROOF_URL, and the result is that of the table with the
    new rows. The reports go into a folder under `output`. A wrong file or option raises `InputError`.
    """
    chosen = validate(Options, options, "options")
    recipe = None if rerun is None else validate(Recipe, rerun, "rerun")
    if (train_data is None) != (test_data is None):
        raise InputError("give both --train-data and --test-data, or neither")
    runs = _read(os.fspath(table), chosen, query, [experiments] if isinstance(experiments, str) else experiments)
    data = None
    if train_data is not None and test_data is not None:
        data = _read(os.fspath(train_data), chosen.for_data()), _read(os.fspath(test_data), chosen.for_data())
    audited = audit(runs, chosen, data)
    result = audited.result
    if output is None and recipe is None:
        return result

    from reproof.api.places import open_session
    from reproof.api.wording import log_notice
    from reproof.audit.runs.exports import write_files
    from reproof.cluster.reruns import folder_for, run_queue

    folder = folder_for(runs.origin, output)

    def reproduce(plan: Path) -> "Reproduction":
        with open_session(None, progress, notice or log_notice) as session:
            return session.reproduce([plan], output=folder)[0]

    if recipe:
        result = run_queue(audited, recipe, folder, reproduce, notice or log_notice)
    write_files(result := result.model_copy(update={"report": str(folder / "report.html")}), folder)
    return result


def _read(place: str, options: Options, query: str | None = None, experiments: Sequence[str] = ()) -> Table:
    if experiments and not place.startswith("mlflow:"):
        raise InputError("--experiment is for MLflow; write the table as mlflow:URI")
    if place.startswith("mlflow:"):
        from reproof.audit.runs.reading.tracking import PREFIX, read_mlflow

        return read_mlflow(place.removeprefix(PREFIX), experiments, options)
    if query is not None:
        from reproof.audit.runs.reading.databases import read_query

        return read_query(place, query, options)
    if place.startswith("s3://"):
        return _read_object(place, options)
    if re.match(r"[\w+:]+://", place):
        fix = "give a file, s3://bucket/key, mlflow:URI, or a database with --query"
        raise InputError(f"{public(place)}: this address cannot be read; {fix}")
    return read_file(Path(place), place.encode(errors="replace").decode(), options)


def _read_object(url: str, options: Options) -> Table:
    if not find_spec("obstore"):
        raise InputError("S3 needs an extra package; install reproof[s3]")
    if "?" in url:
        raise InputError(f"{public(url)}: write s3://bucket/key, and put any keys in AWS's variables")
    from reproof.cluster.buckets import BucketStore

    bucket, _, key = url.removeprefix("s3://").partition("/")
    store = BucketStore(bucket, "bucket")
    try:
        with store.copy(key) as path:
            return read_file(path, url, options)
    except (FileNotFoundError, IsADirectoryError):
        raise InputError(f"{url}: there is no such object; check its key") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{url}: cannot be read: {error}") from None
