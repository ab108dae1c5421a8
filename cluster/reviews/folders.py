"""A review's reports and drafts, in a folder and in a job's evidence."""

import json
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO

from reproof.cluster import outputs
from reproof.core.digests import digest_bytes
from reproof.core.home import made_home
from reproof.core.paths import PathLike
from reproof.workflows.reviews.drafts import SUFFIX
from reproof.workflows.reviews.outputs import JSON, OUTPUTS
from reproof.workflows.reviews.results import Review

_DRAFTS = "drafts/"


def claim(output: PathLike | None) -> Path | None:
    return None if output is None else outputs.claim(output, JSON)


def write(review: Review, drafts: Mapping[str, str], folder: Path) -> None:
    for earlier in folder.glob(f"{_DRAFTS}*{SUFFIX}"):
        earlier.unlink()
    texts = {name: render(review) for name, render in OUTPUTS.items()}
    for name, text in (texts | {_DRAFTS + name: text for name, text in drafts.items()}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8", errors="backslashreplace")


def written(review: Review, drafts: Mapping[str, str], folder: Path | None) -> Review:
    """With the paths of its files, which are by default in Reproof's data folder."""
    folder = (folder or made_home() / "reviews" / digest_bytes(review.to_json().encode())[:16]).absolute()
    names = (*OUTPUTS, *(_DRAFTS + name for name in drafts))
    write(review := review.model_copy(update={"files": {name: str(folder / name) for name in names}}), drafts, folder)
    return review


def read(evidence: Path | IO[bytes]) -> tuple[Review, dict[str, str]]:
    """With its drafts. Each `bundle` is a digest."""
    with zipfile.ZipFile(evidence) as packed:
        names = [name for name in packed.namelist() if name.startswith(_DRAFTS)]
        drafts = {Path(name).name: packed.read(name).decode() for name in names}
        return Review.model_validate(json.loads(packed.read(JSON))), drafts


def with_bundles(review: Review, place: Callable[[str], str]) -> Review:
    """With the place of each bundle for its digest."""
    findings = [each.model_copy(update={"bundle": each.bundle and place(each.bundle)}) for each in review.findings]
    searches = [
        each.model_copy(update={"result": each.result.model_copy(update={"bundle": place(each.result.bundle)})})
        if each.result and each.result.bundle
        else each
        for each in review.searches
    ]
    return review.model_copy(update={"findings": tuple(findings), "searches": tuple(searches)})
