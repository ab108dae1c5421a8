"""A command in a container. Its folders are copied in, to other paths than they have here, and copied back."""

import json
import os
import re
import shutil
import tarfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import IO

from reproof.actors.commands import Command
from reproof.actors.containers.agents import as_sent
from reproof.actors.containers.containers import Container, add_files, archive
from reproof.actors.containers.inside.channel import CHUNK_BYTES, in_thread
from reproof.actors.containers.inside.scratch import TOP
from reproof.actors.sandboxes import gateway
from reproof.actors.sandboxes.limits import mebibytes
from reproof.core.errors import LimitError, Outage, StageError
from reproof.core.scratch import scratch_folder

_DATA = "/tmp/.data"
_LONGEST_LINE = 1 << 16
_LARGEST_LOG = 1 << 30
_KILLED = -9


def _tree(top: Path) -> Iterator[Path]:
    yield top
    if top.is_dir() and not top.is_symlink():
        for path in sorted(top.iterdir()):
            yield from _tree(path)


def size(command: Command) -> int:
    return sum(path.lstat().st_size for top in (command.root, *command.readable) for path in _tree(top))


class ContainerCommand:
    """It owns the container."""

    def __init__(
        self, container: Container, command: Command, completed: Callable[[Mapping[str, str]], dict[str, str]]
    ) -> None:
        """`completed` adds the container's variables to the command's."""
        self._container, self._root = container, command.root
        self._places = {str(command.root): TOP} | {str(top): f"{_DATA}/{at}" for at, top in enumerate(command.readable)}
        self._named = re.compile("|".join(map(re.escape, sorted(self._places, key=len, reverse=True))))
        self._fetching = threading.Lock()
        self._copying: list[threading.Thread] = []
        given = {name: self._inside(value) for name, value in command.variables.items()}
        try:
            self._child = container.agent.start(
                list(map(self._inside, command.arguments)),
                completed(given) | (gateway.VARIABLES if command.hosts else {}),
                self._pack,
                folder=self._inside(str(command.folder)),
                into="/tmp",
                log=True,
            )
            self._child.stdin.close()
            for source, path in ((self._child.stdout, command.stdout), (self._child.log.reader(), command.stderr)):
                self._copying.append(in_thread(self._copy, source, path.open("ab", buffering=0)))
        except BaseException:
            container.close()
            raise

    @property
    def stopped_because(self) -> str | None:
        return self._child.stopped_because

    def _inside(self, text: str) -> str:
        return self._named.sub(lambda found: self._places[found[0]], text)

    def _pack(self, target: IO[bytes]) -> None:
        with archive(target) as packed:
            for top, place in self._places.items():
                for path in _tree(Path(top)):
                    entry = tarfile.TarInfo(os.path.relpath(place / path.relative_to(top), "/tmp"))
                    if path.is_symlink():
                        entry.type, entry.linkname = tarfile.SYMTYPE, self._inside(os.readlink(path))
                        packed.addfile(entry)
                    elif path.is_dir():
                        entry.type, entry.mode = tarfile.DIRTYPE, 0o755
                        packed.addfile(entry)
                    elif path.is_file():
                        add_files(packed, [(entry.name, path)], writable=place == TOP)

    def _copy(self, source: IO[bytes], log: IO[bytes]) -> None:
        left = _LARGEST_LOG
        with log, suppress(StageError):
            while data := source.read1(CHUNK_BYTES):  # type: ignore[attr-defined]
                if (left := left - len(data)) < 0:
                    self._child.stop(f"it printed more than {mebibytes(_LARGEST_LOG)}")
                    return
                log.write(data)

    def wait(self, seconds: float) -> int | None:
        try:
            status = self._child.wait(min(seconds, threading.TIMEOUT_MAX))
        except LimitError:
            status = _KILLED
        if status is not None:
            for thread in self._copying:
                thread.join()
            if not self.stopped_because and (errors := self._child.errors()):
                raise Outage("place", f"the command's files could not be put in its container: {errors}")
        return status

    def fetch(self, paths: Sequence[Path]) -> None:
        agent = self._container.agent
        # A container that ended at a limit took its files with it, and that limit is the cause to report.
        with self._fetching, suppress(LimitError):
            stream = agent.channel.open(agent.numbers(1))
            try:
                if agent.lost:
                    raise agent.lost
                agent.channel.note(fetch=stream.number)
                with stream.writer() as request:
                    request.write(json.dumps([as_sent(self._inside(str(path))) for path in paths]).encode() + b"\n")
                received = self._receive(stream.reader(), paths)
            except ConnectionError as error:
                raise Outage("place", f"the container was lost ({error})") from None
            except (ValueError, TypeError, RecursionError) as error:
                raise LimitError("run", f"the command's files could not be fetched: {error}") from None
            finally:
                stream.close()
            for path in [path for top in paths if self._is_direct(top) for path in _tree(top)][::-1]:
                if path not in received and not path.is_symlink():
                    with suppress(OSError):
                        path.rmdir() if path.is_dir() else path.unlink()

    def _is_direct(self, path: Path) -> bool:
        """Whether no link lies on the way to it. Those under the root lead to data that others share."""
        return not any((self._root / folder).is_symlink() for folder in path.relative_to(self._root).parents[:-1])

    def _receive(self, source: IO[bytes], wanted: Sequence[Path]) -> set[Path]:
        limits, received = self._container.order.limits, set[Path]()
        left = limits.disk_bytes
        while (entry := json.loads(source.readline(_LONGEST_LINE))) is not None:
            name, kind, executable = entry
            path = self._root / PurePosixPath(name).relative_to(TOP)
            if ".." in path.parts or not any(map(path.is_relative_to, wanted)):
                raise ValueError(f"{name!r} was not asked for")
            received.add(path)
            if len(received) > limits.temporary_files:
                raise ValueError(f"there are more than {limits.temporary_files:,}")
            for folder in reversed(path.relative_to(self._root).parents[:-1]):
                _make_folder(self._root / folder)
            if kind == "folder":
                _make_folder(path)
            elif kind == "file":
                with scratch_folder(path.parent) as scratch:
                    with (partial := Path(scratch, "file")).open("wb") as file:
                        while piece := int(source.readline(20)):
                            if not 0 < piece <= min(left, 1 << 20):
                                raise ValueError(f"they take more than {mebibytes(limits.disk_bytes)}")
                            left -= file.write(source.read(piece))
                    partial.chmod(0o755 if executable else 0o644)
                    if path.is_dir() and not path.is_symlink():
                        shutil.rmtree(path)
                    partial.replace(path)
        return received

    def interrupt(self) -> None:
        """Its files and the rest of what it printed can still be fetched."""
        with suppress(OSError):
            self._container.agent.channel.note(kill=self._child.number)

    def close(self) -> None:
        self._container.close()
        for thread in self._copying:
            thread.join()


def _make_folder(path: Path) -> None:
    if path.is_symlink() or path.is_file():
        path.unlink()
    path.mkdir(exist_ok=True)
