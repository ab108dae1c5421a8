"""The runner as an image's own Python compiled it, so that a fresh process need not compile it again."""

import hashlib
from contextlib import suppress
from pathlib import Path

from reproof.actors import runner
from reproof.core.digests import digest_file
from reproof.core.scratch import whole_file

_LARGEST = 1 << 20


def bytecode_path(folder: Path) -> Path:
    """Where this release's runner is kept, in a folder that belongs to one image."""
    return folder / f"{digest_file(Path(runner.__file__))}.pyc"


def is_whole(path: Path) -> bool:
    with suppress(OSError):
        content = path.read_bytes()
        return hashlib.sha256(content[:-32]).digest() == content[-32:]
    return False


def keep_bytecode(content: memoryview, path: Path) -> None:
    """With its digest after it, where Python reads no further. A disk that has no room for it is no failure."""
    if len(content) > _LARGEST:
        raise ValueError("not the runner's bytecode")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with whole_file(path) as draft:
            draft.write_bytes(bytes(content) + hashlib.sha256(content).digest())
