"""An audit's queue as a plan, run as any other plan is, and the audit again with what came of it."""

import json
import math
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from reproof.audit.runs.auditing import Audited, judge
from reproof.audit.runs.exports import write_runs
from reproof.audit.runs.merging import Outcome, merged, number_in, pairs_in, reported
from reproof.audit.runs.options import Recipe, Role
from reproof.audit.runs.reruns import assumed, cells_for, experiments_of, orders_of, template_of
from reproof.audit.runs.results import RerunCampaign, RunAudit
from reproof.cluster.reproductions.reports import Reproduction, report_folders
from reproof.core.documents import read_document
from reproof.core.errors import InputError
from reproof.core.git import Git, GitError
from reproof.core.home import made_home
from reproof.core.paths import PathLike
from reproof.core.text import counted
from reproof.papers.records import RunRecord

_LOCKS = re.compile(r".*\.(txt|in|lock)|pylock.*\.toml")
_RECORDED: tuple[Role, ...] = ("dataset_version", "commit")
_LARGEST_DOCUMENT = 16 << 20


def folder_for(origin: str, output: PathLike | None) -> Path:
    name = re.sub(r"[^\w-]+", "-", Path(origin).stem).strip("-")[:80] or "runs"
    if output is None:
        (root := made_home() / "audits").mkdir(parents=True, exist_ok=True)
        output = tempfile.mkdtemp(prefix="", dir=root)
    [folder] = report_folders([name], output)
    assert folder
    return folder


def run_queue(
    audited: Audited,
    recipe: Recipe,
    folder: Path,
    reproduce: Callable[[Path], Reproduction],
    notice: Callable[[str], None],
) -> RunAudit:
    """`reproduce` runs a plan, with its reports under `folder`."""
    before, runs = audited.result, audited.case.runs
    template, environment = template_of(recipe.command, runs), _environment(recipe, folder)
    if unknown := recipe.record.keys() - {*_RECORDED}:
        raise InputError(f"--record: {min(unknown)!r} cannot be recorded; give dataset_version or commit")
    if not (orders := orders_of(audited, recipe.max_runs)):
        notice("The queue is empty, so nothing is run.")
        return before
    shared = {
        "outputs": [recipe.results] if recipe.results else [],
        **recipe.model_dump(include={"timeout_seconds", "resources"}),
    }
    plan = {
        "paper": {"id": "reruns", "title": f"Reruns for {before.table}"},
        "work": "robustness",
        "source": {"path": os.path.relpath(recipe.source.resolve(), folder.resolve())},
        "environment": environment,
        "experiments": [each | shared for each in experiments_of(orders, template, runs)],
    }
    (path := folder / "plan.json").write_text(json.dumps(plan, indent=2, default=str), encoding="utf-8")
    if copied := assumed(template, runs):
        notice(
            f"The command is not given {', '.join(copied[:10])}. New rows copy those, so it must derive them itself."
        )
    told = _commit(recipe.source) | recipe.record
    stated = {runs.meanings.one(role) or role: told[role] for role in _RECORDED if role in told}
    notice(f"Submitting {counted(len(orders), 'run')}.")
    done = reproduce(path)
    records, outcomes, failures = {record.run: record for record in done.runs}, [], []
    for order in orders:
        record, label = (
            records[f"{order.experiment}/seed={order.seed}"],
            f"{order.entry.rerun.configuration}, seed {order.seed}",
        )
        values = {} if record.cause else reported(pairs_in(_lines(done, record, recipe.results)), runs)
        if math.isnan(number_in(values.get(runs.column))):
            cause = record.cause.message if record.cause else f"it reported no number for {runs.column}"
            failures.append(f"{label}: {cause}")
        else:
            given = {column: cell for column, cell in cells_for(order.entry, template, runs).items() if cell}
            outcomes.append(
                Outcome(order, f"rerun-{(record.key or record.recipe)[:12]}", record.started, given | stated | values)
            )
    after = before
    if outcomes:
        table, meanings = merged(runs, outcomes, str(folder / "with-reruns.csv"))
        write_runs(table, folder / "with-reruns")
        after = judge(table, table, meanings, runs.options, audited.case.data, before.exporter).result
    replaced = [each.order.replaced for each in outcomes if each.order.replaced is not None]
    campaign = RerunCampaign(
        submitted=len(orders),
        succeeded=len(outcomes),
        left=before.rerun_count - len(orders),
        failures=tuple(failures),
        replaced=tuple(sorted(runs.table.rows[replaced].tolist())),
        score_before=before.score,
        verdict_before=before.verdict,
        plan=str(path),
        report=done.report,
    )
    return after.model_copy(update={"campaign": campaign})


def _environment(recipe: Recipe, folder: Path) -> dict[str, Any]:
    """With its paths starting at the plan's folder."""
    given, start = recipe.environment, Path()
    if isinstance(given, Path):
        if not given.is_file():
            raise InputError(f"--environment: there is no file {given}; check the path")
        start = given.parent
        given = {"lock": given.name} if _LOCKS.fullmatch(given.name) else read_document(given)
    spec = given.get("environment", given) if isinstance(given, dict) else None
    if not isinstance(spec, dict):
        raise InputError(f"{recipe.environment}: it holds no environment; write keys such as `python` and `packages`")

    def moved(path: Any) -> Any:
        if isinstance(path, list | tuple):
            return list(map(moved, path))
        return os.path.relpath((start / path).resolve(), folder.resolve()) if isinstance(path, str) else path

    spec = {key: moved(value) if key in ("lock", "wheels", "project") else value for key, value in spec.items()}
    return {"python": "{}.{}".format(*sys.version_info)} | spec | ({"python": recipe.python} if recipe.python else {})


def _commit(source: Path) -> dict[str, str]:
    git = Git.own(source)
    with suppress(GitError):
        # The table and the reports often lie untracked beside the code.
        changes = git("status", "--porcelain", "--untracked-files=all", "--", ".").splitlines()
        dirty = any(not line.startswith("??") or line.rstrip('"').endswith((".py", ".sh")) for line in changes)
        if git("ls-files", "--", "."):
            return {"commit": git("rev-parse", "HEAD").strip() + "-dirty" * dirty}
    return {}


def _lines(done: Reproduction, record: RunRecord, results: str | None) -> Iterator[str]:
    for file in record.outputs.values() if results else filter(None, [record.stdout]):
        for path in Path(done.report or "").with_name("evidence").glob(f"{file.sha256}.*"):
            with path.open(encoding="utf-8-sig", errors="replace") as text:
                yield from text
            if results and file.size <= _LARGEST_DOCUMENT:
                yield " ".join(path.read_text("utf-8-sig", "replace").splitlines())  # One JSON object on many lines.
