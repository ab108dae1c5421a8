"""The third stage: write the code, the set-up, the launchers and the report."""

import io
import json
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from ruamel.yaml import YAML

from reproof.core.digests import digest_file
from reproof.core.errors import Outage, StageError
from reproof.core.locks import Lock
from reproof.core.specs import EnvironmentSpec
from reproof.papers.plan import Plan
from reproof.workflows.artifacts import outline, scripts
from reproof.workflows.artifacts.benches import Bench
from reproof.workflows.artifacts.challenges import files_in
from reproof.workflows.artifacts.recipes import Recipe
from reproof.workflows.artifacts.records import CHECKSUMS, CODE, ORIGINAL, PLAN, RECORD, REPORT, Artifact, Specification


def plan_text(plan: Plan) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.width, yaml.representer.sort_base_mapping_type_on_output = None, 4096, False
    yaml.dump(plan.model_dump(mode="json", exclude_defaults=True), text)
    return text.getvalue()


def record_text(record: Artifact | Specification) -> str:
    """Without defaults, which a plan's digests tell from the same values written out."""
    return (
        json.dumps({"format": record.format, **record.model_dump(mode="json", exclude_defaults=True)}, indent=1) + "\n"
    )


def write(folder: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(errors="surrogateescape"))
        if text.startswith("#!"):
            path.chmod(0o755)


def write_code(folder: Path, recipe: Recipe, bench: Bench) -> None:
    shutil.copytree(bench.tree(recipe.diffs), folder / CODE)
    if recipe.changes:
        shutil.copytree(bench.tree(()), folder / ORIGINAL)
    write(folder, {each.patch.file: each.diff for each in recipe.changes})


def write_scripts(folder: Path, artifact: Artifact, lock: Lock | None, bench: Bench) -> None:
    files = {PLAN: plan_text(artifact.plan), ".gitignore": f"/environment/.venv/\n/{scripts.RUNS}/\n"}
    files |= scripts.launcher_files(artifact.plan, artifact.smoke_seconds, bench.variables)
    write(folder, files | (scripts.environment_files(lock, _build_tools(lock, bench)) if lock else {}))


def _build_tools(lock: Lock, bench: Bench) -> Lock | None:
    if not lock.as_of or not any(each.from_source for each in lock.packages):
        return None
    # Before this release, setuptools could not be called as pip calls it now.
    wanted = EnvironmentSpec(
        python=lock.python.rpartition(".")[0], packages=("setuptools>=40.8", "wheel"), as_of=lock.as_of
    )
    try:
        return bench.resolve(wanted)
    except Outage:
        raise
    except StageError:
        return None


def write_report(folder: Path, artifact: Artifact, data_prose: list[tuple[str, str]]) -> None:
    record = record_text(artifact.model_copy(update={"folder": ""}))
    write(
        folder,
        {RECORD: record, REPORT: outline.report(artifact), outline.DATA: outline.data_notes(artifact, data_prose)},
    )


def checksum_lines(folder: Path) -> Iterator[str]:
    """As `sha256sum` writes them. What the set-up and the launchers leave behind is no part of the artifact."""
    for name, path in files_in(folder).items():
        if name != CHECKSUMS and not name.startswith(tuple(f"{each}/" for each in scripts.LEFTOVERS)):
            yield f"{digest_file(path)}  {name}\n"


def seal(folder: Path) -> None:
    write(folder, {CHECKSUMS: "".join(checksum_lines(folder))})
