"""What travels to a server with a contract, and what does not."""

import os
import subprocess
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reproof.actors.images.trees import is_ignored, unpack
from reproof.api.packing import package_all
from reproof.cluster import trees
from reproof.core.blobs import Blobs
from reproof.core.digests import digest_bytes
from reproof.core.errors import InputError
from reproof.search.contracts.loading import load_contract

TARGET = "def f(x):\n    return x\n"
KEY = "-----BEGIN " + "OPENSSH PRIVATE KEY-----\n" + "b3BlbnNzaC1rZXktdjEAAAAA\n"


def contract(top="", side="", target="target.py:f"):
    sides = "".join(f'[environments.{name}]\npython = "3.11"\n{side}\n' for name in ("old", "new"))
    return f'name = "case"\ntarget = "{target}"\n{top}\n{sides}[inputs]\nx = {{ type = "bool" }}\n'


def package(path):
    return package_all([path])[0]


@pytest.fixture
def repository(tmp_path):
    def write(files):
        for name, text in {".git/HEAD": "", **files}.items():
            (path := tmp_path / "repository" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return tmp_path / "repository"

    return write


@pytest.fixture
def send(tmp_path):
    """The files that are sent and those left behind. The server must find the same source in them as a local run."""

    def send(path, same_source=True):
        blobs, packed = Blobs(tmp_path / "blobs"), package(path)
        unpack(archive := packed.tree.pack(blobs), root := tmp_path / "server" / archive.name)
        source = trees.check(packed.loaded.contract, root, packed.job.folder).freeze(blobs)
        assert (source == load_contract(path, blobs).source) == same_source
        with zipfile.ZipFile(archive) as opened:
            sent = {name: opened.read(name).decode() for name in opened.namelist()}
        return sent, {os.path.relpath(file, path.parent): why for file, why in packed.left_behind.items()}

    return send


def test_only_the_target_its_imports_and_its_data_are_sent(repository, send):
    top = f'data.table = {{ path = "../data/t.csv", sha256 = "{digest_bytes(b"1,2")}" }}'
    root = repository(
        {
            "checks/contract.toml": contract(top, target="../src/lib/model.py:f"),
            "src/lib/__init__.py": "",
            "src/lib/model.py": "from . import maths\n" + TARGET,
            "src/lib/maths.py": "",
            "src/lib/unused.py": "",
            "data/t.csv": "1,2",
            "checks/.env": "TOKEN=1",
            ".gitignore": "*.csv",
        }
    )
    sent, left = send(root / "checks/contract.toml")
    assert set(sent) == {"src/lib/__init__.py", "src/lib/model.py", "src/lib/maths.py", "data/t.csv", "checks/.keep"}
    assert left == {}


def test_a_pattern_leaves_secrets_and_ignored_files_behind_and_lists_them(repository, send):
    files = {"t/a.txt": "", "t/run.log": "", "t/id_rsa": "", "t/prod.env": "", "t/x.pem": KEY, "t/ca.pem": "public"}
    root = repository({"c.toml": contract('files = ["t/**"]'), "target.py": TARGET, ".gitignore": "*.log", **files})
    (root / "t/innocent.txt").symlink_to(repository({".aws/config": ""}) / ".aws/config")
    sent, left = send(root / "c.toml", same_source=False)
    assert set(sent) == {"target.py", "t/a.txt", "t/ca.pem"}
    secrets = dict.fromkeys(["t/id_rsa", "t/prod.env", "t/x.pem", "t/innocent.txt"], "secret")
    assert left == secrets | {"t/run.log": "ignored"}


def test_an_ignored_file_or_folder_that_is_named_is_sent(repository, send):
    files = {"c.toml": contract('files = ["big.bin", "cache/*"]'), "target.py": TARGET, "big.bin": "", "cache/a": ""}
    sent, left = send(repository({**files, ".gitignore": "*.bin\ncache/\ntarget.py"}) / "c.toml")
    assert (set(sent), left) == ({"target.py", "big.bin", "cache/a"}, {})


@pytest.mark.parametrize(
    ("top", "code", "message"),
    [
        ('files = [".env"]', "", r"files\[0\]: \.env is needed, and holds a secret"),
        ('files = ["*.log"]', "", r"every file that matches '\*\.log' is a secret or is ignored"),
        ("", "import local_settings\n", "local_settings.py is imported, but git ignores it"),
        ("", "import keys\n", "keys.py is needed, and holds a secret"),
    ],
)
def test_a_needed_file_that_may_not_be_sent_is_refused_by_name(repository, top, code, message):
    files = {".env": "", "a.log": "", "local_settings.py": "", "keys.py": f"KEY = {KEY!r}"}
    root = repository({"c.toml": contract(top), "target.py": code + TARGET, ".gitignore": "*.log\nlocal_*", **files})
    with pytest.raises(InputError, match=message):
        package(root / "c.toml")


def test_naming_an_ignored_module_sends_it(repository, send):
    files = {"c.toml": contract('files = ["made.py"]'), "target.py": "import made\n" + TARGET, "made.py": ""}
    assert set(send(repository({**files, ".gitignore": "made.py"}) / "c.toml")[0]) == {"target.py", "made.py"}


def test_a_lock_brings_what_it_names_but_its_passwords_only_on_request(repository, send, monkeypatch):
    side = 'lock = "locks/main.txt"\nindexes = ["https://me:hunter2@index.invalid/simple"]'
    root = repository(
        {
            "c.toml": contract(side=side),
            "target.py": TARGET,
            "locks/main.txt": "-r base.txt\n-c pins.txt\n-f ../dist\n-e ../tool",
            "locks/base.txt": "--extra-index-url https://me:swordfish@other.invalid/simple",
            "locks/pins.txt": "",
            "locks/unused.txt": "",
            "dist/a-1-py3-none-any.whl": "",
            "dist/notes.txt": "",
            "tool/setup.py": "",
            ".gitignore": "dist/",
        }
    )
    sent, left = send(root / "c.toml")
    locks = {"locks/main.txt", "locks/base.txt", "locks/pins.txt"}
    assert set(sent) == {"target.py", *locks, "dist/a-1-py3-none-any.whl", "tool/setup.py"}
    assert sent["locks/base.txt"] == "--extra-index-url https://other.invalid/simple"
    assert '"https://index.invalid/simple"' in package(root / "c.toml").job.contract_text
    assert left == {"c.toml": "password", "locks/base.txt": "password"}
    monkeypatch.setenv("REPROOF_SEND_PASSWORDS", "true")
    sent, left = send(root / "c.toml")
    assert "swordfish" in sent["locks/base.txt"] and "hunter2" in package(root / "c.toml").job.contract_text
    assert left == {}


@pytest.mark.parametrize("tail", ["k3Rz9QpL2mXv7TbA/simple", "simple?token=k3Rz9QpL2mXv7TbA"])
@pytest.mark.parametrize("side", ['lock = "lock.txt"', 'indexes = ["URL"]'])
def test_a_token_in_a_path_or_query_is_refused_before_it_is_sent(repository, side, tail):
    url = f"https://index.invalid/{tail}"
    files = {"c.toml": contract(side=side.replace("URL", url)), "target.py": TARGET, "lock.txt": f"-i {url}"}
    with pytest.raises(InputError, match="token in its"):
        package(repository(files) / "c.toml")


def test_a_project_goes_without_its_secrets_and_with_its_version_from_git(repository, send):
    root = repository(
        {
            "c.toml": contract('project = "."'),
            "target.py": TARGET,
            "pyproject.toml": '[build-system]\nrequires = ["setuptools-scm"]',
            ".env": "",
            "deploy/key.json": f'{{"private_key": {KEY!r}}}',
            "out/a/b.txt": "",
            "venv/pyvenv.cfg": "",
            ".gitignore": "out/",
        }
    )
    (root / ".git/HEAD").unlink()
    for command in ("init -q", "commit -q --allow-empty -m first", "tag v1.2"):
        git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.invalid", *command.split()]
        subprocess.run(git, cwd=root, check=True)
    sent, left = send(root / "c.toml")
    assert set(sent) == {"c.toml", "target.py", "pyproject.toml", ".gitignore", "PKG-INFO"}
    assert "Version: 1.2" in sent["PKG-INFO"]
    assert left == {".env": "secret", "deploy/key.json": "secret", "out": "ignored", "venv": "ignored"}


def test_a_linked_lock_is_sent_under_its_name_unless_its_includes_would_change(repository, send):
    files = {"c.toml": contract(side='lock = "lock.txt"'), "target.py": TARGET, "real/lock.txt": "numpy"}
    (root := repository(files)).joinpath("lock.txt").symlink_to("real/lock.txt")
    assert send(root / "c.toml")[0]["lock.txt"] == "numpy"
    repository({"real/lock.txt": "-r base.txt", "real/base.txt": "numpy==1", "base.txt": "numpy==2"})
    with pytest.raises(InputError, match="leads through a link"):
        package(root / "c.toml")


def test_contracts_that_need_the_same_files_share_a_tree_and_all_faults_are_told(repository):
    root = repository({"a.toml": contract(), "b.toml": contract("hash_seed = 1"), "target.py": TARGET, "c.toml": "="})
    assert len({each.tree for each in package_all([root / "a.toml", root / "b.toml"])}) == 1
    with pytest.raises(InputError, match=r"(?s)c\.toml: not valid.*d\.toml: cannot be read"):
        package_all([root / "a.toml", root / "c.toml", root / "d.toml"])


RULES = st.lists(st.sampled_from(["a", "a/", "/a", "*.log", "!x.log", "b/*", "!a", "a/b", "**/x.log"]), max_size=4)


@given(top=RULES, inner=RULES, name=st.sampled_from(["x.log", "a/x.log", "a/b/y.log", "b/x.log", "b/a", "a/c"]))
def test_a_file_counts_as_ignored_exactly_when_git_ignores_it(tmp_path_factory, top, inner, name):
    root = tmp_path_factory.mktemp("rules")
    subprocess.run(["git", "init", "-q", "--template="], cwd=root, check=True)
    for path, text in {".gitignore": "\n".join(top), "a/.gitignore": "\n".join(inner), name: ""}.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    asked = subprocess.run(["git", "-c", "core.excludesFile=", "check-ignore", "-q", name], cwd=root)
    assert is_ignored(root / name, root) == (asked.returncode == 0)
