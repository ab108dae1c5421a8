"""Solving and installing conda packages."""

import json
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from reproof.actors.images.children import Children
from reproof.actors.images.errors import failure
from reproof.actors.images.uv import cutoff
from reproof.core.locks import CondaPackage

CHILD = Path(__file__).resolve().with_name("conda_child.py")


@dataclass(frozen=True)
class Conda:
    cache: Path
    children: Children
    python_files: tuple[Path, ...] = ()
    """What a sandbox must see to run the child."""

    def solve(self, specs: Sequence[str], as_of: date | None = None) -> tuple[CondaPackage, ...]:
        return _packages(self._ask("solve", specs=specs, cutoff=cutoff(as_of) if as_of else None))

    def read_explicit(self, text: str) -> tuple[CondaPackage, ...]:
        return _packages(self._ask("read_explicit", text=text))

    def install(self, packages: Sequence[CondaPackage], prefix: Path, *, hard_links: bool) -> None:
        listed = [package.model_dump() for package in packages]
        self._ask("install", prefix, packages=listed, prefix=str(prefix), hard_links=hard_links)
        if shlex.quote(str(prefix)) != str(prefix):
            _quote_in_compiler_commands(prefix)

    def _ask(self, action: str, into: Path | None = None, /, **arguments: object) -> Any:
        self.cache.mkdir(parents=True, exist_ok=True)
        done = self.children.run(
            [sys.executable, "-P", CHILD],
            folder=self.cache,
            variables=self.children.variables,
            reads=self.python_files,
            cache=self.cache,
            prefix=into,
            stdin=json.dumps({"action": action, "cache": str(self.cache), **arguments}),
        )
        if done.returncode:
            raise failure(f"conda: {done.stderr.strip()}")
        return json.loads(done.stdout)


def _quote_in_compiler_commands(prefix: Path) -> None:
    """conda's Python has its prefix unquoted in them, so nothing would compile under "Application Support"."""
    correction = f"""
for _name in ("CC", "CXX", "CFLAGS", "CPPFLAGS", "LDFLAGS", "LDSHARED", "LDCXXSHARED", "BLDSHARED"):
    if _name in build_time_vars:
        build_time_vars[_name] = build_time_vars[_name].replace({str(prefix)!a}, {shlex.quote(str(prefix))!a})
"""
    for path in {path.resolve() for path in prefix.glob("lib/python3*/_sysconfigdata*.py")}:
        content = path.read_bytes()
        path.unlink()  # It may be a link into the download cache.
        path.write_bytes(content + correction.encode())


def _packages(answer: list[dict[str, str]]) -> tuple[CondaPackage, ...]:
    return tuple(sorted(map(CondaPackage.model_validate, answer), key=lambda package: package.name))
