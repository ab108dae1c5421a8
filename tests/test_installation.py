"""The demo outside the checkout, installed as users install it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from reproof.actors.tenants import Tenant
from reproof.core.specs import EnvironmentSpec

ROOT = Path(__file__).parents[1]


def call(*command, cwd):
    subprocess.run(list(map(str, command)), cwd=cwd, check=True)


@pytest.fixture
def source(tmp_path):
    """A repository that holds the work tree as it is now."""
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist", "tests", "benchmarks")
    shutil.copytree(ROOT, folder := tmp_path / "source", symlinks=True, ignore=ignored)
    return folder


def files_in(folder):
    walk = os.walk(folder, followlinks=True)
    return {os.path.relpath(f"{inner}/{name}", folder) for inner, _, names in walk for name in names}


def wheel(source):
    call(find_uv_bin(), "build", "-q", "--python", sys.executable, "--out-dir", source.parent, cwd=source)
    return next(source.parent.glob("*.whl"))


def git_url(source):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    for step in (["init", "-q"], ["add", "."], ["-c", "user.name=t", "-c", "user.email=t@test", "commit", "-qm", "t"]):
        call("git", *step, cwd=source)
    return f"reproof @ git+{source.as_uri()}"


def python_3_13(folder):
    images = Tenant().images()
    return images.build(images.resolve(EnvironmentSpec(python="3.13"), folder)).python


@pytest.mark.parametrize("package", [wheel, pytest.param(git_url, marks=pytest.mark.slow)])
def test_the_demo_finds_its_witness_from(package, source, tmp_path):
    """The wheel on this Python with the pinned dependencies, and the git URL on 3.13 with the newest."""
    requirement, venv = package(source), tmp_path / "venv"
    python, pins = (sys.executable, ["-c", "constraints.txt"]) if package is wheel else (python_3_13(tmp_path), [])
    call(find_uv_bin(), "venv", "-q", "--python", python, venv, cwd=tmp_path)
    call(find_uv_bin(), "pip", "install", "-q", "-p", venv, *pins, requirement, cwd=source)
    [installed] = venv.glob("lib/*/site-packages/reproof")
    # Of the examples, only those that the pages offer are installed.
    assert [name for name in files_in(source / "reproof") - files_in(installed) if "example_files" not in name] == []
    shutil.copytree(source / "examples" / "fever", folder := tmp_path / "my work é")
    shutil.rmtree(source)
    run = subprocess.run([venv / "bin" / "reproof", "run", "contract.toml", "--json"], cwd=folder, capture_output=True)
    assert run.returncode == 1, run.stderr
    assert json.loads(run.stdout)["verdict"] == "witness"
    offered = (
        "from reproof.api.pages import examples, job_forms, rendering\n"
        "assert all(e.files for form in job_forms.FORMS.values() for e in getattr(form.material, 'examples', ()))\n"
        "assert examples.RUNS.is_file() and 'results/search.html.tmpl' in rendering._TEMPLATES.list_templates()"
    )
    if package is wheel:
        call(venv / "bin" / "python", "-c", offered, cwd=folder)
