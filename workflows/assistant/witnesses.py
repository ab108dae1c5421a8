"""Explain a witness. The model's hypotheses and repairs are run by the investigation's own checks."""

import json
import re
from typing import Annotated, Any, Literal, Protocol

from pydantic import Field

from reproof.core.blobs import Blobs
from reproof.core.errors import InputError, StageError
from reproof.core.protocols import SIDES
from reproof.workflows.assistant.discretion import Aliases
from reproof.workflows.assistant.files import Edits, Files
from reproof.workflows.assistant.journals import Answer, Brief, Journal, Name, Refusal, Tool, Words
from reproof.workflows.assistant.notes import Proposal, Status
from reproof.workflows.assistant.requests import NoteRequest
from reproof.workflows.investigation import stages
from reproof.workflows.investigation.questions import Questions
from reproof.workflows.investigation.results import Change, Checkpoint, Investigation
from reproof.workflows.repairs.patches import Patcher
from reproof.workflows.repairs.results import Verification
from reproof.workflows.sharing import share_checkpoint, share_investigation
from reproof.workflows.subjects import Subject

# Each is a campaign. The limit on repairs also bounds what their verdicts can tell of the holdouts.
MAX_EXPERIMENTS, MAX_REPAIRS = 6, 3
# These choose between numerical routines. Others, such as LD_PRELOAD or PYTHONWARNINGS, can make a process run code.
Variable = Literal[
    "NPY_DISABLE_CPU_FEATURES",
    "NPY_PROMOTION_STATE",
    "OPENBLAS_CORETYPE",
    "MKL_CBWR",
    "MKL_ENABLE_INSTRUCTIONS",
    "ATEN_CPU_CAPABILITY",
    "TF_ENABLE_ONEDNN_OPTS",
    "JAX_ENABLE_X64",
    "PANDAS_COPY_ON_WRITE",
]
_INSTRUCTIONS = """\
One input, the witness, gives another outcome in a new environment than in an old one. The material is what an
investigation measured. Test your hypotheses about the cause with the tools, giving each a reason. Then explain what
changed and why it moves the outcome, and say which hypotheses were rejected. Neither side is known to be right.
"""
_REPAIR = "Also propose a small repair, with which the new environment gives the old results on all inputs.\n"
_EFFECTS: dict[bool | None, tuple[Status, str]] = {
    True: ("supported", "It was run beside a control, and the change goes away."),
    False: ("rejected", "It was run beside a control, and the change stays."),
    None: ("undecided", "The experiment could not tell"),
}


class Checks(Protocol):
    """Each call is a campaign on the note's bundle. It raises InputError, or StageError if it has no result."""

    def investigate(self, questions: Questions) -> Investigation: ...

    def verify(self, patch: str) -> Verification:
        """The patched code runs in isolation, or not at all."""


def brief(request: NoteRequest, subject: Subject, blobs: Blobs, checks: Checks, journal: Journal) -> Brief:
    questions = checked(request, subject)
    with journal.step("investigate"):
        found = request.investigation or checks.investigate(questions)
        journal.report(found.summary)
    if not found.recurred:
        raise StageError("assistant", "the change does not recur here, so there is nothing to explain")
    aliases = Aliases(withhold=not request.send_source, question=request.question)
    files = Files(Patcher(subject, blobs).python_files() if request.send_source else {})
    tools = _Tools(found, questions, checks, files, aliases, journal)
    offered: list[Tool] = [tools.hold_back, tools.use_old_value, tools.set_variable, tools.use_threads]
    material = _numbers(found) | {"can_be_held_back": list(tools.changes)}
    variables = [value for side in SIDES for value in subject.search.program(side).variables.values()]
    if not request.send_source:
        notices = ["No repair was asked for, since the model was not sent the source."]
        return Brief(_INSTRUCTIONS, material, offered, aliases, variables, lambda: notices)
    material |= _source(found, subject, files)
    offered += [*files.tools, tools.repair]
    return Brief(_INSTRUCTIONS + _REPAIR, material, offered, aliases, variables)


def checked(request: NoteRequest, subject: Subject) -> Questions:
    """Raises InputError if the request does not fit its bundle."""
    if not request.investigation:
        return stages.checked(subject, Questions(witness=request.witness or 1))
    inputs = [json.dumps(subject.case(seen.row, seen.old, seen.new).input) for seen in subject.findings]
    wanted = json.dumps(request.investigation.witness.input)
    if wanted not in inputs or request.witness not in (None, number := inputs.index(wanted) + 1):
        raise InputError("investigation: it is of another of the bundle's findings; leave out one of the two")
    return Questions(witness=number)


def _numbers(found: Investigation) -> dict[str, Any]:
    """The shared report, which is built from an allow-list, and a few numbers that it leaves out."""
    shared, witness = share_investigation(found, inputs=False, public=()), found.witness
    material = shared.model_dump(exclude={"format", "notice", "replayable", "digest", "checkpoint"}, exclude_none=True)
    return material | {
        "distance_above_threshold": {"old": witness.old_margin, "new": witness.new_margin},
        "difference_in_ulps": witness.difference and witness.difference.ulps,
        "steps": [{"step": row.step, **share_checkpoint(row).model_dump()} for row in found.checkpoints.table],
    }


