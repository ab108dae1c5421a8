"""From the plans that a user names to the jobs of one campaign."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from reproof.cluster.jobs import to_ledger
from reproof.cluster.ledger import Job
from reproof.cluster.reproductions.dossiers import Paper, check
from reproof.core.documents import suggest
from reproof.core.errors import InputError
from reproof.core.paths import PathLike
from reproof.papers.loading import LoadedPlan, load_plan
from reproof.search.contracts.loading import load_all


@dataclass(frozen=True)
class Chosen:
    path: Path
    loaded: LoadedPlan
    claims: list[str]
    """Its own among those that were asked for."""
    elsewhere: Path | None


def chosen(plans: Iterable[PathLike], claims: Collection[str], elsewhere: PathLike | None = None) -> list[Chosen]:
    """Check every plan. If claims are asked for, a plan that has none of them is left out."""
    paths, claims = list(map(Path, plans)), [claims] if isinstance(claims, str) else claims
    if not paths or (elsewhere and len(paths) > 1):
        raise InputError("give exactly one plan for runs that were computed elsewhere" if paths else "give a plan")
    loaded, described = load_all(load_plan, paths), Path(elsewhere).absolute() if elsewhere else None
    known = {claim.id for each in loaded for claim in each.plan.claims}
    for name in sorted({*claims} - known):
        raise InputError(f"no plan has a claim {name!r}; {suggest(name, known) if known else 'leave it out'}")
    found = []
    for path, each in zip(paths, loaded, strict=True):
        if (own := [claim.id for claim in each.plan.claims if claim.id in claims]) or not claims:
            check(each.plan, own, described)
            found.append(Chosen(path, each, own, described))
    return found


def campaign_jobs(papers: Sequence[Paper], first: int = 0) -> list[Job]:
    """Each paper's jobs follow one another from the position `first`, and its synthesis is the last of them."""
    jobs: list[Job] = []
    for paper in papers:
        graph = paper.graph.jobs(paper.digest, first + len(jobs))
        jobs += [to_ledger(job, after, always=True) for job, after in graph]
    return jobs
