"""A shared report from whatever the user names: a bundle, an investigation's folder or file, or a server's URL."""

import json
from collections.abc import Collection
from pathlib import Path

from reproof.cluster.bundles import is_url, read_bundle
from reproof.cluster.investigations.folders import shared_bundle
from reproof.cluster.investigations.handlers import INVESTIGATION, REPORT
from reproof.core.blobs import Blobs
from reproof.core.errors import InputError
from reproof.core.paths import PathLike
from reproof.core.scratch import scratch_folder
from reproof.workflows.investigation.results import Investigation
from reproof.workflows.sharing import SharedReport, share_investigation
from reproof.workflows.texts import read_text

_MAX_RESULT_BYTES = 1 << 28


def share(source: PathLike, inputs: bool, public: Collection[str]) -> SharedReport:
    if is_url(source):
        from reproof.api.client import Client
        from reproof.api.remote import digest_in

        with Client() as client:
            return client.shared(digest_in(str(source), None), inputs=inputs, public=public)
    path = Path(source)
    path = path.parent if path.name == REPORT else path
    path = path / INVESTIGATION if (path / INVESTIGATION).is_file() else path
    if path.suffix.lower() != ".json":
        with scratch_folder() as scratch:
            return shared_bundle(read_bundle(path, Blobs(scratch)), inputs, public)
    return share_investigation(read_investigation(path), inputs=inputs, public=public)


def read_investigation(path: Path) -> Investigation:
    """From its folder or its file."""
    path = path / INVESTIGATION if path.is_dir() else path
    try:
        return Investigation.model_validate(json.loads(read_text(path, _MAX_RESULT_BYTES)))
    except (ValueError, RecursionError):
        raise InputError(f"{path}: this is not an investigation; give the {INVESTIGATION} of one") from None


def write(report: SharedReport, output: PathLike) -> None:
    """In the format that the file's name says."""
    forms = {".html": report.html, ".json": report.to_json, ".txt": report.__str__}
    if (path := Path(output)).suffix.lower() not in forms:
        raise InputError(f"output: {path} names no format; let it end in .html, .json or .txt")
    if path.name in (INVESTIGATION, REPORT) and path.with_name(INVESTIGATION).exists():
        raise InputError(f"output: {path} belongs to an investigation; name another file")
    try:
        path.write_text(forms[path.suffix.lower()]() + "\n", encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise InputError(f"output: {path}: {error.strerror}; name a file that can be written") from None
