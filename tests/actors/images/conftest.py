"""Real environments, small packages made on the spot, and an index on loopback."""

import base64
import io
import subprocess
import tarfile
import threading
import zipfile
from collections.abc import Iterator
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from reproof.actors.images import Image, Images
from reproof.core.blobs import Blobs
from reproof.core.errors import StageError
from reproof.core.locks import Lock
from reproof.core.specs import EnvironmentSpec

# A build backend that needs nothing from any index. `BEFORE` is the package's own build code.
BACKEND = """
import os, zipfile

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    exec(BEFORE, {})
    name = NAME + "-1.0-py3-none-any.whl"
    with zipfile.ZipFile(os.path.join(wheel_directory, name), "w") as wheel:
        wheel.write(NAME + ".py")
        info = NAME + "-1.0.dist-info/"
        wheel.writestr(info + "METADATA", "Metadata-Version: 2.1\\nName: %s\\nVersion: 1.0\\n" % NAME + REQUIRES)
        wheel.writestr(info + "WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(info + "RECORD", "")
    return name
"""


class Machine:
    """A Reproof home and a contract's folder."""

    def __init__(self, home: Path, folder: Path, downloads: Path) -> None:
        self.home = home
        self.folder = folder
        self.downloads = downloads
        self.blobs = Blobs(home / "blobs")
        self.images = Images(home / "images", self.blobs, downloads=downloads)

    def resolve(self, python: str = "3.11", *, refresh: bool = False, **fields) -> Lock:
        return self.images.resolve(EnvironmentSpec(python=python, **fields), self.folder, refresh=refresh)

    def build(self, python: str = "3.11", **fields) -> Image:
        return self.images.build(self.resolve(python, **fields))

    def failure(self, python: str = "3.11", **fields) -> str:
        with pytest.raises(StageError) as raised:
            self.build(python, **fields)
        assert raised.value.stage == "build"
        return raised.value.cause

    def run(self, image: Image, code: str) -> str:
        """What the code prints when it is started as a child is: with next to no variables."""
        variables = {"HOME": "/nonexistent", "PATH": ":".join(map(str, image.path))}
        done = subprocess.run([image.python, "-c", code], env=variables, cwd="/", capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files: dict[str, str]) -> None:
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text, encoding="utf-8")

    def wheel(self, folder: str, name: str, version: str, *, code: str = "", requires: str = "") -> Path:
        path = self.folder / folder / f"{name}-{version}-py3-none-any.whl"
        path.parent.mkdir(parents=True, exist_ok=True)
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        info = f"{name}-{version}.dist-info"
        with zipfile.ZipFile(path, "w") as wheel:
            wheel.writestr(f"{name}.py", code)
            wheel.writestr(f"{info}/METADATA", metadata + (f"Requires-Dist: {requires}\n" if requires else ""))
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{info}/RECORD", "")
        return path

    def source(self, name: str, *, code: str = "", requires: str = "", before: str = "") -> dict[str, str]:
        """The files of a source tree of version 1.0."""
        requirement = f"Requires-Dist: {requires}\n" if requires else ""
        return {
            "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
            "backend.py": f"NAME, REQUIRES, BEFORE = {(name, requirement, before)!r}\n{BACKEND}",
            f"{name}.py": code,
        }

    def project(self, folder: str, name: str, **parts: str) -> None:
        self.write({f"{folder}/{file}": text for file, text in self.source(name, **parts).items()})

    def sdist(self, folder: str, name: str, **parts: str) -> None:
        (self.folder / folder).mkdir(parents=True, exist_ok=True)
        with tarfile.open(self.folder / folder / f"{name}-1.0.tar.gz", "w:gz") as archive:
            for file, text in self.source(name, **parts).items():
                entry = tarfile.TarInfo(f"{name}-1.0/{file}")
                entry.size = len(text.encode())
                archive.addfile(entry, io.BytesIO(text.encode()))

    def git(self, folder: str, *arguments: str) -> str:
        command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org", *arguments]
        return subprocess.run(command, cwd=self.folder / folder, check=True, capture_output=True, text=True).stdout

    def commit(self, folder: str) -> str:
        for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Change"]):
            self.git(folder, *arguments)
        return self.git(folder, "rev-parse", "HEAD").strip()

    def send(self, lock: Lock, other: "Machine") -> Lock:
        """Hand over what a bundle holds: the lock as JSON, and its blobs."""
        for digest in lock.blobs:
            other.blobs.add_file(self.blobs.path(digest))
        return Lock.model_validate_json(lock.model_dump_json())


class Index(ThreadingHTTPServer):
    """Serves a folder. Its listings are a simple index, in which each package has a folder."""

    class Handler(SimpleHTTPRequestHandler):
        def send_head(self):
            login = self.server.login
            if login and self.headers["Authorization"] != f"Basic {base64.b64encode(login.encode()).decode()}":
                self.send_response(401)
                self.send_header("WWW-Authenticate", "Basic")
                self.end_headers()
                return None
            # Its times are whole seconds, which is too coarse for a test that publishes a release.
            del self.headers["If-Modified-Since"]
            return super().send_head()

        def log_message(self, *arguments) -> None:
            pass

    def __init__(self, folder: Path) -> None:
        super().__init__(("127.0.0.1", 0), partial(self.Handler, directory=folder))
        self.login: str | None = None

    def url(self, login: str = "") -> str:
        return f"http://{login}{'@' * bool(login)}127.0.0.1:{self.server_port}/"


@pytest.fixture(scope="session")
def downloads(pytestconfig: pytest.Config) -> Path:
    return pytestconfig.cache.mkdir("image-downloads")


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return tmp_path_factory.mktemp("home")


@pytest.fixture
def machine(shared_home: Path, downloads: Path, tmp_path: Path) -> Machine:
    """Tests share its home, so that each Python is installed once."""
    folder = tmp_path / "données de l'étude"
    folder.mkdir()
    return Machine(shared_home, folder, downloads)


@pytest.fixture
def restarted(machine: Machine):
    """Makes the same machine as a new process finds it."""
    return lambda: Machine(machine.home, machine.folder, machine.downloads)


@pytest.fixture
def other_machine(downloads: Path, tmp_path: Path) -> Machine:
    return Machine(tmp_path / "Application Support", tmp_path / "nowhere", downloads)


@pytest.fixture
def index(machine: Machine) -> Iterator[Index]:
    """Serves the folder `index` of the machine's contract."""
    (machine.folder / "index").mkdir()
    with Index(machine.folder / "index") as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server
        server.shutdown()
        thread.join()
