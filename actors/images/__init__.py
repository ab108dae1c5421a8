"""Environment images: a spec is resolved to a lock once, and a lock is built into an image once."""

from reproof.actors.images.image import Image
from reproof.actors.images.store import Images

__all__ = ["Image", "Images"]
