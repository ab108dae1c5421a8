"""The tools with which one lock is resolved or one image is built."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from reproof.actors.images.children import Children
from reproof.actors.images.conda import Conda
from reproof.actors.images.credentials import Credentials
from reproof.actors.images.interpreters import Interpreters
from reproof.actors.images.uv import Uv
from reproof.core.blobs import Blobs
from reproof.core.scratch import scratch_folder


@dataclass(frozen=True)
class Workshop:
    uv: Uv
    conda: Conda
    interpreters: Interpreters
    blobs: Blobs
    isolated: bool = False
    """Whether uv sees nothing of the source but what is copied into its scratch folder."""


@contextmanager
def workshop(
    folder: Path, downloads: Path, blobs: Blobs, children: Children, credentials: Credentials
) -> Iterator[Workshop]:
    conda = Conda(downloads / "conda", children)
    # Outside `folder`, which may lie within a git repository that a build backend would then take for its own.
    with scratch_folder() as scratch:
        uv = Uv(downloads / "uv", scratch, children, credentials, temporary=scratch)
        yield Workshop(uv, conda, Interpreters(folder / "interpreters", conda, children), blobs)
