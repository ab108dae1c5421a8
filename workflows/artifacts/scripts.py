"""An artifact's lock, set-up and launchers. They need bash and a Python, and nothing of Reproof's."""

import posixpath
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from string import Template

from reproof.core.locks import Lock, Package
from reproof.core.text import printable
from reproof.papers.expansion import Run
from reproof.papers.plan import Plan
from reproof.workflows.artifacts.execution import runs_by_task

LOCK, SETUP, RUNS = "environment/requirements.txt", "environment/setup.sh", "runs"
LEFTOVERS = ("environment/.venv", RUNS, ".git")
"""What using an artifact leaves in its folder. It is no part of the artifact."""
STARTED = "It ran without an error until its time was up"
"""What a smoke launcher prints, before it exits with 0, if the task has not ended by then."""


class _Template(Template):
    delimiter = "@@"


def _filled(name: str, **values: str) -> str:
    return _Template(Path(__file__).with_name(f"{name}.tmpl").read_text(encoding="utf-8")).substitute(values)


def launcher(task: str, smoke: bool) -> str:
    return f"launchers/{'smoke' if smoke else 'scored'}/{task}.sh"


def conda_specs(lock: Lock) -> tuple[str, ...]:
    return tuple(f"{each.name}={each.version}={each.build}" for each in lock.conda if each.name != "python")


def _requirements(packages: Sequence[Package]) -> str:
    """pip checks either every hash or none, and a git repository has none."""
    lines, is_hashed = [], all(each.hashes for each in packages)
    for each in packages:
        folder = f"#subdirectory={each.subdirectory}" * bool(each.subdirectory)
        pin = f"{each.name} @ {each.url}{folder}" if each.url else f"{each.name}=={each.version}"
        lines.append(" \\\n    ".join([pin, *(f"--hash=sha256:{digest}" for digest in each.hashes * is_hashed)]) + "\n")
    return "".join(lines)


def setup_script(python: str) -> str:
    return _filled("setup.sh", series=python.rpartition(".")[0], python=python)


def environment_files(lock: Lock, build_tools: Lock | None) -> dict[str, str]:
    """`build_tools` are those of the lock's day, for its packages that have no wheel."""
    sources = [each for each in lock.packages if each.from_source]
    base = "condaforge/miniforge3" if lock.conda else f"python:{lock.python}{'' if sources else '-slim'}"
    files = {
        LOCK: f"# Python {lock.python} on {lock.platform}\n{_requirements(lock.packages)}",
        SETUP: setup_script(lock.python),
        "environment/Dockerfile": _filled("Dockerfile", base=base),
        ".dockerignore": f"environment/.venv\n{RUNS}\nrecord\noriginal\n",
    }
    if lock.conda:
        files["environment/conda.txt"] = "".join(f"{each}\n" for each in conda_specs(lock))
    if build_tools:
        files["environment/from-source.txt"] = _requirements(sources)
        files["environment/build-tools.txt"] = "".join(
            f"{each.name}=={each.version}\n" for each in build_tools.packages
        )
    return files


def _words(words: Iterable[str]) -> str:
    return " ".join(map(shlex.quote, words))


def _removal(patterns: Iterable[str]) -> Iterator[str]:
    for each in patterns:
        yield f'  rm -rf -- "$work"/{"*".join(shlex.quote(part) if part else "" for part in each.split("*"))}'


def _run(run: Run, number: int, runs: Mapping[str, Sequence[Run]]) -> Iterator[str]:
    yield f"# {printable(run.id, one_line=True)}"
    yield f"if begin {number}; then"
    for each in run.inputs:
        task = each.run.partition("/")[0]
        at = [other.id for other in runs[task]].index(each.run)
        yield from _removal(posixpath.normpath(f"{each.into}/{output}") for output in runs[task][at].outputs)
        yield f"  take {_words([task, str(at), each.into])}"
    yield from _removal(run.outputs)
    yield from [f'  mkdir -p -- "$work"/{shlex.quote(run.checkpoints)}'] if run.checkpoints else []
    variables = (f"{name}={value}" for name, value in run.variables.items())
    limit = ["timeout", "-k", "5", f"{run.timeout_seconds:g}"] if run.smoke else []
    yield f"  {'start' if run.smoke else 'launch'} {_words([run.workdir, *variables, *limit, *run.command])}"
    yield "fi"


def launcher_files(plan: Plan, smoke_seconds: float, variables: Mapping[str, str]) -> dict[str, str]:
    fixed = _words(f"{name}={value}" for name, value in variables.items())
    files = {"launchers/common.sh": _filled("common.sh", variables=fixed, started=STARTED)}
    runs = runs_by_task(plan, smoke_seconds)
    for experiment in plan.experiments:
        smoke, *scored = runs[experiment.id]
        for group, note in (
            ([smoke], "A smoke test. It shows that the task runs, and its numbers are no results."),
            (scored, "The scored runs. With a number as its argument, only that run is made."),
        ):
            head = ["#!/usr/bin/env bash", f"# {note}", '. "$(dirname "$0")/../common.sh"', ""]
            body = (line for at, run in enumerate(group, 1) for line in _run(run, at, runs))
            files[launcher(experiment.id, group[0].smoke)] = "\n".join([*head, *body, "finish", ""])
    return files
