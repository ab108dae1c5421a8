import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from reproof.actors.images import entries
from reproof.core.errors import StageError

PRELUDE = """
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from reproof.actors.images import Images
from reproof.core.blobs import Blobs
from reproof.core.specs import EnvironmentSpec

home, folder, downloads = map(Path, sys.argv[1:])
images = Images(home / "images", Blobs(home / "blobs"), downloads=downloads)

def build():
    return images.build(images.resolve(EnvironmentSpec(python="3.11", project="."), folder))
"""


def start(machine, code: str) -> subprocess.Popen[str]:
    """Another Reproof process, in a process group of its own as a shell's command is."""
    command = [sys.executable, "-c", PRELUDE + code, machine.home, machine.folder, machine.downloads]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, process_group=0)


def wait_until(condition) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class SlowBuild:
    """A project whose build, once its lock is made, hangs until it is released."""

    def __init__(self, machine, folder: Path) -> None:
        self._hold, self._pid = folder / "hold", folder / "pid"
        hang = f"""
import os, time
if os.path.exists({str(self._hold)!r}):
    with open({str(self._pid)!r}, "w") as file:
        file.write(str(os.getpid()))
    time.sleep(120)
"""
        machine.project(".", "slow", before=hang)
        self.lock = machine.resolve(project=".")
        self._hold.touch()

    def started(self) -> psutil.Process:
        wait_until(lambda: self._pid.exists() and self._pid.read_text())
        self._hold.unlink()
        return psutil.Process(int(self._pid.read_text()))


def has_ended(process: psutil.Process) -> bool:
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_cache_hit_starts_no_process_opens_no_connection_and_imports_no_resolver(machine):
    machine.project(".", "study", requires="six==1.16.0")
    image = machine.build(project=".")
    code = """
events = []
sys.addaudithook(lambda event, _: event.startswith(("subprocess.", "socket.")) and events.append(event))
print(build().digest, events, sorted({"rattler", "uv", "filelock"} & set(sys.modules)))
"""
    assert start(machine, code).communicate() == (f"{image.digest} [] []\n", "")


def test_an_unpinned_spec_keeps_its_lock_until_it_is_refreshed(machine, index):
    fields = {"packages": ["moving"], "indexes": [index.url()]}
    machine.wheel("index/moving", "moving", "1.0")
    first = machine.resolve(**fields)
    machine.wheel("index/moving", "moving", "2.0")
    assert machine.resolve(**fields) == first
    refreshed = machine.resolve(refresh=True, **fields)
    assert refreshed.packages[0].version == "2.0"
    assert machine.resolve(**fields) == refreshed


def test_variables_are_no_part_of_a_lock(machine):
    assert machine.resolve(variables={"OMP_NUM_THREADS": "2"}) == machine.resolve()


@pytest.mark.parametrize("padding", [0, 2 << 20])
def test_a_wheel_that_is_rebuilt_under_the_same_name_gives_a_new_image(machine, padding):
    for value in "12":
        machine.wheel("wheels", "our_rebuilt", "1.0", code=f"value = {value}\n" + "#" * padding)
        image = machine.build(packages=["our-rebuilt"], wheels=["wheels"])
        assert machine.run(image, "from our_rebuilt import value; print(value)") == value


def test_processes_and_threads_that_want_one_image_build_it_once(machine, tmp_path):
    log = tmp_path / "builds"
    machine.project(".", "wanted", before=f"open({str(log)!r}, 'a').write('x')")
    code = "print(*{future.result().digest for future in map(ThreadPoolExecutor().submit, [build, build])})"
    outputs = [process.communicate() for process in [start(machine, code), start(machine, code)]]
    assert outputs == [(f"{machine.build(project='.').digest}\n", "")] * 2
    # Once for the metadata that the resolver needs, and once for the image.
    assert log.read_text() == "xx"


