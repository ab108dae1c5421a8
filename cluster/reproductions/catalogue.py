"""Every result, review and policy of a project's papers. It lies in the evidence store, and needs no ledger.

Nothing in it is ever changed or removed, so an earlier result stays when a better one names it.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from io import BytesIO
from typing import Literal, get_args
from zipfile import ZipFile

from pydantic import AwareDatetime, ValidationError

from reproof.cluster.ledger import Forbidden, NotFound
from reproof.cluster.stores import Store
from reproof.core.digests import digest_bytes, digest_file
from reproof.core.errors import Damaged, InputError
from reproof.core.models import Model
from reproof.core.programs import Digest
from reproof.papers.results import PaperResult
from reproof.papers.reviews import Opinion, Policy, Review, ReviewState, figures_of, review_state, subjects

RESULT = "result.json"
"""The member of a result's bundle."""
Part = Literal["results", "repeats", "reviews", "policies"]


class Entry(Model):
    format: Literal[1] = 1
    digest: Digest
    """The result's own, by which reviews and later submissions name it."""
    bundle: Digest
    paper: str
    plan_digest: Digest
    based_on: Digest | None
    campaign: str
    submitter: str | None
    """The id of a token. None on the user's own machine."""
    at: AwareDatetime


class Repeat(Model):
    format: Literal[1] = 1
    digest: Digest
    at: AwareDatetime


class _Setting(Model):
    format: Literal[1] = 1
    policy: Policy
    by: str
    at: AwareDatetime


@dataclass(frozen=True)
class Stored:
    entry: Entry
    result: PaperResult
    review: ReviewState


@dataclass(frozen=True)
class Catalogue:
    store: Store
    project: str

    def add(self, result: PaperResult, bundle: str, campaign: str, submitter: str | None) -> None:
        """A result that is there already stays its first submitter's, unless it is damaged."""
        if self._is_whole(digest := result.digest):
            self._put("repeats", Repeat(digest=digest, at=datetime.now(UTC)))
        else:
            entry = Entry(
                digest=digest,
                bundle=bundle,
                paper=result.paper,
                plan_digest=result.plan_digest,
                based_on=result.based_on.digest if result.based_on else None,
                campaign=campaign,
                submitter=submitter,
                at=datetime.now(UTC),
            )
            self._put("results", entry, digest)

    def _is_whole(self, digest: str) -> bool:
        try:
            self.result(self.entry(digest))
        except NotFound:
            return False
        except Damaged:
            _read.cache_clear()
            return False
        return True

    def entry(self, digest: str) -> Entry:
        try:
            return Entry.model_validate_json(_read(self.store, self._part("results"), digest))
        except Damaged:
            raise
        except FileNotFoundError:
            raise NotFound(f"project {self.project} has no result {digest}; copy a digest from the listing") from None

    def entries(self) -> list[Entry]:
        """Oldest first."""
        return sorted(map(Entry.model_validate_json, self._all("results")), key=lambda each: (each.at, each.digest))

    def names(self, part: Part) -> list[str]:
        """One listing of the store, which only ever grows. A result's name is its digest."""
        return self.store.digests(self._part(part))

    def record(self, part: Part, name: str) -> bytes:
        return _read(self.store, self._part(part), name)

    def stamp(self) -> str | None:
        """While this stays the same, nothing has been added. None if the store cannot tell."""
        stamps = [self.store.stamp(self._part(part)) for part in get_args(Part)]
        return " ".join(filter(None, stamps)) if all(stamps) else None

    def result(self, entry: Entry) -> PaperResult:
        with suppress(FileNotFoundError), self.store.local(self.project, entry.bundle) as path:
            if digest_file(path) == entry.bundle:
                with ZipFile(path) as bundle:
                    return PaperResult.model_validate_json(bundle.read(RESULT))
        raise Damaged(f"the file {entry.bundle}, which holds the result {entry.digest},")

    def history(self, digest: str) -> list[Entry]:
        """What the result is based on, and what that is based on, as far as this project has it. Newest first."""
        entries, chain = self.entries(), [self.entry(digest)]
        while earlier := [
            each for each in entries if chain[-1].based_on in (each.digest, each.plan_digest) and each.at < chain[-1].at
        ]:
            chain.append(earlier[-1])
        return chain[1:]

    def stored(self, entries: list[Entry] | None = None) -> Iterator[Stored]:
        """Each result, or each of these, with how far it is reviewed under the present policy."""
        policy, reviews = self.policy(), defaultdict(list)
        for review in map(Review.model_validate_json, self._all("reviews")):
            reviews[review.digest].append(review)
        for entry in self.entries() if entries is None else entries:
            result = self.result(entry)
            own = [review for digest in {each[2] for each in subjects(result)} for review in reviews[digest or ""]]
            yield Stored(entry, result, review_state(result, own, policy, entry.submitter))

    def find(self, digest: str) -> Stored:
        return next(self.stored([self.entry(digest)]))

    def review(self, digest: str, opinion: Opinion, reviewer: str, approver: bool) -> Stored:
        """Record an opinion of the result, or of its plan or one of its patches."""
        found = self.find(digest)
        if reviewer == found.entry.submitter:
            raise Forbidden("this token submitted the result; another must review it")
        if (opinion.subject, opinion.digest) not in {(kind, each) for kind, _, each in subjects(found.result)}:
            raise InputError(f"digest: this result has no such {opinion.subject}; copy it from the review's `items`")
        for name in sorted(opinion.figures.keys() - {*figures_of(found.result)}):
            raise InputError(f"figures: {name[:200]!r} is no figure that waits for a person; remove it")
        self._put("reviews", Review(**dict(opinion), reviewer=reviewer, approver=approver, at=datetime.now(UTC)))
        return self.find(digest)

    def policy(self) -> Policy:
        settings = map(_Setting.model_validate_json, self._all("policies"))
        latest = max(settings, key=lambda each: each.at, default=None)
        return latest.policy if latest else Policy()

    def set_policy(self, policy: Policy, by: str) -> None:
        """It applies to earlier results too."""
        self._put("policies", _Setting(policy=policy, by=by, at=datetime.now(UTC)))

    def _part(self, name: str) -> str:
        return f"_{name}.{self.project}"  # No project's name starts so.

    def _put(self, part: str, record: Model, key: str | None = None) -> None:
        content = record.model_dump_json().encode()
        self.store.put(self._part(part), key or digest_bytes(content), BytesIO(content))

    def _all(self, part: str) -> Iterator[bytes]:
        return (_read(self.store, self._part(part), digest) for digest in self.store.digests(self._part(part)))


@lru_cache(1 << 16)
def _read(store: Store, part: str, digest: str) -> bytes:
    with store.local(part, digest) as path:
        content = path.read_bytes()
    with suppress(ValidationError):
        # An entry is named by its result, and any other record by its own content.
        is_entry = part.startswith("_results.")
        if digest == (Entry.model_validate_json(content).digest if is_entry else digest_bytes(content)):
            return content
    raise Damaged(f"the record {part}/{digest}")
