"""What a plan runs: the source, what is changed in it, its environment, and its data."""

import re
from collections.abc import Iterable
from datetime import date
from typing import Annotated, Literal, Self

from packaging.utils import canonicalize_name
from pydantic import AfterValidator, Field, model_validator

from reproof.core.fields import Location, Positive, Sha256
from reproof.core.models import Model
from reproof.core.specs import EnvironmentSpec, without_credentials, without_secrets
from reproof.papers.fields import WRITTEN, Command, Identifier, InnerFolder, InnerPath, Name, Prose, Text


class RequiredFile(Model):
    path: InnerPath
    """From the source's root."""
    sha256: Sha256 | None = None
    """As `sha256sum` prints it, before any patch."""


class Source(Model):
    """Either `path`, or `git` and `revision`."""

    path: Location | None = None
    """A folder, relative to the plan."""
    git: str | None = None
    """A repository's URL."""
    revision: Annotated[str, Field(pattern=r"^\w[\w./@+-]*$"), WRITTEN] | None = None
    """The commit. A branch or a tag is accepted, but can move."""
    required_files: tuple[RequiredFile, ...] = ()
    """If one is absent or differs, nothing runs, and the cause is our copy and not the authors."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.path is None) == (self.git is None) or (self.git is None) != (self.revision is None):
            raise ValueError("give either `path`, or `git` and `revision`")
        if self.git and without_credentials(self.git) != self.git:
            raise ValueError("`git` holds a login, and a plan is published with its results; remove the login")
        return self


class Patch(Model):
    file: InnerPath
    """A unified diff, as `git diff` writes it, relative to the plan."""
    kind: Literal["compatibility", "paths", "seed", "output", "scale", "bug_fix", "method"]
    """What it changes. `scale`, `bug_fix` and `method` change what is computed."""
    reason: Prose
    """Why the source does not serve as it is."""


def package_name(requirement: str) -> str:
    """The normalised name in a PEP 508 requirement or a conda match spec."""
    return canonicalize_name(re.split(r"[^\w.-]", requirement.rpartition("::")[2].strip(), maxsplit=1)[0])


class Pin(Model):
    """One change to the authors' manifest: `add`, `drop` or `override`."""

    add: str | None = None
    """A requirement that the manifest lacks."""
    drop: str | None = None
    """The name of a package to leave out."""
    override: str | None = None
    """A requirement that replaces the manifest's for the same package."""
    reason: Prose
    """Why the manifest does not serve as it is."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(bool(each) for each in (self.add, self.drop, self.override)) != 1:
            raise ValueError("give exactly one of `add`, `drop` and `override`")
        return self


class Environment(EnvironmentSpec):
    """A contract's environment, and the authors' own manifest with what was changed in it."""

    manifest: InnerPath | None = None
    """The authors' list of requirements, from the source's root. `lock` is a file beside the plan."""
    manifest_syntax: Literal["pip", "conda"] = "pip"
    """How the manifest's lines and the `pins` are written, whatever the file is called."""
    pins: tuple[Pin, ...] = ()

    @model_validator(mode="after")
    def _no_secrets(self) -> Self:
        # A password may hold a slash, and a token may stand alone as the user.
        for login in re.findall(r'://([^\s"/@:]*(?::[^\s"@]*)?)@', self.model_dump_json()):
            if login != "git" and not re.fullmatch(r"([^:]*:)?\$\{\w+\}|[^:]*:[0-9]+/.*", login):
                raise ValueError("a URL holds a secret, and a plan is published with its results; write ${NAME} for it")
        return self

    def spec(self, manifest: Iterable[str] = (), as_of: date | None = None) -> EnvironmentSpec:
        """What to build, given the manifest's requirements. Raises ValueError if one of them is not valid."""
        removed = {package_name(pin.drop or pin.override or "") for pin in self.pins if not pin.add}
        added = [each for pin in self.pins if (each := pin.add or pin.override)]
        fields = {name: getattr(self, name) for name in EnvironmentSpec.model_fields}
        where = "packages" if self.manifest_syntax == "pip" else "conda"
        fields[where] = (*fields[where], *(each for each in manifest if package_name(each) not in removed), *added)
        return EnvironmentSpec.model_validate({**fields, "as_of": as_of or self.as_of})


def _host(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?(:[0-9]{1,5})?", text := text.lower()):
        raise ValueError(f'{without_credentials(text)!r} is not a host; write one such as "data.example.org"')
    return text


class Prepare(Model):
    """A command that writes the data's `path`. It alone may reach the network."""

    command: Command
    """The program and its arguments."""
    hosts: tuple[Annotated[str, AfterValidator(_host)], ...] = ()
    """The hosts that it needs. On a server, an administrator must have approved each."""
    workdir: InnerFolder = "."
    variables: Annotated[dict[Name, Text], AfterValidator(without_secrets)] = Field(default_factory=dict)
    environment: Identifier | None = None
    """One of `environments`. By default, `environment`."""
    timeout_seconds: Positive = 3600


class Data(Model):
    """Data or weights, from one of `file`, `prepare` and `volume`. They are frozen by digest before any run."""

    id: Identifier
    """What experiments call it."""
    path: InnerPath
    """Where a run finds it, from the source's root."""
    file: Location | None = None
    """A file relative to the plan. It needs `sha256`."""
    prepare: Prepare | None = None
    volume: Identifier | None = None
    """A folder that an administrator has named."""
    sha256: Sha256 | None = None
    """A file's checksum. For a folder, the digest that an earlier result recorded."""
    description: Prose | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(each is not None for each in (self.file, self.prepare, self.volume)) != 1:
            raise ValueError("give exactly one of `file`, `prepare` and `volume`")
        if self.file and not self.sha256:
            raise ValueError("a `file` needs its `sha256`; add what `sha256sum` prints")
        return self
