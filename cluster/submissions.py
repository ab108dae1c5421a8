"""From what a submitter sent to what the ledger takes: every job checked, or none accepted."""

import json
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

from reproof.cluster.archives import inner_name, normal_texts
from reproof.cluster.bundles import Bundle
from reproof.cluster.campaign_requests import CampaignRequest, JobRequest, SourceRequest
from reproof.cluster.comparisons.graphs import gathering_job, trials_jobs
from reproof.cluster.faults import MAX_FAULTS, Fault, Invalid, within
from reproof.cluster.investigations.intake import investigate_job, subject_of, verify_job
from reproof.cluster.jobs import BuildJob, JobSpec, ReplayJob, SearchJob, Tree, TrialsJob, to_ledger
from reproof.cluster.ledger import Allowance, Job, NotFound, Submission, limits
from reproof.cluster.profiles import Demands, ProfileBuilder
from reproof.cluster.repo_audits.jobs import RepoAuditJob
from reproof.cluster.repositories import public_url
from reproof.cluster.reproductions.campaigns import campaign_jobs
from reproof.cluster.reproductions.intake import add_to_profile, admit
from reproof.cluster.reviews.intake import review_job
from reproof.cluster.settings import Settings, TooLarge
from reproof.cluster.stores import Store
from reproof.cluster.trees import Trees, check, temporary_root
from reproof.cluster.uploads import Uploads
from reproof.core.digests import digest_bytes, digest_json
from reproof.core.documents import MAX_BYTES, Problem, parse_document, read_document, refuse, validate
from reproof.core.errors import InputError
from reproof.search.contracts.loading import contract_of
from reproof.search.contracts.model import Budget, Contract
from reproof.search.searches import Options
from reproof.search.tallies import MAX_BREAK_KINDS, MAX_CONTROLS, MAX_WITNESS_KINDS
from reproof.search.trials.designs import Block, Design
from reproof.workflows.investigation.questions import Questions

T = TypeVar("T")

MAX_COMMITS = 32
# A search records at most two findings of a kind. A replay's time grows with their number, but not its reservation.
MAX_OBSERVATIONS = 2 * (MAX_WITNESS_KINDS + MAX_BREAK_KINDS) + MAX_CONTROLS
# Source up to this arbitrary size that serves one job travels in that job, and needs no disk.
_INLINE_CHARACTERS = 16_384

_FORMS = ("contract", "contract_text", "contract_path")
_OF_A_CONTRACT = {*_FORMS, "contract_format", "source", "folder"}
_OF_A_PLAN = {"plan_text", "plan_format", "plan_path"}
_APPLYING = {
    "search": {"kind", "name", *_OF_A_CONTRACT, *Options.model_fields, "evaluations", "seconds", "workers"},
    "build": {"kind", "name", *_OF_A_CONTRACT, *_OF_A_PLAN, "refresh"},
    "replay": {"kind", "name", "bundle"},
    "investigate": {"kind", "name", "bundle", "questions"},
    "verify": {"kind", "name", "bundle", "patch", "seconds"},
    "compare": {"kind", "name", *_OF_A_CONTRACT, "seed", "evaluations", "seconds", "workers"},
    "reproduce": {"kind", *_OF_A_PLAN, "source", "folder", "claims", "elsewhere"},
    "review": {"kind", "name", "review"},
    "repo-audit": {"kind", "name", "source", "paper"},
}
_JOB_FIELDS = frozenset(JobRequest.model_fields)
_NO_SOURCE = SourceRequest(files={})


@dataclass(frozen=True, slots=True)
class Draft:
    """A request that is parsed, but not checked. A line that could not be parsed stands as its error."""

    campaign: object
    """Without its `jobs`."""
    jobs: Sequence[object] | None = None
    lines: Sequence[int] = ()


@dataclass(frozen=True, slots=True)
class _Source:
    tree: Tree
    origin: str


@dataclass(frozen=True, slots=True)
class _Checked:
    contract: Contract
    demands: Demands


