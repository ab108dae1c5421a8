"""Results out of a job's evidence, whether it was made here or downloaded."""

import json
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import TypeVar

from reproof.cluster import outputs
from reproof.cluster.bundles import Bundle
from reproof.cluster.investigations.handlers import INVESTIGATION, VERIFICATION
from reproof.core.errors import InputError, ReproofError, StageError
from reproof.core.home import made_home
from reproof.core.paths import PathLike
from reproof.search.reports import Report
from reproof.workflows.investigation.results import Investigation
from reproof.workflows.repairs.results import Verification
from reproof.workflows.sharing import SharedReport, share_search

R = TypeVar("R", bound=Report)


def _read(kind: type[R], archive: Path, name: str) -> R:
    with zipfile.ZipFile(archive) as packed:
        return kind.model_validate(json.loads(packed.read(name)))


def claim(output: PathLike | None) -> Path | None:
    return None if output is None else outputs.claim(output, INVESTIGATION)


def read_investigation(archive: Path) -> Investigation:
    return _read(Investigation, archive, INVESTIGATION)


def investigation(archive: Path, folder: Path | None) -> Investigation:
    """Unpack the files, by default into Reproof's data folder, and give the result with their paths."""
    files = outputs.unpack(archive, folder or made_home() / "investigations" / archive.stem[:16])
    return read_investigation(archive).model_copy(update={"files": files})


def verification(archive: Path) -> Verification:
    return _read(Verification, archive, VERIFICATION)


def failure(error: StageError) -> ReproofError:
    """For a job that has no result. A patch that does not fit its source is the user's to mend."""
    return InputError(error.cause) if error.stage == "source" else error


def shared_bundle(bundle: Bundle, inputs: bool, public: Collection[str]) -> SharedReport:
    return share_search(
        bundle.digest, bundle.search.contract, bundle.locks, bundle.result, inputs=inputs, public=public
    )
