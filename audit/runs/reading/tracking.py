"""Runs from an MLflow store or server, in the columns of `mlflow.search_runs`."""

import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from reproof.audit.runs.options import Options
from reproof.audit.runs.reading.addresses import cause_of, public
from reproof.audit.runs.reading.databases import read_query
from reproof.audit.runs.reading.files import numbered, tidied
from reproof.audit.runs.reading.records import frame_of
from reproof.audit.runs.reading.tables import Table
from reproof.core.documents import suggest
from reproof.core.errors import InputError
from reproof.core.scratch import scratch_folder

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

PREFIX = "mlflow:"
# MLflow reports its use to its makers, refuses a store of files, and tries a silent server for minutes.
_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ALLOW_FILE_STORE": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
}


def read_mlflow(address: str, experiments: Sequence[str], options: Options) -> Table:
    """`address` is a tracking URI or a path. If it is empty, MLFLOW_TRACKING_URI gives it."""
    address = address or os.environ.get("MLFLOW_TRACKING_URI", "")
    origin = PREFIX + public(address)
    if not find_spec("mlflow"):
        raise InputError(f"{origin}: MLflow needs an extra package; install reproof[mlflow]")
    os.environ.update(_DEFAULTS | {name: os.environ[name] for name in _DEFAULTS if name in os.environ})
    try:
        with _unchanging(address, origin) as uri:
            from mlflow import MlflowClient

            client = MlflowClient(uri)
            ids = _chosen(client, experiments, origin)
            records = [_record(run) for run in _pages(client.search_runs, ids, order_by=["start_time ASC"])]
    except InputError:
        raise
    except Exception as error:  # Each kind of store raises its own.
        raise InputError(f"{origin}: MLflow cannot read it: {cause_of(error, address)}") from None
    return tidied(numbered(origin, frame_of(records, origin)), options)


@contextmanager
def _unchanging(address: str, origin: str) -> Iterator[str]:
    """MLflow's client creates a store where there is none, and migrates an older database in place."""
    local = re.sub("^(?:sqlite:///|file:(?://)?)", "", address).partition("?")[0]
    path = Path(unquote(local) if address.startswith("file:") else local).absolute()
    if re.match("https?://|databricks", address):
        yield address
    elif "://" in local:
        if not _is_current(address):
            fix = "read it through its tracking server, or install that version"
            raise InputError(f"{origin}: another version of MLflow wrote it, and this one would migrate it; {fix}")
        yield address
    elif not local or not path.exists():
        raise InputError(f"{origin}: there is no such store; write mlflow:PATH or mlflow:URL")
    elif path.is_dir():
        if not any(path.glob("*/meta.yaml")):
            raise InputError(f"{origin}: this folder holds no experiment; name the folder `mlruns`, or `mlflow.db`")
        yield path.as_uri()
    else:
        with scratch_folder() as scratch:
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as store:
                store.execute("SELECT run_uuid FROM runs LIMIT 1")
                store.execute("VACUUM INTO ?", [copy := f"{scratch}/mlflow.db"])
            if not _is_current(copy):
                from mlflow.store.db.utils import _upgrade_db, create_sqlalchemy_engine

                _upgrade_db(create_sqlalchemy_engine(f"sqlite:///{copy}"))  # type: ignore[no-untyped-call]
            yield f"sqlite:///{copy}"


def _is_current(address: str) -> bool:
    from mlflow.store.db.utils import _get_latest_schema_revision

    version = read_query(address, "SELECT version_num FROM alembic_version", Options()).frame.item(0, 0)
    return bool(version == _get_latest_schema_revision())  # type: ignore[no-untyped-call]


def _pages(search: Any, *arguments: Any, **options: Any) -> Iterator[Any]:
    token = None
    while True:
        yield from (page := search(*arguments, page_token=token, **options))
        if not (token := page.token):
            return


def _chosen(client: "MlflowClient", wanted: Sequence[str], origin: str) -> list[str]:
    ids = {each.name: each.experiment_id for each in _pages(client.search_experiments)}
    for name in wanted:
        if name not in ids:
            raise InputError(f"{origin}: it has no experiment {name!r}; {suggest(name, ids)}")
    names = wanted or sorted(name for name in ids if client.search_runs([ids[name]], max_results=1))
    if not wanted and len(names) > 1:
        raise InputError(f"{origin}: several experiments have runs; choose with --experiment from {names[:20]}")
    return [ids[name] for name in names]


def _record(run: "Run") -> dict[str, Any]:
    datasets = [each.dataset for each in run.inputs.dataset_inputs] if run.inputs else []
    return {
        "run_id": run.info.run_id,
        "status": run.info.status,
        "start_time": run.info.start_time,
        "dataset_digest": "+".join(sorted({each.digest for each in datasets})) or None,
        "metrics": run.data.metrics,
        "params": run.data.params,
        "tags": run.data.tags,
    }
