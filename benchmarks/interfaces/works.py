"""What is timed. The inputs are written here, and no other benchmark or test uses them."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import uuid
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import reproof
from benchmarks.audit import POLARS, table
from benchmarks.common import PLAIN
from benchmarks.repo_audit import PARSE
from reproof.api.models import JobRequest
from reproof.api.remote import RemoteSession
from tests.planning import commit

NUMPY = {side: {"python": "3.11", "packages": [f"numpy=={pin}"]} for side, pin in (("old", "1.26.4"), ("new", "2.2.6"))}
LOAN = """
def interest(principal, rates):
    paid = 0.0
    for month in range(360):
        due = round(principal * rates[month % len(rates)] / 12, 2)
        paid, principal = paid + due, principal * 0.99
    return paid
"""
LOAN_INPUTS = {
    "principal": {"type": "float", "min": 1e3, "max": 1e6},
    "rates": {"type": "list", "of": {"type": "float", "min": 0, "max": 0.2}, "min_length": 1, "max_length": 8},
}
LOAN_LOOP = """
import random, sys
from target import interest
inputs = [(random.uniform(1e3, 1e6), [random.random() / 5 for _ in range(4)]) for _ in range(100)]
for n in range(int(sys.argv[1])):
    interest(*inputs[n % 100])
"""
DOSE = """
import numpy as np

def dose(kilograms):
    return np.float32(kilograms) * 0.37 + 1.1
"""
LEVELS = """
import numpy as np

def decibels(samples):
    return float(20 * np.log10(np.sqrt(np.mean(np.square(samples)))))
"""
LEVELS_TESTS = """
import numpy as np, pytest
from levels import decibels

@pytest.mark.parametrize("n", range({tests}))
def test(n):
    assert decibels(np.sin(np.arange(2000) * (1 + n))) < 0
