import json
import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reproof.core.arrays import spans
from reproof.core.layouts import parse_layout
from reproof.core.results import Kind, Results
from tests.wire import results_of

leaves = st.one_of(
    st.floats(),
    st.integers(),
    st.booleans(),
    st.none(),
    st.text(max_size=2),
    st.complex_numbers(),
    st.sampled_from([Fraction(-1, 3), 2**70]),
)
values = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from("ab"), inner).map(lambda d: dict(sorted(d.items())))
    ),
    max_leaves=6,
)
batches = st.lists(values, max_size=5)


def shown(results):
    return repr([results.value(row) for row in range(len(results))])


@given(batches, batches, st.data())
def test_results_survive_the_channel_joining_and_taking(first, second, data):
    joined = pickle.loads(pickle.dumps(Results.join([results_of(first), results_of(second)])))
    assert shown(joined) == repr(first + second)
    rows = data.draw(st.lists(st.integers(0, len(joined) - 1), max_size=4)) if len(joined) else []
    assert shown(joined.take(rows)) == repr([(first + second)[row] for row in rows])


@given(batches)
def test_objects_are_the_cells(batch):
    results = results_of(batch)
    positions = np.arange(len(results.cells))
    assert repr(results.objects(positions).tolist()) == repr(list(map(results.cell, positions)))


@given(values)
def test_a_cells_subscripts_lead_to_it(value):
    results = results_of([value])
    for position in range(len(results.cells)):
        item = value
        for key in results.layout(0).locate(position).replace("]", "").split("[")[1:]:
            item = item[json.loads(key.replace("'", '"'))]
        assert repr(item) == repr(results.cell(position))


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 4))))
def test_spans_are_ranges_one_after_another(ranges):
    starts, sizes = np.array(ranges, np.int64).reshape(-1, 2).T
    assert spans(starts, sizes).tolist() == [at for start, size in ranges for at in range(start, start + size)]


@pytest.mark.parametrize(
    "text",
    [
        "1",
        "[-1]",
        "[true]",
        '["dict", [1], [[]]]',
        '["dict", ["a"], []]',
        str([2**30] * 3),
        str([2**30, 0]),
        str([1] * 500),
        "[" * 100_000,
    ],
    ids=lambda text: text[:20],
)
def test_a_layout_that_is_malformed_or_boundless_is_refused(text):
    with pytest.raises(ValueError, match="layout"):
        parse_layout(text)


@pytest.mark.parametrize(
    "damage",
    [
        {"statuses": b"\x09"},
        {"statuses": b"\0\0"},
        {"ids": np.int64(-1).tobytes()},
        {"kinds": b"\x63"},
        {"kinds": bytes([Kind.COMPLEX])},
        {"kinds": bytes([Kind.EXACT])},
        {"cells": np.int64(1).tobytes()},
        {"cells": b""},
    ],
)
def test_columns_that_do_not_fit_together_are_refused(damage):
    good = results_of(["1/0"])
    buffers = dict(zip(("statuses", "ids", "kinds", "cells", "imaginary"), good.buffers(), strict=True)) | damage
    with pytest.raises(ValueError, match="do not fit"):
        Results.from_buffers(good.layouts, good.texts, list(buffers.values()))
