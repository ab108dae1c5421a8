"""Where the paths in a spec, and in the files that it names, may lead."""

import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from reproof.actors.images.errors import failure


@dataclass(frozen=True)
class Bounds:
    root: Path | None = None
    """Resolved. None is for the user's own specs, which may name any of their files."""

    def __contains__(self, path: Path) -> bool:
        return self.root is None or path.is_relative_to(self.root)

    def path(self, folder: Path, name: str | Path) -> Path:
        """Resolved. What lies outside is refused in the same words whether or not it exists."""
        if Path(os.path.abspath(folder / name)) in self and (real := Path(os.path.realpath(folder / name))) in self:
            return real
        raise failure(f"{name} leads outside the submitted source; move it inside, and name it by a relative path")

    def location(self, folder: Path, text: str) -> Path:
        """As `path`, for a path or a `file:` URL in a requirement or a lock."""
        return self.path(folder, unquote(urlsplit(text).path) if text.startswith("file:") else text.replace("\\", "/"))


ANYWHERE = Bounds()
