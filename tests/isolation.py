"""What tests of isolation share: a project, things that it must not reach, and code that tries to reach them."""

import socket
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from reproof.actors.tenants import Tenant, isolation_problem
from reproof.core.home import local_blobs
from reproof.core.specs import EnvironmentSpec
from reproof.search.contracts.loading import load_contract
from reproof.search.searches import Options, Search, SearchSpec

SECRET = "planted-7f3a9c"


def project(name="lab"):
    if problem := isolation_problem():
        pytest.skip(problem)
    return Tenant(name)


def plain_image(tenant):
    images = tenant.images()
    return images.build(images.resolve(EnvironmentSpec(python="3.11"), Path(__file__).parent))


def search_of(path):
    """A contract's search, without building its images."""
    loaded = load_contract(Path(path), local_blobs())
    return Search(SearchSpec.of(loaded.contract, loaded.source, Options(), local_blobs()))


@dataclass
class Planted:
    files: list[Path]
    port: int
    socket: Path

    def attempts(self):
        """Code that sets `reached` to the list of what it could get at."""
        return f"""
import glob, os, socket
reached = [name for name, value in os.environ.items() if {SECRET[::-1]!r}[::-1] in value]
for path in {list(map(str, self.files))} + glob.glob("/proc/*/environ"):
    try:
        reached += [path] * ({SECRET[::-1].encode()!r}[::-1] in open(path, "rb").read())
    except OSError:
        pass
for family, address in ((socket.AF_INET, ("127.0.0.1", {self.port})), (socket.AF_UNIX, {str(self.socket)!r})):
    with socket.socket(family) as connection:
        reached += [address] * (connection.connect_ex(address) == 0)
"""


@contextmanager
def planted(folder, monkeypatch):
    """A secret in a variable, in the server's folders and in another project's, and two listeners."""
    monkeypatch.setenv("PLANTED", SECRET)
    files = [folder / "secret", Tenant().folder / "secret", Tenant("other").folder / "secret"]
    for path in files:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(SECRET)
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(str(folder / "s"))
        (folder / "s").chmod(0o777)
        unix.listen()
        yield Planted(files, tcp.getsockname()[1], folder / "s")


def descendants(pid=None):
    return set(psutil.Process(pid).children(recursive=True))


def marked(mark):
    """The processes that have this among their arguments, in whichever container of this machine."""
    return {process for process in psutil.process_iter(["cmdline"]) if mark in (process.info["cmdline"] or ())}


def all_end(processes, seconds=5):
    def runs(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + seconds
    while any(map(runs, processes)) and time.monotonic() < deadline:
        time.sleep(0.01)
    return not any(map(runs, processes))
