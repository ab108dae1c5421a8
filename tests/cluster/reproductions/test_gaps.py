import io
import tarfile

from reproof.cluster.reproductions.gaps import fill_gaps
from reproof.cluster.settings import Settings


def lacking(tmp_path, links, **limits):
    (root := tmp_path / "root").mkdir()
    (root / "data").mkdir()
    (root / "data/a").write_text("a")
    (tmp_path / "outside").write_text("private")
    with tarfile.open(archive := tmp_path / "commit.tar", "w") as tar:
        tar.add(root / "data", "data")
        for name, target in links.items():
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, target
            tar.addfile(link, io.BytesIO())
    return fill_gaps(archive, root, Settings(**limits))


def test_links_are_copied_in_any_order_unless_they_leave_the_source_or_loop(tmp_path):
    strays = {"up": "../outside", "top": str(tmp_path / "outside"), "all": ".", "self": "self", "x/loop": "../x"}
    assert lacking(tmp_path, {"early": "late", "late": "data", "data/b": "a", **strays}) == sorted(strays)
    assert (tmp_path / "root/early/b").read_text() == "a"


def test_links_cannot_grow_a_source_past_the_limits(tmp_path):
    assert lacking(tmp_path, {f"copy-{at}": "data" for at in range(5)}, max_files=10) == ["copy-3", "copy-4"]