@pytest.mark.parametrize(
    ("code", "stop"),
    [
        ("build()", lambda process: os.killpg(process.pid, signal.SIGKILL)),
        ("build()", lambda process: process.send_signal(signal.SIGINT)),
        ("ThreadPoolExecutor().submit(build).result()", lambda process: os.killpg(process.pid, signal.SIGINT)),
    ],
    ids=["killed", "interrupted", "Ctrl-C while a thread builds"],
)
def test_a_stopped_build_leaves_no_process_and_does_not_look_finished(machine, tmp_path, code, stop):
    slow = SlowBuild(machine, tmp_path)
    process = start(machine, "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n" + code)
    backend = slow.started()
    stop(process)
    process.communicate(timeout=10)
    wait_until(lambda: has_ended(backend))
    assert machine.run(machine.images.build(slow.lock), "import slow; print(slow.__name__)") == "slow"


def test_cancelling_ends_a_build_that_runs_in_another_thread(machine, tmp_path):
    slow = SlowBuild(machine, tmp_path)
    with ThreadPoolExecutor() as threads:
        building = threads.submit(machine.images.build, slow.lock)
        backend = slow.started()
        machine.images.cancel()
        with pytest.raises(StageError, match="cancelled"):
            building.result(timeout=10)
    wait_until(lambda: has_ended(backend))


@pytest.mark.parametrize(
    "damage",
    [
        lambda home, image: shutil.rmtree(image.roots[0]),
        lambda home, image: image.python.unlink(),
        lambda home, image: next(image.roots[0].rglob("six.py")).unlink(),
        lambda home, image: image.roots[0].with_suffix(".json").write_text("{"),
        lambda home, image: shutil.rmtree(image.roots[1]),
        lambda home, image: [path.write_text("[]") for path in home.glob("images/locks/*.json")],
    ],
    ids=["image", "python", "package", "receipt", "interpreter", "lock"],
)
def test_a_damaged_entry_is_made_again(machine, damage):
    image = machine.build(packages=["six==1.14.0"])
    damage(machine.home, image)
    assert machine.build(packages=["six==1.14.0"]) == image
    assert machine.run(image, "import six; print(six.__version__)") == "1.14.0"


def test_code_that_writes_into_its_site_packages_harms_no_other_image(machine):
    before = machine.build(packages=["six==1.13.0"])
    vandal = machine.build(packages=["six==1.13.0", "iniconfig==2.0.0"])
    machine.run(vandal, "import six; open(six.__file__, 'a').write('spoiled = True')")
    after = machine.build(packages=["six==1.13.0", "iniconfig==1.1.1"])
    spoiled = [machine.run(image, "import six; print(hasattr(six, 'spoiled'))") for image in (vandal, before, after)]
    assert spoiled == ["True", "False", "False"]


@pytest.mark.parametrize("name", ["sitecustomize.py", "hook.pth"])
def test_what_code_has_planted_in_its_image_does_not_reach_the_next_run(machine, name):
    image, look = machine.build(packages=["six==1.11.0"]), "import sys; print(hasattr(sys, 'planted'))"
    (next(image.roots[0].glob("lib/*/site-packages")) / name).write_text("import sys; sys.planted = True")
    assert machine.run(image, look) == "True"
    assert machine.run(machine.build(packages=["six==1.11.0"]), look) == "False"


def spoil(path):
    """As a failing disk would: the size and the time stay."""
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b'"1.12.0"', b'"9.99.9"'))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_changed_file_is_installed_again_even_if_the_download_cache_has_it_too(machine, monkeypatch):
    monkeypatch.setattr(entries, "LOOK_SECONDS", 0)
    image = machine.build(packages=["six==1.12.0"])
    (installed,) = image.roots[0].rglob("lib/*/*/six.py")
    os.utime(installed)
    (installed.parent / "own-cache").touch()
    assert machine.build(packages=["six==1.12.0"]) == image and (installed.parent / "own-cache").exists()
    cached = [path for path in machine.downloads.rglob("six.py") if path.read_bytes() == installed.read_bytes()]
    try:
        for path in (installed, *cached):
            spoil(path)
        assert cached and machine.build(packages=["six==1.12.0"]) == image
        assert machine.run(image, "import six; print(six.__version__)") == "1.12.0"
    finally:
        for path in cached:
            path.write_bytes(installed.read_bytes())
