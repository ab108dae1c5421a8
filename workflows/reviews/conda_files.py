"""The dependency files of conda, conda-lock and pixi."""

import re
from collections.abc import Iterable
from pathlib import Path

from packaging.utils import canonicalize_name
from rattler import LockFile, MatchSpec, Subdir
from rattler.exceptions import InvalidMatchSpecError
from rattler.lock import CondaLockedBinaryPackage, PypiLockedPackage

from reproof.core.errors import InputError
from reproof.core.specs import without_credentials
from reproof.workflows.reviews.declarations import Declaration, python_in
from reproof.workflows.reviews.projects import Project, document_of, names_of, parsed


def _matched(text: str) -> tuple[str, str]:
    """A match spec's name and versions."""
    try:
        spec = MatchSpec(text)
    except InvalidMatchSpecError as error:
        raise ValueError(f"{text!r} is no match spec ({error})") from None
    return spec.name.normalized, spec.version or ""


def environment(path: Path) -> Declaration:
    """environment.yml. Its `pip` list is a requirements file, as it is for conda."""
    document = document_of(path, "yaml")
    entries = document["dependencies"]
    others = ", ".join(name for name in document.get("channels", ()) if name not in ("conda-forge", "nodefaults"))
    specs = {text: _matched(text) for text in entries if isinstance(text, str)}
    pip = [line for entry in entries if isinstance(entry, dict) for line in entry["pip"] or ()]
    python, pythons = python_in(next((versions for name, versions in specs.values() if name == "python"), ""))
    return Declaration(
        text="\n".join(pip) or None,
        # With no other package, pip still makes this a conda environment.
        conda=tuple(text for text, (name, _) in specs.items() if name != "python") or ("pip",),
        exact=False,
        note=without_credentials(f"{path.name} names the channels {others}, but conda-forge was used.")
        if others
        else None,
        python=python,
        pythons=pythons,
        direct=frozenset({canonicalize_name(name) for name, _ in specs.values()} | names_of(parsed(pip))),
    )


def _from_web(name: str, location: str, checksum: str | None) -> str:
    is_file = location.startswith("http") and "#" not in location
    return f"{name} @ {location}" + (f"#sha256={checksum}" if checksum and is_file else "")


def _explicit(
    path: Path, archives: Iterable[tuple[str, str]], packages: Iterable[str], direct: set[str]
) -> Declaration:
    """`archives` are addresses with their checksums."""
    lines = [f"{url}#{checksum}" if checksum else url for url, checksum in archives]
    if not (python := re.search(r"(?m)/python-(3\.\d+)\.[^/]*$", "\n".join(lines))):
        raise InputError(f"{path.name} holds no Python for {Subdir.current()}; add that platform and lock again")
    text = "\n".join(["@EXPLICIT", *lines])
    return Declaration(text=text, packages=tuple(packages), python=python[1], direct=frozenset(direct))


def conda_lock(path: Path) -> Declaration:
    """What `conda-lock install` installs: the categories main and dev."""
    lock = document_of(path, "yaml")
    here = [
        package
        for package in lock["package"]
        if package["platform"] == str(Subdir.current()) and package.get("category", "main") in ("main", "dev")
    ]
    archives = {p["url"]: p["hash"].get("sha256") or p["hash"].get("md5") for p in here if p["manager"] == "conda"}
    packages = [_from_web(p["name"], p["url"], p["hash"].get("sha256")) for p in here if p["manager"] == "pip"]
    sources = [
        path.parent / name for name in lock["metadata"].get("sources", ()) if re.fullmatch(r"[\w-]+\.ya?ml", name)
    ]
    direct = {name for source in sources if source.is_file() for name in environment(source).direct}
    return _explicit(path, archives.items(), dict.fromkeys(packages), direct)


def pixi_lock(path: Path) -> Declaration:
    """Its default environment. A package from a local folder is taken for the project itself."""
    try:
        default = LockFile.from_path(path).default_environment()
    except Exception as error:  # rattler's errors have no common base.
        raise ValueError(str(error)) from None
    platforms = default.platforms() if default else []
    here = next((each for each in platforms if str(each.subdir) == str(Subdir.current())), None)
    archives, packages = [], []
    for package in (default and here and default.packages(here)) or ():
        hashes = package.hashes
        checksum = ((hashes and (hashes.sha256 or hashes.md5)) or b"").hex()
        if isinstance(package, CondaLockedBinaryPackage):
            archives.append((package.location, checksum))
        elif isinstance(package, PypiLockedPackage) and "://" in package.location:
            location = package.location.removeprefix("direct+")
            packages.append(_from_web(package.name, location, checksum if len(checksum) == 64 else None))
    beside = path.with_name("pixi.toml")
    manifest = document_of(beside, "toml") if beside.is_file() else Project(path.parent).table("tool", "pixi")
    direct = names_of(parsed([*manifest.get("dependencies", ()), *manifest.get("pypi-dependencies", ())]))
    return _explicit(path, archives, packages, direct)
