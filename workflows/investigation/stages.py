"""An investigation from end to end. A stage that cannot finish says so, and leaves the others standing."""

from collections.abc import Callable
from typing import Any

from packaging.utils import canonicalize_name

from reproof.core.documents import suggest
from reproof.core.errors import InputError, Outage, StageError
from reproof.core.protocols import Lab
from reproof.core.text import counted
from reproof.workflows.bench import Bench, Effort
from reproof.workflows.investigation import surroundings
from reproof.workflows.investigation.blame import blame
from reproof.workflows.investigation.changes import changes_between
from reproof.workflows.investigation.checkpoints import checkpoints
from reproof.workflows.investigation.inquiries import Inquiry
from reproof.workflows.investigation.interventions import intervene
from reproof.workflows.investigation.mixtures import Mixer
from reproof.workflows.investigation.probes import brief
from reproof.workflows.investigation.questions import Questions
from reproof.workflows.investigation.references import consult
from reproof.workflows.investigation.results import (
    Blame,
    Checkpoints,
    Holdouts,
    Interventions,
    Investigation,
    Reference,
    Stage,
    Surroundings,
)
from reproof.workflows.repairs import holdouts
from reproof.workflows.subjects import Subject

# Probes, traces and experiments each call the witness a few times. This is far more than they come to.
_WITNESS_EVALUATIONS = 1000
_KINDS: dict[str, type[Stage]] = {
    "checkpoints": Checkpoints,
    "reference": Reference,
    "blame": Blame,
    "interventions": Interventions,
    "surroundings": Surroundings,
    "holdouts": Holdouts,
}
_NOT_YET = "It has not run."


def budget(subject: Subject, questions: Questions) -> Effort:
    evaluations = _WITNESS_EVALUATIONS + surroundings.MAX_EVALUATIONS + holdouts.drawing_cost(subject.search.contract)
    return Effort(evaluations=evaluations, seconds=questions.seconds, builds=questions.builds)


def checked(subject: Subject, questions: Questions) -> Questions:
    """The same questions, with packages named as locks name them. Raises InputError if one does not fit the bundle."""
    if questions.witness > len(subject.findings):
        raise InputError(f"witness: the bundle holds {counted(len(subject.findings), 'finding')}; choose one of those")
    names = [change.name for change in changes_between(subject.search.contract, subject.locks)]
    held = [name if name in names else canonicalize_name(name) for name in questions.hold]
    for name in (name for name in held if name not in names):
        raise InputError(f"hold: {name} does not differ between the two environments; {suggest(name, names)}")
    return questions.model_copy(update={"hold": tuple(dict.fromkeys(held))})


def investigate(
    subject: Subject,
    questions: Questions,
    lab: Lab,
    vault: holdouts.Vault,
    saved: Investigation | None = None,
    begin: Callable[[str, Investigation], None] = lambda stage, so_far: None,
) -> Investigation:
    """`begin` is called before each stage. What it was last given can be passed as `saved`, to go on from there."""
    bench = Bench(lab, budget(subject, questions), subject.locks.values(), saved.spent if saved else None)
    mixer, seen = Mixer(subject, lab), subject.findings[questions.witness - 1]
    done: dict[str, Any] = {
        n: stage for n, stage in (saved.stages if saved else {}).items() if stage.summary != _NOT_YET
    }
    if questions.only_asked:
        skipped = _KINDS.keys() - {"interventions"}
        done |= {name: _KINDS[name](status="skipped", summary="Only experiments were asked for.") for name in skipped}

    def result(inquiry: Inquiry, obstacle: str | None = None) -> Investigation:
        stages: dict[str, Any] = {n: kind(status="incomplete", summary=_NOT_YET) for n, kind in _KINDS.items()}
        stages |= done
        return Investigation(
            name=subject.result.name,
            digest=subject.digest,
            verdict=subject.result.verdict,
            rule=subject.result.rule,
            witness=subject.case(seen.row, inquiry.old, inquiry.new),
            recurred=not obstacle,
            summary=obstacle or _summary(stages) or stages["interventions"].summary,
            changes=tuple(mixer.changes.values()),
            spent=bench.spent,
            reserved=bench.budget,
            **stages,
        )

    recorded = Inquiry(subject, bench, seen.row, seen.old, seen.new)
    inquiry = Inquiry(subject, bench, seen.row, *recorded.run(*subject.setups()))
    if not recorded.recurs(inquiry.old, inquiry.new):
        return result(recorded, "The change does not recur here, so nothing was examined; `reproof replay` says more.")
    work: dict[str, Callable[[], Stage]] = {
        "checkpoints": lambda: checkpoints(inquiry, questions.checkpoints),
        "reference": lambda: consult(inquiry, mixer, questions.reference),
        "blame": lambda: blame(inquiry, mixer),
        "interventions": lambda: intervene(inquiry, mixer, questions, done["blame"], done["checkpoints"]),
        "surroundings": lambda: surroundings.survey(inquiry),
        "holdouts": lambda: _holdouts(subject, bench, vault),
    }
    for name in (name for name in work if name not in done):
        begin(name, result(inquiry))
        # No stage may take the time of all those after it.
        bench.share(1 if name == "holdouts" else 0.75 if name == "blame" else 0.5)
        try:
            done[name] = work[name]()
        except Outage:
            raise
        except StageError as error:
            done[name] = _KINDS[name](status="incomplete", summary=f"It could not finish: {brief(error.cause)}.")
    return result(inquiry)


def _holdouts(subject: Subject, bench: Bench, vault: holdouts.Vault) -> Holdouts:
    frozen = holdouts.frozen(subject, bench, vault)
    summary = f"{counted(len(frozen.rows), 'input')} from a secret seed, frozen for verifying a repair."
    summary += f" {frozen.strength}"
    return Holdouts(summary=summary, digest=frozen.digest, count=len(frozen.rows))


def _summary(stages: dict[str, Any]) -> str:
    found = [stages[name].summary for name in ("blame", "checkpoints") if stages[name].status == "done"]
    for each in (each for each in stages["interventions"].experiments if not each.asked):
        action = each.description[0].upper() + each.description[1:]
        if each.kind == "hold" and each.gone is False:
            found.append(f"{action}, and the change stays, so other changes give it too.")
        elif each.kind == "substitute" and each.gone:
            found.append(f"{action}, and the change goes away.")
    unfinished = [name for name, stage in stages.items() if stage.status == "incomplete"]
    return " ".join(found + [f"Not finished: {', '.join(unfinished)}."] * bool(unfinished))
