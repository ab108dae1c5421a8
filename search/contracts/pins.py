"""The packages that some modules import, and the versions of them that the user has."""

import os
import re
import sys
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name

from reproof.core.requirements import logical_lines, option_of
from reproof.core.text import decoded

# An import's name says nothing certain about its package, and a wrong guess would install a stranger's code.
WELL_KNOWN = {
    name: name
    for name in (
        *("astropy", "dask", "duckdb", "jax", "lightgbm", "matplotlib", "mpmath", "networkx", "numba", "numpy"),
        *("pandas", "polars", "pyarrow", "pydantic", "scipy", "shapely", "statsmodels", "sympy", "tensorflow"),
        *("torch", "xarray", "xgboost"),
    )
} | {
    "annotated_types": "annotated-types",
    "Bio": "biopython",
    "cv2": "opencv-python-headless",
    "dateutil": "python-dateutil",
    "PIL": "pillow",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "typing_extensions": "typing-extensions",
    "yaml": "pyyaml",
}
_LOCKS = ("uv.lock", "pylock.toml", "poetry.lock", "requirements.txt")


@dataclass(frozen=True)
class Pins:
    python: str
    versions: dict[str, str | None]
    """By package. None where the version is not known."""
    sources: tuple[str, ...]
    """Where the versions were found."""
    unknown: tuple[str, ...]
    """Imports that belong to no known package of an index."""


def find_pins(imports: Iterable[str], folder: Path) -> Pins:
    """A lock file in or above `folder` comes first, then the project's virtual environment, or else this Python."""
    folders = list(_project_folders(folder))
    environments = [*(place / name for place in folders for name in (".venv", "venv"))]
    environments += [Path(place) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if (place := os.environ.get(name))]
    site = next((site for place in environments for site in sorted(place.glob("lib/python3.*/site-packages"))), None)
    python = re.search(r"3\.\d+", site.parent.name) if site else None
    installed = _installed([str(site)] if site else sys.path)
    lock = next((file for place in folders for name in _LOCKS if (file := place / name).is_file()), None)
    locked = _locked(lock) if lock else {}
    versions, sources, unknown = dict[str, str | None](), [], []
    for module in sorted(set(imports) - sys.stdlib_module_names):
        package, version = installed.get(module, (WELL_KNOWN.get(module), None))
        if package is None and canonicalize_name(module) in locked:
            package = canonicalize_name(module)
        if package is None:
            unknown.append(module)
        elif lock and package in locked:
            versions[package] = version if version in locked[package] else locked[package][-1]
            sources.append(lock.name)
        else:
            versions[package] = version
            sources += [f"the environment {site.parents[2].name}" if site else "this Python"] * bool(version)
    running = f"{sys.version_info.major}.{sys.version_info.minor}"
    return Pins(python[0] if python else running, versions, tuple(dict.fromkeys(sources)), tuple(unknown))


def _project_folders(folder: Path) -> Iterator[Path]:
    """Upwards, as far as the top of the project. A folder that is in none stands alone."""
    upwards = [folder, *folder.parents]
    tops = (at for at, place in enumerate(upwards) if (place / "pyproject.toml").exists() or (place / ".git").exists())
    yield from upwards[: next(tops, 0) + 1]


def _installed(path: list[str]) -> dict[str, tuple[str, str]]:
    """The package and version behind each import. What came from a folder or a URL may be in no index."""
    found: dict[str, tuple[str, str]] = {}
    for package in metadata.distributions(path=path):
        if package.read_text("direct_url.json") is None or package.read_text("INSTALLER") in ("conda", "conda\n"):
            release = canonicalize_name(package.name or ""), (package.version or "").partition("+")[0]
            modules = re.findall(r"(?m)^(\w+)(?:/__init__\.py|\.py|\.[\w.-]*so),", package.read_text("RECORD") or "")
            for module in modules if all(release) else ():
                found.setdefault(module, release)
    return found


def _requirements(file: Path, seen: set[str]) -> Iterator[str]:
    """With those of the files that it includes or is constrained by."""
    if os.path.isfile(file) and (real := os.path.realpath(file)) not in seen:
        seen.add(real)
        for _, line in logical_lines(decoded(file.read_bytes(), "replace")):
            option, value = option_of(line)
            yield from (
                _requirements(file.parent / value, seen) if option in ("--requirement", "--constraint") else [line]
            )


def _locked(lock: Path) -> dict[str, list[str]]:
    """A lock that serves several Pythons can have several versions of a package."""
    versions: dict[str, list[str]] = {}
    with suppress(ValueError):
        if lock.suffix == ".txt":
            text = "\n".join(_requirements(lock, set()))
            pairs = re.findall(r"(?m)^\s*([\w.-]+)(?:\[.*\])?\s*==\s*([\w.!]+)(?![\w.!*])", text)
        else:
            document = tomllib.loads(decoded(lock.read_bytes(), "replace"))
            # The project itself, and what comes from a folder or a repository, is in no index.
            pairs = [
                (package["name"], package["version"])
                for package in document.get("package") or document.get("packages", ())
                if "version" in package and "registry" in package.get("source", ["registry"])
            ]
        for name, version in pairs:
            versions.setdefault(canonicalize_name(name), []).append(version)
    return versions
