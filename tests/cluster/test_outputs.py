from reproof.cluster.reviews import folders
from reproof.workflows.reviews.results import Review, Side


def test_a_result_that_is_the_first_thing_in_the_data_folder_closes_it_to_other_users(tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    home.chmod(0o755)
    monkeypatch.setenv("REPROOF_HOME", str(home))
    side = Side(commit="a" * 40, day="2026-01-01")
    review = Review(name="one", verdict="not_run", summary="", eligibility="no_dependency_change", old=side, new=side)
    assert folders.written(review, {}, None).files and any(home.iterdir())
    assert home.stat().st_mode & 0o077 == 0
