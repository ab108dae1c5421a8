"""What the benchmarks share: the corpus, contracts written on the spot, and how a target is reported."""

import json
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from reproof.actors.images import Image, Images
from reproof.core.home import home, local_blobs
from reproof.core.locks import Lock

CASES = Path(__file__).parent / "cases"
FEVER = CASES / "probe-fever-threshold" / "contract.toml"
PLAIN = {"old": {"python": "3.11"}, "new": {"python": "3.11"}}


@contextmanager
def contract(code: str, **fields: Any) -> Iterator[Path]:
    """A contract for the function `f` in this code. By default both sides are the same bare Python."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "target.py").write_text(textwrap.dedent(code))
        document = {"name": "benchmark", "target": "target.py:f", "environments": PLAIN, **fields}
        (path := Path(folder, "contract.json")).write_text(json.dumps(document))
        yield path


def images(locks: dict[str, Lock]) -> list[Image]:
    return [Images(home() / "images", local_blobs()).build(lock) for lock in locks.values()]


class Targets:
    """Prints each figure beside its target, and exits 1 if any was missed."""

    def __init__(self) -> None:
        self._missed = False

    def check(self, met: bool, figure: str, target: str) -> None:
        print(f"{'met   ' if met else 'MISSED'}  {figure}  (target: {target})", flush=True)
        self._missed |= not met

    def exit(self) -> None:
        sys.exit(int(self._missed))
