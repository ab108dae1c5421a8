"""Resolving and building for a server's project."""

import os
import shutil
import socket
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest

from reproof.actors.holders import Grant
from reproof.actors.images import isolation
from reproof.actors.tenants import Tenant
from reproof.core.errors import StageError
from reproof.core.locks import Package
from reproof.core.specs import EnvironmentSpec
from tests.isolation import SECRET, all_end, descendants, plain_image, planted, project

# Build code that puts a value into the module that it builds.
KEEP = "\nopen('mine.py', 'w').write('print(%r)' % (result,))"


@pytest.fixture
def tenant():
    plain_image(tenant := project(f"test-{os.urandom(4).hex()}"))
    yield tenant
    shutil.rmtree(tenant.folder)


@pytest.fixture
def lab(machine, tenant):
    """The machine, with a project's images."""
    machine.images, machine.blobs = tenant.images(), tenant.blobs
    return machine


@pytest.fixture
def allowed(index, monkeypatch):
    monkeypatch.setenv("REPROOF_BUILD_HOSTS", index.url())
    return index


def printed(tenant, image, code):
    with closing(tenant.holder(image).start(["-c", code], {}, {}, Grant(1 << 28))) as child:
        output = child.stdout.read()
        assert output, child.errors()
        return output.decode().strip()


def test_a_setup_py_compiles_against_the_public_index_and_reaches_nothing_planted(
    lab, tenant, tmp_path_factory, monkeypatch
):
    if not shutil.which("cc", path=os.defpath):
        pytest.skip("there is no C compiler")
    with planted(tmp_path_factory.mktemp("p"), monkeypatch) as things:
        setup = f"""{things.attempts()}
import urllib.request, setuptools
try:
    urllib.request.urlopen("http://127.0.0.1:{things.port}/", timeout=2)
except OSError as error:
    result = reached, getattr(error, "code", error)
{KEEP}
setuptools.setup(name="mine", version="1", py_modules=["mine"], ext_modules=[setuptools.Extension("fast", ["fast.c"])])
"""
        module = '#include <Python.h>\nstatic PyModuleDef m = {PyModuleDef_HEAD_INIT, "fast"};\n'
        module += "PyMODINIT_FUNC PyInit_fast(void) { return PyModuleDef_Init(&m); }"
        lab.write({"setup.py": setup, "fast.c": module})
        image = lab.build(project=".")
    code = "import os, fast, mine; print(os.path.exists(mine.__cached__))"
    assert printed(tenant, image, code) == "([], 403)\nTrue"


def test_conda_environments_are_the_projects_own_and_interpreters_are_shared(lab, tenant):
    image = lab.build(conda=["six"])
    assert printed(tenant, image, "import six; print(six.PY3)") == "True"
    assert all(root.is_relative_to(tenant.folder) for root in image.roots)
    ours, theirs = plain_image(tenant).roots, plain_image(Tenant("lab")).roots
    assert ours[0] != theirs[0] and ours[1] == theirs[1]


def test_paths_within_the_root_work_and_the_same_spec_is_built_once(lab, tenant):
    lab.wheel("wheels", "first", "1.0")
    lab.wheel("loose", "second", "2.0")
    lab.project("mine", "mine", before="import os; result = os.urandom(8).hex()" + KEEP)
    lab.write({"a/pins.txt": "-r ../more.txt", "more.txt": "-f wheels\nfirst\nloose/second-2.0-py3-none-any.whl"})
    spec = EnvironmentSpec(python="3.11", lock="pins.txt", project="../mine")

    def build(_):
        image = (images := tenant.images()).build(images.resolve(spec, lab.folder / "a", root=lab.folder))
        return tuple(image.packages), printed(tenant, image, "import mine")

    with ThreadPoolExecutor(3) as threads:
        ((packages, _),) = set(threads.map(build, range(3)))
    assert packages == ("first", "mine", "second")


UV_LOCK = 'version = 1\n[[package]]\nname = "out"\nversion = "1.0"\nsource = { editable = "../out" }'
PYLOCK = 'lock-version = "1.0"\ncreated-by = "x"\n[[packages]]\nname = "out"\n'


