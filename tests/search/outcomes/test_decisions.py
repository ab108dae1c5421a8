import math
import operator
from fractions import Fraction
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from reproof.search.outcomes.decisions import Undecidable
from reproof.search.outcomes.expressions import MAX_LENGTH, Expression
from tests.search.outcomes.judging import findings, judge_of, rows_of
from tests.wire import results_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
numbers = st.recursive(
    st.sampled_from(["a", "b", "a", "b", "limit", "small", 0, 1, 3, 0.5, 2**53 + 1]),
    lambda inner: (
        st.tuples(st.sampled_from(list(OPERATORS)), inner, inner) | st.tuples(st.sampled_from(["abs", "-"]), inner)
    ),
    max_leaves=3,
)
conditions = st.recursive(
    st.tuples(
        st.just("chain"), st.lists(st.tuples(st.sampled_from(list(COMPARISONS)), numbers), min_size=1, max_size=2)
    )
    | st.just(("truth", "b")),
    lambda inner: st.tuples(st.sampled_from(["and", "or"]), inner, inner) | st.tuples(st.just("not"), inner),
    max_leaves=3,
)
plain = st.sampled_from([0, 1, 3, -1, 0.5, 3.0, -0.0, True, False, math.nan, math.inf, 2**53 - 1, 2**52 + 1, 1e308])
odd = st.sampled_from([2**53 + 1, 2**53 + 2, 10**400, Fraction(1, 2), None, "", "x", 3j])
results = st.fixed_dictionaries({"a": plain | plain | odd, "b": plain | plain | odd})


def spell(node):
    match node:
        case ("chain", links):
            return "a " + " ".join(f"{sign} {spell(operand)}" for sign, operand in links)
        case ("truth", name):
            return name
        case (sign, operand):
            return f"({sign}({spell(operand)}))"
        case (sign, left, right):
            return f"({spell(left)} {sign} {spell(right)})"
    return str(node)


def outcome(condition, result, ties):
    """The decision as the manual states it, in Python's own arithmetic."""
    names, compared = {"limit": 3, "small": 2} | result, []

    def value(node):
        match node:
            case ("chain", links):
                sides = pairwise([names["a"], *(value(operand) for _, operand in links)])
                steps = [(sign, *pair) for (sign, _), pair in zip(links, sides, strict=True)]
                compared.extend(steps)
                return min(COMPARISONS[sign](left, right) for sign, left, right in steps)
            case ("truth", name):
                compared.append(("!=", names[name], 0))
                return bool(names[name])
            case ("not", inner):
                return not value(inner)
            case ("and" | "or" as sign, left, right):
                return (all if sign == "and" else any)([value(left), value(right)])
            case (sign, *operands):
                operands = list(map(value, operands))
                if any(isinstance(operand, str) for operand in operands):
                    raise TypeError
                return (OPERATORS[sign] if len(operands) == 2 else abs if sign == "abs" else operator.neg)(*operands)
        return names.get(node, node)

    try:
        answer = value(condition)
    except (TypeError, ArithmeticError):
        return "undecided"
    if any(left != left or right != right for _, left, right in compared):
        return "NaN"
    return "tie" if ties != "as_written" and any(s[0] in "<>" and a == b for s, a, b in compared) else answer


@settings(max_examples=max(200, settings.default.max_examples))
@given(
    conditions,
    st.lists(st.tuples(results, results), min_size=1, max_size=5),
    st.sampled_from(["as_written", "apart", "ignore"]),
)
def test_a_batch_is_decided_as_python_decides_each_result(condition, batch, ties):
    text = spell(condition)
    ties = ties if "<" in text or ">" in text else "as_written"
    for pair, finding in zip(batch, findings(batch, decision=text, ties=ties), strict=True):
        old, new = (outcome(condition, result, ties) for result in pair)
        if old == new == "undecided":
            assert finding == "UNDECIDED"
        elif ties == "ignore" and "tie" in (old, new):
            assert finding == "TIED"
        else:
            assert finding == ("SAME" if old == new else "CHANGED")


