import pytest

from reproof.core.home import local_blobs, made_home


@pytest.mark.parametrize("use", [made_home, local_blobs])
@pytest.mark.parametrize(("before", "mode"), [("absent", 0o700), ("empty", 0o700), ("in use", 0o755)])
def test_a_new_data_folder_is_closed_to_other_users(tmp_path, monkeypatch, use, before, mode):
    monkeypatch.setenv("REPROOF_HOME", str(folder := tmp_path / "home"))
    if before != "absent":
        folder.mkdir()
        folder.chmod(0o755)
    if before == "in use":
        (folder / "notes.txt").touch()
    use()
    assert folder.stat().st_mode & 0o777 == mode
