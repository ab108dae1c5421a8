"""pylock.toml and uv.lock, turned into pins with hashes."""

import json
import tomllib
from collections import Counter
from pathlib import Path

from packaging.markers import default_environment
from packaging.pylock import Package, Pylock, PylockValidationError

from reproof.actors.images.errors import failure
from reproof.actors.images.inputs import Inputs, Local, local_path
from reproof.actors.images.interpreters import Interpreter
from reproof.actors.images.reader import is_uv_lock
from reproof.actors.images.uv import Uv


def marker_environment(python: str) -> dict[str, str]:
    return {name: str(value) for name, value in default_environment().items()} | {
        "python_version": python.rpartition(".")[0],
        "python_full_version": python,
        "implementation_version": python,
    }


def add_pins(text: str, path: Path, inputs: Inputs, interpreter: Interpreter, uv: Uv) -> None:
    """Add what the lock at `path` holds for this interpreter and platform, without its extras and optional groups."""
    try:
        lock = Pylock.from_dict(tomllib.loads(_exported(text, interpreter, uv) if is_uv_lock(text) else text))
    except (tomllib.TOMLDecodeError, PylockValidationError) as error:
        raise failure(f"{path.name} cannot be read: {error}; write it again with the tool that made it") from None
    if lock.requires_python and not lock.requires_python.contains(interpreter.version):
        raise failure(
            f"{path.name} is for Python {lock.requires_python}, not {interpreter.version}; change `python` to match"
        )
    environment = marker_environment(interpreter.version)
    selection = {**environment, "extras": frozenset[str](), "dependency_groups": frozenset(lock.default_groups or ())}
    if lock.environments and not any(marker.evaluate(environment) for marker in lock.environments):
        raise failure(f"{path.name} is only for {' or '.join(map(str, lock.environments))}; lock it for this machine")
    packages = [
        package
        for package in lock.packages
        if package.marker is None or package.marker.evaluate(selection, context="lock_file")  # type: ignore[arg-type]
    ]
    for package in packages:
        _add(package, path.parent, inputs)
    # The index that serves most packages is the public one, and it must not shadow a private one.
    served = Counter(package.index for package in packages if package.index and package.index.startswith("http"))
    inputs.indexes += [index for index, _ in reversed(served.most_common())]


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
    )


def _add(package: Package, folder: Path, inputs: Inputs) -> None:
    def fragment(subdirectory: str | None) -> str:
        return f"#subdirectory={subdirectory}" if subdirectory else ""

    if directory := package.directory:
        inputs.locals.append(Local(local_path(directory.path, folder) / (directory.subdirectory or "")))
        return
    if vcs := package.vcs:
        url = vcs.url or local_path(vcs.path or "", folder).as_uri()
        inputs.require(f"{package.name} @ {vcs.type}+{url}@{vcs.commit_id}{fragment(vcs.subdirectory)}", folder)
        return
    files = [file for file in (package.archive, package.sdist, *(package.wheels or ())) if file]
    hashes = "".join(f" --hash=sha256:{file.hashes['sha256']}" for file in files if "sha256" in file.hashes)
    if archive := package.archive:
        url = archive.url or local_path(archive.path or "", folder).as_uri()
        inputs.require(f"{package.name} @ {url}{fragment(archive.subdirectory)}{hashes}", folder)
        return
    for file in files:
        if not (file.url or "").startswith("http"):
            inputs.link(str(local_path(file.path or file.url or "", folder).parent), folder)
    inputs.require(f"{package.name}=={package.version}{hashes}", folder)
