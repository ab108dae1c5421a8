"""Audits of repositories, from wherever they are. Only a campaign imports a cluster, and none starts Ray."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from reproof.audit.repos.auditing import audit
from reproof.audit.repos.reading.papers import read_paper
from reproof.audit.repos.reading.repository import Repository
from reproof.audit.repos.results import TOP, RepoAudit
from reproof.cluster.repo_audits.checkouts import Wanted, check, checkout, name_of
from reproof.core.errors import InputError
from reproof.core.paths import PathLike

if TYPE_CHECKING:
    from reproof.audit.repos.evaluation import Evaluation


def audit_repo(repository: PathLike, *, paper: PathLike | None = None, revision: str | None = None) -> RepoAudit:
    """Find what would stop someone from running a repository: a folder, or a URL. None of its code is run.

    `paper` is a PDF whose settings are compared with the code's. With a `revision`, that commit is audited in place of
    the files as they are. It always runs in this process. What cannot be read or fetched raises `InputError`.
    """
    place, read = os.fspath(repository), None if paper is None else read_paper(Path(paper))
    with checkout(place, revision) as folder:
        return audit(Repository(folder), name_of(place), read)


def audit_repos(
    repositories: Iterable[PathLike | Wanted], *, notice: Callable[[str], None] = lambda _: None
) -> list[RepoAudit]:
    """Audit many as one campaign. Each is a folder or a URL, alone or paired with a revision.

    If REPROOF_URL is set and all are http or https URLs, that server fetches and audits them. A folder is never sent.
    One that cannot be had has its `error` set, and stops no other.
    """
    wanted = [each if isinstance(each, tuple) else (os.fspath(each), None) for each in repositories]
    for place, revision in wanted:
        check(place, revision)
    if not wanted:
        raise InputError("there is nothing to audit; give a repository's folder or URL")
    is_remote = os.environ.get("REPROOF_URL") and all(place.startswith(("http://", "https://")) for place, _ in wanted)
    if is_remote:
        return _on_server(wanted, notice)
    from reproof.cluster.repo_audits.local import audit_all

    return audit_all(wanted, notice)


def _on_server(wanted: Sequence[Wanted], notice: Callable[[str], None]) -> list[RepoAudit]:
    from reproof.api.remote import RemoteSession
    from reproof.cluster.campaign_requests import CampaignRequest
    from reproof.core.documents import validate

    jobs = [{"source": {"git": place, "revision": revision}} for place, revision in wanted]
    request = validate(CampaignRequest, {"kind": "repo-audit", "jobs": jobs}, "repositories")
    with RemoteSession(None, lambda _: None, notice) as session:
        return [
            RepoAudit.model_validate(job.result or {"repository": job.name, "error": job.cause or job.state.value})
            for job in session.jobs(request)
        ]


def evaluate(
    labels: Iterable[PathLike], *, origin: str, top: int = TOP, notice: Callable[[str], None] = lambda _: None
) -> "Evaluation":
    """Audit each labelled commit, from ORIGIN/OWNER/NAME, and score the audits. `origin` is a URL or a folder."""
    from reproof.audit.repos.evaluation import read_labels, score

    read = read_labels(map(Path, labels))
    commits = list(dict.fromkeys((label.repo, label.commit) for label in read))
    audits = audit_repos([(f"{origin.rstrip('/')}/{repo}", commit) for repo, commit in commits], notice=notice)
    return score(read, dict(zip(commits, audits, strict=True)), top)
