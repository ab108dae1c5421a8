"""A private Redis for the commands of one data folder.

In `home/redis`, three file locks say who is alive, since the kernel drops a lock however its holder ends:

- `users.lock` is shared by the commands. When none holds it, `redis_keeper.py` stops Redis.
- `server.lock` is held by the keeper and inherited by Redis, so that two servers never write one file.
- `gate.lock` lets one command at a time join, leave or start the server.
"""

import fcntl
import os
import re
import shutil
import socket
import stat
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO
from urllib.parse import quote

from reproof.cluster.file_locks import locked
from reproof.cluster.ledger.errors import Unavailable
from reproof.cluster.ledger.suitability import SETTINGS, too_old
from reproof.cluster.redis_tails import drop_torn_tail
from reproof.core.errors import StageError
from reproof.core.home import made_home

if TYPE_CHECKING:
    from reproof.cluster.settings import Settings

OPTIONS = {
    **{name: value for name, (value, _) in SETTINGS.items()},
    "save": "",
    # Every command waits while the file is replayed, and a compacted file loads much faster.
    "auto-aof-rewrite-min-size": "2mb",
    "auto-aof-rewrite-percentage": "50",
    # Compressing at each compaction takes a tenth of Redis's time under load, to save under a third of the file.
    "rdbcompression": "no",
    # Redis notices SIGTERM, and the end of a blocking read, on these ticks.
    "hz": "25",
    "loglevel": "warning",
}
# A socket's whole path must fit in about 100 bytes.
_LONGEST_TEMPORARY_FOLDER = 50
_WATCH_SECONDS = 0.1
_ANSWER_SECONDS = 30


@contextmanager
def embedded_redis(home: Path, *, program: Path | None = None) -> Iterator[str]:
    """The URL of the Redis whose data is in `home`. It is started if need be, and again if it dies.

    It stops when the last process has left this block or died. Raises `Unavailable` if it cannot start.
    """
    server = _Server(home.absolute(), program)
    leaving = threading.Event()
    with ExitStack() as stack:
        stack.callback(server.leave)
        url = server.join()
        watcher = threading.Thread(target=server.watch, args=(leaving,), name="redis-watcher", daemon=True)
        watcher.start()
        stack.callback(watcher.join)
        stack.callback(leaving.set)
        yield url


def configured_redis(settings: "Settings") -> AbstractContextManager[str]:
    """The URL that the settings give, or else that of the data folder's own Redis."""
    return nullcontext(settings.redis_url.get_secret_value()) if settings.redis_url else embedded_redis(made_home())


def redis_program(home: Path) -> Path:
    """The `redis-server` on PATH if it is recent enough, and otherwise conda-forge's, installed once under `home`."""
    from reproof.actors.images.programs import conda_program, installed_program

    # Once that has written the ledger, an older Redis that appears on PATH could not read it.
    if not installed_program(home, "redis-server") and (found := shutil.which("redis-server")):
        with suppress(OSError):
            version = re.search(rb" v=(\d+\.\d+)", subprocess.run([found, "--version"], capture_output=True).stdout)
            if version and not too_old(version[1].decode()):
                return Path(found).absolute()
    try:
        return conda_program(home, "redis-server", "redis-server >=8,<9")
    except StageError as error:
        raise Unavailable(
            "PATH has no redis-server of version 7.0 or later, and conda-forge's could not be installed; "
            f"install Redis, or run once with a network.\n{error.cause}"
        ) from None


def mend(folder: Path, *, torn_tails: bool) -> None:
    """Clear up after a Redis that was killed. The caller holds `server.lock`."""
    for interrupted_compaction in folder.glob("temp-*"):
        interrupted_compaction.unlink()
    for path in folder.glob("appendonlydir/*.incr.aof") if torn_tails else ():
        drop_torn_tail(path)


