import os
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reproof.actors.sandboxes.leftovers import sweep
from reproof.core.scratch import remove, scratch_folder

PLACES = ["a", "b", "d/a", "d/b", "d/d/a"]
TARGETS = st.tuples(
    st.booleans(), st.lists(st.sampled_from(["..", "..", ".", "a", "b", "d", "in"]), min_size=1, max_size=4)
)


@settings(max_examples=150)
@given(st.dictionaries(st.sampled_from(PLACES), TARGETS))
def test_no_link_that_is_left_leads_out(links):
    with scratch_folder() as outer:
        folder = outer / "in"
        (folder / "d" / "d").mkdir(parents=True)
        for place, (absolute, parts) in links.items():
            (folder / place).symlink_to(os.path.join(folder if absolute else "", *parts))
        sweep(folder, [folder])
        assert all(Path(os.path.realpath(folder / place)).is_relative_to(folder) for place in PLACES)


def test_inner_links_stay_and_special_files_and_modes_go(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "program").touch()
    (tmp_path / "lib" / "program").chmod(0o4700)
    (tmp_path / "lib" / "link").symlink_to("../lib/program")
    os.mkfifo(tmp_path / "lib" / "pipe")
    (tmp_path / "lib").chmod(0)
    sweep(tmp_path, [tmp_path])
    assert sorted(os.listdir(tmp_path / "lib")) == ["link", "program"]
    assert (tmp_path / "lib" / "link").stat().st_mode & 0o7777 == 0o755


def test_a_very_deep_tree_is_refused_and_can_be_removed(tmp_path):
    tmp_path.joinpath(*"d" * 150).mkdir(parents=True)
    with pytest.raises(ValueError, match="deep"):
        sweep(tmp_path)
    remove(tmp_path / "d")
    assert os.listdir(tmp_path) == []
