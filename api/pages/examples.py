"""The examples that a form offers. `example_files` is a link to the repository's, and a copy of them in a wheel."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

FOLDER = Path(__file__).with_name("example_files")


@dataclass(frozen=True)
class Example:
    folder: str
    title: str
    story: str
    names: tuple[str, ...]
    """Its files. A contract or a plan comes first."""

    @cached_property
    def files(self) -> dict[str, str]:
        return {name: (FOLDER / self.folder / name).read_bytes().decode() for name in self.names}


FEVER = Example(
    "fever",
    "Fever threshold",
    "A probe's voltage becomes a temperature. Does NumPy 2 ever move it across 38.3 °C?",
    ("contract.toml", "target.py"),
)
TANK = Example(
    "repair",
    "Tank overfill alarm",
    "An alarm that NumPy 2 changes. Investigate it, then verify the patch that comes with it.",
    ("contract.toml", "target.py"),
)
PAPERS = (
    Example(
        "papers/anscombe",
        "Anscombe, 1973",
        "Four data sets that look nothing alike, and share one regression line.",
        ("plan.yaml", "regress.py", "quartet.csv"),
    ),
    Example(
        "papers/riffle-shuffles",
        "Bayer and Diaconis, 1992",
        "How far a deck of cards is from random after each riffle shuffle.",
        ("plan.yaml", "distance.py"),
    ),
)
RAINFALL = Example(
    "review",
    "Rain gauge",
    "A project whose two tests pass with NumPy 1.26.4 and with 2.2.6. One of its results changes all the same.",
    ("rainfall.py", "test_rainfall.py", "requirements.txt"),
)
UNREADY = Example(
    "unready",
    "Seed classifier",
    "Three files that ran on their author's machine, and will run on no other.",
    ("README.md", "requirements.txt", "train.py"),
)
TANK_PATCH = FOLDER / "repair" / "repair.patch"
RUNS = FOLDER / "runs" / "runs.csv"
