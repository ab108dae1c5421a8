"""The awkward corners of each format. benchmarks/lock_formats.py builds from files that the tools themselves wrote."""

import json

import pytest
from rattler import Subdir

from reproof.core.errors import InputError
from reproof.core.locks import CondaPackage, Lock, Package
from reproof.workflows.reviews import formats
from reproof.workflows.reviews.differences import package_changes
from reproof.workflows.reviews.projects import Project
from tests.reviewing import write

HERE, SUM = str(Subdir.current()), "ab" * 32
CHANNEL = f"https://channel.invalid/{HERE}"
POETRY = f"""
[[package]]
name = "numpy"
version = "2.2.6"
groups = ["main", "dev"]
markers = {{ main = 'python_version >= "3.10"', dev = 'os_name == "nt"' }}
files = [{{ file = "numpy.whl", hash = "sha256:{SUM}" }}]

[[package]]
name = "sphinx"
version = "8"
groups = ["docs"]

[[package]]
name = "plotly"
version = "6"
optional = true
groups = ["main"]

[[package]]
name = "own"
version = "1"
groups = ["main"]
source = {{ type = "git", url = "https://git.invalid/own", reference = "main", resolved_reference = "abc" }}

[metadata]
python-versions = "^3.10"
"""


def read(folder, name, text, **beside):
    return formats.read(write(folder, {name: text, **beside}) / name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_poetry_gives_what_it_would_install(tmp_path, encoding):
    optional = {"pyproject.toml": "[tool.poetry.group.docs]\noptional = true\n"}
    found = read(tmp_path, "poetry.lock", POETRY.replace("\n", "\r\n").encode(encoding), **optional)
    assert found.text.splitlines() == [
        "--no-deps",
        f'numpy==2.2.6 ; python_version >= "3.10" or os_name == "nt" --hash=sha256:{SUM}',
        "own @ git+https://git.invalid/own@abc",
    ]
    assert "3.12" in found.pythons and "3.9" not in found.pythons


def test_poetry_1_has_its_markers_where_a_package_is_required(tmp_path):
    text = """
        [[package]]
        name = "tqdm"
        version = "4"
        dependencies.colorama = { version = "*", markers = "os_name == 'nt'" }
        [[package]]
        name = "colorama"
        version = "1"
        [metadata]
    """
    assert read(tmp_path, "poetry.lock", text).text.splitlines()[1:] == ["tqdm==4", 'colorama==1 ; os_name == "nt"']


def test_pipenv_gives_both_sections_and_its_python(tmp_path):
    lock = {
        "_meta": {"requires": {"python_version": "3.10"}, "sources": [{"name": "own", "url": "https://own.invalid"}]},
        "default": {"numpy": {"version": "==2.2.6", "hashes": [f"sha256:{SUM}"]}, "app": {"path": "."}},
        "develop": {"colorama": {"version": "*", "markers": "os_name == 'nt'"}},
    }
    found = read(tmp_path, "Pipfile.lock", json.dumps(lock), Pipfile="[packages]\nNumPy = '*'\n")
    assert found.text.splitlines()[1:] == [
        "--extra-index-url https://own.invalid",
        "colorama ; os_name == 'nt'",
        f"numpy==2.2.6 --hash=sha256:{SUM}",
        ".",
    ]
    assert (found.python, found.direct, found.exact, found.pinned) == ("3.10", {"numpy"}, False, {"numpy"})


def test_an_environment_file_has_conda_and_pip_packages(tmp_path):
    text = "channels: [defaults]\ndependencies: [python=3.10, 'numpy>=1.26', {pip: [-r more.txt, six]}]"
    found = read(tmp_path, "environment.yml", text)
    assert (found.python, found.conda, found.text) == ("3.10", ("numpy>=1.26",), "-r more.txt\nsix")
    assert not found.exact and "defaults" in found.note


def test_conda_lock_gives_this_platforms_archives(tmp_path):
    def entry(name, file, **fields):
        return {"name": name, "manager": "conda", "platform": HERE, "url": file, "hash": {"sha256": SUM}} | fields

    packages = [
        entry("python", python := f"{CHANNEL}/python-3.11.9-h0_0.conda"),
        entry("numpy", "elsewhere", platform="win-64"),
        entry("sphinx", "optional", category="docs"),
        entry("six", "https://files.invalid/six.whl", manager="pip"),
    ]
    found = read(tmp_path, "conda-lock.yml", json.dumps({"metadata": {}, "package": packages}))
    assert (found.python, found.text) == ("3.11", f"@EXPLICIT\n{python}#{SUM}")
    assert found.packages == (f"six @ https://files.invalid/six.whl#sha256={SUM}",)
    with pytest.raises(InputError, match=f"no Python for {HERE}"):
        read(tmp_path, "conda-lock.yml", json.dumps({"metadata": {}, "package": packages[1:]}))


def test_pixi_gives_its_default_environment(tmp_path):
    python, other = (f"{CHANNEL}/{name}-h0_0.conda" for name in ("python-3.11.9", "ruff-1.0"))
    environments = {
        name: {"channels": [{"url": "https://channel.invalid/"}], "packages": {HERE: [{"conda": url}]}}
        for name, url in {"default": python, "lint": other}.items()
    }
    packages = [{"conda": url, "sha256": SUM} for url in (python, other)]
    found = read(tmp_path, "pixi.lock", json.dumps({"version": 6, "environments": environments, "packages": packages}))
    assert found.text == f"@EXPLICIT\n{python}#{SUM}"


def test_compiled_requirements_tell_which_packages_were_asked_for(tmp_path):
    text = "-c limits.txt\npandas==2.2.0 \\\n  --hash=sha256:ab\n  # via -r requirements.in\nsix\n  # via pandas\n"
    found = read(tmp_path, "requirements.txt", text, **{"limits.txt": "six==1.16.0\n-r requirements.txt\n"})
    assert (found.direct, found.pinned) == ({"pandas"}, {"pandas", "six"})


def test_requirements_that_leave_out_the_projects_own_are_completed(tmp_path):
    project = {"pyproject.toml": "project.dependencies = ['numpy<2', 'six>=2']"}
    assert read(tmp_path, "requirements.txt", "six==1.16.0\n", **project).packages == ("numpy<2",)


@pytest.mark.parametrize("name", ["poetry.lock", "Pipfile.lock", "pixi.lock", "conda-lock.yml", "environment.yml"])
@pytest.mark.parametrize("text", ["", "[]", "{}", "<<<<<<< HEAD\na = 1\n=======\n"])
def test_a_damaged_file_is_named(tmp_path, name, text):
    with pytest.raises(InputError, match=name):
        read(tmp_path, name, text)


def test_a_lock_that_changed_is_chosen_and_never_the_wishes_beside_it(tmp_path):
    write(tmp_path, dict.fromkeys(["uv.lock", "requirements.txt", "pyproject.toml"], ""))
    assert formats.choose(tmp_path, ["pyproject.toml"]) == "uv.lock"
    assert formats.choose(tmp_path, ["pyproject.toml", "requirements.txt"]) == "requirements.txt"


def test_pins_under_another_name_are_chosen_if_they_changed_and_are_not_for_tools(tmp_path):
    write(tmp_path, dict.fromkeys(["requirements/prod.txt", "requirements/docs.txt", "requirements-gpu.txt"], "a==1"))
    assert formats.choose(tmp_path, []) == "requirements-gpu.txt"
    write(tmp_path, {"pyproject.toml": "[project]\ndependencies = ['a', 'b']"})
    assert formats.choose(tmp_path, ["requirements/docs.txt"]) == "pyproject.toml"
    assert formats.choose(tmp_path, ["requirements/prod.txt"]) == "requirements/prod.txt"
    assert formats.read(tmp_path / "requirements/prod.txt").packages == ("b",)
    assert formats.choose(write(tmp_path, {"requirements.txt": ""}), ["requirements/prod.txt"]) == "requirements.txt"


def test_test_tools_come_from_extras_groups_and_settings(tmp_path):
    text = """
        project.name = "own"
        project.optional-dependencies = { test = ["own[plot]"], plot = ["matplotlib"], dev = ["ruff"] }
        dependency-groups = { test = [{ include-group = "base" }], base = ["hypothesis", { include-group = "test" }] }
        tool.pytest.ini_options.addopts = "--cov=own"
    """
    found = Project(write(tmp_path, {"pyproject.toml": text})).test_requirements()
    assert {each.name for each in found} == {"matplotlib", "hypothesis", "pytest", "pytest-cov"}


def test_a_setup_py_is_read_and_not_run(tmp_path):
    text = "tools = ['nose']\nsetup(install_requires=['NumPy'], tests_require=tools, extras_require={'test': ['six']})"
    project = Project(write(tmp_path, {"setup.py": text}))
    assert {each.name for each in project.test_requirements()} == {"nose", "six", "pytest"}
    assert project.direct == {"numpy"}


def test_changes_name_builds_interpreters_and_versions_of_any_form():
    def lock(python, conda, packages):
        archives = [CondaPackage(name=n, version=v, build=b, url=CHANNEL, sha256=SUM) for n, v, b in conda]
        return Lock(
            platform="any", python=python, conda=archives, packages=[Package(name=n, version="1") for n in packages]
        )

    old = lock("3.11.9", [("libblas", "3.9", "openblas"), ("tzdata", "2025c", "0"), ("jpeg", "9e", "0")], ["gone"])
    new = lock("3.12.1", [("libblas", "3.9", "mkl"), ("tzdata", "2025c", "0"), ("jpeg", "9d", "0")], ["fresh"])
    assert [(each.name, each.old, each.change, each.direct) for each in package_changes(old, new, {"gone"})] == [
        ("gone", "1", "removed", True),
        ("python", "3.11.9", "upgraded", True),
        ("fresh", None, "added", False),
        ("jpeg", "9e", "downgraded", False),
        ("libblas", "3.9 openblas", "replaced", False),
    ]


def test_a_name_in_another_case_and_any_line_end_are_read_alike(tmp_path):
    assert formats.choose(write(tmp_path, {"Requirements.TXT": "a==1"}), ()) == "Requirements.TXT"
    assert read(tmp_path, "Poetry.LOCK", POETRY.replace("\n", "\r").encode()) == read(tmp_path, "poetry.lock", POETRY)
    assert "3.10" not in read(tmp_path, "uv.lock", b'version = 1\rrequires-python = ">=3.11"\r').pythons
    with pytest.raises(InputError, match="no version of its format"):
        read(tmp_path, "uv.lock", 'version = "1"')


def test_an_include_outside_the_root_is_not_read(tmp_path):
    write(tmp_path, {"outside.txt": "secret==1", "repo/requirements.txt": "-r ../outside.txt"})
    assert formats.read(tmp_path / "repo/requirements.txt").direct == {"secret"}
    assert not formats.read(tmp_path / "repo/requirements.txt", tmp_path / "repo").direct


@pytest.mark.parametrize("line", ['-r "my pins.txt"', "--requirement='my pins.txt'  # shared"])
def test_an_include_is_read_as_the_build_reads_it(tmp_path, line):
    found = read(tmp_path, "requirements.txt", line, **{"my pins.txt": "six==1.16.0 --config-settings a=b"})
    assert found.direct == found.pinned == {"six"}


@pytest.mark.parametrize("versions", ["~3.10", "3.10.*", "3.10.4", "^3.10,<3.11"])
def test_poetrys_own_ways_to_name_a_python_admit_no_other(tmp_path, versions):
    found = read(tmp_path, "poetry.lock", POETRY.replace("^3.10", versions))
    assert found.python == "3.10" or list(found.pythons.filter(["3.9.9", "3.10.9", "3.11.9"])) == ["3.10.9"]
