"""One ZIP file with all that cannot be made again: the ledger, the store, and the results in the data folder."""

import shutil
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Literal
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import msgspec

from reproof.cluster.ledger.exports import Key, campaigns_in
from reproof.cluster.stores import Store, object_name
from reproof.cluster.upkeep.books import open_books
from reproof.core.documents import validate
from reproof.core.errors import InputError, StageError
from reproof.core.home import CANDIDATES, RESULT_FOLDERS, home, made_home
from reproof.core.models import Model
from reproof.core.scratch import scratch_folder, whole_file
from reproof.core.text import counted

_MANIFEST, _LEDGER, _EVIDENCE, _HOME = "backup.json", "ledger.msgpack", "evidence", "home"


class Backup(Model):
    format: Literal[1] = 1
    campaigns: int
    evidence: int
    """Files of the store."""

    def __str__(self) -> str:
        return f"{counted(self.campaigns, 'campaign')} and {counted(self.evidence, 'file')} of evidence"


def back_up(file: Path) -> Backup:
    """A server may be running. The file appears whole or not at all, and only its owner can read it."""
    if file.exists() or not file.parent.is_dir():
        raise InputError(f"{file}: it exists already, or its folder does not; name a new file")
    with open_books() as (ledger, store), whole_file(file, durable=True) as draft:
        draft.touch(0o600)
        with ZipFile(draft, "w", strict_timestamps=False) as archive:
            # The store only grows, so a later listing has all that this snapshot names.
            keys = ledger.export()
            archive.writestr(_LEDGER, msgspec.msgpack.encode(keys), ZIP_DEFLATED, 1)
            made = Backup(campaigns=len(campaigns_in(keys)), evidence=_add_store(archive, store))
            _add_home(archive)
            archive.writestr(_MANIFEST, made.model_dump_json())
    return made


def _add_store(archive: ZipFile, store: Store) -> int:
    added = 0
    for each in store.inventory():
        # A run's checkpoint can be discarded meanwhile. A restored run then starts again.
        with suppress(FileNotFoundError), store.local(each.part, each.digest) as path:
            archive.write(path, f"{_EVIDENCE}/{object_name(each.part, each.digest)}")
            added += 1
    return added


def _add_home(archive: ZipFile) -> None:
    for path in (path for name in RESULT_FOLDERS for path in sorted((home() / name).rglob("*"))):
        if path.is_file() and not path.is_symlink():
            archive.write(path, f"{_HOME}/{path.relative_to(home())}", ZIP_DEFLATED, 1)
    if (home() / CANDIDATES).exists():
        with closing(sqlite3.connect(home() / CANDIDATES, timeout=60)) as database:
            archive.writestr(f"{_HOME}/{CANDIDATES}", database.serialize(), ZIP_DEFLATED, 1)


def restore(file: Path) -> Backup:
    """Into an empty ledger, which is written last and in one step. So after any failure it can be run again."""
    with ExitStack() as stack:
        with _blaming(file):
            archive = stack.enter_context(ZipFile(file))
            made = validate(Backup, msgspec.json.decode(archive.read(_MANIFEST)), str(file))
            keys = msgspec.msgpack.decode(archive.read(_LEDGER), type=list[Key])
            commands = [command for key in keys for command in key.commands()]
            stored, own = _members(archive)
            # A pass of its own, since holding the files back until all are checked would need room for a whole bucket.
            if damaged := archive.testzip():
                raise BadZipFile(f"the checksum of {damaged[:200]!r} is wrong")
        ledger, store = stack.enter_context(open_books(alone_for="restore"))
        if ledger.projects():
            raise StageError("restore", "this ledger is not empty; use a new REPROOF_HOME, or an empty Redis")
        for name, path in own.items():
            if path.exists() and path.read_bytes() != archive.read(name):
                raise StageError("restore", f"{path} would be overwritten; use a new REPROOF_HOME")
        with scratch_folder(made_home()) as scratch:
            for name, (part, digest) in stored.items():
                store.put(part, digest, copy := Path(archive.extract(name, scratch)))
                copy.unlink()
            for name, path in own.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(archive.extract(name, scratch), path)
        ledger.load(commands)
    return made


def _members(archive: ZipFile) -> tuple[dict[str, tuple[str, str]], dict[str, Path]]:
    """Where each member goes: under which part and digest in the store, or where in the data folder."""
    stored, own = {}, {}
    for name in archive.namelist():
        match name.split("/"):
            case [*_, ""]:
                pass  # A folder, as other programs list them when they pack a backup again.
            case [top, part, file] if top == _EVIDENCE and _is_of_a_store(part, file):
                stored[name] = part, file.removesuffix(".zip")
            case [top, first, *rest] if top == _HOME and first in (*RESULT_FOLDERS, CANDIDATES) and ".." not in rest:
                own[name] = home().joinpath(first, *rest)
            case _ if name not in (_MANIFEST, _LEDGER):
                raise BadZipFile(f"{name[:200]!r} does not belong in it")
    return stored, own


def _is_of_a_store(part: str, file: str) -> bool:
    with suppress(FileNotFoundError):
        return object_name(part, file.removesuffix(".zip")) == f"{part}/{file}"
    return False


@contextmanager
def _blaming(file: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}; check the path") from None
    except (BadZipFile, KeyError, ValueError, EOFError, RuntimeError, zlib.error, msgspec.MsgspecError) as error:
        raise InputError(f"{file}: it is damaged, or `reproof backup` did not write it ({error})") from None
