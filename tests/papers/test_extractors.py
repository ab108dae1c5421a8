import io
import pickle
import tracemalloc
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from reproof.papers.extractors import EXTRACTORS
from reproof.papers.extracts import Extract
from reproof.papers.judging import judge_claim
from reproof.papers.streams import Allowance, Guarded
from tests.papers.bench import Bench, plan, read


def saved(save, *positional, **named):
    save(file := io.BytesIO(), *positional, **named)
    return file.getvalue()


GRID = np.arange(6.0).reshape(2, 3)
NUMBER = {"stdout": "loss:? ?([0-9.]+)"}
CSV = {"file": "a.csv", "column": "acc"}


@pytest.mark.parametrize(
    ("content", "extract", "value"),
    [
        ("loss: 0.5.\n", NUMBER, 0.5),
        ("\ufeffloss: 0.5\r\n".encode("utf-16-le"), NUMBER, 0.5),
        ("\ufeffset\tacc\r\né\t2\r\n".encode("utf-16-be"), CSV | {"where": {"set": "é"}}, 2),
        (b"\xff\x00 loss: 0.9\rloss: 0.5\r\n", {"stdout": r"^loss: (\S+)$"}, 0.5),
        ("loss: nan\nloss: -1.5e-05\n", {"stderr": r"loss: (\S+)", "match": "last"}, -1.5e-5),
        ("val 1 test 81.0%", {"file": "log", "pattern": r"(val|test) (?P<value>\S+%)"}, 81),
        ("run-3 loss 1\nrun-5", {"stdout": r"run-(\d+)", "match": "sum"}, 8),
        ("loss 1\nloss 2\n", NUMBER | {"match": "mean", "scale": 10, "offset": 1}, 16),
        ("loss 1\nloss 2\n", NUMBER | {"match": "count"}, 2),
        ({"lr=0.1": [{"a": 1}, {"a": 2}]}, {"file": "a.json", "key": "lr=0.1.-1.a"}, 2),
        ({"e": [{"a": 3}, {"a": "2"}]}, {"file": "a.json", "key": "e.*.a", "match": "min"}, 2),
        ('{"s": 1, "a": 5}\n\n{"s": 2}\n{"s": 2.0, "a": 7}', {"file": "a.jsonl", "key": "a", "where": {"s": 2}}, 7),
        ('\ufeffset, acc\r\n\r\n"a,b", 1\r\nc,2\r\nc,\r\n', CSV | {"where": {"set": "c"}}, 2),
        ("1;2\n3;4\n", {"file": "a.csv", "column": 1, "delimiter": ";", "header": False, "match": "max"}, 4),
        ("a\tacc\n1\t2\n", CSV | {"file": "a.tsv"}, 2),
        ("sep=;\nset;ACC\na, b;1\n", CSV, 1),
        ("Our results,,\n\nset\tacc\na\t1\n", CSV, 1),
        ('#{"t_start": 1.5, "env": "acc"}\nr,acc\n# Adaptation ended\n0,1\n', CSV, 1),
        ("# acc,loss\n1,2\n", CSV, 1),
        ("# loss acc\n1 2\n", CSV | {"delimiter": " "}, 2),
        ("ACC,acc,# acc\n1,2,3\n", CSV, 2),
        (saved(np.save, np.float32(0.1)), {"file": "a.npy"}, float(np.float32(0.1))),
        (saved(np.savez_compressed, a=GRID), {"file": "a.npz", "key": "a", "index": [None, -1], "match": "sum"}, 7),
    ],
    ids=lambda each: "",
)
def test_a_value_is_found(content, extract, value):
    assert read(content, extract).measured == value


@pytest.mark.parametrize(
    ("content", "extract", "cause"),
    [
        ("loss: 1.5e-05", NUMBER, "'1.5' is only part of a number"),
        ("loss: 1,234", NUMBER, "'1' is only part of a number"),
        ("loss: 0,87", NUMBER, "'0' is only part of a number"),
        ("gain: -0.5", {"stdout": "([0-9.]+)$"}, "only part of a number"),
        ("gain: -0.5", {"stdout": "gain.*?([0-9.]+)"}, "only part of a number"),
        ("loss: 0.87", {"stdout": r"loss.*(\d+)"}, "only part of a number"),
        ("loss:\n0.5", {"stdout": r"loss:\s*(\S+)"}, "no line matches"),
        ("loss 1\nloss nan", {"stdout": r"loss (\S+)", "match": "min"}, "line 2 holds 'nan'"),
        ('{"a": NaN}', {"file": "a.json", "key": "a"}, "not a finite number"),
        ('{"a": true}', {"file": "a.json", "key": "a"}, "not a finite number"),
        ('{"a": 1' + "0" * 400 + "}", {"file": "a.json", "key": "a"}, "not a finite number"),
        ('{"a": 1, "a": 2}', {"file": "a.json", "key": "a"}, "appears twice"),
        ('{"accuracy": 1}', {"file": "a.json", "key": "acuracy"}, "did you mean 'accuracy'"),
        ('{"\\ud800": 1, "b": 2}', {"file": "a.json", "key": "*"}, r"values stand at \ud800 and at b"),
        ("[" * 100_000, {"file": "a.json"}, "not valid JSON"),
        ("set,acc\na,0,87\n", CSV, "line 2 has 3 fields"),
        ("set|acc\na|1\n", CSV, "check `delimiter`"),
        ("set;acc\na;0,87\n", CSV, "holds '0,87'"),
        ("a,b\n1,2\n3,4\n", CSV | {"column": 1}, "no column '1'"),
        ("set,acc\na,1\n", CSV | {"where": {"set": "b"}}, "in a row with set = 'b'"),
        ('{"a": 1}\n{"a": 2,}\n', {"file": "a.jsonl", "key": "a"}, "line 2 is not valid JSON"),
        ("acc,acc\n1,2\n", CSV, "several columns"),
        (saved(np.save, GRID)[:-1], {"file": "a.npy", "index": [0, 0]}, "ends before its array"),
        (saved(np.save, GRID), {"file": "a.npy", "index": [2]}, "no position 2"),
        (saved(np.save, np.array([{}])), {"file": "a.npy"}, "never a pickle"),
        (saved(np.savez, a=np.array([{}])), {"file": "a.npz", "key": "a"}, "never a pickle"),
        (pickle.dumps(GRID), {"file": "a.npy"}, "not an npy array"),
    ],
    ids=lambda each: "",
)
def test_a_doubtful_value_gives_no_score(content, extract, cause):
    claim = read(content, extract)
    assert (claim.status, claim.measured) == ("not_evaluable", None) and cause in claim.cause


