import os
import subprocess
import sys

import pytest

from reproof.core.scratch import scratch_folder, whole_file

OWNER = """
import sys
from pathlib import Path
from reproof.core.scratch import scratch_folder

with scratch_folder(Path(sys.argv[1])) as folder:
    (folder / "closed").mkdir(0)
    print(folder.name, flush=True)
    sys.stdin.read()
"""


def test_the_folders_of_dead_owners_are_removed_and_no_others(tmp_path):
    def owner():
        command = [sys.executable, "-c", OWNER, tmp_path]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    with owner() as alive, owner() as dead:
        kept, left = (each.stdout.readline().strip() for each in (alive, dead))
        dead.kill()
        dead.wait()
        elsewhere = "0000" if "0000." not in left else "0001"
        others = {"reproof-checkout", f"reproof-{elsewhere}.12345678"}
        for name in (*others, old := f"reproof-{elsewhere}.old45678"):
            (tmp_path / name).mkdir()
        os.utime(tmp_path / old, (0, 0))
        (tmp_path / (link := left[:-8] + "link5678")).symlink_to("reproof-checkout")
        assert left in os.listdir(tmp_path)
        with scratch_folder(tmp_path) as own:
            assert set(os.listdir(tmp_path)) == {kept, link, own.name, *others}
    assert set(os.listdir(tmp_path)) == {link, *others}


@pytest.mark.parametrize("durable", [False, True])
def test_a_file_is_replaced_whole_or_not_at_all(tmp_path, durable):
    (path := tmp_path / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt), whole_file(path, durable=durable) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    with whole_file(path, durable=durable) as draft:
        draft.write_text("new")
        assert path.read_text() == "old"
    assert (path.read_text(), list(tmp_path.iterdir())) == ("new", [path])
