"""Reproducing on this machine: the same jobs as on a server, dispatched by the session."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from reproof.actors.images.bounds import ANYWHERE
from reproof.actors.images.credentials import Credentials
from reproof.actors.images.keys import Keys
from reproof.actors.images.reader import read_inputs
from reproof.actors.tenants import Tenant
from reproof.cluster.ledger import Campaign, JobStatus
from reproof.cluster.reproductions.campaigns import Chosen, campaign_jobs
from reproof.cluster.reproductions.catalogue import Catalogue
from reproof.cluster.reproductions.dossiers import Paper, build_of, freeze
from reproof.cluster.reproductions.judging import Summary
from reproof.cluster.reproductions.reports import Reproduction, report_folders, unjudged, write_reports
from reproof.cluster.reproductions.results import Evidence
from reproof.cluster.reproductions.shelves import Shelf
from reproof.cluster.reproductions.steps import shortcoming, unfinished
from reproof.cluster.sessions import PROJECT, Session
from reproof.cluster.stores import local_store
from reproof.core.digests import digest_json
from reproof.core.errors import StageError
from reproof.core.home import home
from reproof.core.paths import PathLike
from reproof.core.progress import Progress


def local_shelf() -> Shelf:
    return Shelf(local_store(), PROJECT, Tenant())


def reproduce(session: Session, wanted: Sequence[Chosen], output: PathLike | None) -> list[Reproduction]:
    shelf, folders = local_shelf(), list(report_folders([each.loaded.plan.paper.id for each in wanted], output))
    papers = [freeze(each.loaded, each.claims, shelf, None, each.elsewhere) for each in wanted]
    syntheses = [job for job in dispatch(session, papers) if job.kind == "synthesis"]
    reproductions = []
    for paper, job, folder in zip(papers, syntheses, folders, strict=True):
        if job.evidence and job.result:
            found = Catalogue(shelf.store, PROJECT).find(Summary.model_validate_json(job.result).digest)
            evidence = Evidence.of(shelf, job.evidence)
            reproductions.append(write_reports(found.result, job.evidence, evidence.open, folder, found.review))
        else:
            reproductions.append(unjudged(paper.expansion, unfinished(job.name, job.state, job.cause), folder))
    return reproductions


def build(session: Session, wanted: Sequence[Chosen], refresh: bool) -> list[tuple[str, str | None]]:
    """Each job's name, and why it could not do its work."""
    papers = [freeze(each.loaded, (), local_shelf(), build=build_of(refresh)) for each in wanted]
    jobs = dispatch(session, papers)
    return [(job.name, shortcoming(job.name, job.state, job.cause, json.loads(job.result or "null"))) for job in jobs]


def dispatch(session: Session, papers: Sequence[Paper]) -> list[JobStatus]:
    """The same papers are resumed if they were interrupted."""
    name = papers[0].plan.paper.id if len(papers) == 1 else f"{len(papers):,} papers"

    def watch(campaign: Campaign) -> None:
        if session.progress:
            ended = sum(count for state, count in campaign.states.items() if state.ended)
            session.progress(Progress(name, "reproduce", ended, campaign.jobs))

    key = digest_json([[paper.digest, *_environment_files(paper)] for paper in papers])
    context = replace(session.context(), progress=lambda _: None)
    labels = {"paper": name} if len(papers) == 1 else {}
    return session.dispatch(campaign_jobs(papers), key, labels, context, watch=watch)


def _environment_files(paper: Paper) -> Iterator[str]:
    """These are read where they lie. Once one has changed, an interrupted campaign has the wrong environment."""
    keys = Keys(home() / "images" / "stamps", [home().resolve()], ANYWHERE)
    for environment in (paper.plan.environment, *paper.plan.environments.values()):
        with suppress(StageError, OSError):
            spec = environment.spec()
            yield keys.of(spec, read_inputs(spec, Path(paper.dossier.folder), Credentials(), ANYWHERE))
