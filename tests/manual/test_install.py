"""The main job works outside the checkout, from a wheel and from a git URL, with the newest allowed dependencies."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from uv import find_uv_bin

from reproof.actors.tenants import Tenant
from reproof.core.specs import EnvironmentSpec

ROOT = Path(__file__).parents[2]


def run(*command, status=0, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize(("origin", "python"), [("wheel", "3.11"), ("git", "3.13")])
def test_an_installed_reproof_finds_the_demo_s_witness(origin, python, tmp_path, test_home):
    clone, uv, images = tmp_path / "clone", find_uv_bin(), Tenant().images()
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if name and os.path.lexists(ROOT / name):
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, clone / name, follow_symlinks=False)
    interpreter = images.build(images.resolve(EnvironmentSpec(python=python), tmp_path)).python
    if origin == "wheel":
        run(uv, "build", "--python", interpreter, "--out-dir", tmp_path / "dist", clone)
        [source] = tmp_path.glob("dist/*.whl")
    else:
        for words in (["init"], ["add", "."], ["-c", "user.name=t", "-c", "user.email=t", "commit", "-m", "All"]):
            run("git", *words, cwd=clone)
        source = f"reproof @ git+{clone.as_uri()}"
    run(uv, "venv", "--python", interpreter, tmp_path / "venv")
    run(uv, "pip", "install", "--python", tmp_path / "venv/bin/python", source)

    [installed] = tmp_path.glob("venv/lib/*/site-packages/reproof")
    sources = (
        Path(folder, name) for folder, _, names in os.walk(clone / "reproof", followlinks=True) for name in names
    )
    assert [path for path in sources if not (installed / path.relative_to(clone / "reproof")).exists()] == []
    work = shutil.copytree(clone / "examples/fever", tmp_path / "my work, née 1")
    shutil.rmtree(clone)
    found = json.loads(run(tmp_path / "venv/bin/reproof", "run", "contract.toml", "--json", status=1, cwd=work))
    assert found["verdict"] == "witness"
    shutil.rmtree(tmp_path / "venv")
