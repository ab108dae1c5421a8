import pytest

from reproof.cluster.settings import read_settings
from reproof.core.errors import InputError


@pytest.mark.parametrize("variable", ["REPROOF_VOLUMES", "REPROOF_RAY_NODES"])
def test_text_that_is_no_json_is_blamed_on_its_own_variable(monkeypatch, variable):
    monkeypatch.setenv(variable, "images=/data/images")
    with pytest.raises(InputError, match=f"^{variable}: it is not valid JSON"):
        read_settings()


def test_a_volume_is_found_for_its_own_project_first(monkeypatch):
    monkeypatch.setenv("REPROOF_VOLUMES", '{"images": "/all", "lab/images": "/own"}')
    assert [read_settings().volume(project, "images") for project in ("lab", "other")] == ["/own", "/all"]
