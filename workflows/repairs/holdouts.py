"""Inputs that no patch was written for. They are drawn once for a bundle, by code that is never given a patch."""

import secrets
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from reproof.core import records
from reproof.core.arrays import Ints
from reproof.core.digests import digest_bytes
from reproof.core.errors import StageError
from reproof.core.results import Results
from reproof.search.contracts.model import Contract
from reproof.search.lanes import Lane
from reproof.search.outcomes.judge import Finding
from reproof.search.searches import Options, Search
from reproof.workflows.bench import Bench
from reproof.workflows.subjects import Subject

FORMAT = 1
# These are arbitrary: the evaluations of a round, and the values that all the holdouts may hold.
_ROUND, _MAX_CELLS = 32, 1 << 23


class Vault(Protocol):
    """Keeps one record for each bundle, where nobody who writes a patch can download it."""

    def read(self, bundle: str) -> bytes | None: ...

    def write(self, bundle: str, record: bytes) -> None: ...


@dataclass(frozen=True)
class Frozen:
    format: int
    seed: int
    rows: Ints
    differing: int
    """So many were seen to show the change. The uniform ones were not run."""

    @property
    def strength(self) -> str:
        if self.differing:
            return (
                f"At least {self.differing:,} of the holdouts show{'s' * (self.differing == 1)} the change unpatched."
            )
        return "No holdout is known to show the change, so they may test only that results are preserved."

    @cached_property
    def digest(self) -> str:
        """It covers the seed, so it cannot be used to check a guess at the inputs."""
        return digest_bytes(records.dump(self))


def count(contract: Contract) -> int:
    """A contract with a small budget has a slow target."""
    return contract.repair.holdouts or max(4, min(2000, contract.budget.evaluations // 2))


def drawing_cost(contract: Contract) -> int:
    return min(count(contract), 2000)


def frozen(subject: Subject, bench: Bench, vault: Vault) -> Frozen:
    def is_kept() -> bool:
        with suppress(ValueError, TypeError):  # Damaged ones are drawn again.
            return bool(records.load(vault.read(subject.digest) or b"", Frozen))
        return False

    if not is_kept():
        drawn = records.dump(_draw(subject, bench))
        if not is_kept():  # Another job may have been quicker.
            vault.write(subject.digest, drawn)
    found = records.load(vault.read(subject.digest) or b"", Frozen)
    if found.format != FORMAT:
        raise StageError("holdouts", f"they have format {found.format}, and this version reads {FORMAT}")
    return found


def _draw(subject: Subject, bench: Bench) -> Frozen:
    """Uniform inputs show that results are preserved, but almost none lies where the sides disagree.

    So up to half come from a search with the secret seed: first its own witnesses, then what else it tried.
    """
    seed, domain, contract = secrets.randbits(63), subject.search.domain, subject.search.contract
    search = Search(subject.search.spec.model_copy(update={"options": Options(seed=seed, exhaust=True)}))
    rng, lane, total = np.random.default_rng(seed), Lane(search, 0), min(count(contract), _MAX_CELLS // domain.width)
    tried: list[Ints] = []
    changed: list[Ints] = []

    def evaluate(old: Ints, new: Ints) -> tuple[Results, Results]:
        sides = bench.evaluate(domain.batch(old), domain.batch(new), deadline - time.monotonic())
        shared = min(len(old), len(new))
        paired = np.flatnonzero((old[:shared] == new[:shared]).all(axis=1))
        if len(paired):
            findings = search.judge.judge(old[paired], *(side.take(paired) for side in sides)).findings
            changed.append(old[paired][np.isin(findings, (Finding.CHANGED, Finding.BROKE))])
        tried.extend((old, new))
        return sides

    bench.load(*subject.setups())
    deadline, allowance = time.monotonic() + contract.budget.seconds, min(drawing_cost(contract), total)
    for number in range(allowance // _ROUND):
        if time.monotonic() < deadline:
            lane.play(number, _ROUND, evaluate)

    def some(parts: list[Ints]) -> Ints:
        rows = np.concatenate([np.empty((0, domain.width), np.int64), *parts])
        return rng.permutation(np.unique(rows, axis=0))[: total // 4]

    searched = np.concatenate([differing := some(changed), some(tried)])
    rows = np.concatenate([searched, domain.put_in_order(domain.uniform(rng, total - len(searched)))])
    return Frozen(FORMAT, seed, rng.permutation(np.unique(rows, axis=0)), len(differing))