"""
PYTEST = "import os, sys; os.environ['PYTEST_DISABLE_PLUGIN_AUTOLOAD'] = '1'; import pytest; sys.exit(pytest.main())"
WALK = """
import json, random, sys
random.seed(int(sys.argv[1]))
json.dump({"spread": sum(random.gauss(0, 1) ** 2 for _ in range(200_000)) / 200_000}, open("out.json", "w"))
"""


@dataclass(frozen=True)
class Work:
    arguments: Sequence[object]
    """Of `reproof`."""
    call: Callable[[Any], object]
    """Takes a warm session, local or remote."""
    floor: Callable[[], object]


def bare(folder: Path, commands: Iterable[Sequence[object]]) -> Callable[[], object]:
    """Plain Python processes, two at a time."""

    def one(arguments: Sequence[object]) -> None:
        subprocess.run([sys.executable, *map(str, arguments)], cwd=folder, check=True, stdout=subprocess.DEVNULL)

    def run() -> None:
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(one, listed))

    listed = list(commands)
    return run


def _write(folder: Path, name: str, document: object, **files: str) -> Path:
    """Each script is new to every cache."""
    for stem, code in files.items():
        (folder / f"{stem}.py").write_text(f"{code}\n# {uuid.uuid4()}\n")
    (path := folder / f"{name}.json").write_text(json.dumps(document))
    return path


def _loan(folder: Path, evaluations: int) -> Path:
    contract = {"name": "loan", "target": "target.py:interest", "environments": PLAIN, "inputs": LOAN_INPUTS}
    return _write(folder, "contract", contract | {"budget": {"evaluations": evaluations, "seconds": 600}}, target=LOAN)


def search(folder: Path, evaluations: int, _: Any) -> Work:
    path = _loan(folder, evaluations)
    floor = bare(folder, [["-c", LOAN_LOOP, evaluations // 2]] * 2)
    return Work(["run", path], lambda session: [*session.run_all([path])], floor)


def compare(folder: Path, trials: int, _: Any) -> Work:
    path, strategies = _loan(folder, 200), ["mixed", "uniform"]
    return Work(
        ["compare", path, "--strategies", ",".join(strategies), "--trials", trials],
        lambda session: session.compare([path], strategies=strategies, trials=trials),
        bare(folder, [["-c", LOAN_LOOP, trials * 200]] * 2),
    )


def _bundle(folder: Path, megabytes: int, session: Any) -> str:
    """A witness whose bundle has a data file of this size."""
    (folder / "table.bin").write_bytes(content := os.urandom(megabytes << 20))
    contract = {
        "name": "dose",
        "target": "target.py:dose",
        "environments": NUMPY,
        "inputs": {"kilograms": {"type": "float", "min": 1, "max": 200}},
        "outcome": {"decision": "value > 30"},
        "data": {"table": {"path": "table.bin", "sha256": hashlib.sha256(content).hexdigest()}},
    }
    [found] = session.run_all([_write(folder, "contract", contract, target=DOSE)])
    assert found.verdict == "witness", found
    return str(found.bundle)


def replay(folder: Path, megabytes: int, session: Any) -> Work:
    bundle = _bundle(folder, megabytes, session)
    # Three fresh processes on each side.
    return Work(["replay", bundle], lambda session: session.replay(bundle), bare(folder, [["target.py"]] * 6))


def investigate(folder: Path, megabytes: int, session: Any) -> Work:
    bundle = _bundle(folder, megabytes, session)
    # Three fresh processes in each of two environments, and in one mixture of them.
    return Work(["investigate", bundle], lambda session: session.investigate(bundle), bare(folder, [["target.py"]] * 9))


def reproduce(folder: Path, runs: int, _: Any) -> Work:
    experiment = {"id": "walk", "command": ["python", "walk.py", "{seed}"], "seeds": [*range(runs)]}
    claim = {"id": "spread", "reported_value": "1.00", "experiment": "walk"}
    plan = {
        "paper": {"id": "walk", "title": "A walk"},
        "source": {"path": "."},
        "environment": {"python": "3.11"},
        "experiments": [experiment | {"outputs": ["out.json"]}],
        "claims": [claim | {"extract": {"file": "out.json", "key": "spread"}}],
    }
    path = _write(folder, "plan", plan, walk=WALK)
    floor = bare(folder, (["walk.py", seed] for seed in range(runs)))
    return Work(["reproduce", path], lambda session: session.reproduce([path]), floor)


def audit_runs(folder: Path, rows: int, _: Any) -> Work:
    table(rows, flawed=True).write_csv(path := folder / "runs.csv")

    def call(session: Any) -> object:
        if not isinstance(session, RemoteSession):
            return reproof.audit_runs(path)
        with reproof.Client() as client:
            return client.audit_runs(path)

    return Work(["audit", "runs", path], call, bare(folder, [["-c", POLARS, path]]))


def review(folder: Path, tests: int, _: Any) -> Work:
    (folder / "levels.py").write_text(f"{LEVELS}\n# {uuid.uuid4()}\n")
    (folder / "test_levels.py").write_text(LEVELS_TESTS.format(tests=tests))
    commit(folder, {"requirements.txt": "numpy==2.2.5\n", ".python-version": "3.11\n"})
    return Work(
        ["review", folder, "--upgrade", "numpy==2.2.6"],
        lambda session: session.review(folder, upgrade=["numpy==2.2.6"]),
        # The old side, the new side and the control.
        bare(folder, [["-c", PYTEST]] * 3),
    )


def audit_repo(folder: Path, lines: int, _: Any) -> Work:
    """The source is NumPy's, which no rule was written for."""
    source, written = Path(np.__file__).parent, 0
    for path in sorted(source.rglob("*.py")):
        if written < lines:
            (copy := folder / "study" / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(text := path.read_text())
            written += text.count("\n")

    def call(session: Any) -> object:
        if not isinstance(session, RemoteSession):
            return reproof.audit_repo(folder)
        with reproof.Client() as client:
            source = client.upload_source(shutil.make_archive(str(folder), "zip", folder))
            return [*session.jobs(client.prepare(JobRequest(kind="repo-audit", source=source)))]

    return Work(["audit", "repo", folder], call, bare(folder, [["-c", PARSE, folder]]))


def artifact(folder: Path, tasks: int, _: Any) -> Work:
    (source := folder / "source").mkdir()
    commands = "".join(f"python walk.py {seed}\n" for seed in range(tasks))
    readme = f"# Walks\n\nTested with Python 3.11.\n\n## Training\n\n```sh\n{commands}```\n"
    commit(source, {"walk.py": WALK, "README.md": readme})
    return Work(
        ["artifact", source, "-o", folder / "artifact"],
        lambda _: reproof.make_artifact(source, folder / "artifact"),
        # A smoke test and a scored run of each.
        bare(source, [["walk.py", seed] for seed in range(tasks)] * 2),
    )


ONLY_LOCAL = {"artifact"}
WORKS: dict[str, tuple[Callable[[Path, int, Any], Work], str, int, int]] = {
    "run": (search, "evaluations", 2_000, 200_000),
    "compare": (compare, "trials", 2, 200),
    "replay": (replay, "MB", 1, 100),
    "investigate": (investigate, "MB", 1, 100),
    "reproduce": (reproduce, "runs", 1, 50),
    "audit-runs": (audit_runs, "rows", 100, 100_000),
    "review": (review, "tests", 10, 1_000),
    "audit-repo": (audit_repo, "lines", 1_000, 200_000),
    "artifact": (artifact, "tasks", 1, 30),
}
"""How to make each, the unit of its size, a small size, and ten times the usual one."""
