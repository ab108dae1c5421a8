"""The key under which a resolution is cached: the spec, and the content of every file that it names."""

import platform
import sys
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from reproof.actors.images import entries, trees
from reproof.actors.images.bounds import Bounds
from reproof.actors.images.inputs import Inputs
from reproof.core.digests import digest_bytes, digest_file, digest_json
from reproof.core.specs import EnvironmentSpec

# Raise it when the same inputs would give a lock that differs in more than its age.
_RESOLVER_VERSION = 2

# A larger file is read again only when its size, times or inode change. Hashing this much takes about a millisecond.
_ALWAYS_READ_BYTES = 1 << 20


def this_platform() -> str:
    return f"{sys.platform}-{platform.machine()}"


@dataclass(frozen=True)
class Keys:
    stamps: Path
    skip: Collection[Path]
    """Reproof's own folders, which may lie within a project."""
    bounds: Bounds

    def of(self, spec: EnvironmentSpec, inputs: Inputs) -> str:
        return digest_json(
            [
                [_RESOLVER_VERSION, this_platform(), spec.python, spec.conda, str(spec.as_of)],
                [inputs.requirements, inputs.constraints, inputs.options, inputs.hashes],
                [inputs.default_index, inputs.indexes, inputs.find_links],
                [digest_bytes((text or "").encode()) for text in (inputs.conda_lock, inputs.toml_lock)],
                [[self._content(local.path), local.extras, local.marker] for local in inputs.locals],
                [self._content(path) for path in inputs.toml_lock_paths],
                [[self._content(path) for path in inputs.archives(folder)] for folder in inputs.wheel_folders],
            ]
        )

    def _content(self, path: Path) -> object:
        if path.is_file():
            return [path.name, self._digest(path)]
        return [
            [str(file.relative_to(path)), trees.is_executable(file), self._digest(file)]
            for file in trees.files(path, self.skip, self.bounds)
        ]

    def _digest(self, path: Path) -> str:
        status = path.stat()
        if status.st_size <= _ALWAYS_READ_BYTES:
            return digest_bytes(path.read_bytes())
        stamp = self.stamps / digest_json(
            [str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
        )
        digest: str | None = entries.read(stamp)
        if digest is None:
            entries.write(stamp, digest := digest_file(path))
        return digest
