"""The dependency files of pip, uv, Poetry and Pipenv.

Poetry and Pipenv offer no library for their locks, so those become requirements files.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from reproof.core.errors import InputError
from reproof.core.requirements import option_of, versions_of
from reproof.workflows.reviews.declarations import Declaration, python_in
from reproof.workflows.reviews.projects import Project, document_of, names_of, parsed, text_of


def pinned(requirements: Iterable[Requirement]) -> frozenset[str]:
    def is_pinned(each: Requirement) -> bool:
        return bool(each.url) or any(s.operator in ("==", "===") and "*" not in s.version for s in each.specifier)

    return frozenset(names_of(filter(is_pinned, requirements)))


def _included(path: Path, root: Path | None, seen: set[Path], constraint: bool = False) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it is a constraint. What is wrong with an include is left for the resolver to say."""
    seen.add(path.resolve())
    for line in text_of(path).splitlines():
        option, value = option_of(line)
        if option in ("--requirement", "--constraint"):
            other = Path(os.path.realpath(path.parent / value))
            if other.is_relative_to(root or "/") and other.is_file() and other not in seen:
                yield from _included(other, root, seen, constraint or option == "--constraint")
        elif option == "--find-links" and value and not value.startswith(("http:", "https:", "file:")):
            yield f"--find-links {(path.parent / value).resolve().as_uri()}", constraint
        else:
            yield line, constraint


def requirements(path: Path, root: Path | None = None) -> Declaration:
    lines = list(_included(path, root, set()))
    # A file that pip-compile or uv wrote lists every package, and says by whose wish each is there.
    compiled = any(re.search(r"#\s+via\b", line) for line, _ in lines)
    direct, latest = set[str](), set[str]()
    for line in (line for line, constraint in lines if not constraint):
        latest = names_of(parsed([line])) or latest
        if not compiled or re.search(r"#\s+(via\s+)?(-r |\S+ \((pyproject\.toml|setup\.\w+)\))", line):
            direct |= latest
    known = pinned(parsed(line for line, _ in lines))
    sources = tuple(line for line, _ in lines if re.match(r"\s*(--no-index|(-f|--find-links)[=\s]*file:)", line))
    # Many such files hold only tools, and leave the rest to the project's own metadata.
    project = Project(path.parent.parent if path.parent.name == "requirements" else path.parent)
    own = [each for each in parsed(project.dependencies or ()) if not names_of([each]) <= known]
    packages, known = tuple(map(str, own)), known | pinned(own)
    return Declaration(
        as_it_is=True, packages=packages, exact=False, direct=frozenset(direct), pinned=known, sources=sources
    )


def pyproject(path: Path) -> Declaration:
    listed = Project(path.parent).dependencies
    if listed is None:
        return Declaration(from_build=True, exact=False)
    return Declaration(packages=tuple(listed), exact=False, pinned=pinned(parsed(listed)))


def toml_lock(path: Path) -> Declaration:
    """uv.lock or pylock.toml."""
    lock = document_of(path, "toml")
    if not (isinstance(lock.get("version"), int) or "lock-version" in lock):
        raise ValueError("it names no version of its format")
    return Declaration(as_it_is=True, pythons=versions_of(lock.get("requires-python", "")))


def _line(requirement: str, marker: str | None, hashes: Iterable[str] = ()) -> str:
    line = requirement + (f" ; {marker}" if marker else "") + "".join(f" --hash={each}" for each in hashes)
    if not line.isprintable():
        raise ValueError(f"{requirement!r} holds a control character")
    return line


def _folder(path: str) -> str:
    return path if path.startswith((".", "/")) else f"./{path}"


def _repository(name: str, url: str, commit: str, subdirectory: str | None) -> str:
    return f"{name} @ git+{url.removeprefix('git+')}@{commit}" + (
        f"#subdirectory={subdirectory}" if subdirectory else ""
    )