class _Server:
    def __init__(self, home: Path, program: Path | None) -> None:
        self._home = home
        self._folder = home / "redis"
        self._program = program
        self._membership = ExitStack()
        self._reaper: threading.Thread | None = None

    def join(self) -> str:
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._lock("gate", fcntl.LOCK_EX):
                self._membership.enter_context(self._lock("users", fcntl.LOCK_SH))
                # Reading the whole file for a torn end is slow, so it waits until Redis has refused the file.
                self._start_unless_running(repair=False)
                repaired = False
                address = self._socket_folder() / "socket"
                deadline = time.monotonic() + _ANSWER_SECONDS
                while (answer := _ping(address)) != b"+PONG\r\n":
                    if not self._running():
                        if repaired:
                            raise Unavailable(f"Redis stopped as it started. Its log ends:\n{self._log()}")
                        repaired = self._start_unless_running(repair=True)
                        address = self._socket_folder() / "socket"
                    elif answer.startswith((b"-LOADING", b"-BUSY")):
                        deadline = time.monotonic() + _ANSWER_SECONDS
                    elif time.monotonic() > deadline:
                        raise Unavailable(f"the Redis for {self._folder} runs, but does not answer at {address}")
                    time.sleep(0.001)
        except OSError as error:
            raise Unavailable(f"Redis cannot start: {error}; make that usable, or set REPROOF_HOME") from None
        return f"unix://{quote(str(address))}"

    def watch(self, leaving: threading.Event) -> None:
        pause = _WATCH_SECONDS
        while not leaving.wait(pause):
            # A failure here reaches the user as the ledger's `Unavailable`, unless a later try succeeds.
            with suppress(OSError, Unavailable), self._lock("gate", fcntl.LOCK_EX):
                pause = 5 * _WATCH_SECONDS if self._start_unless_running(repair=True) else _WATCH_SECONDS

    def leave(self) -> None:
        with self._membership, suppress(OSError), self._lock("gate", fcntl.LOCK_EX):
            self._membership.close()
            # If the keeper has the lock already, neither kind is free. If others use Redis, only the shared kind is.
            if not self._free("users", fcntl.LOCK_EX) and self._free("users", fcntl.LOCK_SH):
                return
            deadline = time.monotonic() + _ANSWER_SECONDS
            while self._running() and time.monotonic() < deadline:
                time.sleep(0.001)
            if self._reaper:
                self._reaper.join(1)
            if left := self._recorded_socket_folder():  # By a keeper that was killed, or a Redis that did not start.
                shutil.rmtree(left)

    def _start_unless_running(self, *, repair: bool) -> bool:
        with ExitStack() as stack:
            try:
                lock = stack.enter_context(self._lock("server", fcntl.LOCK_EX | fcntl.LOCK_NB))
            except BlockingIOError:
                return False
            self._program = self._program or redis_program(self._home)
            mend(self._folder, torn_tails=repair)
            sockets = self._socket_folder()
            options = {**OPTIONS, "port": "0", "unixsocket": str(sockets / "socket"), "unixsocketperm": "600"}
            command = [str(self._program), *(word for name, value in options.items() for word in (f"--{name}", value))]
            with suppress(FileNotFoundError):
                (self._folder / "log").replace(self._folder / "log.before")
            keeper = subprocess.Popen(
                [sys.executable, "-I", "-S", Path(__file__).with_name("redis_keeper.py"), sockets, *command],
                cwd=self._folder,
                env={name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ},
                stdin=subprocess.DEVNULL,
                stdout=stack.enter_context((self._folder / "log").open("ab")),
                stderr=subprocess.STDOUT,
                pass_fds=[lock.fileno()],
                start_new_session=True,  # Ctrl-C is for the command, which still needs Redis to put its work away.
            )
        self._reaper = threading.Thread(target=keeper.wait, name="redis-reaper", daemon=True)
        self._reaper.start()
        return True

    def _socket_folder(self) -> Path:
        """It keeps its name while anyone uses it, so that a URL outlives a restart."""
        if folder := self._recorded_socket_folder():
            return folder
        short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TEMPORARY_FOLDER
        folder = Path(tempfile.mkdtemp(prefix=self._socket_prefix(), dir=None if short else "/tmp"))
        (self._folder / "sockets").unlink(missing_ok=True)
        (self._folder / "sockets").symlink_to(folder)
        return folder

    def _recorded_socket_folder(self) -> Path | None:
        try:
            folder = (self._folder / "sockets").readlink()
            found = folder.lstat()
        except FileNotFoundError:
            return None
        # Once it was removed, another user may have made something by the same name.
        private = stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o077
        return folder if private and folder.name.startswith(self._socket_prefix()) else None

    def _socket_prefix(self) -> str:
        """A copy of a data folder has a copy of its link, and must not take over the original's socket."""
        return f"reproof-redis-{self._folder.stat().st_ino:x}-"

    def _running(self) -> bool:
        return not self._free("server", fcntl.LOCK_EX)

    def _free(self, name: str, kind: int) -> bool:
        with suppress(BlockingIOError), self._lock(name, kind | fcntl.LOCK_NB):
            return True
        return False

    def _lock(self, name: str, kind: int) -> BinaryIO:
        return locked(self._folder / f"{name}.lock", kind)

    def _log(self) -> str:
        lines = (self._folder / "log").read_text(errors="replace").splitlines()
        return "\n".join([*lines[-5:], f"Its data is in {self._folder}."])


def _ping(address: Path) -> bytes:
    with socket.socket(socket.AF_UNIX) as connection, suppress(OSError):
        connection.settimeout(5)
        connection.connect(str(address))
        connection.sendall(b"PING\r\n")
        return connection.recv(256)
    return b""
