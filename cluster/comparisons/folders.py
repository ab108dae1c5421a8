"""The folder in which a user gets a comparison's files."""

from pathlib import Path

from reproof.cluster import outputs
from reproof.cluster.comparisons.handlers import RESULT
from reproof.core.errors import StageError
from reproof.core.paths import PathLike
from reproof.search.comparisons.results import ComparisonResult


def claim(output: PathLike) -> Path:
    """Make the folder before any trial is played, so that a wrong one costs nothing. Raises InputError."""
    return outputs.claim(output, RESULT)


def fill(folder: Path, archive: Path) -> ComparisonResult:
    """Unpack the evidence of a `comparison` job, and give the result with the paths of its files."""
    try:
        files = outputs.unpack(archive, folder)
    except OSError as error:
        raise StageError("output", f"{folder}: {error.strerror}; the files are kept in {archive.name}") from None
    return ComparisonResult.model_validate_json(Path(files[RESULT]).read_bytes()).model_copy(update={"files": files})
