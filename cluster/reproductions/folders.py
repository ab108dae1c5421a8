"""Which files of a folder are a paper's source."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from reproof.cluster.reproductions.recognition import is_about_a_paper
from reproof.core.errors import InputError
from reproof.core.home import home
from reproof.core.secrecy import is_secret
from reproof.papers.fields import inner_path
from reproof.papers.plan import Plan

REPORTS_MARK = ".reproof-reports"
"""A folder that holds this file is one that Reproof wrote reports into."""
MAX_FILES = 100_000
_LEFT_OUT = re.compile(r"\.(git|hg|svn|hypothesis|ipynb_checkpoints|DS_Store)|__pycache__")
_MARKS = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", REPORTS_MARK}


def source_files(plan: Plan, folder: Path) -> tuple[dict[str, Path], list[str]]:
    """The files and empty folders of a source that is given by `path`, for a plan that lies in `folder`.

    What describes the work, or came of it, is no part of the source. So changing that runs nothing again. Nor
    is a secret, unless the plan requires it; the names of those come second.
    """
    brought = [*(patch.file for patch in plan.patches), *(data.file for data in plan.data if data.file)]
    skipped = {home(), *filter(is_about_a_paper, folder.iterdir()), *(folder / name for name in brought)}
    root = (folder / (plan.source.path or ".")).resolve()
    needed = {(root / each.path).resolve() for each in plan.source.required_files}
    found, secrets = {}, []
    for path in _walk(root, {path.resolve() for path in skipped} - needed, set(root.parents)):
        name = path.relative_to(root).as_posix()
        if is_secret(path, root) and path.resolve() not in needed:
            secrets.append(name)
            continue
        with suppress(ValueError):  # Such as the file "Icon\r" that macOS leaves.
            found[inner_path(name)] = path
        if len(found) > MAX_FILES:
            fix = "name a narrower folder, or put the data into one file or a volume"
            raise InputError(f"source.path: {root} holds more than {MAX_FILES:,} files; {fix}")
    return found, secrets


def _walk(folder: Path, skipped: Collection[Path], above: set[Path]) -> Iterator[Path]:
    for name in sorted(os.listdir(folder)):
        path = folder / name
        if _LEFT_OUT.fullmatch(name) or (real := Path(os.path.realpath(path))) in skipped:
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and real not in above and real != folder and _MARKS.isdisjoint(inside := os.listdir(path)):
            yield from _walk(path, skipped, above | {folder.resolve(), real}) if inside else [path]
