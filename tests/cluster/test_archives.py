import bz2
import stat
import tarfile
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reproof.cluster.archives import normalise, pack_texts
from reproof.cluster.settings import Settings, TooLarge
from reproof.core.errors import InputError
from tests.submitting import tarred, zipped

SETTINGS = Settings(max_files=20, max_unpacked_bytes=100_000)
FILES = st.dictionaries(st.from_regex(r"([ab é]/){0,2}[xy]\.py", fullmatch=True), st.text(), min_size=1, max_size=5)


def normal(data):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in").write_bytes(data)
        normalise(Path(folder, "in"), Path(folder, "out"), SETTINGS)
        return Path(folder, "out").read_bytes()


def zipped_link():
    link = zipfile.ZipInfo("link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    return zipped({link: "elsewhere"})


@given(FILES, st.sampled_from(["", "gz", "bz2", "xz"]))
def test_the_same_files_have_one_normal_form_however_they_are_packed(tmp_path_factory, files, compression):
    pack_texts(files, texts := tmp_path_factory.getbasetemp() / "texts.zip", SETTINGS)
    untidy = {f"./{name}": text for name, text in reversed(files.items())} | {".git/config": "secret"}
    assert normal(zipped(files)) == normal(tarred(untidy, compression)) == texts.read_bytes()
    with zipfile.ZipFile(texts) as archive:
        assert {name: archive.read(name).decode() for name in archive.namelist()} == files


def test_bzip2_is_read_at_any_level():
    plain = tarred({"BZh9.py": "x = 1"}, "")
    assert normal(bz2.compress(plain, 1)) == normal(plain) == normal(zipped({"BZh9.py": "x = 1"}))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (zipped({"../out": ""}), "outside"),
        (tarred({"/out": ""}), "outside"),
        (tarred({"a/../../out": ""}), "outside"),
        (zipped({"..\\out": ""}), "backslash"),
        (zipped({"a/" * 40 + "b": ""}), "deep"),
        (zipped({"é" * 200: ""}), "longer"),
        (zipped({"a": "", "./a": ""}), "twice"),
        (zipped({"a": "", "a/b": ""}), "both a file and a folder"),
        (zipped({"a": ""}, zipfile.ZIP_BZIP2), "deflate"),
        (zipped_link(), "link"),
        *((tarred({"a": {"type": kind, "linkname": "b"}}), "link") for kind in (tarfile.SYMTYPE, tarfile.LNKTYPE)),
        (tarred({"a": {"type": tarfile.FIFOTYPE}}), "device"),
        (b"", "not a whole"),
        (tarred({"a": "x" * 9000})[:-30], "not a whole"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_plain_files_inside_the_folder_is_refused(data, cause):
    with pytest.raises(InputError, match=cause):
        normal(data)


@pytest.mark.parametrize("pack", [zipped, tarred])
@pytest.mark.parametrize(
    "files", [{"a": "0" * 10**6}, {str(n): "" for n in range(21)}, dict.fromkeys("ab", "0" * 60_000)]
)
def test_an_archive_that_unpacks_past_a_limit_is_refused(pack, files):
    with pytest.raises(TooLarge):
        normal(pack(files))


@given(st.sampled_from([zipped, tarred, lambda files: tarred(files, "")]), st.integers(0, 600), st.binary(max_size=4))
def test_a_damaged_archive_is_read_or_refused_and_raises_nothing_else(pack, place, damage):
    data = bytearray(pack({"a/b.py": "text" * 20, "c": ""}))
    data[place % len(data) : place % len(data) + len(damage)] = damage
    with suppress(InputError):
        assert normal(data).startswith(b"PK")


def zipped_as(name, system=3):
    """With these very bytes for a name, and no flag that tells their encoding."""
    entry = zipfile.ZipInfo("?" * len(name))
    entry.create_system = system
    return zipped({entry: "text", "__MACOSX/._x": ""}).replace(b"?" * len(name), name)


@pytest.mark.parametrize(
    ("name", "system"), [("a/é.py".encode(), 3), ("a/e\u0301.py".encode(), 3), ("a\\é.py".encode("cp437"), 0)]
)
def test_names_are_read_as_macos_and_windows_write_them(name, system):
    assert normal(zipped_as(name, system)) == normal(zipped({"a/é.py": "text"}))


def test_a_windows_path_cannot_lead_outside():
    with pytest.raises(InputError, match="leads outside"):
        normal(zipped_as(b"..\\out", 0))
