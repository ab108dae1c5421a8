"""Dependency reviews on a server."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Unpack

import httpx

from reproof.api.client import Client, new_key, route
from reproof.api.models import Campaign, CampaignRequest, JobRequest
from reproof.api.packing import Packed, Reason, Tree, sends_passwords
from reproof.api.refusals import NotFound
from reproof.cluster.campaign_requests import ReviewRequest, Revision
from reproof.cluster.reviews import folders
from reproof.cluster.reviews.checkouts import Checkouts, files_in
from reproof.cluster.reviews.commits import checked_out
from reproof.core.documents import validate
from reproof.core.errors import InputError
from reproof.core.paths import PathLike
from reproof.core.protocols import SIDES
from reproof.core.scratch import scratch_folder
from reproof.core.secrecy import is_secret
from reproof.core.specs import CREDENTIALS
from reproof.workflows.reviews.formats import looks_like_one
from reproof.workflows.reviews.options import Asked, Command, ReviewOptions
from reproof.workflows.reviews.projects import text_of
from reproof.workflows.reviews.results import Review


@dataclass(frozen=True)
class Reviews:
    """A client's `reviews`."""

    client: Client

    def submit(self, repository: PathLike = ".", **asked: Unpack[Asked]) -> Campaign:
        """Upload the two commits, and have them reviewed. The keywords are the options of `reproof review`."""
        request = self.prepare(repository, asked)
        if isinstance(request, Review):
            raise InputError(request.reason)
        return self.client.send(request, new_key())

    def prepare(self, repository: PathLike, asked: Asked) -> CampaignRequest | Review:
        """Or the whole review, if the request is a fork's that is not approved."""
        command = validate(Command, asked, "options")
        with checked_out(os.fspath(repository), command) as checkouts:
            if isinstance(checkouts, Review):
                return checkouts
            for note in checkouts.notes:
                self.client.notice(note)
            jobs = self.client.upload([_packed(checkouts, side, command.file) for side in SIDES])
        base, head = (
            Revision(archive=job.source.archive if job.source else None, commit=commit.id, day=commit.day)
            for job, commit in zip(jobs, checkouts.commits.values(), strict=True)
        )
        given = command.model_dump(include={*ReviewOptions.model_fields, "budget"}, exclude_none=True)
        sides = {"base": base, "head": None if command.upgrade else head, "folder": checkouts.prefix or "."}
        review = validate(ReviewRequest, given | sides, "options")
        return CampaignRequest(kind="review", name=checkouts.name[-200:] or "review", review=review)

    def result(self, campaign: str, output: PathLike | None = None) -> Review:
        """Of a review that is done. Its reports and drafts are saved in `output`, and each `bundle` is a URL."""
        folder, client = folders.claim(output), self.client
        job = client.job_page(campaign, None, 1).items[0]
        if job.kind != "review" or not job.evidence:
            raise NotFound(f"campaign {campaign} has a {job.kind} that is {job.state}; name a review that is done")
        with scratch_folder() as scratch:
            review, drafts = folders.read(client.download(job.evidence, scratch))
        review = folders.with_bundles(review, partial(client.evidence_url, client.status(campaign).project))
        return folders.written(review, drafts, folder)

    def report(self, campaign: str, format: str) -> str:
        """As json, text, md, html, junit or sarif."""
        path, query = route("campaigns", campaign, "review"), self.client.scope | {"format": format}
        return self.client.transport.exchange(httpx.Response.read, "GET", path, query=query).decode()


def _packed(checkouts: Checkouts, side: str, file: str | None) -> Packed:
    """Even what is committed may be a secret that the server's other users should not get."""
    files = files_in(root := checkouts.top / side)
    left: dict[Path, Reason] = {Path(name): "secret" for name, path in files.items() if is_secret(path, root)}
    logins = set()
    for name in [] if sends_passwords() else files:
        if looks_like_one(name) or name == f"{checkouts.prefix}{file}":
            with suppress(InputError):
                if found := {login for login in CREDENTIALS.findall(text_of(files[name])) if "${" not in login}:
                    logins |= found
                    left.setdefault(Path(name), "password")
    sent = tuple(path for name, path in sorted(files.items()) if left.get(Path(name)) != "secret")
    return Packed(JobRequest(), Tree(root, sent, (), frozenset(logins)), left)
