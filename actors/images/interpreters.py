"""Where an image's Python comes from.

conda-forge comes first, because its builds are named by checksum and so are the same on every machine. This machine's
own Python serves when conda-forge lacks the version or cannot be reached; a lock then holds the version alone.
"""

import glob
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from uv import find_uv_bin

from reproof.actors.images import entries
from reproof.actors.images.children import Children
from reproof.actors.images.conda import Conda
from reproof.actors.images.errors import failure
from reproof.core.digests import digest_json
from reproof.core.errors import Outage, StageError
from reproof.core.locks import CondaPackage

_DESCRIBE = """
import json, os, sys
print(json.dumps([os.path.realpath(sys.executable), sys.base_prefix, "%d.%d.%d" % sys.version_info[:3], sys.version]))
"""


@dataclass(frozen=True)
class Interpreter:
    python: Path
    prefix: Path
    version: str
    build: str
    """Tells apart two builds of one version."""


def python_version(packages: Sequence[CondaPackage]) -> str:
    for package in packages:
        if package.name == "python":
            return package.version
    raise failure("the conda packages hold no Python; add python to the lock")


def compile_bytecode(prefix: entries.Prefix, children: Children, base: Path) -> None:
    """A sandbox cannot write to its image, and would compile each module again in every fresh process."""
    # It fails for files that are not valid Python, as some packages' examples are. Those are never imported.
    children.run(
        [prefix.python, "-I", "-S", "-m", "compileall", "-qq", "-j4", prefix.site_packages.parent],
        folder=prefix.folder,
        variables={"LANG": "C.UTF-8"},
        reads=(base,),
        prefix=prefix.folder,
    )


def _digest(packages: Sequence[CondaPackage]) -> str:
    return digest_json([package.model_dump() for package in packages])


@dataclass(frozen=True)
class Interpreters:
    folder: Path
    conda: Conda
    children: Children
    sealed: bool = field(default=False, kw_only=True)
    """Whether they are used read-only."""

    def choose(self, python: str, *, refresh: bool) -> tuple[tuple[CondaPackage, ...], Interpreter]:
        """The conda packages of this Python, none if it is this machine's own, and the installed interpreter."""
        try:
            packages = self.solve(python, refresh=refresh)
        except Outage:
            raise
        except StageError as error:
            if (own := self.on_this_machine(python)) is None:
                raise failure(
                    f"Python {python} is neither on conda-forge nor on this machine; install it, or choose another "
                    f"version.\n{error.cause}"
                ) from None
            return (), own
        return packages, self.install(packages)

    def solve(self, python: str, *, refresh: bool) -> tuple[CondaPackage, ...]:
        # The answer is kept, so that two sides that are resolved on different days do not differ in their Python too.
        entry = self.folder / f"{python}.json"

        def find() -> tuple[CondaPackage, ...] | None:
            stored = None if refresh else entries.read(entry)
            return tuple(map(CondaPackage.model_validate, stored)) if stored else None

        def make() -> tuple[CondaPackage, ...]:
            packages = self.conda.solve([f"python={python}"])
            self.remember(python, [package.model_dump() for package in packages])
            return packages

        return entries.once(entry, find, make)

    def remember(self, python: str, packages: list[dict[str, str]]) -> None:
        entries.write(self.folder / f"{python}.json", packages)

    def prefix(self, packages: Sequence[CondaPackage]) -> entries.Prefix:
        return entries.Prefix(self.folder / _digest(packages)[:24], python_version(packages))

    def install(self, packages: Sequence[CondaPackage]) -> Interpreter:
        """An installation that images share. Nothing is ever installed into it."""
        prefix = self.prefix(packages)

        def make() -> bool:
            prefix.clear()
            self.conda.install(packages, prefix.folder, hard_links=True)
            if self.sealed:
                compile_bytecode(prefix, self.conda.children, prefix.folder)
            prefix.finish(True)
            return True

        entries.once(prefix.folder, prefix.finished, make)
        return Interpreter(prefix.python, prefix.folder, python_version(packages), _digest(packages))

    def on_this_machine(self, python: str) -> Interpreter | None:
        # pyenv's shims answer for the selected version alone, so the installations behind them are searched instead.
        pyenv = Path(os.environ.get("PYENV_ROOT") or "~/.pyenv").expanduser()
        folders = [folder for folder in os.get_exec_path() if Path(folder).name != "shims"]
        # Path.glob would raise for a folder of another user.
        folders += sorted(glob.glob(f"{glob.escape(str(pyenv))}/versions/*/bin"))
        variables = {"HOME": os.path.expanduser("~"), "PATH": os.pathsep.join(folders)}
        found = self.children.run(
            [find_uv_bin(), "python", "find", "--system", "--no-project", "--no-config", "--no-cache", f"cp{python}"],
            folder=Path("/"),
            variables=variables,
        )
        if found.returncode:
            return None
        described = self.children.run([found.stdout.strip(), "-Ic", _DESCRIBE], folder=Path("/"), variables={})
        if described.returncode:
            raise failure(f"{found.stdout.strip()} does not start without variables: {described.stderr.strip()}")
        executable, prefix, version, build = json.loads(described.stdout)
        return Interpreter(Path(executable), Path(prefix), version, build)
