"""A bundle gives back what was put in, and one that was changed is refused before anything in it is used."""

import hashlib
import json
import os
import random
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reproof.cluster.bundles import MANIFEST, Manifest, read_bundle
from reproof.core.blobs import Blobs
from reproof.core.errors import InputError
from tests.whole import finish, sides

TARGET = """
import os
def f(x, n, mode):
    if os.environ["SIDE"] == "new" and mode == "NaN":
        open(os.path.abspath("absent"))
    return [x, -0.0, float("nan"), -float("inf"), 10**5000, n + (os.environ["SIDE"] == "new" and mode != mode)]
"""
CONTRACT = f"""
name = "odd numbers"
target = "target.py:f"
{sides()}
[inputs]
x = {{ type = "float", min = -0.0, max = 1e308, nan = true, infinity = true }}
n = {{ type = "int", min = 18446744073709551614, max = 18446744073709551615 }}
mode = {{ type = "choice", values = ["NaN", nan, -0.0, -inf, [inf], 9223372036854775807] }}
[outcome]
atol = 0.0
[budget]
repeats = 1
[[examples]]
x = nan
n = 18446744073709551615
mode = nan
[[examples]]
x = inf
n = 18446744073709551615
mode = "NaN"
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory, test_home):
    folder = tmp_path_factory.mktemp("contract")
    (folder / "target.py").write_text(TARGET)
    (folder / "contract.toml").write_text(CONTRACT)
    return finish(folder / "contract.toml", 40)


@pytest.fixture(scope="module")
def bundle(finished, tmp_path_factory):
    return finished.bundle(tmp_path_factory.mktemp("evidence"))


@pytest.fixture
def members(bundle):
    with zipfile.ZipFile(bundle) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def as_archive(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


def as_folder(path, members):
    for name, data in members.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(data)
    return path


def resealed(members):
    """With a manifest that fits, as anyone can make one."""
    files = {name: hashlib.sha256(data).hexdigest() for name, data in members.items() if name != MANIFEST}
    return members | {MANIFEST: Manifest(files=files).encode()}


def refusal(path, digest=None):
    with tempfile.TemporaryDirectory() as folder, pytest.raises(InputError) as refused:
        try:
            read_bundle(path, Blobs(Path(folder)), digest)
        finally:
            assert not os.listdir(folder)
    return str(refused.value)


def test_a_round_trip_keeps_every_bit(finished, bundle, tmp_path):
    read = read_bundle(bundle, blobs := Blobs(tmp_path))
    assert f"{read.digest}.zip" == bundle.name and read.locks == finished.locks
    before, after = (
        repr((s.contract.inputs, s.contract.examples, s.spec.source)) for s in (finished.search, read.search)
    )
    assert before == after
    assert read.result.to_json() == finished.result.to_json()
    assert blobs.path(read.search.spec.source.files["target.py"]).read_text() == TARGET
    assert {role for role, _ in read.observations} == {"witness", "break", "control"}
    for (_, before), (_, after) in zip(finished.observations, read.observations, strict=True):
        assert before.row.tolist() == after.row.tolist()
        assert [(r.layouts, r.texts, r.buffers()) for r in before.sides()] == [
            (r.layouts, r.texts, r.buffers()) for r in after.sides()
        ]


def test_a_bundle_names_no_folder_of_this_machine(members, test_home, tmp_path_factory):
    everything = b"".join(members.values()).decode()
    assert "No such file or directory: 'absent'" in everything
    for folder in (test_home, tmp_path_factory.getbasetemp(), sys.prefix, Path.home(), tempfile.gettempdir()):
        assert f"{folder}/" not in everything


@pytest.mark.parametrize("write", [as_archive, as_folder])
def test_each_changed_removed_renamed_or_added_file_is_refused(members, tmp_path, write):
    assert read_bundle(write(tmp_path / "whole", members), Blobs(tmp_path / "blobs")).result.verdict == "witness"
    versions = [members | {name: b""} for name in ("conftest.py", "source/numpy.py", "source/__pycache__/target.pyc")]
    for name, data in members.items():
        others = {other: content for other, content in members.items() if other != name}
        versions += [others, others | {name: data + b" "}, others | {name + "x": data}]
    for number, version in enumerate(versions):
        assert refusal(write(tmp_path / str(number), version))


def test_a_second_file_of_one_name_is_refused(members, tmp_path):
    path = as_archive(tmp_path / "twice.zip", members)
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(path, "a") as archive:
        archive.writestr("source/target.py", members["source/target.py"])
    assert "two files of one name" in refusal(path)


def test_a_link_in_an_unpacked_bundle_is_refused(members, tmp_path):
    folder = as_folder(tmp_path / "unpacked", members)
    (folder / "source/target.py").rename(tmp_path / "outside.py")
    (folder / "source/target.py").symlink_to(tmp_path / "outside.py")
    assert "not a plain file" in refusal(folder)


def test_a_new_manifest_is_refused_by_the_digest_in_the_name_or_the_one_given(bundle, members, tmp_path):
    forged = resealed(members | {"test_regression.py": b""})
    assert "its manifest has the digest" in refusal(as_archive(tmp_path / bundle.name, forged))
    assert "its manifest has the digest" in refusal(as_archive(tmp_path / "renamed.zip", forged), bundle.stem)
    assert "64 digits" in refusal(bundle, bundle.stem[:12])
    assert read_bundle(bundle, Blobs(tmp_path), f"sha256:{bundle.stem.upper()}").digest == bundle.stem


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("source/target.py", b"new", b"old"),
        ("result.json", b'"verdict": "witness"', b'"verdict": "no_witness"'),
        ("result.json", b"18446744073709551615]", b"7]"),
        ("observations.json", b'"role": "break"', b'"role": "witness"'),
        ("search.json", b'"atol": 0.0', b'"atol": 5.0'),
        ("search.json", b'"target.py": ', b'"../target.py": '),
        ("locks/old.json", b'"python": "3.11', b'"python": "3.12'),
    ],
)
def test_parts_that_contradict_each_other_are_refused_even_with_a_new_manifest(members, tmp_path, name, before, after):
    assert before in members[name]
    assert refusal(
        as_archive(tmp_path / "forged.zip", resealed(members | {name: members[name].replace(before, after)}))
    )


def test_a_refusal_cannot_steer_the_terminal(members, tmp_path):
    assert refusal(as_archive(tmp_path / "added.zip", members | {"\x1b[2J\n": b""})).isprintable()


def test_a_later_format_or_another_file_is_named_as_such(members, tmp_path):
    assert "format 2" in refusal(as_archive(tmp_path / "later.zip", members | {MANIFEST: b'{"format": 2}'}))
    assert "No such file" in refusal(tmp_path / "absent.zip")
    assert "no manifest.json" in refusal(tmp_path)


def test_a_cut_or_damaged_archive_is_refused_unless_its_files_are_whole(bundle, tmp_path):
    whole, path, rng = bundle.read_bytes(), tmp_path / "damaged.zip", random.Random(0)
    for size in [0, 1, len(whole) - 1, *rng.sample(range(len(whole)), 30)]:
        path.write_bytes(whole[:size])
        assert refusal(path)
    # Most changes go to the directory at the end, where the reader has the most to parse.
    for position in [*rng.sample(range(len(whole)), 40), *rng.sample(range(len(whole) - 700, len(whole)), 120)]:
        path.write_bytes(whole[:position] + bytes([rng.randrange(256)]) + whole[position + 1 :])
        try:
            assert read_bundle(path, Blobs(tmp_path)).digest == bundle.stem
        except InputError as error:
            assert str(error).startswith(str(path))


def places(item):
    for key, inner in item.items() if isinstance(item, dict) else enumerate(item[:2]) if isinstance(item, list) else ():
        yield item, key
        yield from places(inner)


def test_any_value_in_any_record_is_read_or_refused_with_a_cause(members, tmp_path):
    junk = st.sampled_from([None, True, -1, 2**70, float("nan"), "", "00", "../x", "[1]", [], [[]], {}, {"a": 1}])

    @given(st.sampled_from(["search.json", "result.json", "observations.json", "locks/new.json"]), junk, st.data())
    def attempt(name, value, data):
        holder, key = data.draw(st.sampled_from(list(places(record := [json.loads(members[name])]))))
        holder[key] = value
        path = as_archive(tmp_path / "fuzzed.zip", resealed(members | {name: json.dumps(record[0]).encode()}))
        try:
            assert read_bundle(path, Blobs(tmp_path)).result.verdict == "witness"
        except InputError as error:
            assert str(error).startswith(str(path))

    attempt()
