"""Whose code runs: it decides where files and images are kept, and how far the code is trusted."""

from dataclasses import dataclass
from pathlib import Path

from reproof.actors.holders import Holder, ProcessHolder
from reproof.actors.images import Image, Images
from reproof.core.blobs import Blobs
from reproof.core.errors import StageError
from reproof.core.home import home


@dataclass(frozen=True)
class Tenant:
    """It names no path, so it means the right folders on whichever node it is used."""

    project: str | None = None
    """A server's project, whose code is isolated. None is the user's own code on their own machine."""

    @property
    def folder(self) -> Path:
        return home() if self.project is None else home() / "projects" / self.project

    @property
    def blobs(self) -> Blobs:
        return Blobs(self.folder / "blobs")

    def images(self) -> Images:
        self._require_isolation()
        return Images(self.folder / "images", self.blobs)

    def holder(self, image: Image) -> Holder:
        self._require_isolation()
        return ProcessHolder(image)

    def _require_isolation(self) -> None:
        if self.project is not None:
            raise StageError("start", "submitted code cannot be isolated on this node")