@dataclass(frozen=True, slots=True)
class Intake:
    uploads: Uploads
    trees: Trees
    settings: Settings
    store: Store

    def prepare(self, project: str, draft: Draft) -> Submission:
        """Raises `Invalid` with the faults of every job, or `TooLarge`. Source is put into the store on the way."""
        return _Preparation(self, project).submission(draft)


def _given(request: JobRequest) -> dict[str, Any]:
    names = request.model_fields_set & _JOB_FIELDS
    return {name: value for name in names if (value := getattr(request, name)) is not None}


def _fault(name: str, message: str) -> Invalid:
    return Invalid([Fault(name, message)])


def _queued(spec: JobSpec) -> Job:
    if len((job := to_ledger(spec)).spec) > limits.MAX_DOCUMENT:
        raise _fault("contract", f"it is longer than {limits.MAX_DOCUMENT:,} characters; move bulk into data files")
    return job


def _asked(own: dict[str, Any], shared: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """A job's kind, and its fields with those that it inherits."""
    if not own.keys().isdisjoint(_FORMS):
        shared = {name: value for name, value in shared.items() if name not in _FORMS}
    asked = shared | own
    kind = asked.get("kind", "search")
    if strays := own.keys() - _APPLYING[kind]:
        raise Invalid(Fault(name, f"a {kind} has no such field; remove it, or set `kind`") for name in sorted(strays))
    return kind, asked


class _Preparation:
    """Whatever jobs share is worked out once, so the cost follows the request's size."""

    def __init__(self, intake: Intake, project: str) -> None:
        self._intake, self._project = intake, project
        self._outcomes: dict[Hashable, Any] = {}
        self._digests: dict[int, tuple[object, str]] = {}
        self._faults: dict[Fault, None] = {}
        self._users: Counter[str] = Counter()
        self._profile = ProfileBuilder()
        self._commits = 0
        self._design: dict[str, Any] = {}
        self._compared: list[str] = []
        self._subjects: list[str] = []

    def submission(self, draft: Draft) -> Submission:
        if draft.jobs is not None and len(draft.jobs) > (most := self._intake.settings.max_jobs):
            raise TooLarge(f"there are more than {most:,} jobs; submit them as several campaigns")
        with within(""):
            campaign = validate(CampaignRequest, draft.campaign, "")
        shared = _given(campaign)
        owns = {0: shared} if draft.jobs is None else self._requests(draft)
        self._users.update(self._digest(own.get("source", campaign.source or _NO_SOURCE)) for own in owns.values())
        self._take_design(campaign, any((shared | own).get("kind") == "compare" for own in owns.values()))

        jobs: list[Job] = []
        blocks: dict[int, Block] = {}
        length = 0
        for index, own in owns.items():
            if len(self._faults) >= MAX_FAULTS:
                break
            try:
                kind, asked = _asked(own, shared)
                is_paper = kind == "reproduce" or (kind == "build" and not asked.keys().isdisjoint(_OF_A_PLAN))
                specs = () if is_paper else self._specs(kind, asked)
                added = self._paper_jobs(asked, len(jobs)) if is_paper else list(map(_queued, specs))
            except Invalid as invalid:
                for fault in invalid.faults:
                    # A fault in what the jobs share is told once.
                    about = fault.field.partition(".")[0]
                    causes = _OF_A_CONTRACT if about.startswith("contract") else {about}
                    inherited = draft.jobs is None or (causes & shared.keys() and not causes & own.keys())
                    self._note(fault, draft, None if inherited else index)
            else:
                blocks |= {at: spec.block for at, spec in enumerate(specs, len(jobs)) if isinstance(spec, TrialsJob)}
                jobs += added
                if len(jobs) > (most := self._intake.settings.max_jobs):
                    raise TooLarge(f"this makes more than {most:,} jobs; submit them as several campaigns")
                if (length := length + sum(len(job.spec) for job in added)) > limits.MAX_SPECS:
                    raise TooLarge(f"the jobs' contracts add up to over {limits.MAX_SPECS:,} characters; submit fewer")
        if self._faults:
            raise Invalid(sorted(self._faults, key=lambda fault: -1 if fault.job is None else fault.job)[:MAX_FAULTS])
        jobs += [gathering_job(blocks)] if blocks else []
        cap = campaign.cap.allowance() if campaign.cap else Allowance()
        profile = self._profile.profile()
        subjects = tuple(self._subjects)
        return Submission(jobs, campaign.labels, campaign.priority, cap, profile=profile, subjects=subjects)

    def _take_design(self, campaign: CampaignRequest, compares: bool) -> None:
        self._design = campaign.model_dump(include={"strategies", "trials"}, exclude_none=True)
        if self._design and not compares:
            raise _fault(min(self._design), "only a comparison has this field; remove it, or set `kind` to compare")
        if compares:
            if campaign.strategy or campaign.exhaust:
                name = "strategy" if campaign.strategy else "exhaust"
                raise _fault(name, "a comparison has no such field; remove it, and name the `strategies`")
            with within(""):
                validate(Design, self._design, "")

    def _requests(self, draft: Draft) -> dict[int, dict[str, Any]]:
        if not draft.jobs:
            raise _fault("jobs", "there is no job; give at least one")
        requests = {}
        for index, document in enumerate(draft.jobs):
            try:
                with within(""):
                    if isinstance(document, InputError):
                        raise document
                    requests[index] = _given(validate(JobRequest, document, ""))
            except Invalid as invalid:
                for fault in invalid.faults:
                    self._note(fault, draft, index)
                if len(self._faults) >= MAX_FAULTS:
                    break
        return requests

    def _note(self, fault: Fault, draft: Draft, index: int | None) -> None:
        line = draft.lines[index] if draft.lines and index is not None else None
        self._faults[replace(fault, job=index, line=line)] = None

    def _paper_jobs(self, asked: dict[str, Any], first: int) -> list[Job]:
        intake, project, request = self._intake, self._project, asked.get("source", _NO_SOURCE)
        tree = self._once(("source", self._digest(request)), lambda: self._source(request)).tree
        archive = tree.archive or intake.uploads.add_texts(project, tree.files or {})
        root = intake.trees.root(project, Tree(archive=archive))
        add_to_profile(paper := admit(asked, project, archive, root, intake.store, intake.settings), self._profile)
        return campaign_jobs([paper], first)

    def _specs(self, kind: str, asked: dict[str, Any]) -> Sequence[JobSpec]:
        if kind == "review":
            return [self._review(asked)]
        if kind == "repo-audit":
            return [self._repo_audit(asked)]
        return [self._bundle_job(kind, asked)] if "bundle" in _APPLYING[kind] else self._contract_jobs(kind, asked)

    def _review(self, asked: dict[str, Any]) -> JobSpec:
        if (request := asked.get("review")) is None:
            raise _fault("review", "missing; give its `base`, and its `head` or an `upgrade`")
        self._count_commits(sum(bool(each and each.git) for each in (request.base, request.head)))
        return review_job(request, asked.get("name", "review"), self._project, self._intake.uploads, self._profile)

    def _count_commits(self, count: int) -> None:
        self._commits += count
        if self._commits > MAX_COMMITS:
            raise TooLarge(f"the jobs name more than {MAX_COMMITS} commits; submit them as several campaigns")

    def _repo_audit(self, asked: dict[str, Any]) -> RepoAuditJob:
        if (request := asked.get("source")) is None:
            raise _fault("source", "missing; give the repository's `git` URL, an `archive` or its `files`")
        with within("paper"):
            paper = asked.get("paper") and inner_name(asked["paper"])
        with within("source.git"):
            url = request.git and public_url(request.git, request.revision or "HEAD")
        job = RepoAuditJob(name=asked.get("name") or (url or "repository")[: limits.MAX_NAME], paper=paper)
        if url and url == request.git:
            self._profile.include(json.dumps({"audit": url, "revision": request.revision}), (), {})
            return job.model_copy(update={"git": url, "revision": request.revision})
        source = self._once(("source", self._digest(request)), lambda: self._source(request))
        self._profile.include(source.origin, (), {})
        archive = source.tree.archive or self._intake.uploads.add_texts(self._project, source.tree.files or {})
        return job.model_copy(update={"archive": archive, "commit": json.loads(source.origin).get("commit")})

    def _contract_jobs(self, kind: str, asked: dict[str, Any]) -> Sequence[JobSpec]:
        forms = [name for name in _FORMS if name in asked]
        if len(forms) != 1:
            raise _fault("contract", "give exactly one of `contract`, `contract_text` and `contract_path`")
        request = asked.get("source", _NO_SOURCE)
        source = self._once(("source", self._digest(request)), lambda: self._source(request))
        with within("contract_path"):
            path = asked.get("contract_path") and inner_name(asked["contract_path"])
        with within("folder"):
            folder = asked.get("folder") or (str(PurePosixPath(path).parent) if path else ".")
            folder = folder if folder == "." else inner_name(folder)
        form, language = forms[0], asked.get("contract_format", "toml")
        key = (self._digest(request), folder, form, language, self._digest(asked[form]))
        checked = self._once(key, lambda: self._check(form, path or asked[form], language, source.tree, folder))

        contract, changes = checked.contract, {"name": asked["name"]} if "name" in asked else {}
        with within(""):
            if budget := {name: asked[name] for name in ("evaluations", "seconds") if name in asked}:
                changes["budget"] = validate(Budget, contract.budget.model_dump() | budget, "")
            options = validate(Options, {name: asked[name] for name in asked.keys() & Options.model_fields.keys()}, "")
        contract = contract.model_copy(update=changes) if changes else contract
        workers = asked.get("workers", 1)
        if kind == "compare":
            with within(""):
                own = {name: asked[name] for name in asked.keys() & Design.model_fields.keys()}
                (design := validate(Design, self._design | own, "")).check([*self._compared, contract.name])
            self._compared.append(contract.name)
            jobs = trials_jobs(contract, design, workers, source.tree, folder)
            budget_of_a_trial = jobs[0].contract.budget.model_copy(update={"seconds": jobs[0].block.seconds})
            self._profile.add(source.origin, checked.demands, budget_of_a_trial, workers)
            return jobs
        self._profile.add(source.origin, checked.demands, contract.budget, workers)
        if kind == "build":
            return [BuildJob(contract=contract, tree=source.tree, folder=folder, refresh=asked.get("refresh", False))]
        return [SearchJob(contract=contract, tree=source.tree, folder=folder, options=options, workers=workers)]

    def _source(self, request: SourceRequest) -> _Source:
        uploads, project = self._intake.uploads, self._project
        if request.files is not None:
            with within("source.files"):
                files = normal_texts(request.files, self._intake.settings)
            origin = json.dumps({"files": digest_json(files)})
            size = sum(map(len, (*files, *files.values())))
            if not files or (self._users[self._digest(request)] == 1 and size <= _INLINE_CHARACTERS):
                return _Source(Tree(files=files), origin)
            return _Source(Tree(archive=uploads.add_texts(project, files)), origin)
        if request.archive is not None:
            if not uploads.has_source(project, request.archive):
                raise _fault("source.archive", "this project has no such archive; upload it, and give that digest")
            return _Source(Tree(archive=request.archive), json.dumps({"archive": request.archive}))
        self._count_commits(1)
        with within("source.git"):
            archive, url, commit = uploads.add_commit(project, request.git or "", request.revision or "HEAD")
        return _Source(Tree(archive=archive), json.dumps({"git": url, "commit": commit}))

    def _check(self, form: str, written: Any, language: str, tree: Tree, folder: str) -> _Checked:
        with within(form), self._root(tree) as root:
            if form == "contract_path":
                written = _read(root, written)
            elif form == "contract_text":
                if len(written) > MAX_BYTES:
                    raise InputError(f"it is larger than {MAX_BYTES >> 20} MiB; move bulk into data files")
                written = parse_document(written.removeprefix("\ufeff"), language, form)
            contract = contract_of(written, form)
            refuse(form, excesses(contract.budget, self._intake.settings))
            check(contract, root, folder)
        return _Checked(contract, Demands.of(contract))

    def _root(self, tree: Tree) -> AbstractContextManager[Path]:
        if tree.files is not None:
            return temporary_root(tree.files)
        return nullcontext(self._intake.trees.root(self._project, tree))

    def _bundle_job(self, kind: str, asked: dict[str, Any]) -> JobSpec:
        if "bundle" not in asked:
            raise _fault("bundle", "missing; give a job's `evidence`, or upload a bundle and give its digest")
        bundle = self._once(("bundle", asked["bundle"]), lambda: self._bundle(asked["bundle"]))
        job: JobSpec = ReplayJob.of(bundle.digest, bundle.search.contract, len(bundle.observations))
        if kind != "replay":
            with within("bundle"):
                subject_of(bundle)
            job = self._investigation(bundle, asked) if kind == "investigate" else self._verification(bundle, asked)
        return job.model_copy(update={"name": asked.get("name", job.name)})

    def _investigation(self, bundle: Bundle, asked: dict[str, Any]) -> JobSpec:
        with within("questions"):
            job = investigate_job(bundle, asked.get("questions", Questions()))
        # A reference is code, and a variable can name some, so an approval of the bundle alone does not cover them.
        shown = job.questions.model_dump(mode="json", exclude={"builds", "seconds", "witness"}, exclude_defaults=True)
        limits = {"builds": job.questions.builds, "seconds": job.questions.seconds}
        self._profile.include(json.dumps({"investigate": bundle.digest, **shown}), (), limits)
        return job

    def _verification(self, bundle: Bundle, asked: dict[str, Any]) -> JobSpec:
        if "patch" not in asked:
            raise _fault("patch", "missing; give the text of a unified diff")
        with within("patch"):
            job = verify_job(bundle, asked["patch"], asked.get("seconds"))
        self._profile.include(json.dumps({"patch": job.patch}), (), {"seconds": job.seconds or 0})
        return job

    def _bundle(self, digest: str) -> Bundle:
        try:
            with within("bundle"):
                bundle = self._intake.uploads.bundle(self._project, digest)
                refuse("bundle", excesses(bundle.search.contract.budget, self._intake.settings))
        except NotFound as error:
            raise _fault("bundle", str(error)) from None
        if len(bundle.observations) > MAX_OBSERVATIONS:
            raise _fault("bundle", "it holds more observations than a search records; give the one that a search wrote")
        contract = bundle.search.contract
        locks = (
            json.dumps({"python": lock.python, "packages": lock.requirements().splitlines(), "lock": lock.digest})
            for lock in bundle.locks.values()
        )
        demands = replace(Demands.of(contract), environments=tuple(locks))
        self._profile.add(json.dumps({"bundle": digest}), demands, contract.budget, 1)
        self._subjects.append(digest)
        return bundle

    def _once(self, key: Hashable, work: Callable[[], T]) -> T:
        if key not in self._outcomes:
            try:
                self._outcomes[key] = work()
            except Invalid as invalid:
                self._outcomes[key] = invalid
        if isinstance(outcome := self._outcomes[key], Invalid):
            raise Invalid(outcome.faults)
        return outcome  # type: ignore[no-any-return]

    def _digest(self, value: object) -> str:
        """Keys keep their order, since that of a contract's inputs matters. The value is kept so that its id is."""
        if id(value) not in self._digests:
            text = value.model_dump_json() if isinstance(value, SourceRequest) else json.dumps(value)
            self._digests[id(value)] = value, digest_bytes(text.encode())
        return self._digests[id(value)][1]


def excesses(budget: Budget, settings: Settings) -> Iterator[Problem]:
    for name in ("call_seconds", "load_seconds", "repeats", "reduction"):
        if getattr(budget, name) > (most := getattr(settings, f"max_{name}")):
            fix = f"lower it, or ask the administrator to raise REPROOF_MAX_{name.upper()}"
            yield f"budget.{name}", f"this server allows at most {most:,.15g}; {fix}"


def _read(root: Path, name: str) -> object:
    try:
        return read_document(root / name)
    except InputError as error:
        raise InputError(str(error).replace(f"{root}/", "")) from None