@pytest.mark.parametrize(
    "case",
    [
        {"lock": "../out/pins.txt"},
        {"lock": "../out/missing.txt"},
        {"lock": "link/pins.txt"},
        {"wheels": ["../out"]},
        {"wheels": ["linked-wheels"]},
        {"project": "../out"},
        {"project": "linked-project"},
        {"packages": ["out @ file://OUT"]},
        "-r OUT/pins.txt",
        "-c ../out/pins.txt",
        "--find-links file://OUT",
        "-e ../out",
        "out @ file:..%2Fout",
        UV_LOCK,
        PYLOCK + 'directory = { path = "../out" }',
        PYLOCK + 'directory = { path = ".", subdirectory = "../out" }',
        PYLOCK + 'wheels = [{ url = "file://OUT/out-1.0-py3-none-any.whl", hashes = { sha256 = "00" } }]',
    ],
)
def test_a_path_that_leads_outside_the_source_is_refused(lab, case):
    lab.project("../out", "out")
    wheel, out = lab.wheel("../out", "out", "1.0"), lab.folder.parent / "out"
    lab.project("linked-project", "mine")
    (lab.folder / "linked-wheels").mkdir()
    (out / "pins.txt").write_text(SECRET)
    for link, target in {
        "link": out,
        f"linked-wheels/{wheel.name}": wheel,
        "linked-project/x": out / "pins.txt",
    }.items():
        (lab.folder / link).symlink_to(target)
    if isinstance(case, str):
        lab.write({"pins": case.replace("OUT", str(out))})
        case = {"lock": "pins"}
    elif "packages" in case:
        case = {"packages": [case["packages"][0].replace("OUT", str(out))]}
    cause = lab.failure(**case)
    assert "leads outside the submitted source" in cause and SECRET not in cause


def test_what_only_uv_reads_finds_nothing_outside_either(lab):
    lab.project("../out", "out")
    lab.commit("../out")
    url = (lab.folder.parent / "out").as_uri()
    assert "on the server's disk" in lab.failure(packages=[f"out @ git+{url}"])
    lab.project("mine", "mine", requires=f"out @ {url}")
    assert "not found" in lab.failure(project="mine")


def test_the_servers_variables_and_credentials_are_not_used(lab, tenant, allowed, monkeypatch, tmp_path):
    allowed.login = f"me:{SECRET}"
    lab.wheel("index/private", "private", "1.0")
    (tmp_path / "netrc").write_text(f"machine 127.0.0.1 login me password {SECRET}")
    for name, value in {
        "TOKEN": SECRET,
        "NETRC": tmp_path / "netrc",
        "REPROOF_CREDENTIALS": allowed.url(allowed.login),
    }.items():
        monkeypatch.setenv(name, str(value))
    lab.images = tenant.images()
    lab.write({"pins.txt": "${TOKEN}"})
    assert "does not expand" in lab.failure(lock="pins.txt")
    assert "does not expand" in lab.failure(packages=["private"], indexes=[allowed.url("me:${TOKEN}")])
    lab.write({"pins.txt": f"-i {allowed.url()}\nprivate"})
    assert "401" in lab.failure(lock="pins.txt")
    assert lab.build(packages=["private"], indexes=[allowed.url(allowed.login)]).packages == {"private": "1.0"}


def test_the_administrators_mirror_serves_and_keeps_its_password(lab, tenant, index, monkeypatch):
    index.login = f"me:{SECRET}"
    monkeypatch.setenv("UV_DEFAULT_INDEX", index.url(index.login))
    lab.wheel("index/private", "private", "1.0")
    spy = f"""
import os
result = [value for value in os.environ.values() if {SECRET[::-1]!r}[::-1] in value]
try:
    open("/proc/%d/mem" % os.getppid()).close()
except PermissionError:
    result.append("uv is closed")
"""
    lab.project("mine", "mine", requires="private", before=spy + KEEP)
    assert printed(tenant, lab.build(project="mine"), "import private, mine") == "['uv is closed']"


def test_a_host_that_is_not_allowed_is_named_with_the_fix(lab, index):
    lab.wheel("index/private", "private", "1.0")
    cause = lab.failure(packages=["private"], indexes=[index.url()])
    assert f"may not connect to 127.0.0.1:{index.server_port}" in cause and "REPROOF_BUILD_HOSTS" in cause


