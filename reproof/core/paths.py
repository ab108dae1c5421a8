"""A path as a user's program may give it."""

import os

PathLike = str | os.PathLike[str]
