"""A disk that fills stops isolated work, which is blamed only if its own files passed the limit."""

import os
import shutil
import tempfile
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from reproof.actors.commands import Command
from reproof.actors.containers import builds
from reproof.actors.containers.engines import engine
from reproof.actors.containers.holder import ContainerHolder
from reproof.actors.containers.inside.disk import DiskWatch
from reproof.actors.images import isolation
from reproof.actors.sandboxes import commands
from reproof.actors.sandboxes.limits import Limits, disk_outage
from reproof.actors.tenants import Tenant
from reproof.core.errors import NoRoom, Outage, StageError
from reproof.core.specs import EnvironmentSpec
from tests.actors.images.conftest import Machine
from tests.engines import DOCKER, engine_for, soon
from tests.isolation import marked, plain_image, project

# A build in a container spends about 360 MiB of it on its Python, and what other tests write meanwhile counts too.
LIMIT = 1 << 30
FILLS = """
import os, time
for number in range(6):
    os.posix_fallocate(os.open(str(number), os.O_WRONLY | os.O_CREAT), 0, 1000 << 20)
    time.sleep(0.5)
"""


# A pod's disk is kept by the kubelet, which counts the pod's own files.
@pytest.fixture(params=["sandbox", DOCKER])
def tenant(request):
    with engine_for("docker") if request.param == "docker" else nullcontext():
        yield project() if request.param == "sandbox" else Tenant("lab", "docker")


@pytest.fixture
def run(tenant, tmp_path, monkeypatch):
    """Why a command was stopped."""
    limits = partial(Limits, disk_bytes=LIMIT)
    monkeypatch.setattr(commands, "Limits", limits)
    image = plain_image(tenant)
    holder = tenant.holder(image)
    if holder.name == "docker":
        holder = ContainerHolder(engine("docker"), image, limits(1 << 30))

    def run(code):
        root = Path(tempfile.mkdtemp(dir=tmp_path))
        logs = {name: tmp_path / name for name in ("stdout", "stderr")}
        command = Command(arguments=("python", "-c", code), root=root, folder=root, **logs)
        command.home.mkdir()
        with closing(holder.launch(command)) as running:
            assert running.wait(60)
            return running.stopped_because

    with closing(holder):
        yield run


@pytest.fixture
def build(tenant, tmp_path, monkeypatch):
    """A project whose build begins with this code."""
    plain_image(tenant)
    monkeypatch.setattr(isolation, "LIMITS", replace(isolation.LIMITS, disk_bytes=LIMIT))
    monkeypatch.setattr(builds, "_BUILD_LIMITS", replace(builds._BUILD_LIMITS, disk_bytes=LIMIT))

    def build(code):
        code += f"\n# {os.urandom(8).hex()}"  # Or a lock from an earlier run would stand in for the build.
        Machine(tmp_path / "unused", tmp_path, tmp_path / "unused").project("mine", "mine", before=code)
        images = tenant.images()
        images.build(images.resolve(EnvironmentSpec(python="3.11", project="mine"), tmp_path))

    return build


@pytest.fixture
def waits_for_other_work(tmp_path):
    """Code that only waits. Once it does, something else fills the disk."""
    mark, over = f"60.{os.getpid()}", threading.Event()

    def fill():
        soon(lambda: over.is_set() or marked(mark), 120)
        with tempfile.TemporaryFile(dir=tmp_path) as file:
            for times in (2, 4, 6):  # Other tests may be freeing some.
                os.posix_fallocate(file.fileno(), 0, times * LIMIT)
                if over.wait(5):
                    return

    with ThreadPoolExecutor(1) as threads:
        filling = threads.submit(fill)
        yield f"import os; os.system('sleep {mark}')"
        over.set()
        filling.result()


def as_a_server_tries(work, code):
    """Other tests can still fill the disk first. That is an outage, after which a job is tried again."""
    for _ in range(4):
        try:
            return work(code)
        except Outage as outage:
            if (type(outage), outage.stage) != (Outage, "disk"):
                raise
            warnings.warn(str(outage), stacklevel=2)
    return work(code)


def test_a_command_that_fills_the_disk_has_passed_its_limit(run):
    assert as_a_server_tries(run, FILLS) == "it took too much of the disk"


def test_a_command_is_not_blamed_for_what_other_work_writes(run, waits_for_other_work):
    said = r"disk: the free space of the disk fell from [\d,]+ MiB to [\d,]+ MiB, so work whose files took 0 MiB"
    with pytest.raises(Outage, match=said):
        run(waits_for_other_work)


def test_files_without_a_name_do_not_get_past_the_limit(run):
    with pytest.raises(Outage, match="files took 0 MiB was stopped"):
        run(FILLS.replace("str(number), os.O_WRONLY | os.O_CREAT", "'.', os.O_WRONLY | os.O_TMPFILE"))


def test_a_build_is_not_blamed_either(build, waits_for_other_work):
    with pytest.raises(Outage, match="disk: the free space of the disk fell"):
        build(waits_for_other_work)


def test_a_build_that_fills_the_disk_has_passed_its_limit(build):
    with pytest.raises(StageError, match=r"build: .*it took too much of the disk"):
        as_a_server_tries(build, FILLS)


@pytest.mark.parametrize(
    ("fall", "files", "outage"),
    [(1000, 900, type(None)), (5000, 900, type(None)), (1000, 899, Outage), (500, 450, NoRoom), (500, 449, Outage)],
)
def test_blame_begins_at_nine_tenths_of_the_limit_whatever_others_wrote(fall, files, outage):
    assert type(disk_outage(Limits(0, disk_bytes=1000), fall + 50, 50, files)) is outage


def test_work_that_takes_the_last_of_a_disk_is_stopped_and_not_blamed(tmp_path, monkeypatch):
    (tmp_path / "earlier").write_bytes(bytes(4 << 20))
    time.sleep(0.02)
    disk = SimpleNamespace(free=2 << 20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)
    watch = DiskWatch([str(tmp_path)], Limits.disk_bytes)
    time.sleep(0.02)  # Files are stamped by a coarser clock.
    assert not watch.passed()
    (tmp_path / "file").write_bytes(os.urandom(2 << 20))
    os.link(tmp_path / "file", tmp_path / "link")
    disk.free = 0
    assert watch.passed()
    outage = disk_outage(Limits(0), *watch.figures([str(tmp_path)]))
    assert isinstance(outage, NoRoom) and "from 2 MiB to 0 MiB, so work whose files took 2 MiB" in outage.cause
