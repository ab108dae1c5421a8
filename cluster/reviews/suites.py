"""Runs of a project's suite, each in a private copy of its source, and the controls that they need."""

import json
import shutil
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from reproof.actors.commands import Command
from reproof.actors.environments import THREAD_VARIABLES
from reproof.actors.tenants import Tenant
from reproof.cluster.sites import cores
from reproof.core.locks import Lock
from reproof.core.scratch import scratch_folder
from reproof.workflows.reviews import recorder
from reproof.workflows.reviews.blame import blamed
from reproof.workflows.reviews.recordings import Recording, read_recording
from reproof.workflows.reviews.results import Finding, SuiteSummary
from reproof.workflows.reviews.suites import compare

_VARIABLES = {"LANG": "C.UTF-8", "TZ": "UTC", "MPLBACKEND": "Agg", **dict.fromkeys(THREAD_VARIABLES, "1")}
# Of the tests that showed a finding, on each side. Arbitrary.
REPEATS = 3
Run = tuple[Lock, int]
"""With its hash seed."""


@dataclass(frozen=True)
class Suite:
    tenant: Tenant
    top: Path
    folder: str
    """The project's, within `top`."""
    project: str | None
    """The name under which it is installed."""
    arguments: Sequence[str]
    seconds: float

    def run(self, runs: Sequence[Run], tests: Collection[str] | None = None) -> list[Recording]:
        """As many at once as there are cores."""
        return [r for at in range(0, len(runs), cores()) for r in self._together(runs[at : at + cores()], tests)]

    def _together(self, runs: Sequence[Run], tests: Collection[str] | None) -> list[Recording]:
        with ExitStack() as stack:
            waits = [self._start(lock, seed, tests, stack) for lock, seed in runs]
            return [wait() for wait in waits]

    def _start(self, lock: Lock, seed: int, tests: Collection[str] | None, stack: ExitStack) -> Callable[[], Recording]:
        image = self.tenant.images().build(lock)
        made = stack.enter_context(scratch_folder())
        log, root = Path(made, "log"), made / "run"
        shutil.copytree(self.top, root / "source", symlinks=True)
        (root / "home").mkdir()
        (records := root / "records").touch()
        order = {"output": str(records), "project": self.project, "arguments": list(self.arguments)}
        (root / "order.json").write_text(json.dumps(order | {"tests": None if tests is None else sorted(tests)}))
        script = shutil.copy(recorder.__file__, root)
        command = Command(
            arguments=["python", "-s", str(script), str(root / "order.json")],
            root=root,
            folder=root / "source" / self.folder,
            variables=_VARIABLES | {"PYTHONHASHSEED": str(seed)},
            stdout=log,
            stderr=log,
        )
        holder = stack.enter_context(closing(self.tenant.holder(image)))
        running, deadline = stack.enter_context(closing(holder.launch(command))), time.monotonic() + self.seconds

        def wait() -> Recording:
            late = running.wait(max(0, deadline - time.monotonic())) is None
            running.fetch([records])
            limit = f"the suite took more than {self.seconds:g} seconds; raise --seconds, or narrow it with --pytest"
            with log.open("rb") as file:
                file.seek(max(0, log.stat().st_size - 4000))
                printed = file.read().decode(errors="replace").replace(f"{root}/source/", "").splitlines()
            errors = [line.removeprefix("E ") for line in printed if line.startswith("E ") or "rror" in line]
            last = next(reversed(errors or list(filter(None, printed))), "it printed nothing").strip()[:500]
            return read_recording(records, last, limit if late else running.stopped_because)

        return wait


def examine(
    suite: Suite, old: Lock, new: Lock, names: Sequence[str], builds: int, announce: Callable[[str], None]
) -> tuple[list[Finding], SuiteSummary, Recording]:
    """The findings with their blame, what was covered, and the old side's recording. `names` are the changes."""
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
