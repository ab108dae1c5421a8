"""Papers on a server: pack plans with their files, and fetch and review their results."""

import os
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Unpack

import httpx

from reproof.actors.images import trees
from reproof.api.catalogues import Results
from reproof.api.client import Client, Options, new_key, route
from reproof.api.models import Campaign, CampaignRequest, JobRequest, Page
from reproof.api.packing import Choice, Packed, scan_project
from reproof.api.refusals import NotFound
from reproof.api.results import ResultSummary, StoredResult
from reproof.cluster.reproductions.campaigns import Chosen, chosen
from reproof.cluster.reproductions.folders import source_files
from reproof.core.documents import language_of, refuse, validate
from reproof.core.home import home
from reproof.core.paths import PathLike
from reproof.papers.elsewhere import load_elsewhere
from reproof.papers.records import OpenEvidence
from reproof.papers.reviews import Opinion, Policy, Standing
from reproof.search.contracts.modules import absolute


class Papers(Results):
    """A client's `papers`."""

    def __init__(self, client: Client) -> None:
        self._client, self._transport, self._scope = client, client.transport, client.scope

    def submit(
        self,
        plans: PathLike | Iterable[PathLike],
        *,
        claims: Collection[str] = (),
        elsewhere: PathLike | None = None,
        idempotency_key: str | None = None,
        **options: Unpack[Options],
    ) -> Campaign:
        """The plans as one campaign. With `elsewhere`, the runs that this file describes are only judged."""
        wanted = chosen([plans] if isinstance(plans, str | os.PathLike) else plans, claims, elsewhere)
        return self._client.send(self.prepare(wanted, **options), idempotency_key or new_key())

    def prepare(self, wanted: Iterable[Chosen], **options: Unpack[Options]) -> CampaignRequest:
        request = validate(CampaignRequest, dict(options), "options")
        return request.model_copy(update={"jobs": self._client.upload(list(map(_packed, wanted)))})

    def pack(self, plans: Iterable[PathLike], build: bool) -> list[Packed]:
        return [_packed(each, "build" if build else "reproduce") for each in chosen(plans, ())]

    def results(self, *, paper: str | None = None, standing: Standing | None = None) -> Iterator[ResultSummary]:
        return self._client.listing(Page[ResultSummary], "results", **self._scope, paper=paper, standing=standing)

    def history(self, digest: str) -> Iterator[ResultSummary]:
        return self._client.listing(Page[ResultSummary], route("results", digest, "history"), **self._scope)

    def result(self, digest: str) -> StoredResult:
        return self._transport.call(StoredResult, "GET", route("results", digest), query=self._scope)

    def policy(self) -> Policy:
        return self._transport.call(Policy, "GET", "review-policy", query=self._scope)

    def close(self) -> None:
        self._client.close()

    def _evidence(self, stored: StoredResult) -> OpenEvidence:
        digest = stored.result.digest

        @contextmanager
        def evidence(file: str) -> Iterator[IO[bytes]]:
            with tempfile.TemporaryFile() as copy:

                def save(response: httpx.Response) -> None:
                    copy.truncate(copy.seek(0))
                    copy.writelines(response.iter_bytes())

                try:
                    self._transport.exchange(save, "GET", route("results", digest, "evidence", file), query=self._scope)
                except NotFound:
                    raise FileNotFoundError(file) from None
                copy.seek(0)
                yield copy

        return evidence

    def _record(self, digest: str, opinion: Opinion) -> ResultSummary:
        path = route("results", digest, "reviews")
        return self._transport.call(ResultSummary, "POST", path, query=self._scope, body=opinion)

    def _keep(self, policy: Policy) -> Policy:
        return self._transport.call(Policy, "PUT", "review-policy", query=self._scope, body=policy)


def _packed(wanted: Chosen, kind: str = "reproduce") -> Packed:
    """What the plan names is sent even if git ignores it. What its source's folder merely holds is not."""
    plan, path = wanted.loaded.plan, absolute(wanted.path)
    choice = Choice(path, scan_project)
    named = [*plan.launchers, *(patch.file for patch in plan.patches), *(each.file for each in plan.data if each.file)]
    for name in named:
        choice.add_named(name, choice.folder / name)
    for name, environment in {"environment": plan.environment, **plan.environments}.items():
        choice.add_environment(name, environment.spec())
    if plan.source.path:
        choice.folders.add(absolute(choice.folder / plan.source.path))
    if wanted.elsewhere:
        choice.add_named("elsewhere", wanted.elsewhere)
        described = load_elsewhere(wanted.elsewhere, plan).description
        of_runs = (name for run in described.runs for name in (run.stdout, run.stderr, run.lock, *run.outputs.values()))
        for name in filter(None, (*described.reported_files, *of_runs)):
            choice.add_named("elsewhere", wanted.elsewhere.parent / name)
    elif plan.source.path:
        _add_source(wanted, choice, absolute(choice.folder / plan.source.path))
    refuse(wanted.path, choice.problems)
    tree = choice.tree()
    job = {
        "kind": kind,
        "plan_text": path.read_text(encoding="utf-8-sig"),
        "plan_format": language_of(path),
        "folder": choice.folder.relative_to(tree.root).as_posix(),
        "claims": wanted.claims or None,
        "elsewhere": wanted.elsewhere and absolute(wanted.elsewhere).relative_to(tree.root).as_posix(),
    }
    return Packed(JobRequest.model_validate(job), tree, choice.left_behind())


def _add_source(wanted: Chosen, choice: Choice, root: Path) -> None:
    plan = wanted.loaded.plan
    named = {each.path for each in plan.source.required_files}
    named |= {claim.reported_file.path for claim in plan.claims if claim.reported_file}
    named |= {each.manifest for each in (plan.environment, *plan.environments.values()) if each.manifest}
    kept = set(trees.files(root, [home().resolve()]))
    files, secrets = source_files(plan, choice.folder)
    choice.left |= dict.fromkeys((root / name for name in secrets), "secret")
    for name in files:
        if (file := root / name).is_dir():
            choice.folders.add(file)
        elif name in named:
            choice.add_named("source", file)
        elif file not in kept:
            choice.left[file] = "ignored"
        else:
            choice.sent.add(file)
