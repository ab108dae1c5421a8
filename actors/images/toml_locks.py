"""pylock.toml and uv.lock, turned into requirements that each name one file, as their own installers treat them."""

import json
import tomllib
from collections import Counter
from pathlib import Path

from packaging.markers import Environment, default_environment
from packaging.pylock import (
    PackageArchive,
    PackageDirectory,
    PackageSdist,
    PackageVcs,
    PackageWheel,
    Pylock,
    PylockSelectError,
    PylockValidationError,
)
from packaging.tags import Tag, compatible_tags, cpython_tags

from reproof.actors.images.bounds import Bounds
from reproof.actors.images.errors import failure
from reproof.actors.images.inputs import Inputs
from reproof.actors.images.interpreters import Interpreter
from reproof.actors.images.reader import is_uv_lock
from reproof.actors.images.uv import Uv

_Origin = PackageArchive | PackageDirectory | PackageSdist | PackageVcs | PackageWheel


def add_pins(text: str, path: Path, inputs: Inputs, interpreter: Interpreter, uv: Uv) -> None:
    """Add the files that the lock at `path` holds for this interpreter, without extras and optional groups."""
    try:
        lock = Pylock.from_dict(tomllib.loads(_exported(text, interpreter, uv) if is_uv_lock(text) else text))
    except (tomllib.TOMLDecodeError, PylockValidationError) as error:
        raise failure(f"{path.name} cannot be read: {error}; write it again with the tool that made it") from None
    try:
        selected = list(lock.select(environment=_markers(interpreter.version), tags=_tags(interpreter.version)))
    except PylockSelectError as error:
        raise failure(f"{path.name} does not fit: {error}; change `python`, or lock again on this machine") from None
    for package, origin in selected:
        inputs.require(_requirement(package.name, origin, path.parent, inputs.bounds), path.parent)
    # For whatever else is resolved or built. The index that serves most is the public one, and so it comes last.
    served = Counter(package.index for package, _ in selected if package.index and package.index.startswith("http"))
    inputs.indexes += [index for index, _ in reversed(served.most_common())]


def _markers(python: str) -> Environment:
    environment = default_environment().copy()
    environment["python_version"] = python.rpartition(".")[0]
    environment["python_full_version"] = environment["implementation_version"] = python
    return environment


def _tags(python: str) -> list[Tag]:
    major, minor, _ = map(int, python.split("."))
    interpreter = f"cp{major}{minor}"
    abi = f"{interpreter}m" if minor < 8 else interpreter
    return [*cpython_tags((major, minor), [abi]), *compatible_tags((major, minor), interpreter)]


def _exported(text: str, interpreter: Interpreter, uv: Uv) -> str:
    folder = uv.scratch / "uv-lock"
    folder.mkdir()
    (folder / "uv.lock").write_text(text, encoding="utf-8")
    roots = [
        package["name"]
        for package in tomllib.loads(text).get("package", [])
        if "." in (package.get("source", {}).get("editable"), package.get("source", {}).get("virtual"))
    ]
    # uv wants a project beside the lock. The user's own would bring its settings with it, and need not exist.
    project = f"[project]\nname = {json.dumps(roots[0])}\nversion = '0'\n" if roots else "[tool.uv.workspace]\n"
    (folder / "pyproject.toml").write_text(project, encoding="utf-8")
    return uv.run(
        *("export", "--directory", folder, "--frozen", "--format=pylock.toml", "--no-default-groups"),
        "--no-emit-project" if roots else "--all-packages",
        python=interpreter.python,
        base=interpreter.prefix,
    )


def _requirement(name: str, origin: _Origin, folder: Path, bounds: Bounds) -> str:
    if isinstance(origin, PackageDirectory):
        return (bounds.location(folder, origin.path) / (origin.subdirectory or "")).as_uri()
    url = bounds.location(folder, origin.path).as_uri() if origin.path else origin.url
    subdirectory = origin.subdirectory if isinstance(origin, PackageVcs | PackageArchive) else None
    fragment = f"#subdirectory={subdirectory}" if subdirectory else ""
    if isinstance(origin, PackageVcs):
        return f"{name} @ {origin.type}+{url}@{origin.commit_id}{fragment}"
    checksum = f" --hash=sha256:{origin.hashes['sha256']}" if "sha256" in origin.hashes else ""
    return f"{name} @ {url}{fragment}{checksum}"
