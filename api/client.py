"""A typed client of a Reproof server. It imports neither FastAPI nor Ray."""

import math
import os
import re
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict, TypeVar, Unpack
from urllib.parse import quote

import httpx
from pydantic import BaseModel

from reproof.api import models
from reproof.api.models import Amount, Campaign, CampaignRequest, CampaignState, JobRequest, JobState, Limit, Page, Role
from reproof.api.transport import Transport
from reproof.api.wording import log_notice
from reproof.cluster.reproductions.recognition import is_about_a_paper
from reproof.core.blobs import Blobs
from reproof.core.documents import validate
from reproof.core.errors import InputError
from reproof.core.paths import PathLike
from reproof.core.scratch import scratch_folder

if TYPE_CHECKING:
    from reproof.api.connections import RemoteConnections
    from reproof.api.corpus import RemoteCorpus
    from reproof.api.packing import Package, Packed, Reason, Tree
    from reproof.api.plans import Papers
    from reproof.api.reviews import Reviews
    from reproof.audit.runs.results import RunAudit
    from reproof.search.comparisons.results import ComparisonResult
    from reproof.workflows.sharing import SharedReport

T = TypeVar("T")
_EXACT = {"non_finite": "constants"}
Work = PathLike | JobRequest
"""A contract's or a plan's file, which is packed and uploaded, or a job as the server takes it."""

_WAIT_SECONDS = 30
_LEFT_BEHIND: "dict[Reason, str]" = {
    "secret": "Left behind as secret",
    "password": "Sent without the passwords in their URLs (REPROOF_SEND_PASSWORDS=true sends them)",
    "ignored": "Left behind as ignored or generated",
}


class Options(TypedDict, total=False):
    """For every job that does not set its own, and for the campaign. `CampaignRequest` describes them."""

    kind: Literal["search", "build", "replay", "investigate", "verify", "compare", "reproduce"] | None
    seed: int | None
    strategy: str | None
    strategies: list[str] | None
    trials: int | None
    evaluations: int | None
    seconds: float | None
    workers: int | None
    exhaust: bool | None
    refresh: bool | None
    source: models.SourceRequest | None
    labels: Mapping[str, str]
    priority: int
    cap: Limit | None


def new_key() -> str:
    return secrets.token_hex(16)


