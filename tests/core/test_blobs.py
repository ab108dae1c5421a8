import os

import pytest

from reproof.core import blobs as module
from reproof.core.blobs import Blobs


@pytest.mark.parametrize("size", [10, 2 << 20])
def test_a_damaged_blob_is_missing_until_it_is_added_again(tmp_path, size):
    blobs = Blobs(tmp_path)
    digest = blobs.add([bytes(size)])
    assert digest in blobs and digest in blobs
    before = (path := blobs.path(digest)).stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_bytes(b"x" * size)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert digest not in blobs
    assert blobs.add([bytes(size)]) in blobs


def test_only_borrowed_blobs_are_dropped_when_they_have_gone_unused(tmp_path, monkeypatch):
    blobs = Blobs(tmp_path)
    own, stale, adopted, used = digests = [blobs.add([bytes(size)]) for size in range(4)]
    for digest in digests:
        blobs.note_use(digest, borrowed=digest != own)
    blobs.add([bytes(2)])
    for note in tmp_path.glob(".borrowed/*"):
        os.utime(note, (0, 0))
    monkeypatch.setattr(module, "_tidied", {})
    blobs.note_use(used, borrowed=False)
    assert {digest for digest in digests if digest in blobs} == {own, adopted, used} and stale not in blobs
