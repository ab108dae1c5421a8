"""What can be asked of a corpus, wherever it lies."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from reproof.core.errors import InputError
from reproof.core.paths import PathLike
from reproof.core.scratch import scratch_folder
from reproof.papers.corpus.answers import Answer
from reproof.papers.corpus.exports import FILES
from reproof.papers.corpus.manifests import Coverage


class Corpus(ABC):
    """Each call sees every result that was stored before it. A wrong question or query raises `InputError`."""

    @abstractmethod
    def ask(self, question: str) -> Answer:
        """One of `unmodified`, `failures`, `gaps` and `roles`."""

    @abstractmethod
    def sql(self, query: str) -> Answer:
        """One SELECT statement, in DuckDB's dialect."""

    @abstractmethod
    def rebuild(self) -> Coverage:
        """Make the tables again from the evidence."""

    @abstractmethod
    def save(self, folder: Path, names: Iterable[str]) -> None:
        """Write these of `FILES`, such as claims.parquet."""

    def export(self, folder: PathLike) -> list[Path]:
        """Put every table into a new or empty folder, as Parquet and as NDJSON. It gets all the files or none."""
        folder = Path(folder).absolute()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if any(folder.iterdir()):
                raise InputError(f"{folder} is not empty; give a new folder")
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise InputError(f"{folder} cannot be written: {error.strerror}; give another folder") from None
        with scratch_folder(folder) as scratch:
            self.save(scratch, FILES)
            return [(scratch / name).replace(folder / name) for name in FILES]

    def close(self) -> None:  # noqa: B027
        """Give up any connection."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
