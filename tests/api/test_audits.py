import json
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

import reproof
from reproof.audit.runs.options import Options
from reproof.cluster.audits import BOUNDS, audit_apart
from reproof.core.scratch import scratch_folder
from tests.audit.tables import TRAIN, as_csv, changed, clean, rules, saved, substance
from tests.isolation import project
from tests.servers import ADMIN_TOKEN, serving
from tests.submitting import refused

ROWS = changed(clean(), "vgg-2", val_accuracy=0.7)
TABLE = {"table": ("runs.csv", as_csv(ROWS))}


def test_the_service_gives_the_audit_that_python_gives(api, team, tmp_path):
    project()
    files = {
        name: saved(tmp_path, [{"x": n / 7} for n in range(size)], name)
        for name, size in (("train_data", 90), ("test_data", 80))
    }
    options = {"thresholds": {"seeds": 6}, **files}
    with reproof.Client(api.server.url, team.submitter.headers["Authorization"].removeprefix("Bearer ")) as client:
        result = client.audit_runs(table := saved(tmp_path, ROWS), **options)
    assert substance(result) == substance(reproof.audit_runs(table, **options))
    assert {"few-seeds", "train-test-overlap"} <= {*rules(result)} and result.table == "runs.csv"
    page = team.submitter.post("/v1/audits/runs?format=html", files=TABLE, timeout=100)
    assert "<svg" in page.text and page.headers["Content-Security-Policy"].startswith("sandbox")


def test_a_request_cannot_name_a_file_a_bucket_or_a_database_of_the_server(team, tmp_path):
    project()
    post, own = team.submitter.post, saved(tmp_path, ROWS)
    assert refused(team.viewer.post("/v1/audits/runs", files=TABLE), 403, "forbidden")
    assert refused(post("/v1/audits/runs", json={"table": str(own)}), 415, "malformed")
    assert refused(post("/v1/audits/runs", files={"table": (None, str(own))}), 422, "invalid")
    for option in ("query", "train_data", "table", "rerun", "output", "experiments"):
        assert refused(
            post("/v1/audits/runs", files=TABLE, data={"options": json.dumps({option: str(own)})}), 422, "invalid"
        )
    answer = post("/v1/audits/runs", files={"table": (str(own), f"mlflow:{own}")}, timeout=100)
    assert answer.status_code == 422 and "no rows of data" in answer.text


@pytest.mark.slow
def test_a_workbook_that_unpacks_to_too_much_ends_its_sandbox_and_nothing_else():
    import xlsxwriter

    project()
    with scratch_folder() as folder:
        with xlsxwriter.Workbook(path := folder / "wide.xlsx") as book:
            (sheet := book.add_worksheet()).write("A1", "test_acc")
            sheet.write(1_000_000, 16_000, 1)
        assert zipfile.is_zipfile(path) and path.stat().st_size < 10_000
        with pytest.raises(reproof.InputError, match=r"MiB|limit"):
            audit_apart([("wide.xlsx", path)], Options(), replace(BOUNDS, memory=1 << 30, seconds=30))


@pytest.mark.slow
def test_reruns_go_to_the_server_and_a_run_that_fails_adds_no_row(tmp_path, redis_binary, monkeypatch):
    project()
    (code := tmp_path / "code").mkdir()
    (code / "train.py").write_text(TRAIN)
    (code / "environment.toml").write_text('python = "3.11"\n')
    (home := tmp_path / "server").mkdir()
    with serving(home, variables={"PATH": f"{Path(redis_binary).parent}:/usr/bin:/bin"}) as server:
        monkeypatch.setenv("REPROOF_URL", server.url)
        monkeypatch.setenv("REPROOF_TOKEN", ADMIN_TOKEN)
        rerun = {"command": "python train.py {model} {seed}", "source": code, "results": "out.json"}
        result = reproof.audit_runs(saved(tmp_path, clean(2)), rerun=rerun | {"environment": code / "environment.toml"})
        with reproof.Client() as client:
            assert len(list(client.campaigns())) == 1
    assert (result.campaign.submitted, result.campaign.succeeded, result.runs) == (3, 2, 8)
    assert result.campaign.failures[0].startswith("mlp, seed 0: ")
    # Nobody said which data and code the new runs had, so they do not borrow those of the old.
    assert rules(result) == ["few-seeds", "missing-commit", "missing-dataset-version"]
