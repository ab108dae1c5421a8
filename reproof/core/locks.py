"""The exact content of an environment.

A lock comes back out of bundles and its fields become arguments and file names, so every one is held to a pattern.
"""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import StringConstraints, model_validator

from reproof.core.digests import PATTERN, digest_json
from reproof.core.models import Model

# No blank, quote, backslash, `$`, `#` or `;`: each of them means something in a requirements file.
# No user either but SSH's "git", and so no credentials.
_URL_REST = r"://(git@)?[A-Za-z0-9\[][A-Za-z0-9._:\[\]-]*(/[A-Za-z0-9._~:/?@!&()*+,=%\[\]-]*)?$"

Digest = Annotated[str, StringConstraints(pattern=f"^{PATTERN}$")]
Name = Annotated[str, StringConstraints(pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$")]
Word = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.+!-]*$")]
WebUrl = Annotated[str, StringConstraints(pattern=f"^https?{_URL_REST}")]
PackageUrl = Annotated[str, StringConstraints(pattern=rf"^(https?|git\+https?|git\+ssh){_URL_REST}")]
Subfolder = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*(/\w[\w.-]*)*$")]


class CondaPackage(Model):
    """One archive of a conda channel."""

    name: Word
    version: Word
    build: Word
    url: WebUrl
    sha256: Digest


class Package(Model):
    """One Python package. It comes from the lock's indexes, unless it has a `url` or a `blob`."""

    name: Name
    version: Word | None = None
    """A source tree has none until it is built."""
    hashes: tuple[Digest, ...] = ()
    """The SHA-256 of each file that may be installed."""
    from_source: bool = False
    """Build the index's source release, even if it has wheels."""
    url: PackageUrl | None = None
    """An archive, or a git repository with `@commit`."""
    blob: Digest | None = None
    """The file called `filename`; without a file name, a ZIP archive of a source tree."""
    filename: Word | None = None
    subdirectory: Subfolder | None = None
    """Where the package lies within its repository, archive or source tree."""

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if self.url and self.blob:
            raise ValueError(f"{self.name} has both a url and a blob")
        if self.filename and not self.blob:
            raise ValueError(f"{self.name} has a file name but no blob")
        if not (self.version or self.url or self.blob):
            raise ValueError(f"{self.name} has no version")
        return self


class Lock(Model):
    """With its blobs, all that is needed to build the same image on another machine of the same platform."""

    format: Literal[1] = 1
    platform: Word
    """Operating system and processor, such as "linux-x86_64"."""
    python: Annotated[str, StringConstraints(pattern=r"^3\.[0-9]+\.[0-9]+$")]
    interpreter: tuple[CondaPackage, ...] = ()
    """Python and the libraries that it needs. With neither this nor `conda`, the machine's own Python is used."""
    conda: tuple[CondaPackage, ...] = ()
    """A whole conda environment, Python included."""
    packages: tuple[Package, ...] = ()
    default_index: WebUrl | None = None
    """The index that takes the public one's place."""
    indexes: tuple[WebUrl, ...] = ()
    find_links: tuple[WebUrl, ...] = ()
    as_of: date | None = None
    """Also limits the tools that build a package from source."""

    @model_validator(mode="after")
    def _names_each_package_once(self) -> Self:
        for packages in (self.interpreter + self.conda, self.packages):
            if len({package.name for package in packages}) < len(packages):
                raise ValueError("a package is listed twice")
        return self

    @property
    def digest(self) -> str:
        # Without the defaults, a field that is added later leaves the digests in existing bundles as they are.
        return digest_json({"format": self.format, **self.model_dump(mode="json", exclude_defaults=True)})

    @property
    def blobs(self) -> set[str]:
        """The digests of the blobs that a build reads."""
        return {package.blob for package in self.packages if package.blob}

    def requirements(self) -> str:
        """The pins, for people to read. What pip cannot install is in comments."""
        lines = [f"# Python {self.python} on {self.platform}"]
        lines += [f"--index-url {self.default_index}"] if self.default_index else []
        lines += [f"--extra-index-url {url}" for url in self.indexes]
        lines += [f"--find-links {url}" for url in self.find_links]
        for package in self.packages:
            pin = f"{package.name}=={package.version}" if package.version else package.name
            if package.url:
                fragment = f"#subdirectory={package.subdirectory}" if package.subdirectory else ""
                lines.append(f"{package.name} @ {package.url}{fragment}  # {pin}")
            elif package.blob:
                lines.append(f"# {pin} from {package.filename or 'source'}, blob {package.blob}")
            else:
                lines.append(pin)
        lines += [f"# conda: {package.name}={package.version}={package.build}" for package in self.conda]
        return "\n".join(lines) + "\n"
