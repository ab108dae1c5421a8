import shutil
from datetime import date

import pytest

from reproof.core.errors import StageError


def test_pins_give_an_image_with_exactly_those_packages(machine):
    image = machine.build(packages=["NumPy==1.26.4"])
    assert image.packages == {"numpy": "1.26.4"}
    shown = machine.run(image, "import numpy, platform; print(numpy.__version__, platform.python_version())")
    assert shown == f"1.26.4 {image.python_version}"
    assert image.python_version.startswith("3.11.")


def test_a_lock_is_exact_and_lists_dependencies_with_hashes(machine):
    lock = machine.resolve(packages=["python-dateutil==2.9.0.post0"])
    assert [package.name for package in lock.packages] == ["python-dateutil", "six"]
    assert all(package.version and package.hashes for package in lock.packages)
    assert "python-dateutil==2.9.0.post0\nsix==" in lock.requirements()


def test_the_roots_hold_all_that_the_interpreter_imports_from(machine):
    image = machine.build(packages=["six==1.16.0"])
    paths = machine.run(image, "import os, sys; print(os.path.realpath(sys.executable), *sys.path[1:], sep='\\n')")
    assert all(path.startswith(tuple(map(str, image.roots))) for path in paths.splitlines())


def test_bytecode_is_cached_by_the_first_import(machine):
    image = machine.build(packages=["six==1.16.0"])
    assert machine.run(image, "import os, six; print(os.path.exists(six.__cached__))") == "True"


def test_as_of_leaves_out_later_releases(machine):
    # six 1.16.0 came out on 5 May 2021.
    assert machine.build(packages=["six"], as_of=date(2021, 5, 4)).packages == {"six": "1.15.0"}
    assert machine.build(packages=["six"], as_of=date(2021, 5, 5)).packages == {"six": "1.16.0"}


def test_a_conflict_fails_with_the_resolvers_reason(machine):
    cause = machine.failure(packages=["pandas==2.1.4", "numpy==2.2.6"])
    assert "pandas==2.1.4 depends on numpy" in cause


def test_a_build_that_fails_shows_its_own_error(machine):
    machine.sdist("wheels", "our_broken", before="raise SystemExit('libfoo is missing')")
    assert "libfoo is missing" in machine.failure(packages=["our_broken"], wheels=["wheels"])


def test_the_users_uv_settings_do_not_change_a_resolution(machine, monkeypatch):
    machine.write({"uv.toml": 'exclude-newer = "2020-01-01"', "pyproject.toml": '[tool.uv]\nresolution = "lowest"'})
    monkeypatch.chdir(machine.folder)
    monkeypatch.setenv("UV_RESOLUTION", "lowest")
    monkeypatch.setenv("UV_CONFIG_FILE", str(machine.folder / "uv.toml"))
    assert machine.resolve(packages=["six>=1.10,<1.17"]).packages[0].version == "1.16.0"


def test_a_wheel_in_a_folder_wins_over_the_indexs_wheel_of_that_version(machine):
    machine.wheel("wheels", "six", "1.16.0", code="patched = True")
    image = machine.build(packages=["six==1.16.0"], wheels=["wheels"])
    assert machine.run(image, "import six; print(six.patched)") == "True"


def test_a_wheel_folder_is_preferred_to_higher_public_versions_as_long_as_it_fits(machine):
    for version in ("0.9", "0.10", "0.8"):
        machine.wheel("wheels", "six", version)
    wanted = ("six", "six<0.10", "six==1.16.0")
    locks = [machine.resolve(packages=[requirement], wheels=["wheels"]) for requirement in wanted]
    assert [lock.packages[0].version for lock in locks] == ["0.10", "0.9", "1.16.0"]


def test_a_mirror_takes_the_public_indexs_place(machine, index, monkeypatch):
    machine.wheel("index/six", "six", "0.1")
    monkeypatch.setenv("PIP_INDEX_URL", index.url())
    assert machine.build(packages=["six"]).packages == {"six": "0.1"}


def test_a_private_index_is_not_outbid_by_the_public_one(machine, index):
    machine.wheel("index/six", "six", "0.2")
    assert machine.build(packages=["six"], indexes=[index.url()]).packages == {"six": "0.2"}


def test_a_file_without_the_locked_hash_is_refused(machine, index):
    machine.wheel("index/swapped", "swapped", "1.0", code="value = 1")
    lock = machine.resolve(packages=["swapped"], indexes=[index.url()])
    wrong = lock.model_copy(update={"packages": (lock.packages[0].model_copy(update={"hashes": ("0" * 64,)}),)})
    with pytest.raises(StageError, match="Hash mismatch"):
        machine.images.build(wrong)


def test_a_git_dependency_is_locked_to_its_commit(machine, index):
    machine.project("upstream", "from_git", code="value = 1")
    commit = machine.commit("upstream")
    machine.git(".", "clone", "--bare", "upstream", "index/repo.git")
    machine.git("index/repo.git", "update-server-info")
    lock = machine.resolve(packages=[f"from-git @ git+{index.url()}repo.git"])
    assert lock.packages[0].url == f"git+{index.url()}repo.git@{commit}"
    assert machine.run(machine.images.build(lock), "import from_git; print(from_git.value)") == "1"


def test_a_lock_and_its_blobs_rebuild_the_image_on_another_machine(machine, other_machine):
    machine.wheel("wheels", "our_helper", "2.0", code="value = 2", requires="six==1.16.0")
    machine.project("repository", "tool", code="value = 3")
    machine.commit("repository")
    machine.project(
        "mine", "mine", code="import our_helper, tool; value = our_helper.value * tool.value", requires="our_helper"
    )
    tool = f"tool @ git+{(machine.folder / 'repository').as_uri()}"
    lock = machine.resolve(packages=[tool], wheels=["wheels"], project="mine")
    here = machine.images.build(lock)
    shutil.rmtree(machine.folder)

    there = other_machine.images.build(machine.send(lock, other_machine))

    assert other_machine.run(there, "import mine; print(mine.value)") == "6"
    assert there.packages == {"our-helper": "2.0", "mine": "1.0", "six": "1.16.0", "tool": "1.0"}
    assert there.digest == here.digest
    assert machine.folder.parent.name not in lock.model_dump_json()


def test_a_missing_or_damaged_blob_is_named(machine, other_machine):
    machine.wheel("wheels", "our_helper", "2.1")
    lock = machine.resolve(packages=["our_helper"], wheels=["wheels"])
    with pytest.raises(StageError, match=r"the files of our-helper .* are not on this machine"):
        other_machine.images.build(lock)
    machine.send(lock, other_machine)
    other_machine.blobs.path(*lock.blobs).write_bytes(b"other")
    with pytest.raises(StageError, match=r"the files of our-helper .* are damaged"):
        other_machine.images.build(lock)


def test_a_container_image_is_refused_where_no_engine_holds_it(machine):
    assert "`image` needs the Docker or pod holder" in machine.failure(image="python:3.11")
