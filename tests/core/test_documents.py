import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reproof.core.documents import MAX_BYTES, read_document
from reproof.core.errors import InputError

SAMPLES = {
    "toml": 'name = "é"\n[outcome]\nrtol = 1e-6\nvalues = ["no", 10]\n',
    "yaml": "name: é\noutcome:\n  rtol: 1e-6\n  values: [no, 010]\n",
    "json": '{"name": "é",\n"outcome": {"rtol": 1e-6, "values": ["no", 10]}}\n',
}
URL = "https://me:hunter2@host.test"


def read(folder, suffix, content):
    (path := folder / f"c.{suffix}").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_document(path)


def doubling(entry):
    return "a0: &a0 {k: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {entry.replace('@', f'*a{n}')}\n" for n in range(30))


@pytest.mark.parametrize("suffix", SAMPLES)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_each_format_gives_the_same_document_from_any_editor(tmp_path, suffix, encoding, newline):
    document = read(tmp_path, suffix, SAMPLES[suffix].replace("\n", newline).encode(encoding))
    assert document == {"name": "é", "outcome": {"rtol": 1e-6, "values": ["no", 10]}}


def test_yaml_may_share_a_table(tmp_path):
    assert read(tmp_path, "yml", "old: &a {x: 1, y: 1}\nnew: {<<: *a, y: 2}")["new"] == {"x": 1, "y": 2}


@pytest.mark.parametrize(
    ("suffix", "content", "cause"),
    [
        ("ini", "", "the format is not known"),
        ("toml", SAMPLES["toml"].encode("utf-16"), "not UTF-8"),
        ("yaml", SAMPLES["yaml"].encode("latin-1"), "not UTF-8"),
        ("toml", " " * (MAX_BYTES + 1), "larger than 4 MiB"),
        ("toml", "a = 1\nb = \n", "line 2"),
        ("toml", "a = 0x" + "f" * 9000, "4,096 bits"),
        ("toml", "a" + ".a" * 500 + " = 1", "nested too deeply"),
        ("json", "[" * 100_000, "nested too deeply"),
        ("json", '{"a": 1, "a": 2}', "'a' appears twice"),
        ("json", '["\\ud800"]', "half of a character"),
        ("yaml", f"a: {URL}\na: {URL}", r'duplicate key "a" \(at line 2\)'),
        ("yaml", f"a: !!int {URL}", "not valid YAML"),
        ("yaml", "a: !!bool maybe", "not valid YAML"),
        ("yaml", "a: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("yaml", "a: 1\n---\nb: 2", "another document"),
        ("yaml", "a: &a [*a]", "nested too deeply"),
        ("yaml", doubling("[@, @, @, @]"), "expands to more than"),
        ("yaml", doubling("{<<: [@, @, @, @]}"), "expands to more than"),
    ],
    ids=lambda item: ascii(item)[:20],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, suffix, content, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read(tmp_path, suffix, content)
    assert str(caught.value).startswith(f"{tmp_path}/c.{suffix}: ") and "hunter2" not in str(caught.value)


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    for path, cause in (
        (tmp_path / "c.toml", "No such file"),
        (tmp_path, "folder"),
        (tmp_path / ("x" * 300 + ".toml"), "long"),
    ):
        with pytest.raises(InputError, match=cause):
            read_document(path)


PIECES = [
    *"[]{},:=\"'\n\t#?-|>\\\0\x1b\x85é",
    ": ",
    "&a ",
    "*a",
    "<<: ",
    "? ",
    "%YAML 1.3\n---\n",
    "2024-13-01",
    "0x",
    "._",
    URL,
]
PIECES += [f"!!{tag} " for tag in ("set", "omap", "pairs", "binary", "timestamp", "float", "int", "map")] + [
    '"\\U99999999"'
]


@settings(max_examples=max(300, settings.default.max_examples))
@given(
    st.sampled_from(["yaml", *SAMPLES]), st.lists(st.tuples(st.integers(0, 60), st.sampled_from(PIECES)), max_size=4)
)
def test_any_text_is_read_or_refused_in_one_line(tmp_path_factory, suffix, insertions):
    text = SAMPLES[suffix]
    for at, piece in insertions:
        text = text[:at] + piece + text[at:]
    try:
        read(tmp_path_factory.getbasetemp(), suffix, text)
    except InputError as error:
        assert str(error).isprintable() and "; " in str(error) and ":hunter2@" not in str(error)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [("a.yaml", "a: 1\nb:\u00a02\nc: 3", "a no-break space"), ("a.toml", "a = 1\nb = \u201cx\u201d", "a left double")],
)
def test_a_character_that_was_pasted_in_is_named(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=f"Line 2 has {cause}"):
        read_document(tmp_path / name)
