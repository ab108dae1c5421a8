"""The original code in the old environment is the reference for the patched code in the new one."""

import secrets
from collections.abc import Callable, Iterator
from typing import get_args

import numpy as np

from reproof.core.arrays import Bools, Ints
from reproof.core.digests import digest_bytes
from reproof.core.errors import Outage, StageError
from reproof.core.protocols import Lab, Setup
from reproof.core.results import Results, Status
from reproof.core.text import counted
from reproof.search.confirmation import Confirmer
from reproof.search.contracts.model import Contract, KeyTolerance
from reproof.search.coordinator import Ending
from reproof.search.lanes import MAX_BATCH_CELLS
from reproof.search.outcomes.differences import Tolerances
from reproof.search.outcomes.judge import Finding
from reproof.search.searches import Options, Search, SearchSpec
from reproof.search.strategies import DEFAULT
from reproof.search.tallies import MAX_BREAK_KINDS, Observation, failure_kind
from reproof.search.trials.designs import Block
from reproof.search.trials.playing import Player, StrategyFailed
from reproof.search.verdicts import Verdict, conclude
from reproof.workflows.bench import Bench, Effort
from reproof.workflows.repairs import holdouts
from reproof.workflows.repairs.diffs import parse
from reproof.workflows.repairs.patches import Forbidden, Patcher
from reproof.workflows.repairs.results import Check, CheckName, Verification
from reproof.workflows.subjects import Subject

# Beside the fresh search's own limit, so much is reserved for loading, for the holdouts and for confirming. Arbitrary.
_OTHER_SECONDS = 300
_DIFFERING = (Finding.CHANGED, Finding.BROKE)
_FAULTS = {
    "outcome": "the outcome differs",
    "failure": "only one side fails",
    "validity": "the validity rule gives another answer",
    "tie": "the result moves onto the threshold, where the contract does not compare it",
    "error": "the two sides fail in different ways",
    "measurement": "the result moves by more than the tolerance",
}
# A search does not compare these inputs, so a patch could hide a change among them.
_UNCOMPARED = {"validity": Finding.VALIDITY_DIFFERS, "tie": Finding.TIED, "error": Finding.BOTH_FAILED}


def budget(subject: Subject, seconds: float | None) -> Effort:
    contract = subject.search.contract
    # The witnesses and holdouts run twice more if they are not compared.
    listed = holdouts.drawing_cost(contract) + 6 * (holdouts.count(contract) + 2 * len(subject.findings) + 1)
    concluding = Confirmer.allowance(contract.budget.repeats, 1, MAX_BREAK_KINDS) + contract.budget.reduction
    evaluations = listed + contract.budget.evaluations + concluding
    return Effort(evaluations=evaluations, seconds=seconds or 4 * contract.budget.seconds + _OTHER_SECONDS, builds=1)


def tolerance(contract: Contract) -> KeyTolerance:
    repair = contract.repair
    if repair.rtol is None and repair.atol is None:
        return contract.outcome.tolerance
    return KeyTolerance(rtol=repair.rtol or 0.0, atol=repair.atol or 0.0)


def verify(
    subject: Subject,
    patch: str,
    lab: Lab,
    vault: holdouts.Vault,
    seconds: float | None = None,
    begin: Callable[[str], None] = lambda stage: None,
) -> Verification:
    """Raises InputError if the patch is no diff, or does not fit the bundle's source."""
    bench, checks = Bench(lab, budget(subject, seconds), subject.locks.values()), list[Check]()
    verifier = _Verifier(subject, bench, begin)
    try:
        for check in verifier.checks(patch, vault):
            checks.append(check)
    except Outage:
        raise
    except StageError as error:
        checks.append(Check(name=verifier.current, status="incomplete", summary=f"It could not finish: {error.cause}."))
    made = {check.name: check for check in checks}
    failed, unfinished = ([check for check in checks if check.status == each] for each in ("failed", "incomplete"))
    accepted = "The witnesses agree, the holdouts are preserved, and a fresh search found no change."
    limits, keys = tolerance(subject.search.contract), subject.search.contract.outcome.keys
    return Verification(
        name=subject.result.name,
        digest=subject.digest,
        patch=digest_bytes(patch.encode(errors="replace")),
        verdict="rejected" if failed else "incomplete" if unfinished else "accepted",
        summary=" ".join(check.summary for check in failed or unfinished) or accepted,
        checks=tuple(made.get(name) or Check(name=name, status="not_run", summary="") for name in get_args(CheckName)),
        files=tuple(verifier.files),
        holdouts=verifier.digest,
        tolerance=f"rtol = {limits.rtol:g}, atol = {limits.atol:g}" + f"; apart: {', '.join(keys)}" * bool(keys),
        spent=bench.spent,
        reserved=bench.budget,
    )


