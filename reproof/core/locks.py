"""The exact content of an environment.

A lock comes back out of bundles and its fields become arguments and file names, so every one is held to a pattern.
"""

from collections.abc import Iterable
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import StringConstraints, model_validator

from reproof.core.digests import digest_json
from reproof.core.models import Model
from reproof.core.programs import Digest
from reproof.core.specs import ImageReference

# No blank, quote, backslash, `$`, `#` or `;`: each of them means something in a requirements file.
# No user either but SSH's "git", and so no credentials.
_URL_REST = r"://(git@)?[A-Za-z0-9\[][A-Za-z0-9._:\[\]-]*(/[A-Za-z0-9._~:/?@!&()*+,=%\[\]-]*)?$"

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

    @property
    def tree(self) -> str | None:
        """Its blob, if that is a source tree."""
        return None if self.filename else self.blob

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if self.url and self.blob:
            raise ValueError(f"{self.name} has both a url and a blob")
        if self.filename and not self.blob:
            raise ValueError(f"{self.name} has a file name but no blob")
        if not (self.version or self.url or self.blob):
            raise ValueError(f"{self.name} has no version")
        return self


def _repository(reference: str) -> str:
    """The last part of its name, since engines differ in how they spell the rest."""
    return reference.partition("@")[0].rpartition("/")[2].partition(":")[0]


class ContainerImage(Model):
    """An OCI image."""

    reference: ImageReference
    """As the spec has it."""
    digest: Digest
    local: bool = False
    """It came from no registry. Then the digest is its ID, which can be checked but not pulled."""

    @model_validator(mode="after")
    def _has_one_digest(self) -> Self:
        if "@" in self.reference and (self.local or not self.reference.endswith(self.digest)):
            raise ValueError(f"{self.reference} names another digest")
        return self

    @classmethod
    def of(cls, reference: str, identity: str, names: Iterable[str] | None) -> Self:
        """From an engine's ID for the image, and the names under which it was pulled."""
        pulled = [name for name in (reference, *(names or ())) if "@" in name]
        pulled = [name for name in pulled if _repository(name) == _repository(reference)]
        return cls(reference=reference, digest=(*pulled, identity)[0].rpartition(":")[2], local=not pulled)

    @property
    def pinned(self) -> str:
        """What to ask an engine for."""
        return self.reference if self.local else f"{self.reference.partition('@')[0]}@sha256:{self.digest}"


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
    image: ContainerImage | None = None
    """With it nothing is built, and `packages` says what the image holds."""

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
        lines += [f"# image {self.image.reference}, sha256:{self.image.digest}"] if self.image else []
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
