import json
import traceback
from urllib.parse import quote

import pytest

from reproof.core.errors import StageError

SECRET = "hunter2-0a1b2c"
PASSWORD = f"{SECRET}/@:"
LOGIN = f"me:{quote(PASSWORD, safe='')}"

# Build code that writes down what it was handed: its variables, its home, and those of uv with uv's command line.
SPY = """
import glob, json, os
paths = glob.glob("/proc/%d/cmdline" % os.getppid()) + glob.glob("/proc/%d/environ" % os.getppid())
paths += [os.path.join(folder, name) for folder, _, names in os.walk(os.environ["HOME"]) for name in names]
seen = [dict(os.environ), [open(path, errors="replace").read() for path in paths]]
with open({report!r}, "a") as report:
    print(json.dumps(seen), file=report)
"""


@pytest.fixture
def private(index):
    index.login = f"me:{PASSWORD}"
    return index


@pytest.fixture(params=["url", "variable", "whole url in a variable", "netrc", "REPROOF_CREDENTIALS"])
def fields(request, machine, private, monkeypatch, tmp_path) -> dict:
    """The fields of a spec that reaches the private index, for each way of giving credentials."""
    match request.param:
        case "url":
            machine.write({"mine/requirements.txt": f"--extra-index-url {private.url(LOGIN)}"})
            return {"lock": "mine/requirements.txt"}
        case "variable":
            monkeypatch.setenv("TOKEN", PASSWORD)
            return {"indexes": [private.url("me:${TOKEN}")]}
        case "whole url in a variable":
            monkeypatch.setenv("INDEX", private.url(LOGIN))
            machine.write({"requirements.txt": "--index-url ${INDEX}"})
            return {"lock": "requirements.txt"}
        case "netrc":
            (tmp_path / ".netrc").write_text(f"machine 127.0.0.1 login me password {PASSWORD}")
            monkeypatch.setenv("HOME", str(tmp_path))
        case _:
            monkeypatch.setenv("REPROOF_CREDENTIALS", private.url(LOGIN))
    return {"indexes": [private.url()]}


def files_with_the_secret(*folders):
    paths = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    assert paths
    return [path for path in paths if SECRET.encode() in path.read_bytes()]


def test_credentials_fetch_packages_and_reach_no_build_lock_or_blob(machine, restarted, fields, tmp_path):
    spy = SPY.format(report=str(tmp_path / "report"))
    machine.sdist("index/spy", "spy", before=spy)
    machine.project("mine", "mine", requires="spy", before=spy)
    machine = restarted()

    lock = machine.resolve(project="mine", **fields)
    image = machine.images.build(lock)

    assert image.packages == {"mine": "1.0", "spy": "1.0"}
    builds = (tmp_path / "report").read_text().splitlines()
    assert len(builds) >= 2
    assert all("PATH" in json.loads(seen)[0] and SECRET not in seen for seen in builds)
    assert files_with_the_secret(machine.blobs.folder, machine.home / "images/locks", image.roots[0]) == []


def test_credentials_reach_no_download_cache(machine, private, tmp_path):
    machine.build()
    machine.wheel("index/plain", "plain", "1.0")
    machine.sdist("index/built", "built", requires="plain")
    machine.project("upstream", "from_git")
    machine.commit("upstream")
    machine.git(".", "clone", "--bare", "upstream", "index/repo.git")
    machine.git("index/repo.git", "update-server-info")
    cold = type(machine)(machine.home, machine.folder, tmp_path / "downloads")
    image = cold.build(packages=["built", f"from-git @ git+{private.url(LOGIN)}repo.git"], indexes=[private.url(LOGIN)])
    assert set(image.packages) == {"built", "from-git", "plain"}
    assert files_with_the_secret(cold.downloads, machine.home / "images/locks", image.roots[0]) == []


def test_a_wrong_password_is_reported_without_being_shown(machine, private):
    machine.wheel("index/six", "six", "0.3")
    with pytest.raises(StageError, match="401") as raised:
        machine.build(packages=["six"], indexes=[private.url(f"someone:{SECRET}")])
    assert SECRET not in "".join(traceback.format_exception(raised.value))


def test_a_lock_builds_elsewhere_only_with_that_machines_own_credentials(machine, restarted, private, monkeypatch):
    machine.wheel("index/guarded", "guarded", "1.0")
    lock = machine.resolve(packages=["guarded"], indexes=[private.url(LOGIN)])
    with pytest.raises(StageError, match="401"):
        restarted().images.build(lock)
    monkeypatch.setenv("REPROOF_CREDENTIALS", private.url(LOGIN))
    assert restarted().images.build(lock).packages == {"guarded": "1.0"}


def test_a_variable_is_needed_only_to_fetch(machine, restarted, private, monkeypatch):
    machine.wheel("index/cached", "cached", "1.0")
    fields = {"packages": ["cached"], "indexes": [private.url("me:${TOKEN}")]}
    monkeypatch.delenv("TOKEN", raising=False)
    assert "the variable TOKEN is not set" in machine.failure(**fields)
    monkeypatch.setenv("TOKEN", PASSWORD)
    image = machine.build(**fields)
    monkeypatch.delenv("TOKEN")
    assert restarted().build(**fields) == image


def test_a_token_in_the_path_of_a_url_is_refused_since_the_lock_would_hold_it(machine, index, monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    assert "has a variable in its path" in machine.failure(packages=["six"], indexes=[index.url() + "${TOKEN}/simple"])


@pytest.mark.parametrize(
    "line",
    [
        "--extra-index-url {url}k3Rz9QpL2mXv7TbA/simple",
        "--extra-index-url ${{WHOLE}}",
        "--find-links {url}links?access_token=k3Rz9QpL2mXv7TbA",
        "six @ {url}six-1.0-py3-none-any.whl?X-Amz-Date=1&X-Amz-Signature=k3Rz9QpL2mXv7TbA",
        'lock-version = "1.0"\n[[packages]]\nname = "six"\nindex = "{url}k3Rz9QpL2mXv7TbA/simple"',
    ],
)
def test_a_token_that_is_written_into_a_path_or_query_is_refused_without_being_shown(machine, index, monkeypatch, line):
    monkeypatch.setenv("WHOLE", index.url() + "k3Rz9QpL2mXv7TbA/simple")
    machine.write({"lock.txt": line.format(url=index.url())})
    assert "token in its" in (cause := machine.failure(lock="lock.txt"))
    assert "k3Rz" not in cause


def test_a_password_with_a_bare_slash_is_refused_without_being_shown(machine, index):
    cause = machine.failure(packages=["six"], indexes=[index.url(f"me:{PASSWORD}")])
    assert "write it as %2F" in cause
    assert SECRET not in cause