class _Verifier:
    def __init__(self, subject: Subject, bench: Bench, begin: Callable[[str], None]) -> None:
        self._subject, self._bench, self._begin = subject, bench, begin
        self._search, self._domain = subject.search, subject.search.domain
        self._tolerances = Tolerances(tolerance(self._search.contract), self._search.contract.outcome.keys)
        self.current: CheckName = "witnesses"
        self.digest: str | None = None
        self.files: list[str] = []

    def checks(self, patch: str, vault: holdouts.Vault) -> Iterator[Check]:
        subject, bench = self._subject, self._bench
        self._begin("holdouts")
        rows = np.stack([seen.row for seen in subject.findings])
        # Where the change does not show, a patch that did nothing would pass, and the holdouts would miss it for good.
        if not np.isin(self._unpatched(rows), _DIFFERING).all():
            fix = "if it does in `reproof replay`, the target may need a file or a host that a sandbox hides"
            raise StageError("verify", f"the change does not recur here without the patch; {fix}")
        self.current = "holdouts"
        frozen = holdouts.frozen(subject, bench, vault)
        self.digest, self.current = frozen.digest, "witnesses"
        try:
            patched, self.files = Patcher(subject, bench.lab.blobs).patched(parse(patch))
        except Forbidden as forbidden:
            yield Check(name="rules", status="failed", summary=str(forbidden))
            return
        yield Check(name="rules", status="passed", summary=f"The contract allows it to change {', '.join(self.files)}.")
        self._begin("verify")
        bench.build(patched.lock)
        yield (witnesses := self._compared("witnesses", "recorded input", rows, patched))
        self.current = "holdouts"
        held = self._compared("holdouts", "holdout", frozen.rows, patched)
        yield held.model_copy(update={"summary": f"{held.summary} {frozen.strength}"}) if not held.case else held
        if witnesses.status == held.status == "passed":
            self.current = "search"
            self._begin("search")
            yield self._searched(patched)

    def _unpatched(self, rows: Ints) -> Ints:
        self._bench.load(*self._subject.setups())
        return self._search.judge.judge(rows, *self._bench.run(self._domain, rows)).findings

    def _compared(self, name: CheckName, noun: str, rows: Ints, patched: Setup) -> Check:
        self._bench.load(self._subject.setup("old"), patched)
        faults: dict[str, list[Ints]] = {fault: [] for fault in _FAULTS}
        shown: dict[str, Observation] = {}
        done, compared, size = 0, 0, 16
        while done < len(rows):
            part = rows[done : done + size]
            old, new = self._bench.run(self._domain, part)
            findings = self._search.judge.judge(part, old, new).findings
            for fault, found in self._faults(findings, old, new).items():
                faults[fault].extend(part[found])
                for at in np.flatnonzero(found)[: fault not in shown]:
                    shown[fault] = Observation(part[at], old.take([at]), new.take([at]), name)
            done, compared = done + len(part), compared + int((findings == Finding.SAME).sum())
            size = max(1, MAX_BATCH_CELLS // max(self._domain.width, int(old.sizes.max()), int(new.sizes.max())))
            # Each crash or hang costs a process or the whole time limit, and one decides the matter.
            if faults["failure"] and new.statuses.max() > Status.RAISED:
                break
        for fault in (fault for fault in _UNCOMPARED if faults[fault]):
            seen = self._hidden(fault, np.stack(faults[fault]), patched)
            faults[fault] = [each.row for each in seen]
            shown[fault] = seen[0] if seen else shown[fault]
        if found_faults := {fault: len(where) for fault, where in faults.items() if where}:
            reasons = ", and ".join(f"{_FAULTS[fault]} on {number:,}" for fault, number in found_faults.items())
            first, summary = shown[next(iter(found_faults))], f"Of {counted(done, noun)}, {reasons}."
            sides = first.sides()
            if name == "holdouts":
                # A process that has met the other holdouts could hand them all over in its result.
                self._bench.load(self._subject.setup("old"), patched)
                sides = self._bench.run(self._domain, first.row[None])
                findings = self._search.judge.judge(first.row[None], *sides).findings
                if not any(found[0] for found in self._faults(findings, *sides).values()):
                    summary += " The input below passes when it is run alone, so its result depends on earlier calls."
            return Check(name=name, status="failed", summary=summary, case=self._subject.case(first.row, *sides))
        if not compared and name == "holdouts":
            raise StageError("verify", "none of the holdouts gives a result that can be compared")
        sentences = [f"Outcome and result are preserved on {counted(compared, noun)}."] * bool(compared)
        if done > compared:
            why = "are invalid, tied or fail on both sides" if name == "holdouts" else "now fail as the original does"
            sentences.append(f"{done - compared:,} of {done:,} {why}.")
        return Check(name=name, status="passed", summary=" ".join(sentences))

    def _faults(self, findings: Ints, old: Results, new: Results) -> dict[str, Bools]:
        moved = np.zeros(len(findings), bool)
        returned = np.flatnonzero(np.isin(findings, (Finding.SAME, Finding.TIED, Finding.UNDECIDED)))
        moved[returned] = self._tolerances.compare(old, new, returned).beyond
        kinds = {"outcome": Finding.CHANGED, "failure": Finding.BROKE, **_UNCOMPARED}
        faults = {fault: findings == finding for fault, finding in kinds.items()} | {"measurement": moved}
        for at in map(int, np.flatnonzero(faults["error"])):
            faults["error"][at] = failure_kind(old, at) != failure_kind(new, at)
        return faults

    def _hidden(self, fault: str, rows: Ints, patched: Setup) -> list[Observation]:
        """Of inputs that are not compared, those that were without the patch. The rest are not held against it."""
        if not len(rows := rows[self._unpatched(rows) != _UNCOMPARED[fault]]):
            return []
        self._bench.load(self._subject.setup("old"), patched)
        old, new = self._bench.run(self._domain, rows)
        return [Observation(row, old.take([at]), new.take([at]), "") for at, row in enumerate(rows)]

    def _searched(self, patched: Setup) -> Check:
        """With a seed of its own each time, so that nothing learnt from one rejection helps with the next."""
        subject, bench, contract = self._subject, self._bench, self._search.contract
        examples = (*contract.examples, *(self._domain.values(seen.row) for seen in subject.findings))
        # The patch's constants are where it would tell a witness from its neighbours.
        source, limits = patched.program.source, contract.budget
        spec = SearchSpec.of(contract.model_copy(update={"examples": examples}), source, Options(), bench.lab.blobs)
        search, sizes = Search(spec), {"budget": limits.evaluations, "seconds": limits.seconds, "first": 0, "count": 1}
        block = Block.model_validate({"contract": "", "strategies": [DEFAULT], "seed": secrets.randbits(62), **sizes})
        bench.load(subject.setup("old"), patched)
        try:
            searched = Player(search, bench, block, fresh=True).play(0).searched
        except StrategyFailed as failure:
            raise StageError("search", failure.cause) from None
        tally, conclusion = searched.tally, conclude(search, bench, searched.tally)
        found = [confirmed.observation for confirmed in (*conclusion.witnesses, *conclusion.breaks)]
        words = _FAULTS["outcome" if conclusion.witnesses else "failure"]
        if (unstable := conclusion.unstable) and unstable.side == "new":
            found, words = [unstable.observation], "the patched code does not repeat its own outcome"
        if not found and (seen := tally.uncompared.get(Finding.VALIDITY_DIFFERS)):
            found, words = self._hidden("validity", seen.row[None], patched), _FAULTS["validity"]
        # The search judges outcomes alone, but it keeps the largest difference that it met.
        if not (found or unstable) and (seen := tally.harmless):
            beyond = self._tolerances.compare(*seen.sides(), np.zeros(1, np.int64)).beyond[0]
            found, words = [seen] * bool(beyond), _FAULTS["measurement"]
        if found:
            summary = f"A fresh search found an input on which {words}."
            return Check(
                name="search", status="failed", summary=summary, case=subject.case(found[0].row, *found[0].sides())
            )
        if (verdict := conclusion.verdict(tally)) != Verdict.NO_WITNESS:
            raise StageError("search", f"the fresh search on the patched code is {verdict}")
        if conclusion.unsteady_breaks:
            raise StageError("search", "the fresh search met a time or memory limit on one side, on some tries only")
        # A patch that is slow would otherwise buy itself a shorter search.
        if searched.ending == Ending.SECONDS and tally.evaluations < min(
            subject.result.evaluations, limits.evaluations
        ):
            made = counted(tally.evaluations, "evaluation")
            raise StageError("search", f"time ended the fresh search after {made}, fewer than the first one took")
        summary = (
            f"{counted(tally.evaluations, 'evaluation')} with a new seed found no change. {searched.ending.sentence}"
        )
        return Check(name="search", status="passed", summary=summary)
