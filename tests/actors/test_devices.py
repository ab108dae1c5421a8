"""Which GPUs each holder passes on. No test has a real one: the driver is a stand-in."""

import io
import json
import tarfile
from contextlib import closing

import pytest

from reproof.actors import devices
from reproof.actors.commands import Command
from reproof.actors.containers import docker_engine
from reproof.actors.containers.engines import Order, engine
from reproof.actors.containers.manifests import manifest
from reproof.actors.containers.settings import PodSettings
from reproof.actors.holders import Grant
from reproof.actors.sandboxes.limits import Limits
from reproof.actors.tenants import Tenant
from reproof.core.errors import Outage, StageError
from reproof.core.specs import EnvironmentSpec
from tests.drivers import MODEL, VERSION, compile_driver, install_driver
from tests.engines import DOCKER, IMAGE, POD, engine_for, held, soon
from tests.isolation import plain_image, project

GRANT = Grant(1 << 28, devices="0,2")


@pytest.fixture(autouse=True)
def driver(tmp_path_factory, monkeypatch):
    install_driver(folder := tmp_path_factory.mktemp("driver"), monkeypatch)
    monkeypatch.setattr(devices, "DEVICE_FOLDER", folder)
    return folder


@pytest.fixture(params=["process", "sandbox"])
def holder(request):
    tenant = Tenant() if request.param == "process" else project()
    return tenant.holder(plain_image(tenant))


def printed(holder, folder, code, **variables):
    """By a command with two GPUs."""
    (folder / "run" / "home").mkdir(parents=True)
    logs = {"stdout": folder / "out", "stderr": folder / "err"}
    places = {"root": folder / "run", "folder": folder / "run"}
    command = Command(arguments=["python3", "-c", code], devices="0,2", variables=variables, **places, **logs)
    with closing(holder.launch(command)) as running:
        assert running.wait(60) == 0, logs["stderr"].read_text()
    return logs["stdout"].read_text().strip()


def seen(tenant, assigned):
    code = """
import json, os
shared = os.statvfs("/dev/shm")
nodes = sorted(name for name in os.listdir("/dev") if "nvidia" in name)
print(json.dumps([os.environ["CUDA_VISIBLE_DEVICES"], nodes, shared.f_blocks * shared.f_frsize]))
"""
    grant = Grant(4 << 30, devices=assigned)
    with closing(tenant.holder(plain_image(tenant)).start(["-c", code], {}, {}, grant)) as child:
        return json.loads(child.stdout.read())


def order(assigned):
    return Order("image", Limits(memory=1 << 30), devices=assigned)


def test_a_gpu_is_found_by_its_index_or_its_uuid():
    assert devices.assigned("2,GPU-a") == (devices.Gpu("GPU-c", "1", MODEL, VERSION), devices.assigned("0")[0])
    with pytest.raises(StageError, match="GPU 4, which nvidia-smi does not list"):
        devices.assigned("4")


def test_a_process_is_told_rays_indexes():
    assert seen(Tenant(), "0,2")[0] == "0,2"


def test_a_sandbox_has_the_nodes_of_its_own_gpus_alone():
    assert seen(project(), "0,2") == ["GPU-a,GPU-c", ["nvidia1", "nvidia2", "nvidiactl"], 2 << 30]
    assert seen(project(), "")[:2] == ["", []]


def test_docker_is_asked_for_the_assigned_gpus_or_for_none():
    some, none = (docker_engine._options(order(assigned), 8) for assigned in ("0,2", ""))
    assert [request.device_ids for request in some["device_requests"]] == [["GPU-a", "GPU-c"]]
    assert (none["device_requests"], none["environment"]) == ([], {"NVIDIA_VISIBLE_DEVICES": "void"})


@pytest.mark.parametrize(
    ("assigned", "way", "count", "visible"),
    [("", "request", None, ["void"]), ("0,2", "request", "2", []), ("0,2", "share", None, ["GPU-a,GPU-c"])],
)
def test_a_pod_requests_gpus_of_its_own_or_shares_its_workers(assigned, way, count, visible):
    (container,) = manifest("pod", order(assigned), PodSettings(gpus=way, node="node"))["spec"]["containers"]
    assert container["resources"]["limits"].get("nvidia.com/gpu") == count
    assert [variable["value"] for variable in container["env"]] == visible


def test_sharing_is_refused_for_a_pod_that_could_land_on_another_node():
    with pytest.raises(StageError, match="needs REPROOF_POD_NODE"):
        manifest("pod", order("0"), PodSettings(gpus="share"))


def test_a_holder_says_what_cuda_finds_before_a_child_and_before_a_command(holder, tmp_path):
    holder.prepare(Grant(1 << 28, devices="1"))
    assert (holder.gpus.models, holder.gpus.driver) == ((MODEL,), VERSION)
    printed(holder, tmp_path, "")
    assert holder.gpus.models == (MODEL, MODEL)
    holder.prepare(Grant(1 << 28))
    assert (holder.gpus.models, holder.gpus.driver) == ((), None)


def test_a_commands_own_variables_neither_show_it_other_gpus_nor_hide_the_driver(holder, tmp_path, driver):
    code = "import os; print(os.environ['CUDA_VISIBLE_DEVICES'].count(','), os.environ['LD_LIBRARY_PATH'])"
    assert printed(holder, tmp_path, code, CUDA_VISIBLE_DEVICES="0,1,2,3", LD_LIBRARY_PATH="/own") == f"1 /own:{driver}"