def _source(found: Investigation, subject: Subject, files: Files) -> dict[str, Any]:
    def step(row: Checkpoint) -> dict[str, Any]:
        """A step may be a secret's literal, or have one as its value, with nothing beside it to show that."""
        fields = {"step", "file", "line", "differs"}
        fields |= {"expression"} if row.file in files and row.expression in files.text(row.file) else set()
        numeric = row.old and row.old.dtype.startswith(("float", "int", "uint", "bool", "complex"))
        return row.model_dump(include=fields | {"old", "new"} if row.differs or numeric else fields)

    witness, first = found.witness.model_dump(exclude_none=True), found.checkpoints.first
    return {
        "summary": found.summary,
        "rule": found.rule,
        "witness": {name: value if len(text := str(value)) < 2000 else text[:2000] for name, value in witness.items()},
        "steps": list(map(step, found.checkpoints.table)),
        "target": subject.search.contract.target,
        "repair_rules": subject.search.contract.repair.model_dump(include={"files", "max_bytes"}),
        "files": files.list_files().told,
        "file": files.read_file(first.file, max(1, first.line - 60)).told if first and first.file in files else None,
    }


class _Tools:
    def __init__(
        self,
        found: Investigation,
        questions: Questions,
        checks: Checks,
        files: Files,
        aliases: Aliases,
        journal: Journal,
    ) -> None:
        self._questions, self._checks, self._files = questions, checks, files
        self._aliases, self._journal = aliases, journal
        self._steps = {row.step: row for row in found.checkpoints.table}
        self._tried: dict[str, set[str]] = {"experiments": set(), "repairs": set()}
        self.changes = {self._name(change): change.name for change in found.changes}

    def _name(self, change: Change) -> str:
        public = change.public and re.fullmatch(r"[\w.-]+", change.name)
        return change.name if public else self._aliases.of(change.name)

    def hold_back(self, change: Name, reason: Words) -> Answer:
        """Run the new side with one of `can_be_held_back` as it is on the old side."""
        if change not in self.changes:
            raise Refusal("name one of `can_be_held_back`")
        return self._experiment(f"hold {self.changes[change]} back", reason, hold=(self.changes[change],))

    def use_old_value(self, step: int, reason: Words) -> Answer:
        """Run the new side with the old side's value for the statement that one of `steps` is part of."""
        if step not in self._steps:
            raise Refusal("give the number of one of `steps`")
        place = f"{self._steps[step].file}:{self._steps[step].line}"
        return self._experiment(f"use the old value of {place}", reason, substitute=(place,))

    def set_variable(
        self, name: Variable, value: Annotated[str, Field(pattern=r"^[A-Za-z0-9_, ]{1,200}$")], reason: Words
    ) -> Answer:
        """Run both sides with this environment variable."""
        return self._experiment(f"set {name}={value} on both sides", reason, variables={name: value})

    def use_threads(self, count: Annotated[int, Field(ge=1, le=16)], reason: Words) -> Answer:
        """Run both sides with so many BLAS and OpenMP threads."""
        return self._experiment(f"use a thread count of {count} on both sides", reason, threads=count)

    def _admit(self, kind: str, most: int, trial: str) -> None:
        if trial in self._tried[kind]:
            raise Refusal("that has been tried")
        if len(self._tried[kind]) >= most:
            raise Refusal(f"all {most} {kind} are used")
        self._tried[kind].add(trial)

    def _experiment(self, title: str, reason: str, **asked: Any) -> Answer:
        self._admit("experiments", MAX_EXPERIMENTS, title)
        try:
            found = self._checks.investigate(self._questions.model_copy(update={**asked, "only_asked": True}))
            experiment = next(iter(found.interventions.experiments), None)
            gone, cause = (experiment.gone, experiment.cause) if experiment else (None, found.summary)
        except (InputError, StageError) as error:
            gone, cause = None, str(error)
        status, effect = _EFFECTS[gone]
        check = f"{effect}: {cause}" if cause else effect
        text = self._aliases.restored(reason)
        self._journal.propose(Proposal(kind="intervention", status=status, title=title, check=check, text=text))
        return Answer(status, {"hypothesis": status, "because": effect})

    def repair(self, edits: Edits, reason: Words) -> Answer:
        """Check a repair: the edited code in the new environment must give the original's results in the old one."""
        self._admit("repairs", MAX_REPAIRS, patch := self._files.diff(edits))
        status: Status = "undecided"
        try:
            result = self._checks.verify(patch)
            status = "supported" if result.verdict == "accepted" else "rejected" if result.exit_status == 1 else status
            check, because = result.summary, _feedback(result)
        except (InputError, StageError) as error:
            check, because = f"It was not checked: {error}", "it could not be checked"
        title = f"change {', '.join(dict.fromkeys(edit.path for edit in edits))}"
        self._journal.propose(
            Proposal(kind="repair", status=status, title=title, check=check, text=reason, patch=patch)
        )
        return Answer(f"{status}: {because}", {"repair": status, "because": because})


def _feedback(result: Verification) -> str:
    """Fixed words alone. Patched code meets the holdouts, and could carry one out in a value, an error or a count."""
    failed = next((check for check in result.checks if check.status == "failed"), None)
    if failed is None:
        return "it passed every check" if result.verdict == "accepted" else "a check could not finish"
    if failed.name == "rules":
        return failed.summary  # No patched code has run.
    return "the witness still differs" if failed.name == "witnesses" else "it changes the result on other inputs"
