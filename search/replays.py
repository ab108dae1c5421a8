"""The observations that a verdict rests on, in a form that can be stored and run again."""

import json
from typing import Any

from reproof.core.models import Model
from reproof.core.protocols import Pair
from reproof.core.results import Results
from reproof.search.cases import describe
from reproof.search.confirmation import Confirmer, Unstable, Unsteady
from reproof.search.outcomes.judge import Finding
from reproof.search.reports import SearchResult, jsonable
from reproof.search.searches import Search
from reproof.search.tallies import Observation, Tally
from reproof.search.verdicts import Conclusion, Verdict

CONTROL, HARMLESS = "control", "harmless"
# What the two recorded results of each role must amount to.
_FINDINGS = {
    "witness": {Finding.CHANGED},
    "break": {Finding.BROKE},
    "unstable": {Finding.SAME, Finding.CHANGED, Finding.BROKE},
    HARMLESS: {Finding.SAME},
    CONTROL: {Finding.SAME, Finding.CHANGED},
}


class StoredResult(Model):
    """One result, bit for bit: the columns of `Results`, in hexadecimal."""

    layouts: tuple[str, ...]
    texts: tuple[str, ...]
    buffers: tuple[str, ...]

    @classmethod
    def of(cls, result: Results) -> "StoredResult":
        return cls(layouts=result.layouts, texts=result.texts, buffers=tuple(b.hex() for b in result.buffers()))

    def load(self) -> Results:
        result = Results.from_buffers(self.layouts, self.texts, list(map(bytes.fromhex, self.buffers)))
        if len(result) != 1:
            raise ValueError("an observation holds one result for each side")
        return result


class StoredObservation(Model):
    role: str
    input: dict[str, Any]
    old: StoredResult
    new: StoredResult

    def load(self, search: Search) -> Observation:
        return Observation(search.domain.row(self.input), self.old.load(), self.new.load(), self.role)


def evidence(tally: Tally, conclusion: Conclusion) -> list[tuple[str, Observation]]:
    """Each observation with its role, the findings first."""
    found = [("witness", confirmed.observation) for confirmed in conclusion.witnesses]
    found += [("break", confirmed.observation) for confirmed in conclusion.breaks]
    if conclusion.unstable:
        found.append(("unstable", conclusion.unstable.observation))
    elif tally.harmless and not found:
        found.append((HARMLESS, tally.harmless))
    return found + [(CONTROL, control) for control in tally.controls]


def store(search: Search, role: str, observation: Observation) -> StoredObservation:
    old, new = map(StoredResult.of, observation.sides())
    return StoredObservation(role=role, input=search.domain.values(observation.row), old=old, new=new)


def supports(search: Search, recorded: list[tuple[str, Observation]], result: SearchResult) -> bool:
    """Whether the result says what the observations show. A replay runs the one and reports the other."""
    findings = [(role, search.judge.judge(seen.row[None], *seen.sides()).findings[0]) for role, seen in recorded]
    if not recorded or any(finding not in _FINDINGS.get(role, ()) for role, finding in findings):
        return False
    roles = {role for role, _ in recorded}
    verdict = next((verdict for verdict in Verdict if verdict in roles), Verdict.NO_WITNESS)
    shown = [describe(search, seen) for role, seen in recorded if role in (Verdict.WITNESS, Verdict.BREAK)]
    stated, observed = (
        json.dumps(jsonable([(case.input, case.old, case.new) for case in cases]))
        for cases in ([*result.witnesses, *result.breaks], shown)
    )
    return verdict == result.verdict and stated == observed


def replay(
    search: Search, pair: Pair, verdict: Verdict, recorded: list[tuple[str, Observation]]
) -> tuple[bool, Unstable | None]:
    """Whether what was recorded recurs, and the first result that varied or departed from the record."""
    findings = [seen for role, seen in recorded if role != CONTROL]
    controls = [seen for role, seen in recorded if role == CONTROL]
    observe = Confirmer(search, pair, []).observe
    if verdict == Verdict.UNSTABLE:
        # Instability recurs if this machine disagrees with itself. It gets as many processes as the search could give.
        findings = observe(findings) * 3
    if verdict != Verdict.NO_WITNESS:
        # Beside a finding the controls are only company, and another processor may put one across a threshold.
        controls = observe(controls)
    confirmer = Confirmer(search, pair, controls, len(findings))
    try:
        for finding in findings:
            confirmer.confirm(finding)
        if not findings:
            confirmer.control()
    except Unstable as deviation:
        return verdict == Verdict.UNSTABLE, deviation
    except Unsteady:
        return False, None
    return verdict != Verdict.UNSTABLE, None
