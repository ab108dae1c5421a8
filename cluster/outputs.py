"""The files of a result, such as its tables and its report, as one archive in the store."""

import tempfile
import zipfile
from pathlib import Path

from reproof.cluster.stores import Store
from reproof.core.digests import digest_file
from reproof.core.errors import InputError
from reproof.core.paths import PathLike
from reproof.core.scratch import scratch_folder


def keep(store: Store, project: str, folder: Path) -> str:
    """Store the files under `folder`. The digest depends on their names and content alone."""
    with scratch_folder() as scratch:
        with zipfile.ZipFile(packed := Path(scratch, "outputs.zip"), "w") as archive:
            for path in sorted(filter(Path.is_file, folder.rglob("*"))):
                archive.writestr(zipfile.ZipInfo(path.relative_to(folder).as_posix()), path.read_bytes())
        store.put(project, digest := digest_file(packed), packed)
    return digest


def claim(output: PathLike, mark: str) -> Path:
    """Make a folder for a result. It must be empty, or hold the file `mark` of an earlier one. Raises InputError."""
    folder = Path(output)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()) and not (folder / mark).is_file():
            raise InputError(f"output: {folder} holds other files, which could be overwritten; name a new folder")
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"output: {folder}: {error.strerror}; name a folder that can be written") from None
    return folder


def unpack(archive: Path, folder: Path) -> dict[str, str]:
    """Write the files into `folder`, and give the path of each by its name. zipfile lets none lead outside."""
    with zipfile.ZipFile(archive) as packed:
        return {name: packed.extract(name, folder.absolute()) for name in packed.namelist()}
