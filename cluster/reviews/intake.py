"""From a submitter's request for a review to its job, and to what an approver is shown of it."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime

from reproof.cluster.campaign_requests import ReviewRequest, Revision
from reproof.cluster.faults import within
from reproof.cluster.profiles import ProfileBuilder
from reproof.cluster.reviews.jobs import ReviewJob, ReviewSettings, Snapshot
from reproof.cluster.reviews.snapshots import fetch
from reproof.cluster.uploads import Uploads
from reproof.core.documents import without_passwords
from reproof.core.errors import InputError
from reproof.core.scratch import scratch_folder


def review_job(request: ReviewRequest, name: str, project: str, uploads: Uploads, profile: ProfileBuilder) -> ReviewJob:
    with within("review.base"):
        old, origin = _snapshot(request.base, project, uploads)
    with within("review.head"):
        new, other = _snapshot(request.head, project, uploads) if request.head else (old, origin)
    settings = ReviewSettings.model_validate(request.model_dump(exclude={"base", "head"}))
    add_to_profile({"base": origin, "head": other}, settings, profile)
    return ReviewJob(name=name, old=old, new=new, settings=settings)


def add_to_profile(origin: Mapping[str, object], settings: ReviewSettings, profile: ProfileBuilder) -> None:
    """Arguments for pytest and a package to try can each name code, so an approval covers them too."""
    shown = settings.model_dump(include={"folder", "file", "python", "pytest"}, exclude_defaults=True)
    shown |= {"upgrade": list(map(without_passwords, settings.upgrade))} if settings.upgrade else {}
    profile.include(json.dumps({"review": {**origin, **shown}}), (), settings.budget.model_dump())


def _snapshot(revision: Revision, project: str, uploads: Uploads) -> tuple[Snapshot, dict[str, str]]:
    if revision.git is not None:
        with scratch_folder() as scratch:
            url, commit, tar = fetch(
                revision.git, revision.revision or "HEAD", scratch, uploads.settings, uploads.check_running
            )
            archive, _ = uploads.add_archive(project, tar, skip_links=True)
        return Snapshot(commit=commit.id, archive=archive, day=commit.day), {"git": url, "commit": commit.id}
    archive = revision.archive or uploads.add_texts(project, revision.files or {})
    if not uploads.has_source(project, archive):
        raise InputError("this project has no such archive; upload it, and give that digest")
    day = revision.day or datetime.now(UTC).date()
    return Snapshot(commit=revision.commit or archive, archive=archive, day=day), {"archive": archive, "day": str(day)}