def test_a_command_can_compile_and_pass_descriptors_as_pytorch_does_however_long_its_path(holder, tmp_path):
    code = """
import multiprocessing.connection, os, subprocess
multiprocessing.connection.Listener().close()
source = b"#include <stdio.h>\\nint main(void) { return !puts(\\"compiled\\"); }"
subprocess.run(["cc", "-xc", "-", "-o", "program"], input=source, check=True)
subprocess.run(["/sbin/ldconfig", "-p"], stdout=subprocess.DEVNULL, check=True)
assert os.path.samefile(os.environ["TMPDIR"], os.environ["HOME"])
os.execv("program", ["program"])
"""
    assert printed(holder, tmp_path / ("long" * 20), code) == "compiled"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"init": "803"}, "cuInit gave CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"),
        ({"init": "(abort(), 0)"}, "crashed or hung|Aborted"),
        ({"most": 1}, "it finds 1"),
    ],
)
def test_no_code_runs_on_gpus_that_cuda_cannot_use(holder, driver, fault, cause):
    compile_driver(driver, **fault)
    with pytest.raises(Outage, match=rf"CUDA cannot use the 2 GPUs that Ray assigned \(.*({cause})"):
        holder.prepare(GRANT)


@pytest.mark.skipif(devices.has_driver("0"), reason="this machine has the real driver")
def test_gpus_are_only_a_count_on_a_node_that_has_no_part_of_the_driver(holder, driver):
    (driver / "libcuda.so.1").unlink()
    with pytest.raises(Outage, match=r"libcuda\.so\.1: cannot open"):
        holder.prepare(GRANT)
    (driver / "nvidia-smi").unlink()
    holder.prepare(GRANT)
    assert holder.gpus.models == ()
    (driver / "nvidia-smi").touch(0o755)
    with pytest.raises(Outage):
        holder.prepare(GRANT)


def test_a_broken_driver_is_reported_in_its_own_words(driver):
    (driver / "nvidia-smi").write_text("#!/bin/sh\necho Driver/library version mismatch; exit 18")
    with pytest.raises(Outage, match=r"\(Driver/library version mismatch\); repair"):
        devices.assigned("0")


def test_the_node_that_cuda_makes_on_first_use_is_made_for_a_sandbox(driver):
    (driver / "nvidia-modprobe").write_text(f'#!/bin/sh\n[ "$*" = "-u -c 0" ] && touch {driver}/nvidia-uvm')
    (driver / "nvidia-modprobe").chmod(0o755)
    assert "nvidia-uvm" in seen(project(), "0")[1]


@pytest.fixture(params=[DOCKER, POD])
def in_container(request, monkeypatch):
    with engine_for(request.param) as name:
        if name == "pod":
            monkeypatch.setenv("REPROOF_POD_GPUS", "share")
            monkeypatch.setenv("REPROOF_POD_NODE", engine(name).api.list_node().items[0].metadata.name)
        tenant, before = Tenant("lab", name), held(name)
        with closing(tenant.holder(plain_image(tenant))) as holder:
            yield holder
        assert soon(lambda: held(name) <= before)


def test_a_container_without_nvidias_toolkit_runs_nothing_and_says_what_it_lacks(in_container, tmp_path):
    with pytest.raises(StageError, match=r"NVIDIA's (container toolkit|runtime)"):
        in_container.prepare(GRANT)
    with pytest.raises(StageError, match=r"NVIDIA's (container toolkit|runtime)"):
        printed(in_container, tmp_path, "")


@pytest.mark.docker
def test_a_containers_gpus_are_those_that_cuda_finds_inside_it(driver, tmp_path, monkeypatch):
    """The image has the driver where the toolkit would put it, so the engine is asked for no device."""
    with engine_for("docker"), io.BytesIO() as content:
        with tarfile.open(fileobj=content, mode="w") as packed:
            packed.add(driver, devices.DRIVER_FOLDERS[0])
        (container := engine("docker")._client.containers.create(IMAGE, ["-"])).put_archive("/", content.getvalue())
        image = container.commit("reproof-test-driver", "1")
        container.remove()
        options, tenant = docker_engine._options, Tenant(None, "docker")
        monkeypatch.setattr(docker_engine, "_options", lambda *given: options(*given) | {"device_requests": []})
        lock = tenant.images().resolve(EnvironmentSpec(python="3.11", image="reproof-test-driver:1"), tmp_path)
        with closing(tenant.holder(tenant.images().build(lock))) as holder:
            code = "import os; print(os.environ['CUDA_VISIBLE_DEVICES'])"
            assert printed(holder, tmp_path, code, CUDA_VISIBLE_DEVICES="7") == "0,1"
            assert (holder.gpus.models, holder.gpus.driver) == ((MODEL, MODEL), VERSION)
            holder.prepare(Grant(1 << 28, devices="3"))
            with closing(holder.start(["-c", code], {}, {}, Grant(1 << 28, devices="3"))) as child:
                assert (child.stdout.read(), holder.gpus.models) == (b"0\n", (MODEL,))
        image.remove(force=True)
