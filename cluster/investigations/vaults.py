"""Frozen holdouts, in a part of the store that belongs to no project and so cannot be downloaded."""

from dataclasses import dataclass
from pathlib import Path

from reproof.cluster.stores import Store
from reproof.core.scratch import scratch_folder


@dataclass(frozen=True)
class StoreVault:
    store: Store
    project: str

    @property
    def _part(self) -> str:
        return f"_holdouts.{self.project}"  # No project's name starts with an underscore.

    def read(self, bundle: str) -> bytes | None:
        try:
            with self.store.local(self._part, bundle) as path:
                return path.read_bytes()
        except FileNotFoundError:
            return None

    def write(self, bundle: str, record: bytes) -> None:
        with scratch_folder() as scratch:
            (path := Path(scratch, "holdouts")).write_bytes(record)
            self.store.put(self._part, bundle, path)
