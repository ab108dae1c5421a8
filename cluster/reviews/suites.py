"""Runs of a project's suite, each in a private copy of its source, and the controls that they need."""

import json
import math
import os
import shutil
import time
from collections.abc import Collection, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from reproof.actors.commands import Command, Running
from reproof.actors.damage import check_bytecode
from reproof.actors.environments import THREAD_VARIABLES
from reproof.actors.images import Image, Images
from reproof.actors.runs.harvests import PIECE_BYTES, Harvest
from reproof.cluster.reviews.means import Means
from reproof.core.locks import Lock
from reproof.core.scratch import scratch_folder
from reproof.papers.causes import tail
from reproof.workflows.reviews import recorder
from reproof.workflows.reviews.blame import blamed
from reproof.workflows.reviews.recordings import Recording, read_recording
from reproof.workflows.reviews.results import Finding, SuiteSummary
from reproof.workflows.reviews.suites import compare

_VARIABLES = {"LANG": "C.UTF-8", "TZ": "UTC", "MPLBACKEND": "Agg", **dict.fromkeys(THREAD_VARIABLES, "1")}
# Of the tests that showed a finding, on each side. Arbitrary.
REPEATS = 3
_RECORDS = "records"
Run = tuple[Lock, int]
"""With its hash seed."""


@dataclass(frozen=True)
class Suite:
    means: Means
    images: Images
    top: Path
    folder: str
    """The project's, within `top`."""
    project: str | None
    """The name under which it is installed."""
    arguments: Sequence[str]
    seconds: float

    def run(self, runs: Sequence[Run], tests: Collection[str] | None = None) -> list[Recording]:
        step = self.means.at_once
        return [r for at in range(0, len(runs), step) for r in self._together(runs[at : at + step], tests)]

    def _together(self, runs: Sequence[Run], tests: Collection[str] | None) -> list[Recording]:
        images = [self.images.build(lock) for lock, _ in runs]
        seconds = min(self.seconds, self.means.seconds_left() / len(runs))
        limit = f"the suite took more than {seconds:g} seconds; raise --seconds, or narrow it with --pytest"
        if seconds < self.seconds:
            limit = "the suite used up the review's budget; raise its `cpu_seconds`, or narrow it with --pytest"
        with ExitStack() as stack:
            started = [self._start(image, run[1], tests, stack) for image, run in zip(images, runs, strict=True)]
            began, taken = time.monotonic(), dict[int, float]()
            try:
                while len(taken) < len(started) and time.monotonic() < began + seconds:
                    self.means.check()
                    for at, (running, _) in enumerate(started):
                        if at not in taken and running.wait(0.05) is not None:
                            taken[at] = time.monotonic() - began
            finally:
                for at in range(len(started)):
                    self.means.charge(taken.get(at, time.monotonic() - began))
            for image, (_, command) in zip(images, started, strict=True):
                check_bytecode(self.means.tenant, image, command.stderr)
            return [_recording(*each, None if at in taken else limit) for at, each in enumerate(started)]

    def _start(
        self, image: Image, seed: int, tests: Collection[str] | None, stack: ExitStack
    ) -> tuple[Running, Command]:
        made = stack.enter_context(scratch_folder())
        log, root = made / "log", made / "run"
        shutil.copytree(self.top, root / "source", symlinks=True)
        (root / "home").mkdir()
        (root / _RECORDS).touch()
        # A container has paths of its own, so these are relative to where the command starts.
        back = Path(os.path.relpath(root, folder := root / "source" / self.folder))
        order = {"output": str(back / _RECORDS), "project": self.project, "arguments": list(self.arguments)}
        (root / "order.json").write_text(json.dumps(order | {"tests": None if tests is None else sorted(tests)}))
        script = Path(shutil.copy(recorder.__file__, root)).name
        command = Command(
            arguments=["python", "-s", str(back / script), str(back / "order.json")],
            root=root,
            folder=folder,
            variables=_VARIABLES | {"PYTHONHASHSEED": str(seed)},
            stdout=log,
            stderr=log,
            memory=self.means.memory,
        )
        holder = stack.enter_context(closing(self.means.tenant.holder(image)))
        return stack.enter_context(closing(holder.launch(command))), command


def _recording(running: Running, command: Command, limit: str | None) -> Recording:
    running.fetch([command.root / _RECORDS])
    # The suite may have put a link or a pipe in the file's place.
    pieces = Harvest(command.root, [_RECORDS], math.inf).pieces()
    records = b"".join(piece.data for piece in islice(pieces, 2 * recorder.BYTES_WRITTEN // PIECE_BYTES))
    printed = tail(command.stdout).replace(f"{command.root}/source/", "").splitlines()
    errors = [line.removeprefix("E ") for line in printed if line.startswith("E ") or "rror" in line]
    last = next(reversed(errors or list(filter(None, printed))), "it printed nothing").strip()[:500]
    return read_recording(records, last, limit or running.stopped_because)


def examine(
    suite: Suite, old: Lock, new: Lock, names: Sequence[str], builds: int
) -> tuple[list[Finding], SuiteSummary, Recording]:
    """The findings with their blame, what was covered, and the old side's recording. `names` are the changes."""
    announce = suite.means.announce
    announce("running the suite on both sides")
    before, after = suite.run([(old, 0), (new, 0)])
    announce("running the suite on the old side again, as a control")
    controls = [[before, *suite.run([(old, 1)])]]
    seen, summary = compare(before, after, controls)
    if not seen:
        return [], summary, before
    announce("confirming in fresh processes")
    # The whole suite, since a test may depend on those before it. Runs of a few tests are compared among themselves.
    controls.append([after, *suite.run([(new, 1)])])
    tests = {each.finding.tests[0] for each in seen if each.finding.tests}
    repeats = suite.run([(lock, seed) for seed in range(2, 2 + REPEATS) for lock in (old, new)], tests)
    seen, summary = compare(before, after, [*controls, repeats[::2], repeats[1::2]])
    announce("finding the packages to blame")
    alone = all(each.recurs_in(repeats[1], after) and not each.recurs_in(repeats[0], after) for each in seen)
    findings = blamed(
        seen, names, (old, new), after, lambda lock: suite.run([(lock, 0)], tests if alone else None)[0], builds
    )
    return findings, summary, before
