"""What a submitter asks for. Contracts are still documents here: `submissions.py` checks them."""

from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from reproof.cluster.amounts import Limit
from reproof.cluster.ledger import limits
from reproof.cluster.reviews.jobs import CommitId, ReviewSettings
from reproof.core.models import Model
from reproof.core.programs import Digest
from reproof.workflows.investigation.questions import Questions
from reproof.workflows.repairs.diffs import MAX_PATCH_BYTES

Identifier = Annotated[str, Field(pattern=f"^{limits.IDENTIFIER.pattern}$")]
Kind = Literal["search", "build", "replay", "investigate", "verify", "compare", "reproduce", "repo-audit", "review"]
Word = Annotated[str, Field(max_length=limits.MAX_WORD)]
Place = Annotated[str, Field(min_length=1, max_length=1024)]


class SourceRequest(Model):
    """The files that a contract names. Give one of `files`, `archive` and `git`."""

    files: dict[str, str] | None = None
    """The text of each file, by its relative path."""
    archive: Digest | None = None
    """The digest that POST /v1/sources gave."""
    git: Annotated[str, Field(max_length=2048)] | None = None
    """The http or https URL of a repository."""
    revision: Word | None = None
    """A full commit, a branch or a tag of that repository. By default, HEAD. It is fixed at submission, except
    for a `repo-audit` of a URL without a login, which its job fetches."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if [self.files, self.archive, self.git].count(None) != 2:
            raise ValueError("give exactly one of `files`, `archive` and `git`")
        if self.revision is not None and self.git is None:
            raise ValueError("a `revision` belongs to a repository; add `git`, or remove it")
        return self


class Revision(SourceRequest):
    """All the files of one commit. A repository tells its own `commit` and `day`."""

    commit: CommitId | None = None
    """For the report. By default, the digest of the files."""
    day: date | None = None
    """Open versions are resolved as of it. By default, today."""


class ReviewRequest(ReviewSettings):
    base: Revision
    head: Revision | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.head) == bool(self.upgrade):
            raise ValueError("give exactly one of `head` and `upgrade`")
        return self


class JobRequest(Model):
    """One job. A field that is left out, or null, is the campaign's."""

    kind: Kind | None = None
    """By default, a search. The `compare` jobs of a campaign are the contracts of one comparison."""
    name: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    """In place of the contract's name."""
    contract: dict[str, Any] | None = None
    """The contract as an object, as `reproof schema` describes it."""
    contract_text: str | None = None
    """Or the text of its file."""
    contract_format: Literal["toml", "yaml", "json"] | None = None
    """The format of `contract_text`. By default, TOML."""
    contract_path: Place | None = None
    """Or the path of its file within the source."""
    plan_text: str | None = None
    """Of `reproduce`: the text of the plan's file. It is never an object, in which 81.0 would become 81."""
    plan_format: Literal["toml", "yaml", "json"] | None = None
    """The format of `plan_text`. By default, YAML."""
    plan_path: Place | None = None
    """Or the path of its file within the source."""
    claims: Annotated[list[Word], Field(min_length=1, max_length=5000)] | None = None
    """Run only what these claims of the plan need."""
    elsewhere: Place | None = None
    """The path, within the source, of a file that describes the plan's runs as computed elsewhere. None is run."""
    paper: Place | None = None
    """Of `repo-audit`: the path, within the source, of the paper's PDF."""
    source: SourceRequest | None = None
    folder: Place | None = None
    """Where in the source the contract's paths start. By default, beside `contract_path`, or at the top."""
    seed: Annotated[int, Field(ge=0, le=2**63 - 1, strict=True)] | None = None
    strategy: Word | None = None
    evaluations: Annotated[int, Field(ge=2, le=limits.MAX_AMOUNT, strict=True)] | None = None
    """In place of the contract's budget."""
    seconds: Annotated[float, Field(gt=0, le=10**9, strict=True)] | None = None
    """In place of the contract's time limit. In a comparison, this and `evaluations` are for each trial."""
    workers: Annotated[int, Field(ge=1, le=1024, strict=True)] | None = None
    """The most pairs of environments that the search uses at once. By default, one."""
    exhaust: Annotated[bool, Field(strict=True)] | None = None
    """Spend the whole budget and group the witnesses."""
    refresh: Annotated[bool, Field(strict=True)] | None = None
    """Of a build: resolve unpinned packages again."""
    bundle: Digest | None = None
    """To replay, investigate or verify against: a search's `evidence`, or the digest that POST /v1/evidence gave."""
    review: ReviewRequest | None = None
    """Of `review`: its two commits and its options."""
    questions: Questions | None = None
    """Of `investigate`: its hypotheses, its reference and its budget."""
    patch: Annotated[str, Field(max_length=MAX_PATCH_BYTES)] | None = None
    """Of `verify`: the text of a unified diff."""


class CampaignRequest(JobRequest):
    """With `jobs`, the fields of a job that are given here apply to each. Without, they are the only job."""

    jobs: Annotated[list[JobRequest], Field(min_length=1)] | None = None
    strategies: Annotated[list[Word], Field(max_length=100)] | None = None
    """Of a comparison. By default, mixed and uniform."""
    trials: Annotated[int, Field(ge=1, strict=True)] | None = None
    """Of a comparison, for each contract and strategy. By default, 20."""
    labels: Annotated[dict[Identifier, Word], Field(max_length=limits.MAX_LABELS)] = Field(default_factory=dict)
    priority: Annotated[int, Field(ge=-limits.MAX_PRIORITY, le=limits.MAX_PRIORITY, strict=True)] = 0
    """Within the project, higher goes first."""
    cap: Limit | None = None
    """The most that the campaign may spend. It is reserved in place of the worst case."""
