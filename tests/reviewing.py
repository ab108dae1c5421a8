"""Small repositories, and the packages that they pin."""

import os
import subprocess
import textwrap
import zipfile
from importlib.metadata import distribution

_GIT = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
    return folder


def git(folder, *arguments, day="2025-06-01"):
    variables = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_COMMITTER_DATE": f"{day}T12:00:00Z"}
    done = subprocess.run([*_GIT, *arguments], cwd=folder, env=variables, check=True, capture_output=True, text=True)
    return done.stdout.strip()


def commit(folder, files, day="2025-06-01"):
    folder.mkdir(parents=True, exist_ok=True)
    write(folder, files)
    for command in ("init -q -b main", "add -A", "commit -q --allow-empty -m change"):
        git(folder, *command.split(), day=day)
    return git(folder, "rev-parse", "HEAD")


def wheel(folder, name, version, code="", requires=()):
    folder.mkdir(parents=True, exist_ok=True)
    info = f"{name}-{version}.dist-info"
    needs = "".join(f"Requires-Dist: {each}\n" for each in requires)
    files = {
        f"{name}.py": code,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        for path, text in files.items():
            archive.writestr(zipfile.ZipInfo(path), text)


def pytest_wheels(folder):
    """Of the installed pytest and what it needs, for a place without an index. Gives their pins."""
    installed = list(map(distribution, ("pytest", "iniconfig", "packaging", "pluggy", "pygments")))
    for each in installed:
        with zipfile.ZipFile(folder / f"{each.name}-{each.version}-py3-none-any.whl", "w") as archive:
            for file in (file for file in each.files if file.suffix != ".pyc" and ".." not in file.parts):
                archive.writestr(str(file), b"" if file.name == "RECORD" else file.read_binary())
    return "".join(f"{each.name}=={each.version}\n" for each in installed)