def _inherited_markers(packages: list[Any], direct: set[str]) -> dict[tuple[str, str], str]:
    """Poetry 1 writes a marker only where a package is required. One that is always required on a condition gets it."""
    conditions: dict[str, list[str | None]] = {name: [None] for name in direct}
    for package in packages:
        for name, wishes in package.get("dependencies", {}).items():
            for wish in wishes if isinstance(wishes, list) else [wishes]:
                marker = wish.get("markers") if isinstance(wish, dict) else None
                # Whether an extra was asked for is settled, since the package is in the lock.
                conditions.setdefault(canonicalize_name(name), []).append(None if "extra" in (marker or "") else marker)
    names, found = Counter(package["name"] for package in packages), {}
    for package in packages:
        if names[name := package["name"]] > 1:
            raise InputError(f"poetry.lock holds several versions of {name} without markers; lock it with Poetry 2")
        if all(each := conditions.get(canonicalize_name(name), [None])):
            found[name, package["version"]] = " or ".join(f"({marker})" for marker in dict.fromkeys(each))
    return found


def poetry_lock(path: Path) -> Declaration:
    """What `poetry install` installs: every group that is not optional, and no extra."""
    lock, project = document_of(path, "toml"), Project(path.parent)
    optional = {name for name, group in project.table("tool", "poetry", "group").items() if group.get("optional")}
    packages = [each for each in lock["package"] if not each.get("optional")]
    lines, direct = ["--no-deps"], set(project.table("tool", "poetry", "dev-dependencies"))
    for group in project.table("tool", "poetry", "group").values():
        direct.update(group.get("dependencies", ()))
    direct = names_of(parsed(direct)) | project.direct
    inherited = {} if all("groups" in each for each in packages) else _inherited_markers(packages, direct)
    for package in packages:
        name, source = package["name"], package.get("source", {})
        markers = package.get("markers") or inherited.get((name, package["version"]))
        if not (groups := [group for group in package.get("groups", ["main"]) if group not in optional]):
            continue
        each = [markers.get(group) for group in groups] if isinstance(markers, dict) else [markers]
        marker = str(Marker(" or ".join(f"({one})" for one in each))) if all(each) else None
        hashes = [file["hash"] for file in package.get("files", ())]
        match source.get("type"):
            case "git":
                commit, inside = source["resolved_reference"], source.get("subdirectory")
                lines.append(_line(_repository(name, source["url"], commit, inside), marker))
            case "directory" | "file":
                lines.append(_line(_folder(source["url"]), marker, hashes))
            case "url":
                lines.append(_line(f"{name} @ {source['url']}", marker, hashes))
            case kind:
                lines += [_line(f"--extra-index-url {source['url']}", None)] if kind == "legacy" else []
                lines.append(_line(f"{name}=={package['version']}", marker, hashes))
    python, pythons = python_in(lock["metadata"].get("python-versions", ""))
    return Declaration(text="\n".join(dict.fromkeys(lines)), python=python, pythons=pythons, direct=frozenset(direct))


def _pipenv_line(name: str, entry: dict[str, Any]) -> str:
    if "git" in entry:
        requirement = _repository(name, entry["git"], entry["ref"], entry.get("subdirectory"))
    elif place := entry.get("path") or entry.get("file"):
        requirement = f"{name} @ {place}" if re.match("https?://", place) else _folder(place.removeprefix("file:"))
    else:
        requirement = name + entry["version"].removeprefix("*")
    return _line(requirement, entry.get("markers"), entry.get("hashes", ()))


def pipfile_lock(path: Path) -> Declaration:
    """What `pipenv sync --dev` installs."""
    lock = document_of(path, "json")
    entries = lock.get("develop", {}) | lock["default"]
    # Pipenv calls the public index "pypi". That one is left to this machine, which may have a mirror of it.
    indexes = [source["url"] for source in lock["_meta"].get("sources", ()) if source["name"] != "pypi"]
    lines = ["--no-deps", *(_line(f"--extra-index-url {url}", None) for url in indexes)]
    lines += [_pipenv_line(name, entry) for name, entry in entries.items()]
    pipfile = document_of(beside, "toml") if (beside := path.with_name("Pipfile")).is_file() else {}
    direct = names_of(parsed([*pipfile.get("packages", ()), *pipfile.get("dev-packages", ())]))
    requires = lock["_meta"].get("requires", {})
    python = re.match(r"3\.\d+", requires.get("python_version") or requires.get("python_full_version") or "")
    return Declaration(
        text="\n".join(lines),
        # Pipenv leaves open the version of a package whose marker did not hold where it locked.
        exact=all(entry.get("version") != "*" for entry in entries.values()),
        pinned=pinned(parsed(lines)),
        python=python[0] if python else None,
        direct=frozenset(direct),
    )