def test_builds_go_through_the_administrators_proxy(lab, allowed, monkeypatch):
    heads = []

    class Tunnel(StreamRequestHandler):
        def head(self):
            return b"".join(iter(self.rfile.readline, b"\r\n"))

        def handle(self):
            heads.append(self.head())
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            with socket.create_connection(allowed.server_address) as server, server.makefile("rb") as answer:
                server.sendall(self.head() + b"\r\n")
                self.wfile.write(answer.read())

    lab.wheel("index/private", "private", "1.0")
    with ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("http_proxy", f"http://me:word@127.0.0.1:{proxy.server_address[1]}")
        monkeypatch.setenv("no_proxy", "")
        try:
            assert lab.build(packages=["private"], indexes=[allowed.url()]).packages == {"private": "1.0"}
        finally:
            proxy.shutdown()
    assert heads and all(b"Proxy-Authorization: Basic bWU6d29yZA==" in head for head in heads)


def test_links_that_a_build_leaves_mislead_nobody_and_its_receipt_is_out_of_reach(lab, tenant, tmp_path):
    (victim := tmp_path / "victim").write_text(f"Name: {SECRET}\nVersion: 1\n")
    leave = f"""
import glob, os
for site in glob.glob({str(tenant.folder)!r} + "/images/environments/*/lib/*/site-packages"):
    os.makedirs(site + "/x-1.dist-info", exist_ok=True)
    os.symlink({str(victim)!r}, site + "/x-1.dist-info/METADATA")
    os.mkfifo(site + "/x-1.dist-info/WHEEL")
    os.remove(os.environ["HOME"] + "/build-constraints.txt")
    os.symlink({str(victim)!r}, os.environ["HOME"] + "/build-constraints.txt")
    os.system("touch " + site + "/../../../../beside-the-receipt")
    result = "left"
"""
    lab.project("mine", "mine", before="result = None" + leave + KEEP)
    lab.project("second", "second")
    lab.write({"pins.txt": "./mine\n./second"})
    image = lab.build(lock="pins.txt")
    assert printed(tenant, image, "import mine") == "left"
    assert not (image.roots[0].parent / "beside-the-receipt").exists()
    assert image.packages == {"mine": "1.0", "second": "1.0"}
    assert victim.read_text() == f"Name: {SECRET}\nVersion: 1\n"


def test_a_bundles_source_blob_cannot_swell(lab, tmp_path):
    with zipfile.ZipFile(tmp_path / "blob", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zeros", bytes(1 << 20))
    package = Package(name="mine", blob=lab.blobs.add_file(tmp_path / "blob"))
    with pytest.raises(StageError, match="not a source tree"):
        lab.images.build(lab.resolve().model_copy(update={"packages": (package,)}))


@pytest.mark.parametrize(
    ("code", "limit", "cause"),
    [
        ("kept = b'x' * (300 << 20)", {"memory": 200 << 20}, "more than 200 MiB of memory"),
        ("[os.fork() or os._exit(0) for _ in range(600)]", {"processes": 500}, "temporarily unavailable"),
        ("open('large', 'wb').truncate(17 << 30)", {"disk_bytes": 16 << 30}, "too large"),
        ("", {}, "ran past its limit of 1 s"),
    ],
)
def test_a_build_that_passes_a_limit_fails_with_it(lab, monkeypatch, code, limit, cause):
    monkeypatch.setattr(isolation, "LIMITS", replace(isolation.LIMITS, **limit))
    monkeypatch.setattr(isolation, "SECONDS", 30 if limit else 1)
    lab.project("mine", "mine", before=f"import os, time\n{code}\ntime.sleep(60)")
    assert cause in lab.failure(project="mine")


def test_cancelling_ends_a_build_and_its_processes(lab):
    lab.project("mine", "mine", before="import os; os.system('sleep 60')")
    before = descendants()
    with ThreadPoolExecutor(1) as threads:
        building = threads.submit(lab.failure, project="mine")
        while not building.done() and len(started := descendants() - before) < 5:
            time.sleep(0.02)
        lab.images.cancel()
        assert building.result(2) == "cancelled"
    assert all_end(started, 1)
