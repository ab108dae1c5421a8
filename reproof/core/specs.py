"""What a user asks an environment to hold."""

import re
from datetime import date
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from reproof.core.models import Model
from reproof.core.secrecy import is_secret_setting

OLDEST_PYTHON = (3, 6)

# The user "git" alone is part of an SSH address, and no secret.
CREDENTIALS = re.compile(r'(?<=://)(?!git@[^/\s@]*(?:[/\s]|$))[^/\s"]*@')

_NAME_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_REFERENCE = re.compile(
    rf"(?:[A-Za-z0-9][A-Za-z0-9.-]*(?::[0-9]+)?/)?{_NAME_PART}(?:/{_NAME_PART})*"
    r"(?::[A-Za-z0-9_][A-Za-z0-9_.-]{0,127})?(?:@sha256:[0-9a-f]{64})?"
)


def without_credentials(text: str) -> str:
    """The text with `user:password@` taken out of every URL in it."""
    return CREDENTIALS.sub("", text)


def _python(value: object) -> object:
    if isinstance(value, int | float):
        raise ValueError('a version is text, since the number 3.10 is read as 3.1; quote it, as in "3.10"')
    if not isinstance(value, str) or not re.fullmatch(r"[0-9]+\.[0-9]+(\.[0-9]+)?", value):
        raise ValueError(f'{value!r} is not a Python version; write one such as "3.11" or "3.11.7"')
    if tuple(map(int, value.split("."))) < OLDEST_PYTHON:
        raise ValueError(f'Python {value} is too old; use "3.6" or later')
    return value


def _list(value: object) -> object:
    if isinstance(value, str):
        raise ValueError(f'this is a list, even with one entry; write ["{without_credentials(value)}"]')
    return value


def _requirement(text: str) -> str:
    # Importing the parser takes longer than the rest of this module, and many specs name no package.
    from packaging import requirements

    shown = without_credentials(text)
    try:
        requirements.Requirement(shown)
    except requirements.InvalidRequirement as error:
        cause = str(error).splitlines()[0]
    else:
        if text.isprintable():
            return text.strip()
        cause = "it holds a line break or another control character"
    raise ValueError(
        f'{shown!r} is not a requirement ({cause}); write "numpy==2.2.6" or "name @ git+https://host/repo@revision", '
        "and name a file in `lock` or a folder in `project`"
    )


def _match_spec(text: str) -> str:
    if not re.match(r"\w", text) or not text.isprintable():
        raise ValueError(f'{without_credentials(text)!r} is not a conda match spec; write one such as "numpy=1.26"')
    return text


def _index(url: str) -> str:
    if not re.fullmatch(r"https?://[^/\s]+\S*", url):
        raise ValueError(
            f'{without_credentials(url)!r} is not the URL of an index; write one such as "https://host/simple", '
            "and name a folder in `wheels`"
        )
    return url


def _path(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError('this is not a path; write one relative to this file\'s folder, which itself is "."')
    return text


def _reference(text: str) -> str:
    if len(text) > 512 or not _REFERENCE.fullmatch(text):
        raise ValueError(
            f'{without_credentials(text)[:200]!r} is not an image reference; write one such as "python:3.11" or '
            '"host/team/name@sha256:DIGEST", with the name in lower case'
        )
    return text


def _variables(variables: dict[str, str]) -> dict[str, str]:
    for name, value in variables.items():
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise ValueError(f"{name!r} is not the name of a variable; use letters, digits and underscores")
        if "\0" in value:
            raise ValueError(f"the value of {name} holds a NUL character, which no process can receive; remove it")
    return without_secrets(variables)


def without_secrets(variables: dict[str, str]) -> dict[str, str]:
    """Raises ValueError for one that looks like a secret."""
    for name, value in variables.items():
        if is_secret_setting(name, value) or re.search(r"://[^/\s:@]*:[^/\s@]+@", value):
            raise ValueError(
                f"{name} holds a secret, and variables are written into the evidence; have the code read it from "
                "a file outside its source, or give a short stand-in such as 'dummy'"
            )
    return variables


_Path = Annotated[str, AfterValidator(_path)]
Requirement = Annotated[str, AfterValidator(_requirement)]
Variables = Annotated[dict[str, str], AfterValidator(_variables)]
ImageReference = Annotated[str, AfterValidator(_reference)]


class EnvironmentSpec(Model):
    """One Python environment. `packages`, `lock`, `conda` and `project` add up, and are resolved together."""

    python: Annotated[str, BeforeValidator(_python)]
    """The CPython version, from 3.6, in quotes: "3.11" for its newest patch release, or "3.11.7"."""

    packages: Annotated[tuple[Requirement, ...], BeforeValidator(_list)] = ()
    """PEP 508 requirements, such as "numpy==2.2.6" or "name @ git+https://host/repo@revision"."""

    lock: _Path | None = None
    """A requirements file, pylock.toml, uv.lock or explicit conda lock, relative to this file's folder."""

    conda: Annotated[tuple[Annotated[str, AfterValidator(_match_spec)], ...], BeforeValidator(_list)] = ()
    """Conda match specs, such as "numpy=1.26". The default channel is conda-forge."""

    as_of: date | None = None
    """Leave out every package that was published after this day (UTC)."""

    indexes: Annotated[tuple[Annotated[str, AfterValidator(_index)], ...], BeforeValidator(_list)] = ()
    """Private indexes, searched in order before the public one, such as "https://me:${TOKEN}@host/simple"."""

    wheels: Annotated[tuple[_Path, ...], BeforeValidator(_list)] = ()
    """Folders of wheels in which to look for packages, relative to this file's folder."""

    project: _Path | None = None
    """The folder of your own project, relative to this file's folder. It is built apart for each environment."""

    image: ImageReference | None = None
    """A container image whose `python3` is this `python`, such as "host/team/name:tag". It is pinned by its digest."""

    variables: Variables = Field(default_factory=dict)
    """Extra environment variables for the code under test. They play no part in building the image."""

    @model_validator(mode="after")
    def _image_stands_alone(self) -> Self:
        sources = ("packages", "lock", "conda", "as_of", "indexes", "wheels", "project")
        if self.image is not None and (others := [name for name in sources if getattr(self, name)]):
            raise ValueError(f"an `image` is used as it is; remove it, or remove {', '.join(others)}")
        return self

    def problems(self, folder: Path) -> list[tuple[str, str]]:
        """(field, cause and fix) for each path that is not there under `folder`."""
        found = []
        if self.lock is not None and not (folder / self.lock).is_file():
            found.append(("lock", f"there is no file {self.lock}; give its path relative to {folder}"))
        for wheels in self.wheels:
            if not (folder / wheels).is_dir():
                found.append(("wheels", f"there is no folder {wheels}; give its path relative to {folder}"))
        if self.project is not None:
            project = folder / self.project
            if not project.is_dir():
                found.append(("project", f"there is no folder {self.project}; give its path relative to {folder}"))
            elif not any((project / name).is_file() for name in ("pyproject.toml", "setup.py")):
                found.append(
                    ("project", f"{self.project} has no pyproject.toml or setup.py; name the folder that holds one")
                )
        return found
