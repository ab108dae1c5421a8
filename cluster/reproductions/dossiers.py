"""A plan with all that it brings along, frozen when it is submitted."""

from collections.abc import Collection
from functools import lru_cache
from pathlib import Path
from typing import Literal

from reproof.actors.images import entries
from reproof.cluster.reproductions.folders import source_files
from reproof.cluster.reproductions.graphs import Graph
from reproof.cluster.reproductions.shelves import Shelf
from reproof.core.errors import InputError
from reproof.core.models import Model
from reproof.core.programs import Digest
from reproof.core.secrecy import tell_left_out
from reproof.papers.elsewhere import load_elsewhere
from reproof.papers.expansion import expand
from reproof.papers.loading import LoadedPlan, own_files
from reproof.papers.plan import Plan

DOSSIER, BESIDE, DATA = "dossier.json", "beside", "data"
"""A dossier's archive holds the first, and under the second its patches and launchers. A data file's has the last."""


Build = Literal["missing", "afresh"]
"""Only fetch and build what the runs would need. `afresh` resolves unpinned packages again."""


class Dossier(Model):
    format: Literal[1]
    plan: Plan
    claims: tuple[str, ...]
    """Those that were asked for, if not all."""
    source: Digest | None
    """Unpatched. None if it comes from git."""
    beside: dict[str, Digest]
    """The content of each patch and launcher."""
    data: dict[str, Digest]
    """The archive of each data file, by its id."""
    folder: str
    """Where the environments' own paths start: within `tree`, or without one on the user's machine."""
    tree: Digest | None = None
    elsewhere: str | None = None
    """The file that describes runs which were computed elsewhere, from `folder`."""
    build: Build | None = None


class Paper:
    """A dossier, with the jobs that follow from it."""

    def __init__(self, digest: str, dossier: Dossier) -> None:
        self.digest, self.dossier, self.plan = digest, dossier, dossier.plan
        self.expansion = expand(dossier.plan, dossier.claims)
        self.graph = Graph(self.expansion, elsewhere=bool(dossier.elsewhere), build=bool(dossier.build))


def freeze(
    loaded: LoadedPlan,
    claims: Collection[str],
    shelf: Shelf,
    within: tuple[str, str] | None = None,
    elsewhere: str | Path | None = None,
    build: Build | None = None,
) -> Paper:
    """`within` is the uploaded tree that the plan came in, and its folder there. Raises InputError."""
    plan, folder = loaded.plan, loaded.folder
    check(plan, claims, folder / elsewhere if elsewhere else None)
    beside = {name: folder / name for name in (*plan.launchers, *(patch.file for patch in plan.patches))}
    files = [each for each in plan.data if each.file and not elsewhere]
    try:
        dossier = Dossier(
            format=1,
            plan=plan,
            claims=tuple(sorted(claims)),
            source=_source(plan, folder, shelf) if plan.source.path and not elsewhere else None,
            beside=own_files(plan, folder),
            data={each.id: _data(folder / (each.file or ""), each.sha256 or "", shelf) for each in files},
            folder=within[1] if within else str(folder),
            tree=within[0] if within else None,
            elsewhere=str(elsewhere) if elsewhere else None,
            build=build,
        )
    except (PermissionError, FileNotFoundError) as error:
        raise InputError(f"{plan.paper.id}: {error.filename}: {error.strerror}; check the file") from None
    # What the plan leaves unsaid stays so: memory is reserved only if it is stated.
    text = dossier.model_dump_json(exclude_unset=True)
    members: dict[str, Path | bytes] = {f"{BESIDE}/{name}": path for name, path in beside.items()}
    return Paper(shelf.pack(members | {DOSSIER: text.encode()}), dossier)


def build_of(refresh: bool) -> Build:
    return "afresh" if refresh else "missing"


def check(plan: Plan, claims: Collection[str], elsewhere: Path | None) -> None:
    """What can be wrong with a plan that has loaded, before anything is stored or sent."""
    expand(plan, claims)
    if elsewhere and claims:
        raise InputError("runs that were computed elsewhere are judged for every claim; name none")
    if elsewhere:
        load_elsewhere(elsewhere, plan)


def _source(plan: Plan, folder: Path, shelf: Shelf) -> str:
    files, secrets = source_files(plan, folder)
    root = folder / (plan.source.path or ".")
    tell_left_out([root / name for name in secrets], root)
    return shelf.pack(files)


def _data(file: Path, sha256: str, shelf: Shelf) -> str:
    """Loading the plan has checked the file, so one that was packed before need not be read again."""
    packed = shelf.tenant.folder / "packed" / f"{sha256}.json"
    if not ((archive := entries.read(packed)) and shelf.has(archive)):
        entries.write(packed, archive := shelf.pack({DATA: file}))
    return str(archive)


@lru_cache(256)
def paper_of(digest: str, shelf: Shelf) -> Paper:
    return Paper(digest, Dossier.model_validate_json(shelf.read(digest, DOSSIER)))