def test_a_curves_value_has_the_position_in_its_own_row():
    def curve(content):
        points = {"kind": "curve", "x": [2, 4], "reported_value": ["0.5", "0.7"]}
        return read(content, CSV, **points, extract_x=CSV | {"column": "step"})

    assert curve("step,loss,acc\n1,9,\n2,8,\n2,,0.5\n3,7,\n4,,0.7\n").measured == (0.5, 0.7)
    assert "line 4 has a value but no position" in curve("step,acc\n2,\n4,0.5\n,0.7\n").cause


@given(
    arrays.arrays(st.sampled_from(["<f8", ">f4", "i2"]), arrays.array_shapes(), elements=st.integers(0, 99)), st.data()
)
def test_an_array_is_read_as_numpy_reads_it(array, data):
    index = [data.draw(st.none() | st.integers(-length, length - 1)) for length in array.shape]
    content = saved(np.save, np.asarray(array, order=data.draw(st.sampled_from("CF"))))
    found = EXTRACTORS["npy"].find(Guarded(io.BytesIO(content), Allowance(9)), Extract(file="a.npy", index=index))
    wanted = array[tuple(slice(None) if at is None else at for at in index)]
    assert [each.content for each in found] == np.ravel(wanted).tolist()


WHOLE = [
    (saved(np.save, GRID), {"file": "a.npy", "match": "max"}),
    (saved(np.savez_compressed, a=GRID), {"file": "a.npz", "key": "a", "match": "max"}),
    (b'{"a": [1, 2]}\n{"a": 3}', {"file": "a.jsonl", "key": "a", "match": "max"}),
    (b'set,acc\n"a",1\nb,2', CSV | {"match": "max"}),
]


@given(st.sampled_from(WHOLE), st.lists(st.tuples(st.integers(0, 250), st.integers(0, 255)), max_size=3))
def test_a_damaged_file_gives_a_result_and_never_an_error(whole, changes):
    content = bytearray(whole[0])
    for at, byte in changes:
        content[at % len(content)] = byte
    claim = read(bytes(content), whole[1])
    assert (claim.measured is None) == (claim.status == "not_evaluable")


def test_a_pattern_that_would_backtrack_for_ever_just_fails_to_match():
    assert read("a" * 100_000 + "!", {"stdout": "^(?:a+)+(b)$"}).category == "no_output"


def test_reading_stops_when_its_time_is_spent():
    # Each match looks to the end of the line first.
    made = plan(claim={"extract": {"stdout": "(1*b|1)", "match": "count"}})
    bench = Bench(made, lambda run: {"stdout": "1" * 2_000_000})
    assert judge_claim(bench.expansion, "accuracy", bench.records, bench.open, seconds=0.05).category == "timed_out"


@pytest.mark.parametrize(
    ("name", "extract"), [("a.log", {"pattern": r"acc: (\S+)"}), ("a.npz", {"key": "a", "index": [-1]})]
)
def test_a_large_file_is_read_in_little_memory(name, extract):
    if name == "a.log":
        content = b"step 1 of many, with nothing to tell\n" * 1_000_000 + b"acc: 0.874\n"
    else:
        content = saved(np.savez, a=np.append(np.zeros(5_000_000), 0.874))
    bench = Bench(plan({"outputs": [name]}, {"extract": extract | {"file": name}}), lambda run: {name: content})
    tracemalloc.start()
    try:
        claim = bench.judge().claims[0]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert claim.measured == 0.874 and peak < len(content) / 4
    assert claim.evidence[0].place in ("line 1000001", "a[5000000]")


def test_what_cannot_be_read_in_little_memory_is_refused():
    assert "a line is longer than" in read(b"1" * (9 << 20), NUMBER).cause
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("a.npy", saved(np.save, GRID))
    assert "compressed in another way" in read(packed.getvalue(), {"file": "a.npz", "key": "a"}).cause
