"""Which of a project's files declares its environment, and what reads that file."""

import re
from collections.abc import Callable, Collection
from fnmatch import fnmatchcase
from pathlib import Path

from reproof.core.errors import InputError
from reproof.workflows.reviews import conda_files, python_files
from reproof.workflows.reviews.declarations import Declaration

# In order of preference: what fixes more comes first.
FORMATS: dict[str, Callable[[Path], Declaration]] = {
    "uv.lock": python_files.toml_lock,
    "poetry.lock": python_files.poetry_lock,
    "pylock.toml": python_files.toml_lock,
    "Pipfile.lock": python_files.pipfile_lock,
    "pixi.lock": conda_files.pixi_lock,
    "conda-lock.yml": conda_files.conda_lock,
    "requirements.lock": python_files.requirements,
    "requirements.txt": python_files.requirements,
    "environment.yml": conda_files.environment,
    "environment.yaml": conda_files.environment,
    "pyproject.toml": python_files.pyproject,
    "setup.py": python_files.pyproject,
}
# On Windows and macOS, tools find `Requirements.txt` too.
_BY_LOWER_CASE = {name.lower(): name for name in FORMATS}
_OTHER_NAMES = {"pylock.*.toml": "pylock.toml", "*conda-lock.y*ml": "conda-lock.yml", "*.y*ml": "environment.yml"}
_WISHES = ("environment.yml", "environment.yaml", "pyproject.toml", "setup.py")
_VARIANT = re.compile(r"(?!.*(dev|doc|lint|test))requirements[-_./][^/]+\.txt", re.IGNORECASE)


def choose(folder: Path, changed: Collection[str]) -> str | None:
    """A file that was changed wins. But one of wishes never wins over a lock, which is what gets installed."""
    files = sorted(path.name for path in folder.glob("*") if path.is_file())
    present = [name for known in FORMATS for name in reversed(files) if name.lower() == known.lower()]
    if "pyproject.toml" in present and "setup.py" in present:
        present.remove("setup.py")
    locks = [name for name in present if name.lower() not in _WISHES]
    inner = sorted(f"requirements/{path.name}" for path in folder.glob("requirements/*") if path.is_file())
    variants = [] if locks else list(filter(_VARIANT.fullmatch, files + inner))
    return next(iter([name for name in locks + variants if name in changed] + present + variants), None)


def looks_like_one(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name.lower() in _BY_LOWER_CASE or any(
        fnmatchcase(path.lower(), f"*{word}*.txt") for word in ("requirements", "constraints")
    )


def read(path: Path, root: Path | None = None) -> Declaration:
    """A file of an unknown name is taken for a requirements file. None outside `root` is read. Raises InputError."""
    name = path.name.lower()
    known = next((known for pattern, known in _OTHER_NAMES.items() if fnmatchcase(name, pattern)), "")
    reader = FORMATS.get(_BY_LOWER_CASE.get(name, known), python_files.requirements)
    try:
        return python_files.requirements(path, root) if reader is python_files.requirements else reader(path)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error).splitlines()[0]
        raise InputError(f"{path.name} cannot be read ({cause}); write it again with the tool that made it") from None
