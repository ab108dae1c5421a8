"""Variables that allow what the defaults refuse."""

import os


def is_on(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in ("1", "true")
