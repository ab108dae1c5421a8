"""The floor and the peer that throughput is measured against. Both run in the same images as Reproof does."""

import json
import os
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hypothesis import HealthCheck, Phase, given, settings, strategies, target

from reproof.actors.images import Image

_BARE_LOOP = """
import json, runpy, sys, time
f = runpy.run_path(sys.argv[1])[sys.argv[2]]
inputs, calls = json.loads(sys.stdin.readline()), 0
began = time.perf_counter()
while time.perf_counter() - began < float(sys.argv[3]):
    for arguments in inputs:
        f(*arguments)
    calls += len(inputs)
print(calls / (time.perf_counter() - began))
"""
_WARM_INTERPRETER = """
import runpy, sys
f = runpy.run_path(sys.argv[1])[sys.argv[2]]
for line in sys.stdin:
    print(repr(float(f(float(line)))), flush=True)
"""


def _start(image: Image, *arguments: object) -> "subprocess.Popen[str]":
    command = [image.python, "-c", *map(str, arguments)]
    variables = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=variables)


def bare_loops(images: Sequence[Image], file: Path, function: str, inputs: list[list[Any]], seconds: float) -> float:
    """Calls a second of one loop on each core, over inputs that are ready made and results that nobody reads."""
    cores = range(len(os.sched_getaffinity(0)))
    loops = [_start(images[core % 2], _BARE_LOOP, file, function, seconds) for core in cores]
    for loop in loops:
        print(json.dumps(inputs), file=loop.stdin, flush=True)
    return sum(float(loop.communicate()[0]) for loop in loops)


def hypothesis_on_fever(images: Sequence[Image], file: Path, seconds: float) -> float:
    """Evaluations a second of Hypothesis driving two warm interpreters, aiming at the threshold with `target()`."""
    sides, evaluations = [_start(image, _WARM_INTERPRETER, file, "celsius") for image in images], 0

    def ask(millivolts: float) -> list[float]:
        for side in sides:
            print(repr(millivolts), file=side.stdin, flush=True)
        return [float(side.stdout.readline()) for side in sides if side.stdout]

    @settings(
        max_examples=2000,
        database=None,
        deadline=None,
        phases=[Phase.generate, Phase.target],
        suppress_health_check=list(HealthCheck),
    )
    @given(strategies.floats(0, 1000))
    def search(millivolts: float) -> None:
        nonlocal evaluations
        evaluations += 2
        target(-min(abs(value - 38.3) for value in ask(millivolts)))

    ask(0.0)
    began = time.perf_counter()
    while time.perf_counter() - began < seconds:
        search()
    rate = evaluations / (time.perf_counter() - began)
    for side in sides:
        side.communicate()
    return rate
