"""An audit of submitted files, in a sandbox that sees them and no other file, address or credential."""

import signal
import sys
from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path
from types import ModuleType

from reproof.audit.runs import engine
from reproof.audit.runs.options import Options
from reproof.audit.runs.results import RunAudit
from reproof.cluster.confinement import in_sandbox
from reproof.core import errors
from reproof.core.errors import InputError
from reproof.core.models import Model
from reproof.papers.corpus.queries import Bounds

BOUNDS = Bounds(seconds=90, memory=4 << 30, bytes=64 << 20)
_START = """
import os, sys
os.environ.update(POLARS_MAX_THREADS=sys.argv[1], OPENBLAS_NUM_THREADS="1")
sys.path += sys.argv[2:]
from importlib import import_module
import_module(%r).main()
"""


def run_apart(program: ModuleType, request: Model, paths: Sequence[Path], bounds: Bounds) -> tuple[int, bytes]:
    """Give the request to the `main` of a module of `audit`. Its exit status, and what it printed."""
    python, packages = Path(sys.executable).resolve(), Path(str(distribution("polars").locate_file(""))).resolve()
    # In a clone, the package `audit` is a link out of this folder.
    own, audit = Path(errors.__file__).resolve().parents[1], Path(engine.__file__).resolve().parents[1]
    readable = [python, Path(sys.base_prefix).resolve() / "lib", packages, own, audit, *paths]
    start = _START % program.__name__
    command = [str(python), "-I", "-S", "-B", "-c", start, str(bounds.threads), str(packages), str(own.parent)]
    return in_sandbox(command, readable, request.model_dump_json().encode() + b"\n", bounds)


def audit_apart(files: Sequence[tuple[str, Path]], options: Options, bounds: Bounds = BOUNDS) -> RunAudit:
    request = engine.Request(files=tuple(files), options=options, seconds=bounds.seconds)
    status, output = run_apart(engine, request, [path for _, path in files], bounds)
    fix = "send fewer rows or columns, or audit it on your own machine"
    if status in (-signal.SIGALRM, 128 + signal.SIGALRM):
        raise InputError(f"table: the audit ran past its limit of {bounds.seconds:g} s; {fix}")
    if status or len(output) > bounds.bytes:
        raise InputError(
            f"table: the audit ended with status {status}, as it does past {bounds.memory >> 20:,} MiB; {fix}"
        )
    if (reply := engine.Reply.model_validate_json(output)).result is None:
        raise InputError(reply.error)
    return reply.result
