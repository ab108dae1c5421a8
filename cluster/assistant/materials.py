"""From the files that a user names to the material of a request to the assistant."""

import json
import os
import re
import textwrap
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from reproof.audit.repos.reading.papers import read_paper
from reproof.audit.repos.reading.tree import Tree
from reproof.audit.repos.results import RepoAudit
from reproof.audit.runs.results import RunAudit
from reproof.core.documents import language_of, validate
from reproof.core.errors import InputError
from reproof.core.paths import PathLike
from reproof.core.secrecy import is_secret
from reproof.core.text import counted, listed
from reproof.papers.loading import load_plan
from reproof.workflows.artifacts.records import CODE, ORIGINAL
from reproof.workflows.assistant.requests import MAX_FILES, MAX_FINDINGS, MAX_TEXT, Blocker
from reproof.workflows.texts import read_text

Notice = Callable[[str], None]
# Code, instructions and settings. Tables and other data are never sent.
_SOURCE = (
    r"\.(?:py|pyx|ipynb|r|jl|m|c|cc|cpp|cu|h|sh|bash|slurm|sbatch|md|rst|tex|toml|ya?ml|cfg|ini|gin|patch|diff)$"
    r"|(?:^|/)(?:readme|install|makefile|dockerfile|pipfile|[^/]*requirements|[^/]*config[^/]*\.json$)[^/]*$"
)
# These are arbitrary.
_FILE_BYTES, _RESULT_BYTES, _PLAN_BYTES, _LOG_BYTES = 1 << 19, 1 << 26, 200_000, 4000


def texts_of(tree: Tree, notice: Notice) -> dict[str, str]:
    """The files that git lists, the shallowest first, as far as there is room. No secret one is among them."""
    texts, secret, left, room = dict[str, str](), [], 0, MAX_TEXT * 3 // 4
    for path in sorted(tree.matching(_SOURCE), key=lambda path: (path.count("/"), path)):
        text = tree.read(path, _FILE_BYTES)
        if text and is_secret(tree.root / path, tree.root):
            secret.append(path)
        elif path in tree.unread or len(text.encode()) > room or len(texts) >= MAX_FILES - 300:
            left += 1
        elif "\0" not in text and path.isprintable() and not (tree.root / path).is_symlink():
            texts[path], room = _without_outputs(text) if path.endswith(".ipynb") else text, room - len(text.encode())
    if secret:
        notice(f"Left behind as secret: {listed(secret, len(secret))}")
    if left:
        notice(f"Left behind as too large or unreadable: {counted(left, 'file')}")
    return texts


def _without_outputs(notebook: str) -> str:
    """Only the cells' own lines stay, each at its line of the file, as Jupyter writes it."""
    lines, inside = [], False
    for line in notebook.split("\n"):
        inside = inside and line.lstrip().startswith('"')
        lines.append(line if inside else "")
        inside = inside or bool(re.fullmatch(r'\s*"source": \[', line))
    return "\n".join(lines)


def stored_audit(given: PathLike) -> RunAudit | None:
    """None if the file is not an audit's JSON. A table can be JSON too, and its reader says what is wrong with one."""
    document = None
    if os.fspath(given).lower().endswith(".json"):
        with suppress(InputError, ValueError, RecursionError):
            document = json.loads(read_text(Path(given), _RESULT_BYTES))
    is_audit = isinstance(document, dict) and {"findings", "score"} <= document.keys()
    return validate(RunAudit, document, os.fspath(given)) if is_audit else None


def paper(path: Path) -> dict[str, str]:
    if path.suffix.lower() == ".pdf":
        pages = enumerate(read_paper(path).pages, 1)
        wrap = partial(textwrap.fill, width=400, break_long_words=False, break_on_hyphens=False)
        return {path.name: "\n".join(f"[page {number}]\n{wrap(text)}" for number, text in pages)}
    if not (text := read_text(path, MAX_TEXT // 4)).strip():
        raise InputError(f"{path}: it holds no text; give the paper's own file")
    return {path.name: text}


def plan(path: Path, paper_file: PathLike | None, notice: Notice) -> dict[str, Any]:
    loaded = load_plan(path)
    source, own = loaded.plan.source.path, [*loaded.plan.launchers, *(each.file for each in loaded.plan.patches)]
    files = texts_of(Tree(loaded.folder / source), notice) if source else {}
    files |= texts_of(_only(loaded.folder, own), notice) if own else {}
    files |= paper(Path(paper_file)) if paper_file else {}
    language = language_of(path)
    return {"plan": read_text(path, _PLAN_BYTES), "plan_format": language, "files": files}


def _only(folder: Path, paths: list[str]) -> Tree:
    tree = Tree(folder)
    tree.files = dict.fromkeys(paths)
    return tree


def audited(tree: Tree, audit: RepoAudit, notice: Notice) -> dict[str, Any]:
    if not (files := texts_of(tree, notice)):
        raise InputError(f"{audit.repository}: it holds no code or instructions; give a repository that does")
    return {"files": files, "findings": audit.findings[:MAX_FINDINGS]}


def artifact(folder: Path, notice: Notice) -> dict[str, Any]:
    from reproof.workflows.artifacts.verification import read_artifact

    record = read_artifact(folder)
    failed = [each for each in record.attempts if each.outcome == "failed"]
    blockers = []
    for task in (task for task in record.tasks if task.state == "blocked"):
        own = [each for each in failed if (each.run or task.id).partition("/")[0] == task.id]
        log = _end(folder, f"{own[-1].folder}/stderr") if own else ""
        blockers.append(Blocker(task=task.id, reason=task.cause.message if task.cause else "unknown", log=log))
    if not blockers:
        raise InputError(f"{folder}: none of its tasks is blocked, so there is nothing to propose")
    # Amendments are applied to the source as it came.
    source = folder / (ORIGINAL if (folder / ORIGINAL).is_dir() else CODE)
    return {"files": texts_of(Tree(source), notice), "blockers": blockers[:50]}


def _end(folder: Path, name: str) -> str:
    from reproof.papers.causes import tail

    if not (path := (folder / name).resolve()).is_file() or not path.is_relative_to(folder.resolve()):
        return ""
    return tail(path)[-_LOG_BYTES:]
