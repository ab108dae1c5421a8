"""The kinds of job, as they lie in the ledger, and the most that each can cost."""

from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import Field, TypeAdapter, model_validator

from reproof.cluster.demands import Needs
from reproof.cluster.investigations.jobs import InvestigateJob, VerifyJob
from reproof.cluster.ledger import Cost, Job
from reproof.cluster.ledger.limits import MAX_AMOUNT
from reproof.cluster.repo_audits.jobs import RepoAuditJob
from reproof.cluster.reproductions.jobs import PaperJob
from reproof.cluster.reviews.jobs import ReviewJob
from reproof.cluster.rooms import BUILD, DESK, WORKER
from reproof.core.digests import digest_bytes
from reproof.core.models import Model
from reproof.core.programs import Digest, InnerPath
from reproof.search.confirmation import Confirmer
from reproof.search.contracts.model import Contract
from reproof.search.contracts.resources import WorkerResources
from reproof.search.searches import Options
from reproof.search.tallies import MAX_BREAK_KINDS, MAX_WITNESS_KINDS
from reproof.search.trials.designs import Block

MAX_WORKERS = 1024
CONCLUSION_SECONDS = 60
"""The least time that is reserved for confirming and reducing. A search with a longer limit reserves that again."""


class Tree(Model):
    """The files that were submitted with a job."""

    files: dict[InnerPath, str] | None = None
    """Small texts, which travel in the job itself."""
    archive: Digest | None = None
    """A ZIP archive in the project's part of the store."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.files is None) == (self.archive is None):
            raise ValueError("give either files or an archive")
        return self


def worker_time(resources: WorkerResources, seconds: float) -> Cost:
    """What it costs to hold one worker so long: both sides' CPUs and GPUs, whether they are busy or not."""
    return Needs.of(resources).cost(seconds)


def conclusion_cost(contract: Contract, witness_kinds: int, break_kinds: int) -> Cost:
    """The allowance for confirming and reducing so many kinds of finding, and for the control."""
    budget = contract.budget
    evaluations = Confirmer.allowance(budget.repeats, witness_kinds, break_kinds)
    evaluations += budget.reduction if witness_kinds or break_kinds else 0
    return Cost(evaluations) + worker_time(contract.resources, max(CONCLUSION_SECONDS, budget.seconds))


class ContractJob(Model):
    contract: Contract
    tree: Tree | None = None
    """None for a local run, whose own process has the contract's folder."""
    folder: InnerPath = "."
    """Where in the tree the contract's paths start."""

    @property
    def name(self) -> str:
        return self.contract.name

    @property
    def affinity(self) -> str:
        return digest_bytes(self.contract.environments.model_dump_json().encode())[:16]

    @property
    def shape(self) -> str:
        return f"{WORKER}/{Needs.of(self.contract.resources).shape}"


class SearchJob(ContractJob):
    kind: Literal["search"] = "search"
    options: Options = Field(default_factory=Options)
    workers: Annotated[int, Field(ge=1, le=MAX_WORKERS)] = 1
    """The most that it uses at once."""

    def worst_case(self) -> Cost:
        budget, kinds = self.contract.budget, MAX_WITNESS_KINDS if self.options.exhaust else 1
        searching = Cost(budget.evaluations) + worker_time(self.contract.resources, budget.seconds * self.workers)
        return searching + conclusion_cost(self.contract, kinds, MAX_BREAK_KINDS)


class BuildJob(ContractJob):
    kind: Literal["build"] = "build"
    refresh: bool = False

    @property
    def shape(self) -> str:
        return BUILD

    def worst_case(self) -> Cost:
        return Cost()


class TrialsJob(ContractJob):
    """Its contract has the budget of one trial."""

    kind: Literal["trials"] = "trials"
    block: Block
    workers: Annotated[int, Field(ge=1, le=MAX_WORKERS)] = 1

    def trial_cost(self) -> Cost:
        searching = Cost(self.block.budget) + worker_time(self.contract.resources, self.block.seconds)
        return searching + conclusion_cost(self.contract, 1, MAX_BREAK_KINDS)

    def worst_case(self) -> Cost:
        return Cost(*(self.block.size * amount for amount in self.trial_cost()))


class ComparisonJob(Model):
    kind: Literal["comparison"] = "comparison"
    name: str = "comparison"
    affinity: str = ""
    shape: str = DESK
    blocks: tuple[Block, ...]
    """Those of the jobs that it waits for, in their order."""

    def worst_case(self) -> Cost:
        return Cost()


class ReplayJob(Model):
    kind: Literal["replay"] = "replay"
    name: str
    bundle: Digest
    """Its key in the project's part of the store."""
    worst: tuple[int, int, int]
    shape: str = WORKER

    @classmethod
    def of(cls, bundle: str, contract: Contract, observations: int) -> Self:
        """A replay costs no more than confirming each observation that is not a control."""
        worst = conclusion_cost(contract, -(-observations // 3), 0)
        return cls(name=contract.name, bundle=bundle, worst=(worst.evaluations, worst.cpu_ms, worst.gpu_ms))

    @property
    def affinity(self) -> str:
        return ""

    def worst_case(self) -> Cost:
        return Cost(*self.worst)


JobSpec = (
    SearchJob
    | BuildJob
    | ReplayJob
    | InvestigateJob
    | VerifyJob
    | TrialsJob
    | ComparisonJob
    | PaperJob
    | RepoAuditJob
    | ReviewJob
)
_SPECS: TypeAdapter[JobSpec] = TypeAdapter(
    Annotated[JobSpec, Field(discriminator="kind")], config={"defer_build": True}
)


def to_ledger(spec: JobSpec, after: Iterable[int] = (), always: bool = False) -> Job:
    # A limit that stands for "none", such as 1e15 seconds, must not overflow the ledger's sums.
    worst = spec.worst_case().at_most(Cost(*[MAX_AMOUNT // 100] * 3))
    return Job(
        spec.kind, spec.name, spec.model_dump_json(), worst, spec.affinity, tuple(after), always, shape=spec.shape
    )


def from_ledger(job: Job) -> JobSpec:
    return _SPECS.validate_json(job.spec)
