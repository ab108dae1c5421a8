"""One call for each job. With REPROOF_URL set it runs on that server, and otherwise here.

For several calls on this machine, a `Session` starts Ray only once.
"""

import os
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Unpack

from reproof.api.places import open_session
from reproof.core.paths import PathLike
from reproof.search.comparisons.results import ComparisonResult
from reproof.search.reports import ReplayResult, SearchResult
from reproof.search.strategies import DEFAULT
from reproof.search.trials.designs import DEFAULT_STRATEGIES, DEFAULT_TRIALS

if TYPE_CHECKING:
    from reproof.cluster.reproductions.reports import Reproduction
    from reproof.workflows.investigation.questions import Asked
    from reproof.workflows.investigation.results import Investigation
    from reproof.workflows.repairs.results import Verification
    from reproof.workflows.reviews.options import Asked as AskedOfReview
    from reproof.workflows.reviews.results import Review
    from reproof.workflows.sharing import SharedReport


def run(
    contract: PathLike,
    *,
    seed: int = 0,
    strategy: str = DEFAULT,
    evaluations: int | None = None,
    seconds: float | None = None,
    workers: int | None = None,
    exhaust: bool = False,
) -> SearchResult:
    """Search for a valid input whose outcome differs between the contract's two environments.

    A wrong contract or option raises `InputError`. A server that refuses or cannot be reached raises a `ServiceError`.
    Any other failure gives the verdict `incomplete`.
    """
    with open_session(workers) as session:
        [result] = session.run_all(
            [contract], seed=seed, strategy=strategy, evaluations=evaluations, seconds=seconds, exhaust=exhaust
        )
    return result


def review(
    repository: PathLike = ".",
    *,
    output: PathLike | None = None,
    **asked: "Unpack[AskedOfReview]",
) -> "Review":
    """Find the results that a dependency change moves, in a project's folder or at the URL of a request.

    The keywords are the options of `reproof review`, such as `base`, `head` and `upgrade`. The reports go into the
    folder `output`. This runs the project's code. A wrong option raises `InputError`.
    """
    with open_session() as session:
        return session.review(repository, output=output, **asked)


def compare(
    contracts: PathLike | Iterable[PathLike],
    *,
    strategies: Sequence[str] = DEFAULT_STRATEGIES,
    trials: int = DEFAULT_TRIALS,
    evaluations: int | None = None,
    seed: int = 0,
    seconds: float | None = None,
    workers: int | None = None,
    output: PathLike | None = None,
) -> ComparisonResult:
    """Play so many seeded trials of each strategy on each contract, at an equal budget, and compare the strategies.

    `evaluations` and `seconds` are for each trial. The tables and the report go into the folder `output`. A wrong
    contract or option raises `InputError`. A contract that cannot be built or loaded is `incomplete` in the result.
    """
    paths = [contracts] if isinstance(contracts, str | os.PathLike) else contracts
    with open_session(workers) as session:
        return session.compare(
            paths,
            strategies=strategies,
            trials=trials,
            evaluations=evaluations,
            seed=seed,
            seconds=seconds,
            output=output,
        )


def reproduce(
    plans: PathLike | Iterable[PathLike],
    *,
    claims: Collection[str] = (),
    output: PathLike | None = None,
    elsewhere: PathLike | None = None,
) -> "list[Reproduction]":
    """Run the plans' experiments, all at once as far as there is room, and judge their claims: a result for each plan.

    With `claims`, only what those need is run, and a plan that has none of them is left out. Each paper's reports go
    into a folder under `output`. A wrong plan or option raises `InputError` before anything runs. Any later failure
    makes claims `not_evaluable`, with the cause. With `elsewhere`, the runs that this file describes are judged, and
    none is run.
    """
    with open_session() as session:
        return session.reproduce(
            [plans] if isinstance(plans, str | os.PathLike) else plans,
            claims=claims,
            output=output,
            elsewhere=elsewhere,
        )


def replay(bundle: PathLike, *, digest: str | None = None) -> ReplayResult:
    """Check a bundle's digests, rebuild its environments, and run its observations again.

    This runs the code in the bundle. One that was changed after it was written raises `InputError`.
    """
    with open_session() as session:
        return session.replay(bundle, digest=digest)


def investigate(bundle: PathLike, *, output: PathLike | None = None, **asked: "Unpack[Asked]") -> "Investigation":
    """Find which package, which release and which line cause a bundle's witness, and test hypotheses about it.

    The options are `witness`, `hold`, `variables`, `threads`, `substitute`, `checkpoints`, `reference`, `packages`,
    `builds` and `seconds`. The report goes into the folder `output`. This runs the code in the bundle. A wrong bundle
    or option raises `InputError`, and `StageError` says that its own two environments could not be started.
    """
    with open_session() as session:
        return session.investigate(bundle, output=output, **asked)


def verify(bundle: PathLike, patch: PathLike, *, seconds: float | None = None) -> "Verification":
    """Check that the unified diff in the file `patch` makes the new environment give the old one's results.

    A file that is no diff of the bundle's source raises `InputError`.
    """
    with open_session() as session:
        return session.verify(bundle, patch, seconds=seconds)


def share(
    source: PathLike,
    *,
    inputs: bool = False,
    public: Collection[str] = (),
    output: PathLike | None = None,
) -> "SharedReport":
    """A redacted report of a bundle, or of an investigation's folder. Nothing is run.

    `public` lists packages that may be named wherever they came from. `output` is an .html, .json or .txt file.
    """
    from reproof.api import sharing

    report = sharing.share(source, inputs, public)
    if output is not None:
        sharing.write(report, output)
    return report
