"""Where Reproof keeps its data on this machine."""

import os
from pathlib import Path

import platformdirs

from reproof.core.blobs import Blobs


def home() -> Path:
    """`REPROOF_HOME`, by default the platform's user data folder."""
    return Path(os.environ.get("REPROOF_HOME") or platformdirs.user_data_dir("reproof")).expanduser().absolute()


def local_blobs() -> Blobs:
    return Blobs(home() / "blobs")
