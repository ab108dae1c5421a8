"""A whole search without Ray, from the contract to the report and the bundle."""

from dataclasses import dataclass

from reproof.actors.environments import cpu_features
from reproof.actors.images import Images
from reproof.cluster.bundles import write_bundle
from reproof.core.home import home, local_blobs
from reproof.core.protocols import SIDES
from reproof.search.contracts.loading import load_contract
from reproof.search.replays import evidence
from reproof.search.reporting import report
from reproof.search.reports import EnvironmentFacts, SearchResult
from reproof.search.searches import Search
from reproof.search.verdicts import conclude
from tests.local import LocalPair, load, search_with

UNIT = """
[inputs]
x = { type = "float", min = 0.0, max = 1.0 }
"""
OLDEST, NEWEST = "3.6", "3.15"
# With pytest, so that they serve the regression tests too.
OLDEST_PACKAGES = ["numpy==1.19.5", "pytest==7.0.1"]
NEWEST_PACKAGES = ["numpy==2.6.0", "pandas==3.1.2", "pytest==9.2.0"]


def sides(old=("3.11", []), new=None):
    """The tables for two (Python, packages) pairs. By default the second is the first."""
    return "".join(
        f'[environments.{side}]\npython = "{python}"\npackages = {packages!r}\nvariables = {{ SIDE = "{side}" }}\n'
        for side, (python, packages) in zip(SIDES, (old, new or old), strict=True)
    )


@dataclass
class Finished:
    search: Search
    images: list
    locks: dict
    result: SearchResult
    observations: list

    def bundle(self, folder):
        return write_bundle(folder, local_blobs(), self.search, self.locks, self.result, self.observations)


def finish(path, evaluations=200, **options):
    search, images = load(path, evaluations, **options)
    contract, store = load_contract(path, local_blobs()).contract, Images(home() / "images", local_blobs())
    locks = {side: store.resolve(contract.environment(side), path.parent) for side in SIDES}
    with LocalPair(search, images) as pair:
        searched = search_with(search, pair)
        conclusion = conclude(search, pair, searched.tally)
    machine = {"cpu_features": cpu_features(), "libraries": (), "threads": 1, "machine_variables": {}}
    facts = {
        side: EnvironmentFacts(
            python=image.python_version, packages=image.packages, image=image.digest, lock=locks[side].digest, **machine
        )
        for side, image in zip(SIDES, images, strict=True)
    }
    result = report(search, searched, conclusion, 0.0, facts)
    return Finished(search, images, locks, result, evidence(searched.tally, conclusion))