class Client:
    """The server at `url` or `REPROOF_URL`, used with `token` or `REPROOF_TOKEN`. Threads may share an instance.

    A call is sent again for `patience` seconds while the server is away or busy, and takes effect once. A server-wide
    admin names a `project`, or sets `REPROOF_PROJECT`. `notice` hears of files that are left behind, and of outages.
    Failures raise the errors of `reproof.api.refusals`.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        project: str | None = None,
        patience: float = 60,
        notice: Callable[[str], None] = log_notice,
    ) -> None:
        self.transport = Transport(url, token, patience, notice)
        self.scope = {"project": project or os.environ.get("REPROOF_PROJECT") or None}
        self.notice = notice

    def close(self) -> None:
        self.transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def papers(self) -> "Papers":
        """Plans, their results, and reviews of those."""
        from reproof.api.plans import Papers

        return Papers(self)

    @property
    def reviews(self) -> "Reviews":
        """Reviews of dependency changes."""
        from reproof.api.reviews import Reviews

        return Reviews(self)

    @property
    def connections(self) -> "RemoteConnections":
        """The repositories whose requests the server reviews."""
        from reproof.api.connections import RemoteConnections

        return RemoteConnections(self)

    # Submitting

    def submit(
        self, work: Work | Iterable[Work], *, idempotency_key: str | None = None, **options: Unpack[Options]
    ) -> Campaign:
        """Submit one job or thousands, all or nothing. Give a key to make the same call safe from another process."""
        return self.send(self.prepare(work, **options), idempotency_key or new_key())

    def quote(self, work: Work | Iterable[Work], **options: Unpack[Options]) -> models.Quote:
        """A dry run: check the jobs and say what they would reserve. Their files are uploaded, and nothing runs."""
        query = self.scope | {"dry_run": "true"}
        return self.transport.call(models.Quote, "POST", "campaigns", query=query, body=self.prepare(work, **options))

    def prepare(self, work: "Work | Iterable[Work | Package]", **options: Unpack[Options]) -> CampaignRequest:
        """The request for this work. Every contract is checked, and then each distinct set of files is uploaded."""
        from reproof.api.packing import package_all

        request = validate(CampaignRequest, dict(options), "options")
        items = [work] if isinstance(work, str | os.PathLike | JobRequest) else list(work)
        if not items:
            raise InputError("there is nothing to submit; give at least one contract")
        files = [item for item in items if not isinstance(item, JobRequest)]
        is_plan = [isinstance(item, str | os.PathLike) and is_about_a_paper(item) for item in files]
        contracts = iter(package_all(item for item, plan in zip(files, is_plan, strict=True) if not plan))
        named = [item for item in compress(files, is_plan) if isinstance(item, str | os.PathLike)]
        plans = iter(self.papers.pack(named, request.kind == "build") if named else ())
        packed = iter(self.upload([next(plans if plan else contracts) for plan in is_plan]))
        jobs = [item if isinstance(item, JobRequest) else next(packed) for item in items]
        return request.model_copy(update={"jobs": jobs})

    def upload(self, packages: "Sequence[Packed]") -> list[JobRequest]:
        """Their jobs, once each distinct set of files is uploaded."""
        left_behind = {path: why for each in packages for path, why in each.left_behind.items()}
        for reason, words in _LEFT_BEHIND.items():
            if paths := [os.path.relpath(path) for path, why in left_behind.items() if why == reason]:
                self.notice(f"{words}: {', '.join(paths)}")
        sources = {tree: self._upload_tree(tree) for tree in dict.fromkeys(each.tree for each in packages)}
        return [each.job.model_copy(update={"source": sources[each.tree]}) for each in packages]

    def send(self, request: CampaignRequest, idempotency_key: str) -> Campaign:
        if not re.fullmatch("[!-~]+", idempotency_key):
            raise InputError("idempotency key: use printable ASCII without spaces")
        headers = {"Idempotency-Key": idempotency_key}
        return self.transport.call(Campaign, "POST", "campaigns", query=self.scope, headers=headers, body=request)

    def upload_source(self, archive: PathLike) -> models.SourceRequest:
        """Upload a ZIP or tar archive as it is, with nothing left behind."""
        upload = self.transport.call(models.Upload, "POST", "sources", query=self.scope, body=Path(archive))
        return models.SourceRequest(archive=upload.digest)

    def upload_bundle(self, bundle: PathLike, digest: str | None = None) -> str:
        """Upload a bundle, and return the digest by which a replay names it."""
        query = self.scope | {"digest": digest}
        return self.transport.call(models.Upload, "POST", "evidence", query=query, body=Path(bundle)).digest

    def _upload_tree(self, tree: "Tree") -> models.SourceRequest:
        with scratch_folder() as scratch:
            return self.upload_source(tree.pack(Blobs(scratch)))

    # Following

    def status(self, campaign: str) -> Campaign:
        return self.transport.call(Campaign, "GET", route("campaigns", campaign), query=self.scope)

    def wait(self, campaign: str, seconds: float = math.inf) -> Campaign:
        """The campaign, as soon as it has ended or is paused, or else as it is after `seconds`."""
        deadline = time.monotonic() + seconds
        while True:
            query = self.scope | {"wait": f"{max(0, min(_WAIT_SECONDS, deadline - time.monotonic())):.3f}"}
            found = self.transport.call(Campaign, "GET", route("campaigns", campaign), query=query)
            if found.state.at_rest or time.monotonic() >= deadline:
                return found

    def campaigns(
        self, *, state: CampaignState | None = None, labels: Mapping[str, str] | None = None, page_size: int = 100
    ) -> Iterator[Campaign]:
        """Those in `state` that have all of `labels`, newest first. Pages are fetched as they are needed."""
        label = [f"{name}={value}" for name, value in (labels or {}).items()]
        return self.listing(Page[Campaign], "campaigns", **self.scope, state=state, label=label, limit=page_size)

    def jobs(self, campaign: str, *, state: JobState | None = None, verdict: str | None = None) -> Iterator[models.Job]:
        """The jobs that match, with their results, in the order of submission."""
        path = route("campaigns", campaign, "jobs")
        return self.listing(Page[models.Job], path, **self.scope, **_EXACT, state=state, verdict=verdict)

    def job_page(self, campaign: str, cursor: str | None, limit: int) -> Page[models.Job]:
        query = self.scope | _EXACT | {"cursor": cursor, "limit": limit}
        return self.transport.call(Page[models.Job], "GET", route("campaigns", campaign, "jobs"), query=query)

    def junit(self, campaign: str) -> str:
        """The results as JUnit XML."""
        path, query = route("campaigns", campaign, "jobs"), self.scope | {"format": "junit"}
        return self.transport.exchange(lambda response: response.read().decode(), "GET", path, query=query)

    def events(self, campaign: str, *, after: int = 0) -> Iterator[models.Event]:
        """Each event above the id `after`, once, until the campaign has ended. A dropped connection is resumed."""
        path, retries = route("campaigns", campaign, "events"), self.transport.retries()
        while True:
            with retries.attempt():
                with self.transport.open("GET", path, query=self.scope | {"after": after}) as response:
                    for data in _event_data(response.iter_bytes(), retries.reset):
                        after = (event := self.transport.parse(models.Event, data)).id
                        yield event
                # A server that shuts down ends the stream too, and a retry may have reopened the campaign.
                if (found := self.status(campaign)).state.ended and found.last_event <= after:
                    return
                raise httpx.ReadError("the stream of events ended early")

    def download(self, digest: str, folder: PathLike = ".") -> Path:
        """Save the bundle that is a job's `evidence`. The file is named for the digest, which a replay checks."""
        path, target = route("evidence", digest), Path(folder, f"{digest}.zip")
        target.parent.mkdir(parents=True, exist_ok=True)
        return self.transport.download(path, target, self.scope)

    def evidence_url(self, project: str, digest: str, name: str | None = None) -> str:
        """Where the server has a job's `evidence`, or one file of it."""
        path = route("evidence", digest) + (f"/{quote(name)}" if name else "")
        return f"{str(self.transport.url).rstrip('/')}/v1/{path}?project={project}"

    def read(self, digest: str, name: str) -> bytes:
        """One file of a job's `evidence`, such as a comparison's `trials.csv`."""
        path = route("evidence", digest, name)
        return self.transport.exchange(httpx.Response.read, "GET", path, query=self.scope)

    def comparison(self, campaign: str, output: PathLike | None = None) -> "ComparisonResult":
        """The result of a comparison that has ended. Its `files` are in the folder `output`, or else are URLs."""
        from reproof.api.comparisons import fetch

        return fetch(self, campaign, output)

    def shared(self, digest: str, *, inputs: bool = False, public: Iterable[str] = ()) -> "SharedReport":
        """A redacted report of a bundle, or of an investigation's `evidence`."""
        from reproof.workflows.sharing import SharedReport

        query = self.scope | {"inputs": str(inputs).lower(), "public": list(public)}
        return self.transport.call(SharedReport, "GET", route("shared", digest), query=query)

    def corpus(self) -> "RemoteCorpus":
        """The project's verified results, to ask questions of."""
        from reproof.api.corpus import RemoteCorpus

        return RemoteCorpus(self)

    def audit_runs(
        self, table: PathLike, *, train_data: PathLike | None = None, test_data: PathLike | None = None, **options: Any
    ) -> "RunAudit":
        """Send a table of runs for the server to audit. `options` are those of `reproof.audit_runs` for a file."""
        from reproof.audit.runs import options as audit
        from reproof.audit.runs.results import RunAudit

        form: dict[str, Path | BaseModel] = {"options": validate(audit.Options, options, "options")}
        for name, file in {"table": table, "train_data": train_data, "test_data": test_data}.items():
            if file is not None:
                if not os.path.isfile(file):
                    raise InputError(f"{name}: there is no such file; check the path")
                form[name] = Path(file)
        return self.transport.call(RunAudit, "POST", "audits/runs", query=self.scope, form=form)

    # Steering

    def cancel(self, campaign: str) -> Campaign:
        return self.transport.call(Campaign, "POST", route("campaigns", campaign, "cancel"), query=self.scope)

    def retry(self, campaign: str) -> Campaign:
        """Run the failed jobs again."""
        path = route("campaigns", campaign, "retry")
        return self.transport.call(Campaign, "POST", path, query=self.scope, repeatable=False)

    def top_up(self, campaign: str, amount: Amount) -> Campaign:
        """Raise the campaign's cap, which resumes it if it was paused."""
        path = route("campaigns", campaign, "top-up")
        return self.transport.call(Campaign, "POST", path, query=self.scope, body=amount, repeatable=False)

    # Approving

    def approvals(self) -> Iterator[models.Approval]:
        """The profiles that campaigns are waiting for."""
        return self.listing(Page[models.Approval], "approvals", **self.scope)

    def approval(self, digest: str) -> models.Approval:
        return self.transport.call(models.Approval, "GET", route("approvals", digest), query=self.scope)

    def approve(self, digest: str) -> models.Approval:
        return self.transport.call(models.Approval, "POST", route("approvals", digest, "approve"), query=self.scope)

    def reject(self, digest: str, reason: str) -> models.Approval:
        path, body = route("approvals", digest, "reject"), validate(models.Rejection, {"reason": reason}, "rejection")
        return self.transport.call(models.Approval, "POST", path, query=self.scope, body=body)

    # Administering

    def whoami(self) -> models.Token:
        return self.transport.call(models.Token, "GET", "whoami")

    def projects(self) -> Iterator[models.Project]:
        return self.listing(Page[models.Project], "projects")

    def project(self, name: str) -> models.Project:
        return self.transport.call(models.Project, "GET", route("projects", name))

    def create_project(
        self, name: str, *, grant: Limit | None = None, weight: int = 1, requires_approval: bool = False
    ) -> models.Project:
        fields = {"name": name, "grant": grant or Limit(), "weight": weight, "requires_approval": requires_approval}
        body = validate(models.ProjectRequest, fields, "project")
        return self.transport.call(models.Project, "POST", "projects", body=body, repeatable=False)

    def update_project(
        self, name: str, *, grant: Limit | None = None, weight: int | None = None, requires_approval: bool | None = None
    ) -> models.Project:
        """Change the settings that are given."""
        fields = {"grant": grant, "weight": weight, "requires_approval": requires_approval}
        body = validate(models.ProjectChange, fields, "project")
        return self.transport.call(models.Project, "PATCH", route("projects", name), body=body)

    def top_up_project(self, name: str, amount: Amount) -> models.Project:
        path = route("projects", name, "top-up")
        return self.transport.call(models.Project, "POST", path, body=amount, repeatable=False)

    def create_token(self, project: str | None, role: Role | str, name: str = "") -> models.NewToken:
        """Here and below, a `project` of None means the server-wide admins."""
        body = validate(models.TokenRequest, {"role": role, "name": name}, "token")
        return self.transport.call(models.NewToken, "POST", _tokens(project), body=body, repeatable=False)

    def tokens(self, project: str | None) -> Iterator[models.Token]:
        return self.listing(Page[models.Token], _tokens(project))

    def revoke_token(self, project: str | None, token_id: str) -> models.Token:
        return self.transport.call(models.Token, "DELETE", f"{_tokens(project)}/{route(token_id)}")

    def listing(self, reply: type[Page[T]], path: str, **query: Any) -> Iterator[T]:
        while True:
            page = self.transport.call(reply, "GET", path, query=query)
            yield from page.items
            if page.cursor is None:
                return
            query["cursor"] = page.cursor


def route(*parts: str) -> str:
    """A caller's text must not lead to another route."""
    for part in parts:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", part):
            raise InputError(f"{part[:80]!r} is not an id, a name or a digest; copy it from a listing")
    return "/".join(parts)


def _tokens(project: str | None) -> str:
    return "tokens" if project is None else route("projects", project, "tokens")


def _event_data(stream: Iterable[bytes], alive: Callable[[], None]) -> Iterator[bytes]:
    """The data of each whole server-sent event. Lines are split as bytes, since JSON may hold Unicode's line ends."""
    rest, data = b"", []
    for chunk in stream:
        *lines, rest = (rest + chunk).split(b"\n")
        for line in (line.removesuffix(b"\r") for line in lines):
            if line.startswith(b"data:"):
                data.append(line[5:])
            elif not line:
                alive()
                yield from [b"\n".join(data)] if data else []
                data = []
