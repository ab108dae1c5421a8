"""The observations that a verdict rests on, in a form that can be stored and run again."""

from typing import Any

from reproof.core.models import Model
from reproof.core.protocols import Pair
from reproof.core.results import Results
from reproof.search.confirmation import Confirmer, Unstable, Unsteady
from reproof.search.searches import Search
from reproof.search.tallies import Observation, Tally
from reproof.search.verdicts import Conclusion, Verdict

CONTROL = "control"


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
        found.append(("harmless", tally.harmless))
    return found + [(CONTROL, control) for control in tally.controls]


def store(search: Search, role: str, observation: Observation) -> StoredObservation:
    old, new = map(StoredResult.of, observation.sides())
    return StoredObservation(role=role, input=search.domain.values(observation.row), old=old, new=new)


def replay(
    search: Search, pair: Pair, verdict: Verdict, recorded: list[tuple[str, Observation]]
) -> tuple[bool, Unstable | None]:
    """Whether what was recorded recurs, and the first result that varied or departed from the record."""
    if verdict == Verdict.UNSTABLE:
        # Instability recurs if this machine disagrees with itself, not merely with the record.
        fresh = []
        for role, seen in recorded:
            old, new = pair.evaluate(batch := search.domain.batch(seen.row[None]), batch, float("inf"))
            fresh.append((role, Observation(seen.row, old, new, role)))
        recorded = fresh
    findings = [seen for role, seen in recorded if role != CONTROL]
    controls = [seen for role, seen in recorded if role == CONTROL]
    confirmer = Confirmer(search, pair, controls)
    try:
        for finding in findings or [None]:  # type: ignore[list-item]
            confirmer.confirm(finding)
    except Unstable as deviation:
        return verdict == Verdict.UNSTABLE, deviation
    except Unsteady:
        return False, None
    return verdict != Verdict.UNSTABLE, None
