"""From a lock to an image."""

import shutil
import zipfile
from pathlib import Path

from packaging.utils import canonicalize_name

from reproof.actors.images import projects, trees
from reproof.actors.images.distributions import altered, distributions
from reproof.actors.images.entries import Prefix
from reproof.actors.images.errors import failure
from reproof.actors.images.image import Image
from reproof.actors.images.interpreters import Interpreter, compile_bytecode, python_version
from reproof.actors.images.keys import this_platform
from reproof.actors.images.uv import as_of_arguments, index_lines
from reproof.actors.images.workshop import Workshop
from reproof.core.blobs import Blobs
from reproof.core.digests import digest_json
from reproof.core.locks import Lock, Package


def install(lock: Lock, prefix: Prefix, tools: Workshop) -> Image:
    _check(lock, tools.blobs)
    interpreter = _create(lock, prefix, tools)
    from_conda = {name: found.version for name, found in distributions(prefix.site_packages).items()}

    def uv_install(requirements: list[str], *arguments: str) -> None:
        tools.uv.run(
            *("pip", "install", "--requirements=-", "--no-deps", "--no-sources", *arguments),
            # Copies, not links: code that writes into its site-packages must not reach the cache or another image.
            "--link-mode=copy",
            *as_of_arguments(lock.as_of),
            python=prefix.python,
            base=interpreter.prefix,
            into=prefix.folder,
            requirements=[*index_lines(lock.default_index, lock.indexes, lock.find_links), *requirements],
        )

    sources = [package for package in lock.packages if package.tree]
    if released := [package for package in lock.packages if package not in sources]:
        from_source = [f"--no-binary={package.name}" for package in released if package.from_source]
        uv_install([_requirement(package, tools) for package in released], *from_source)
        # uv checks a wheel when it downloads it, and trusts its cache from then on.
        if damaged := altered(prefix.site_packages):
            again = [_requirement(each, tools) for each in released if canonicalize_name(each.name) in damaged]
            uv_install(again, "--no-cache", "--reinstall", *from_source)
    pins = projects.pins(lock.packages, from_conda)
    for package in sources:
        tree = _unpacked(package, tools)
        if projects.declares_no_build_system(tree):
            projects.declare_build_system(tree, pins)
        constraints = tools.uv.constraints("--build-constraints", projects.build_constraints(tree, pins))
        uv_install([f"{package.name} @ {tree.as_uri()}"], *constraints)
    if tools.isolated and (lock.packages or lock.conda):
        compile_bytecode(prefix, tools.uv.children, interpreter.prefix)
    return _describe(lock, prefix, interpreter)


def _check(lock: Lock, blobs: Blobs) -> None:
    if lock.platform != this_platform():
        raise failure(f"the lock is for {lock.platform} and this machine is {this_platform()}; run the contract here")
    if (conda := lock.conda or lock.interpreter) and python_version(conda) != lock.python:
        raise failure(f"the lock is for Python {lock.python} but lists the packages of Python {python_version(conda)}")
    for package in lock.packages:
        if package.blob and package.blob not in blobs:
            state = "damaged" if blobs.path(package.blob).exists() else "not on this machine"
            raise failure(f"the files of {package.name} (blob {package.blob}) are {state}; submit or run it again")


def _create(lock: Lock, prefix: Prefix, tools: Workshop) -> Interpreter:
    """Put a Python at the prefix."""
    if lock.conda:
        # Conda's packages find their libraries relative to themselves, so they cannot live in a virtual environment.
        tools.conda.install(lock.conda, prefix.folder, hard_links=False)
        return Interpreter(prefix.python, prefix.folder, lock.python, build="")
    interpreters = tools.interpreters
    base = interpreters.install(lock.interpreter) if lock.interpreter else interpreters.on_this_machine(lock.python)
    if base is None:
        raise failure(
            f"the lock was made with a Python {lock.python} of its machine's own, and this machine has none; "
            "install that version and put it on PATH, or refresh the lock"
        )
    tools.uv.run("venv", "--no-project", prefix.folder, python=base.python, base=base.prefix, into=prefix.folder)
    return base


def _requirement(package: Package, tools: Workshop) -> str:
    if package.blob and package.filename:
        path = tools.uv.scratch / package.blob / package.filename
        path.parent.mkdir(exist_ok=True)
        shutil.copyfile(tools.blobs.path(package.blob), path)
        return f"{package.name} @ {path.as_uri()}"
    fragment = f"#subdirectory={package.subdirectory}" if package.subdirectory else ""
    source = f" @ {package.url}{fragment}" if package.url else f"=={package.version}"
    return package.name + source + "".join(f" --hash=sha256:{digest}" for digest in package.hashes)


def _unpacked(package: Package, tools: Workshop) -> Path:
    # uv keys the wheels that it builds by their source's path. This one is new, so no other side's wheel is reused.
    folder = tools.uv.scratch / "sources" / package.name
    try:
        with zipfile.ZipFile(blob := tools.blobs.path(package.blob or "")) as archive:
            # Reproof packs trees without compression, and a bundle's blob that has some could fill the disk.
            if sum(entry.file_size for entry in archive.infolist()) > blob.stat().st_size:
                raise zipfile.BadZipFile
        trees.unpack(blob, folder)
    except zipfile.BadZipFile:
        raise failure(f"the blob of {package.name} is not a source tree") from None
    return folder / (package.subdirectory or "")


def _describe(lock: Lock, prefix: Prefix, interpreter: Interpreter) -> Image:
    installed = distributions(prefix.site_packages)
    packages = {str(canonicalize_name(package.name)).lstrip("-"): package.version for package in lock.conda}
    packages.pop("python", None)
    packages |= {name: found.version for name, found in installed.items()}
    wheels = {name: [found.version, found.tags] for name, found in installed.items()}
    roots = tuple(dict.fromkeys([prefix.folder, interpreter.prefix]))
    return Image(
        digest=digest_json([lock.digest, interpreter.build, wheels]),
        python=prefix.python,
        python_version=lock.python,
        packages=dict(sorted(packages.items())),
        path=(prefix.python.parent,),
        roots=roots,
    )
