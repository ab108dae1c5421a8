"""Each tool locks NumPy 1.26.4 and then 2.2.6 in a new repository. Do the two commits give those two environments?

It needs poetry, pipenv, conda-lock, micromamba and pixi on PATH.
"""

import argparse
import shutil
import subprocess
import tempfile
from pathlib import Path

from benchmarks.common import Targets
from reproof.actors.tenants import Tenant
from reproof.cluster.reviews.commits import Repository
from reproof.cluster.reviews.environments import Declared, Resolver
from reproof.cluster.reviews.sides import declared_locks
from reproof.core.errors import ReproofError
from reproof.workflows.reviews import formats
from reproof.workflows.reviews.options import ReviewOptions
from reproof.workflows.reviews.projects import Project

VERSIONS = {"old": "1.26.4", "new": "2.2.6"}
# Colorama is for Windows alone, and python-dateutil brings six with it.
WISHES = ["numpy==VERSION", "python-dateutil==2.9.0.post0", "colorama; sys_platform == 'win32'"]
PYPROJECT = f'[project]\nname = "sample"\nversion = "1"\nrequires-python = "==3.11.*"\ndependencies = {WISHES}\n'
PIPFILE = """[packages]
numpy = "==VERSION"
python-dateutil = "==2.9.0.post0"
colorama = { version = "*", markers = "sys_platform == 'win32'" }

[requires]
python_version = "3.11"
"""
ENVIRONMENT = """channels: [conda-forge]
dependencies: [python=3.11, numpy=VERSION, pip, {pip: [python-dateutil==2.9.0.post0]}]
"""
PIXI = """[workspace]
channels = ["conda-forge"]
platforms = ["linux-64"]

[dependencies]
python = "3.11.*"
numpy = "==VERSION"
python-dateutil = "*"
"""
# For each file: what the tool reads, and its command.
TOOLS = {
    "requirements.txt": (
        {"pyproject.toml": PYPROJECT},
        "uv pip compile pyproject.toml --universal --generate-hashes --output-file requirements.txt",
    ),
    "pyproject.toml": ({"pyproject.toml": PYPROJECT}, "true"),
    "uv.lock": ({"pyproject.toml": PYPROJECT}, "uv lock"),
    "pylock.toml": (
        {"pyproject.toml": PYPROJECT},
        "uv pip compile pyproject.toml --universal --output-file pylock.toml",
    ),
    "poetry.lock": ({"pyproject.toml": PYPROJECT}, "poetry lock"),
    "Pipfile.lock": ({"Pipfile": PIPFILE}, "pipenv lock"),
    "environment.yml": ({"environment.yml": ENVIRONMENT}, "true"),
    "conda-lock.yml": (
        # Its table of PyPI's names for conda's packages is not needed here, and would be fetched from GitHub.
        {"environment.yml": ENVIRONMENT, "names.json": "{}"},
        "conda-lock lock --conda MICROMAMBA --platform linux-64 --pypi_to_conda_lookup_file FOLDER/names.json",
    ),
    "pixi.lock": ({"pixi.toml": PIXI}, "pixi lock"),
}


def write(folder: Path, name: str) -> None:
    files, command = TOOLS[name]
    folder.mkdir(parents=True)
    git = "git -c user.name=Sample -c user.email=sample@example.invalid"
    lock = command.replace("MICROMAMBA", shutil.which("micromamba") or "micromamba").replace("FOLDER", folder.as_uri())
    for version in VERSIONS.values():
        for file, text in files.items():
            (folder / file).write_text(text.replace("VERSION", version))
        for step in ("git init", lock, f"git add {name} {' '.join(files)}", f"{git} commit -m {version}"):
            subprocess.run(step.split(), cwd=folder, check=True, capture_output=True, text=True)


def installed(folder: Path, scratch: Path) -> list[tuple[str | None, str, bool, bool]]:
    """For each side: the chosen file, the version of NumPy that is imported, and whether it has six and colorama."""
    repository, sides, tenant = Repository(folder), {}, Tenant()
    for side, revision in zip(VERSIONS, ("HEAD~", "HEAD"), strict=True):
        tree = repository.export(commit := repository.commit(revision, side), scratch / side)
        file = tree / (formats.choose(tree, ()) or "")
        sides[side] = Declared(Project(tree), file, formats.read(file), commit.day)
    found = []
    for side, resolved in declared_locks(Resolver(tenant.images(), tenant.blobs), sides, ReviewOptions()).items():
        image = tenant.images().build(resolved.lock)
        version = subprocess.check_output([image.python, "-c", "import numpy; print(numpy.__version__)"], text=True)
        found.append((sides[side].file.name, version.strip(), "six" in image.packages, "colorama" in image.packages))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", default=list(TOOLS))
    parser.add_argument("--keep", type=Path, help="a folder for the repositories, which a later run uses again")
    arguments, targets = parser.parse_args(), Targets()
    for name in arguments.files:
        with tempfile.TemporaryDirectory() as made:
            folder = (arguments.keep or Path(made)) / name.replace(".", "-")
            try:
                if not folder.exists():
                    write(folder, name)
                found: object = installed(folder, Path(made).resolve())
            except subprocess.CalledProcessError as error:
                shutil.rmtree(folder)
                found = f"{error.cmd[0]} failed: {error.stderr[-600:]}"
            except (ReproofError, OSError) as error:
                found = str(error)
        expected = [(name, version, True, False) for version in VERSIONS.values()]
        targets.check(found == expected, f"{name}: {found}", "both versions, with six and without colorama")
    targets.exit()


if __name__ == "__main__":
    main()
