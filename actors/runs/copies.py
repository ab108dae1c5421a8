"""A run's private copy: the source without the declared outputs, and the data and inputs at their places."""

import os
import posixpath
import shutil
import zipfile
from pathlib import Path

from reproof.actors.runs.orders import OUTPUTS, Mount, Order, Volume
from reproof.actors.runs.volumes import measure
from reproof.core.errors import StageError
from reproof.core.scratch import scratch_folder
from reproof.papers.expansion import covers

# Data beyond this arbitrary size is unpacked once for each node, and runs get links to its files.
LARGEST_COPIED = 32 << 20
# An unpacked file is dated so, and any write to it shows.
_UNTOUCHED_NS = 10**18


class Copy:
    def __init__(self, order: Order, work: Path) -> None:
        self._order, self._work = order, work
        self._removed = (*order.outputs, *filter(None, [order.checkpoints]))
        self._linked: list[Path] = []
        self._made: set[Path] = set()
        self.readable: list[Path] = []
        """The folders that its links lead into."""

    def fill(self) -> None:
        order = self._order
        try:
            self._folder(self._work)
            self._mount(Mount(order.source, "", "."), shared=False)
            for mount in order.mounts:
                self._mount(mount, shared=True)
            for volume in order.volumes:
                self._volume(volume)
            if order.checkpoints:
                self._folder(self._work / order.checkpoints)
                self._removed = ()
                if order.resume:
                    self._mount(Mount(order.resume, OUTPUTS, "."), shared=False)
        except (FileExistsError, IsADirectoryError, NotADirectoryError) as error:
            path = os.path.relpath(error.filename, self._work)
            raise StageError("copy", f"{path} would be both a file and a folder; move the data or the input") from None
        if not (self._work / order.workdir).is_dir():
            raise StageError("copy", f"the source has no folder {order.workdir}; correct `workdir`")

    def intact(self) -> bool:
        """Whether the shared data is as it was. Without a sandbox, nothing keeps root from writing to it."""
        volumes = all(measure(Path(volume.folder))[0] == volume.digest for volume in self._order.volumes)
        return volumes and all(map(_untouched, self._linked))

    def _folder(self, path: Path) -> None:
        if path not in self._made:
            path.mkdir(parents=True, exist_ok=True)
            self._made.add(path)

    def _place(self, path: str) -> Path | None:
        """Where to write a file, unless it is an output. Its folder stays even so, for the program expects that."""
        target = self._work / path
        self._folder(target.parent)
        if any(covers(output, path) for output in self._removed):
            return None
        target.unlink(missing_ok=True)
        return target

    def _mount(self, mount: Mount, shared: bool) -> None:
        with zipfile.ZipFile(self._order.tenant.blobs.path(mount.archive)) as archive:
            under = f"{mount.inner}/" if mount.inner else ""
            members = [each for each in archive.infolist() if f"{each.filename}/".startswith(under)]
            unpacked = None
            if shared and sum(member.file_size for member in members) > LARGEST_COPIED:
                self.readable.append(unpacked := self._order.tenant.folder / "unpacked" / mount.archive)
            for member in members:
                path = posixpath.normpath(f"{mount.path}/{member.filename[len(mount.inner) :]}")
                if member.is_dir():
                    self._folder(self._work / path)
                elif target := self._place(path):
                    if unpacked:
                        self._linked.append(_unpacked(archive, member, unpacked))
                        target.symlink_to(self._linked[-1])
                    else:
                        _extract(archive, member, target, 0o644)

    def _volume(self, volume: Volume) -> None:
        digest, names = measure(folder := Path(volume.folder))
        if digest != volume.digest:
            raise StageError("volume", f"the volume at {volume.path} has changed since it was frozen; run it again")
        self.readable.append(folder)
        for name in names:
            if target := self._place(f"{volume.path}/{name}"):
                target.symlink_to(folder / name)


def _extract(archive: zipfile.ZipFile, member: zipfile.ZipInfo, target: Path, mode: int) -> None:
    with archive.open(member) as source, target.open("wb") as copy:
        shutil.copyfileobj(source, copy, 1 << 20)
        os.fchmod(copy.fileno(), mode | 0o111 * bool(member.external_attr >> 16 & 0o100))


def _untouched(path: Path) -> bool:
    return path.exists() and path.stat().st_mtime_ns == _UNTOUCHED_NS


def _unpacked(archive: zipfile.ZipFile, member: zipfile.ZipInfo, folder: Path) -> Path:
    if not _untouched(path := folder / member.filename):
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(folder.parent) as scratch:
            _extract(archive, member, partial := Path(scratch, "file"), 0o444)
            os.utime(partial, ns=(_UNTOUCHED_NS, _UNTOUCHED_NS))
            partial.replace(path)
    return path
