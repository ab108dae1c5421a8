import subprocess

import pytest
from uv import find_uv_bin


def uv(machine, *arguments: str) -> None:
    """Run uv as the user would, to write a real lock."""
    options = ["--no-config", "--system-certs", "--cache-dir", machine.downloads / "uv"]
    command = [find_uv_bin(), *arguments, *options, "--python", machine.build().python]
    subprocess.run(command, cwd=machine.folder, check=True, capture_output=True)


def pins(lock) -> dict[str, str | None]:
    return {package.name: package.version for package in lock.packages}


def test_includes_constraints_and_markers_are_followed(machine):
    machine.write(
        {
            "requirements.txt": "-r more files/base.txt  # shared\n"
            'iniconfig==2.0.0 ; python_version >= "3.11"\n'
            'iniconfig==1.1.1 ; python_version < "3.11"\n',
            "more files/base.txt": "--constraint=../limits.txt\nsix\n",
            "limits.txt": "six<1.16\nnumpy==1.26.4\n",
        }
    )
    assert pins(machine.resolve(lock="requirements.txt")) == {"iniconfig": "2.0.0", "six": "1.15.0"}
    machine.write({"limits.txt": "six<1.17\n"})
    assert pins(machine.resolve(lock="requirements.txt"))["six"] == "1.16.0"


def test_the_hashes_in_a_requirements_file_are_enforced(machine):
    machine.write({"requirements.in": "six==1.16.0"})
    uv(machine, "pip", "compile", "requirements.in", "--generate-hashes", "--output-file", "requirements.txt")
    assert machine.build(lock="requirements.txt").packages == {"six": "1.16.0"}
    machine.write({"requirements.txt": f"six==1.16.0 \\\n    --hash=sha256:{'0' * 64}\n"})
    assert "no file of six 1.16.0 has a hash that requirements.txt allows" in machine.failure(lock="requirements.txt")


def test_no_binary_builds_from_source(machine, index):
    machine.wheel("index/either", "either", "1.0", code="origin = 'wheel'")
    machine.sdist("index/either", "either", code="origin = 'source'")
    machine.write({"requirements.txt": f"--index-url {index.url()}\n--no-binary either\neither\n"})
    assert machine.run(machine.build(lock="requirements.txt"), "import either; print(either.origin)") == "source"


def test_local_folders_and_wheels_in_a_requirements_file_become_blobs(machine):
    machine.project("our_library", "our_library")
    machine.wheel("vendor", "vendored", "1.0")
    machine.wheel("links", "our_linked", "1.0")
    machine.write({"requirements.txt": "-e our_library\nvendor/vendored-1.0-py3-none-any.whl\n-f links\nour-linked\n"})
    lock = machine.resolve(lock="requirements.txt")
    assert len(lock.blobs) == 3
    assert machine.images.build(lock).packages == {"our-library": "1.0", "our-linked": "1.0", "vendored": "1.0"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_gives_the_same_lock(machine, encoding):
    (machine.folder / "requirements.txt").write_bytes("six==1.16.0\r\n# déjà figé\r\n".encode(encoding))
    assert machine.resolve(lock="requirements.txt") == machine.resolve(packages=["six==1.16.0"])


def test_a_pylock_gives_the_packages_for_this_python(machine):
    machine.write({"requirements.in": 'six==1.15.0\niniconfig==1.1.1 ; python_version < "3.10"'})
    uv(machine, "pip", "compile", "requirements.in", "--universal", "--python-version=3.9", "-o", "pylock.toml")
    assert machine.build(lock="pylock.toml").packages == {"six": "1.15.0"}


def test_a_uv_lock_gives_the_dependencies_without_the_project_or_its_groups(machine, index):
    machine.wheel("index/private", "private", "1.0", requires="six>=1.16")
    machine.project("our_library", "our_library")
    pyproject = f"""
        [project]
        name = "study"
        version = "1"
        requires-python = ">=3.11"
        dependencies = ["private", "our_library"]
        [dependency-groups]
        dev = ["iniconfig"]
        [tool.uv]
        override-dependencies = ["six==1.15.0"]
        sources = {{our_library = {{path = "our_library"}}}}
        index = [{{url = "{index.url()}"}}]
    """
    machine.write({"pyproject.toml": pyproject})
    uv(machine, "lock", "--index", index.url())
    (machine.folder / "pyproject.toml").unlink()
    (machine.folder / "uv.lock").rename(machine.folder / "old.lock")
    assert machine.build(lock="old.lock").packages == {"our-library": "1.0", "private": "1.0", "six": "1.15.0"}
    assert "3.6.15" in machine.failure("3.6", lock="old.lock")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[package]]\nname = "six"\n[metadata]\nlock-version = "2.1"\ncontent-hash = "0"\n', "is a Poetry lock"),
        ('{"_meta": {"pipfile-spec": 6}}', "is a Pipenv lock"),
        ("name: study\ndependencies:\n  - numpy\n", "is a conda environment file"),
        ("version: 6\nenvironments:\n  default: {}\n", "is a pixi or conda-lock file"),
        ('[project]\nname = "study"\n', "is a pyproject.toml"),
        ('lock-version = "1.0"\n[[packages]\n', "pins cannot be read"),
        ("version = 1\n[[package]\n", "pins cannot be read"),
        ("-r pins\n", "pins includes itself"),
        ("-r missing.txt\n", "pins includes missing.txt, which is not a file"),
        ("six\nnumpy=1.26\n", "numpy=1.26"),
        ("six @ file:///croot/six_1/work\n", "there is no file:///croot/six_1/work"),
        ("\x1b[1msix\x1b[0m==1.16.0", "such as colour codes"),
        ("s\0i\0x\0", "save it as UTF-8"),
    ],
)
def test_a_file_that_cannot_serve_is_refused_with_the_cause(machine, text, message):
    machine.write({"pins": text})
    assert message in machine.failure(lock="pins")
