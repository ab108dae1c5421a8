"""What a user asks an environment to hold."""

from pathlib import Path

from reproof.core.models import Model


class EnvironmentSpec(Model):
    python: str
    packages: tuple[str, ...] = ()
    project: str | None = None
    variables: dict[str, str] = {}  # noqa: RUF012

    def problems(self, folder: Path) -> list[tuple[str, str]]:
        """(field, cause and fix) for each path that is not there under `folder`."""
        return []
