import zipfile

import pytest

SETUP = """
import numpy
from setuptools import Extension, setup

setup(ext_modules=[Extension("probe", ["probe.c"], include_dirs=[numpy.get_include()])], **{metadata})
"""
PROBE = """
#include <Python.h>
#include <numpy/numpyconfig.h>

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "probe", NULL, -1, NULL};

PyMODINIT_FUNC PyInit_probe(void) {
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddIntConstant(module, "numpy_abi", NPY_ABI_VERSION >> 24);
    return module;
}
"""
PYPROJECT = """
[build-system]
requires = ["setuptools", "numpy>=1.20"]
build-backend = "setuptools.build_meta"

[project]
name = "probe"
version = "0.3"
dependencies = ["numpy"]
"""


def listing(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def packed(machine, lock) -> set[str]:
    with zipfile.ZipFile(machine.blobs.path(*lock.blobs)) as archive:
        return set(archive.namelist())


def test_a_compiled_project_is_built_against_each_sides_numpy_and_its_folder_is_left_alone(
    machine, monkeypatch, tmp_path_factory
):
    monkeypatch.setenv("TMPDIR", str(temporary := tmp_path_factory.mktemp("temporary")))
    machine.write({"pyproject.toml": PYPROJECT, "setup.py": SETUP.format(metadata={}), "probe.c": PROBE})
    before = listing(machine.folder)
    old, new = (machine.build(packages=[f"numpy=={version}"], project=".") for version in ("1.26.4", "2.2.6"))
    assert [machine.run(image, "import probe; print(probe.numpy_abi)") for image in (old, new)] == ["1", "2"]
    assert old.packages == {"numpy": "1.26.4", "probe": "0.3"}
    assert listing(machine.folder) == before and not list(temporary.glob("uv-*"))


@pytest.mark.slow
def test_a_bare_setup_py_can_import_the_sides_packages_and_compile_in_a_home_with_blanks(machine, other_machine):
    machine.write({"setup.py": SETUP.format(metadata={"name": "probe", "version": "0.1"}), "probe.c": PROBE})
    other_machine.folder = machine.folder
    image = other_machine.build(packages=["numpy==1.26.4"], project=".")
    assert machine.run(image, "import probe; print(probe.numpy_abi)") == "1"


def test_a_projects_dependencies_are_resolved_under_the_sides_pins(machine):
    machine.project(".", "study", requires="six>=1.15")
    assert machine.build(project=".", packages=["six<1.17"]).packages == {"six": "1.16.0", "study": "1.0"}
    assert "depends on six>=1.15" in machine.failure(project=".", packages=["six==1.14.0"])


def test_a_change_to_the_source_gives_a_new_image_and_a_change_to_an_ignored_file_does_not(machine):
    machine.project(".", "study", code="value = 1")
    machine.write({".gitignore": "*.log"})
    first = machine.build(project=".")
    machine.write({"run.log": "noise"})
    assert machine.build(project=".") == first
    machine.write({"study.py": "value = 2"})
    second = machine.build(project=".")
    assert second.digest != first.digest
    assert [machine.run(image, "import study; print(study.value)") for image in (first, second)] == ["1", "2"]


def test_the_source_leaves_out_what_is_not_source(machine, caplog):
    machine.project("study", "study")
    kept = ["data/.gitignore", "data/keep.csv", "src/build/step.py"]
    left_out = ["data/big.csv", "notes.tmp", "build/lib/a.py", "env/pyvenv.cfg", "env/lib/a.py", ".env"]
    left_out += ["study.egg-info/PKG-INFO", "__pycache__/a.pyc", "fast.cpython-311-x86_64-linux-gnu.so"]
    left_out += ["deploy/id_ed25519", "prod.env", ".aws/config", ".env.d/prod"]
    machine.write({f"study/{name}": "" for name in kept + left_out})
    machine.write({".gitignore": "*.tmp", "study/data/.gitignore": "*.csv\n!keep.csv", "README.md": "Shared"})
    (machine.folder / "study/README.md").symlink_to("../README.md")
    (machine.folder / "study/src/loop").symlink_to("..")
    machine.git(".", "init")
    assert packed(machine, machine.resolve(project="study")) == {*kept, *machine.source("study"), "README.md"}
    assert "as secret: .aws/config, .env, .env.d/prod, deploy/id_ed25519, prod.env" in caplog.text


def test_a_home_inside_the_project_is_not_part_of_it(machine, monkeypatch):
    machine.project(".", "study")
    machine.write({"reproof-data/bundle.json": "{}"})
    monkeypatch.setenv("REPROOF_HOME", str(machine.folder / "reproof-data"))
    inside = type(machine)(machine.home, machine.folder, machine.downloads)
    assert packed(machine, inside.resolve(project=".")) == set(machine.source("study"))


def test_a_version_that_comes_from_git_survives_without_the_repository(machine):
    pyproject = """
        [build-system]
        requires = ["setuptools", "setuptools-scm"]
        build-backend = "setuptools.build_meta"
        [project]
        name = "tagged"
        dynamic = ["version"]
        [tool.setuptools_scm]
    """
    machine.write({"pyproject.toml": pyproject, "tagged.py": ""})
    machine.commit(".")
    machine.git(".", "tag", "v2.5.1")
    assert machine.build(project=".").packages == {"tagged": "2.5.1"}


def test_an_old_pin_of_what_setuptools_itself_needs_does_not_fail_a_build(machine):
    (project := machine.folder / "plain").mkdir()
    (project / "setup.py").write_text(
        "import setuptools\nsetuptools.setup(name='plain', version='1.0', py_modules=[])\n"
    )
    assert machine.build(packages=["packaging==20.4"], project="plain").packages["packaging"] == "20.4"
