"""How resolving and building fail."""

from reproof.core.errors import StageError


def failure(cause: str) -> StageError:
    return StageError("build", cause)
