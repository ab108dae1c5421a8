"""Programs that Reproof itself needs, from conda-forge."""

import shutil
from pathlib import Path

from reproof.actors.images import entries
from reproof.actors.images.children import Children
from reproof.actors.images.conda import Conda


def installed_program(home: Path, name: str) -> Path | None:
    program = (prefix := home.absolute() / "programs" / name) / "bin" / name
    return program if (prefix / "installed").exists() and program.exists() else None


def conda_program(home: Path, name: str, spec: str) -> Path:
    """The program `name` of the package that `spec` matches, installed once under `home`. Raises StageError."""
    prefix = home.absolute() / "programs" / name

    def make() -> Path:
        downloads = prefix.with_name(f"{name}-downloads")
        shutil.rmtree(prefix, ignore_errors=True)
        try:
            conda = Conda(downloads, Children())
            conda.install(conda.solve([spec]), prefix, hard_links=True)
        finally:
            shutil.rmtree(downloads, ignore_errors=True)
        (prefix / "installed").touch()
        return prefix / "bin" / name

    return entries.once(prefix, lambda: installed_program(home, name), make)
