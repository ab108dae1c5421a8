"""Whatever proposes a row, the target gets a valid input, and the very one that a report shows."""

import zlib
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reproof.actors import runner
from reproof.core.programs import Function, Source
from reproof.search.lanes import Lane
from reproof.search.reduction import reduce
from reproof.search.searches import Options, Search, SearchSpec
from reproof.search.strategies import MIXES
from reproof.search.strategies.hints import Hints
from reproof.search.tallies import Observation
from tests.search.domains.declarations import assert_valid, contract_of, contracts, domain_of, written
from tests.wire import decoded, received, results_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
SOURCE = Source(files={}, folder=".", path=(), installed_first=False, target=Function(module="t", function="f"))
HINTS = Hints(numbers=(38.3, -1e300, 5), runs=((1.0, 1e9),), texts=("ab", "0"))
seeds = st.integers(0, 1000)


def sample(domain, seed, count=8):
    return domain.put_in_order(np.concatenate([domain.uniform(np.random.default_rng(seed), count), [domain.origin]]))


def search_of(document, outcome, **options):
    contract = contract_of(**document, outcome=outcome)
    return Search(SearchSpec(contract=contract, source=SOURCE, options=Options(**options), hints=HINTS))


def checked(document, search, batch, shift):
    """The results of a target that checks its inputs, and gives each a number from `shift` to `shift` + 1."""
    calls = decoded(search.domain, batch)
    for arguments in calls:
        assert_valid(document, arguments)
    texts = (repr(written(list(arguments.values()))).encode() for arguments in calls)
    return results_of([zlib.crc32(text) / 2**32 + shift for text in texts])


@given(contracts(), st.sampled_from(["mixed", *MIXES]), st.sampled_from([{}, {"decision": "value > 0.5"}]), seeds)
def test_every_input_that_a_strategy_proposes_is_valid(document, strategy, outcome, seed):
    search = search_of(document, outcome, seed=seed, strategy=strategy, exhaust=True)

    def evaluate(old, new):
        return [checked(document, search, search.domain.batch(rows), shift) for rows, shift in ((old, 0), (new, 1e-9))]

    lane = Lane(search, 0)
    for number in range(6):
        assert lane.play(number, 30, evaluate).evaluations == 30


@given(contracts(), st.sampled_from([0.02, 0.5]), seeds)
def test_every_input_that_reduction_proposes_is_valid(document, shift, seed):
    search = search_of(document, {"decision": "value > 0.5"}, seed=seed)

    def evaluate(old, new, seconds):
        return checked(document, search, old, 0), checked(document, search, new, shift)

    finding = Observation(sample(search.domain, seed)[0], results_of([0.49]), results_of([0.51]), "uniform", 0.02)
    reduced = reduce(search, SimpleNamespace(evaluate=evaluate), finding, 200, lambda: 60.0)
    assert_valid(document, *received(search.domain, reduced.simplest.row[None]))


@given(contracts(), seeds)
def test_values_survive_the_way_to_a_row_and_on_to_the_target_bit_for_bit(document, seed):
    domain = domain_of(**document)
    rows = sample(domain, seed)
    shown = [domain.values(row) for row in rows]
    for source in (rows, np.stack([domain.row(values) for values in shown])):
        arrived = [{name: written(value) for name, value in call.items()} for call in received(domain, source)]
        assert repr(arrived) == repr(shown)


@given(contracts(), seeds)
def test_a_vectorised_target_gets_the_same_values(document, seed):
    domain = domain_of(**document)
    rows = sample(domain, seed)
    for each, stacked in zip(received(domain, rows), received(domain, rows, runner.decode_vector), strict=True):
        for name, value in each.items():
            np.testing.assert_equal(stacked[name], np.array(value) if domain.forms()[name]["stack"] else value)


@given(contracts(), seeds)
def test_putting_in_order_leaves_an_ordered_input_alone(document, seed):
    domain = domain_of(**document)
    rows = sample(domain, seed)
    assert repr(list(map(domain.values, domain.put_in_order(rows.copy())))) == repr(list(map(domain.values, rows)))