@pytest.mark.parametrize(
    ("decision", "old", "new", "finding"),
    [
        ("value > 38.3", np.float32(38.3), 38.3, "SAME"),
        ("value >= 38.3", np.float32(38.3), 38.3, "CHANGED"),
        ("value > 1", 0.0, math.nan, "CHANGED"),
        ("value > 1", 0.0, None, "CHANGED"),
        ("1 < value < 2", 0.5, 2.5, "SAME"),
        (["value > 1", "value > 2"], 1.5, 2.5, "CHANGED"),
        ("value > limit", 3, 3.0000001, "CHANGED"),
        ("a > limit", {"a": 4, "limit": 5}, {"a": 6, "limit": 5}, "CHANGED"),
        ("value['p value'][-1] < 0.05", {"p value": [0.0, 0.04]}, {"p value": [0.0, 0.06]}, "CHANGED"),
        ("value[7] > 0", {7: 1}, {7: -1}, "CHANGED"),
        ("value > 0", [1, -1], [-1, 1], "CHANGED"),
        ("value > 0", {"index": [0], "values": [1.0]}, {"index": [0], "values": [-1.0]}, "CHANGED"),
        ("a > b", {"a": np.ones((2, 3)), "b": np.ones((3, 2))}, {"a": [1, 2], "b": [1, 2, 3]}, "UNDECIDED"),
        ("value == 'high'", "high", "low", "CHANGED"),
        ("value", None, "", "SAME"),
        ("value", "", "x", "CHANGED"),
        ("abs(value) > 5", 3 + 4j, 3 + 4.1j, "CHANGED"),
        ("value * 3 > 13510798882111490", 2**52 + 1, 2**52, "CHANGED"),
        ("value * 3 - value * 2 == value", 2**52 + 1, 1, "SAME"),
        ("value * 100000000000 > 0", "text", "text", "UNDECIDED"),
        ("value > 1  # too low\n and value < 3", 2, 4, "CHANGED"),
        ("missing > 0", {"a": 1}, {"a": -1}, "UNDECIDED"),
    ],
)
def test_decisions(decision, old, new, finding):
    assert findings([(old, new)], decision=decision) == [finding]


def test_an_input_beyond_a_floats_precision_is_an_exact_threshold():
    assert findings([(2**60, 2**60 + 1), (2.0**60, 0)], limit=2**60 + 1, decision="value >= limit") == [
        "CHANGED",
        "SAME",
    ]


@pytest.mark.parametrize(("ties", "finding"), [("as_written", "SAME"), ("apart", "CHANGED"), ("ignore", "TIED")])
def test_a_value_on_the_threshold_follows_the_tie_policy(ties, finding):
    assert findings([(1.0, 0.5)], decision="value > 1", ties=ties) == [finding]


def test_a_false_flag_and_a_match_are_not_ties():
    batch = [({"ok": False, "kind": "a", "x": 2}, {"ok": True, "kind": "a", "x": 2})]
    assert findings(batch, decision="ok and kind == 'a' and x > 1", ties="ignore") == ["CHANGED"]


def test_different_answers_for_an_array_never_share_a_label():
    arrays = [list(answers) for size in range(8) for answers in product([0.0, 1.0, 2.0, math.nan], repeat=size)]
    labels = judge_of(decision="value > 1", ties="apart").read(results_of(arrays), rows_of(len(arrays))).label
    assert len(set(labels.tolist())) == len(arrays)


def test_the_margin_is_to_the_nearest_threshold_whatever_else_is_in_the_batch():
    reading = judge_of(decision=["value > 1", "value > 10"]).read(results_of([1.5, None, 9.0, 2j]), rows_of(4))
    np.testing.assert_equal(reading.level, [0.5, math.nan, -1.0, math.nan])


@pytest.mark.parametrize(
    ("result", "cause"), [({"b": 1}, "reads 'a', but the result is a dict with the keys b"), ({"a": None}, "NoneType")]
)
def test_a_decision_that_cannot_be_applied_says_why(result, cause):
    with pytest.raises(Undecidable, match=cause):
        judge_of(decision="a > 0").decisions.answer(results_of([result]), rows_of(1)[0])


@pytest.mark.parametrize(
    "text",
    [
        *("", "value + 1", "1 > 0", "value > 38,3", "value => 1", "value = 1", "value ** 9 > 1", "value in [1]"),
        *("value.real > 0", "open('x') > 0", "abs(value, 1) > 0", "value[1:] > 0", "value is None", "(x := 1) > value"),
        *(
            "value > 1) or (value < 0",
            "value > f'{1}'",
            "value > 1\0",
            "value > 1; value",
            "value > " + "1" * MAX_LENGTH,
        ),
    ],
)
def test_what_is_not_a_condition_is_refused(text):
    with pytest.raises(ValueError, match="; "):
        Expression(text)


TOKENS = [
    *"()[]<>+-*/.,:'\"\n#\\@~{}",
    "value",
    "a",
    "limit",
    "abs",
    " and ",
    " or ",
    "not ",
    "==",
    "0",
    "1e999",
    "'a'",
]
TOKENS += ["lambda", "None", "True", "1j", "...", " if ", " else ", "\ud800", "\0", "é", "9" * 30, "**"]


@settings(max_examples=max(300, settings.default.max_examples))
@given(
    st.lists(st.sampled_from(TOKENS), max_size=4),
    st.lists(st.sampled_from(TOKENS), max_size=4),
    st.sampled_from(["", " > ", "value > "]),
)
@example(["-" * (MAX_LENGTH - 10), "value"], ["0"], " > ")
@example(["(" * 240, "value"], ["0", ")" * 240], " > ")
def test_any_text_is_refused_with_a_fix_or_can_be_applied_to_any_result(left, right, middle):
    text = "".join(left) + middle + "".join(right)
    try:
        Expression(text)
    except ValueError as error:
        assert "; " in str(error)
        return
    batch = [1.0, 10**400, "a", None, [], [1, "a"], {"a": [[1j]], "value": True}]
    assert set(findings([(result, result) for result in batch], decision=text)) <= {"SAME", "UNDECIDED"}
