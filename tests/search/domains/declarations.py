"""Random declarations of inputs, and a plain statement of what each one allows."""

import math
from fractions import Fraction
from itertools import pairwise

import numpy as np
from hypothesis import reject
from hypothesis import strategies as st

from reproof.search.contracts.inputs import PRINTABLE
from reproof.search.contracts.model import Contract
from reproof.search.domains.domain import Domain, DomainError

FLOATS = ("float16", "float32", "float64", "complex64", "complex128")
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
SIDES = {"old": {"python": "3.11"}, "new": {"python": "3.11"}}


def contract_of(inputs, **rest):
    return Contract.model_validate({"name": "case", "target": "t.py:f", "environments": SIDES, "inputs": inputs} | rest)


def domain_of(inputs, **rest):
    contract = contract_of(inputs, **rest)
    return Domain(contract.inputs, contract.lengths)


@st.composite
def reals(draw, width=64, ordered=False):
    spec = {"nan": not ordered and draw(st.booleans()), "infinity": not ordered and draw(st.booleans())}
    if draw(st.booleans()):
        step = Fraction(draw(st.sampled_from(["0.1", "0.25", "3", "0.7"])))
        low = Fraction(draw(st.integers(-200, 200)), 10)
        high = low + draw(st.integers(0, 20)) * step + draw(st.sampled_from([0, step / 2]))
        spec |= {"min": float(low), "max": float(high), "step": float(step)}
    else:
        ends = st.floats(width=width, allow_nan=False, allow_infinity=False) | st.sampled_from([0.0, 0.1, 1.0, -1.0])
        spec["min"], spec["max"] = sorted([draw(ends), draw(ends)])
    return spec | {"scale": "log" if spec["min"] > 0 and draw(st.booleans()) else "linear"}


@st.composite
def integers(draw, dtype=None):
    limits = np.iinfo(dtype or draw(st.sampled_from(["int8", "int64", "uint64"])))
    ends = st.integers(limits.min, limits.max) | st.sampled_from([limits.min, limits.max, limits.max - 5, 0, 1, 9])
    low, high = sorted([draw(ends), draw(ends)])
    step = draw(st.sampled_from([1, 1, 2, 7, 1000, 2**52 + 1 if dtype else 2**62 + 1]))
    return {"min": low, "max": high, "step": step, "scale": "log" if low > 0 and draw(st.booleans()) else "linear"}


@st.composite
def lengths(draw):
    low = draw(st.integers(0, 3))
    own = {"min_length": low, "max_length": low + draw(st.integers(0, 4))}
    return draw(st.sampled_from([own, own, {"length": low}, {"length": "n"}, {"length": "m"}]))


@st.composite
def inputs(draw, depth=2, ordered=False):
    kinds = ["float", "int", "bool", "choice", "text"] + ([] if ordered else ["array"] + ["list"] * 2 * depth)
    match kind := draw(st.sampled_from(kinds)):
        case "float" | "int":
            spec = draw(reals(ordered=ordered) if kind == "float" else integers())
        case "choice":
            unlike = [] if ordered else [[None, "a", [1, 2], {"k": 1.5}, math.nan]]
            spec = {"values": draw(st.sampled_from([[3, 1, 2.5, 1.0, 2**70], ["b", "a", "é", ""], [7], *unlike]))}
        case "text":
            spec = draw(st.sampled_from([{}, {"alphabet": "ba"}, {"alphabet": "0é😀\0\n0"}])) | draw(lengths())
        case "list":
            order = draw(
                st.sampled_from([{}, {}, {"sorted": True}, {"unique": True}, {"sorted": True, "unique": True}])
            )
            spec = {"of": draw(inputs(depth - 1, bool(order)))} | order | draw(lengths())
        case "array":
            dtype = draw(st.sampled_from([*FLOATS, *INTEGERS, "bool"]))
            spec = {
                "dtype": dtype,
                "shape": draw(st.lists(st.sampled_from([1, 2, 0, "n", "m"]), min_size=1, max_size=3)),
            }
            if dtype != "bool":
                spec |= draw(reals(np.finfo(dtype).bits) if dtype in FLOATS else integers(dtype))
        case _:
            spec = {}
    return {"type": kind} | spec


@st.composite
def contracts(draw):
    """The keys `inputs` and `lengths` of a contract that is not refused."""
    declared = draw(st.dictionaries(st.sampled_from("xyz"), inputs(), min_size=1))
    shared = {"n": {"min": 0, "max": 3}, "m": {"min": 2, "max": 4}}
    document = {"inputs": declared, "lengths": {name: s for name, s in shared.items() if repr(name) in repr(declared)}}
    try:
        domain_of(**document)
    except DomainError as error:
        assert any(
            words in error.cause for words in ("distinct elements", "lies between the bounds", "with a step, float16")
        ), error
        reject()
    return document


def assert_valid(document, arguments):
    shared = {}

    def check_length(declared, length):
        if isinstance(declared, str):
            assert document["lengths"][declared]["min"] <= length <= document["lengths"][declared]["max"]
            declared = shared.setdefault(declared, length)
        assert length == declared

    def check(spec, value):
        match spec["type"]:
            case "float" | "int" | "bool" as kind:
                assert type(value).__name__ == kind
                _check_number(spec, value)
            case "choice":
                assert repr(value) in map(repr, spec["values"])
            case "array":
                assert value.dtype == spec["dtype"]
                for declared, length in zip(spec["shape"], value.shape, strict=True):
                    check_length(declared, length)
                for number in _parts(value).flat:
                    _check_number(spec, number.item(), number.dtype.type)
            case kind:
                assert type(value) is (str if kind == "text" else list)
                if "length" in spec:
                    check_length(spec["length"], len(value))
                else:
                    assert spec["min_length"] <= len(value) <= spec["max_length"]
                for item in value:
                    if kind == "text":
                        assert item in spec.get("alphabet", PRINTABLE)
                    else:
                        check(spec["of"], item)
                assert not spec.get("sorted") or all(a <= b for a, b in pairwise(value))
                assert not spec.get("unique") or len(set(value)) == len(value)

    assert arguments.keys() == document["inputs"].keys()
    for name, spec in document["inputs"].items():
        check(spec, arguments[name])


def _check_number(spec, number, rounded=float):
    if isinstance(number, bool):
        return
    if isinstance(number, int):
        assert spec["min"] <= number <= spec["max"] and (number - spec["min"]) % spec["step"] == 0
    elif math.isnan(number):
        assert spec["nan"]
    elif math.isinf(number):
        assert spec["infinity"] and (number > 0 or spec["min"] < 0)
    elif "step" in spec:
        low, high, step = (Fraction(repr(spec[key])) for key in ("min", "max", "step"))
        decimal = low + round((Fraction(number) - low) / step) * step
        assert low <= decimal <= high and float(rounded(float(decimal))) == number
    else:
        assert spec["min"] <= number <= spec["max"]


def _parts(array):
    return np.stack([array.real, array.imag], axis=-1) if array.dtype.kind == "c" else array


def written(value):
    """An argument as a contract's example would give it."""
    if isinstance(value, list):
        return list(map(written, value))
    return _parts(value).tolist() if isinstance(value, np.ndarray) else value
