"""An audit of 100,000 lines, against reading the same Python files and parsing each with `ast.parse`.

The lines are the first of the installed SciPy, under another name, with a README that leads to them. Other
repositories can be given as folders.
"""

import ast
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path

from benchmarks.common import Targets
from reproof.api.repo_audits import audit_repo
from reproof.core.scratch import scratch_folder

LINES, REPEATS = 100_000, 5
PARSE = """
import ast, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.py"):
    try:
        ast.parse(path.read_bytes())
    except SyntaxError:
        pass
"""


def fill(folder: Path) -> None:
    source, lines, names = Path(str(distribution("scipy").locate_file("scipy"))), 0, []
    for path in sorted(path for path in source.rglob("*.py") if "tests" not in path.parts):
        if lines < LINES:
            (copy := folder / "study" / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(text := path.read_text().replace("scipy", "study"))
            lines += text.count("\n")
            names.append(copy.relative_to(folder))
    (folder / "requirements.txt").write_text("numpy\n")
    (folder / "README.md").write_text("```\n" + "".join(f"python {name} --seed 1\n" for name in names[::10]) + "```\n")
    subprocess.run("git init -q && git add -A", shell=True, cwd=folder, check=True)


def parse(folder: Path) -> None:
    for path in folder.rglob("*.py"):
        with suppress(SyntaxError), warnings.catch_warnings(action="ignore"):
            ast.parse(path.read_bytes())


def best(*works: Callable[[], object]) -> list[float]:
    """They take turns, so that a change in the machine's load meets all."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(REPEATS):
        for work, taken in zip(works, times, strict=True):
            began = time.perf_counter()
            work()
            taken.append(time.perf_counter() - began)
    return list(map(min, times))


def measure(folder: Path, targets: Targets) -> None:
    def python(*words: str) -> Callable[[], object]:
        return lambda: subprocess.run([sys.executable, "-P", *words, str(folder)], capture_output=True)

    print(f"{audit_repo(folder).python_lines:,} lines")
    pairs = {
        "audit_repo": best(lambda: audit_repo(folder), lambda: parse(folder)),
        "the command, start included": best(python("-m", "reproof", "audit", "repo", "--json"), python("-c", PARSE)),
    }
    for name, (audit, parsing) in pairs.items():
        figure = f"{name}: {audit:.2f} s against {parsing:.2f} s, {audit / parsing:.1f} times"
        targets.check(audit <= 3 * parsing, figure, "at most 3")


def main() -> None:
    targets = Targets()
    for given in sys.argv[1:]:
        measure(Path(given), targets)
    if not sys.argv[1:]:
        with scratch_folder() as folder:
            fill(folder)
            measure(folder, targets)
    targets.exit()


if __name__ == "__main__":
    main()
