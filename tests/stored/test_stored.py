"""What was stored with each earlier set of format versions opens whole. `make.py` writes a new set."""

import json
import os
import tarfile
from pathlib import Path

import pytest

from reproof.api.catalogues import LocalResults
from reproof.api.history import LocalHistory
from reproof.cluster.bundles import read_bundle
from reproof.cluster.corpus import local_corpus
from reproof.cluster.investigations import folders
from reproof.cluster.jobs import from_ledger
from reproof.cluster.upkeep.backups import restore
from reproof.cluster.upkeep.books import open_books
from reproof.core.blobs import Blobs
from reproof.core.home import home
from reproof.papers.discovery.shortlist import open_shortlist

pytestmark = pytest.mark.parametrize("fixture", sorted(Path(__file__).parent.glob("format-*")), ids=lambda p: p.name)


def holds(now, then):
    """A later release may add fields, and nothing else."""
    if isinstance(then, dict):
        return all(name in now and holds(now[name], value) for name, value in then.items())
    return len(now) == len(then) and all(map(holds, now, then)) if isinstance(then, list) else now == then


def as_json(records):
    return [json.loads(record.model_dump_json().replace(str(home()), "HOME")) for record in records]


def test_a_bundle_gives_the_result_that_was_printed(fixture, tmp_path):
    search = json.loads((fixture / "expected.json").read_text())["search"]
    bundle = read_bundle(fixture / search.pop("bundle"), Blobs(tmp_path))
    assert holds(json.loads(bundle.result.to_json()), search) and bundle.observations


@pytest.mark.parametrize("kept_as", ["home.tar.xz", "backup.zip"])
def test_a_data_folder_and_its_backup_give_all_that_they_gave(fixture, kept_as, tmp_path, redis_binary, monkeypatch):
    expected = json.loads((fixture / "expected.json").read_text())
    monkeypatch.setenv("REPROOF_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{redis_binary.parent}:{os.environ['PATH']}")
    if kept_as == "backup.zip":
        restore(fixture / kept_as)
    else:
        with tarfile.open(fixture / kept_as) as archive:
            archive.extractall(tmp_path)

    with open_books() as (ledger, store), LocalHistory() as history, LocalResults() as results:
        assert ledger.audit() == [] and ledger.authenticate(expected["token"]).project == "lab"
        assert from_ledger(ledger.claim().job).contract.name == "stored"
        assert holds(as_json(history.campaigns()), expected["campaigns"])
        for campaign, printed in expected["jobs"].items():
            assert holds(as_json(history.jobs(campaign)), printed)
        assert holds(as_json(results.results()), expected["results"])
        [investigation] = ledger.campaigns("local", kind="investigate").items
        archive = store.path("local", ledger.job("local", investigation.id, 0).evidence)
        assert folders.investigation(archive, tmp_path / "report").name == "stored"
    assert local_corpus().sql("SELECT status, measured FROM claims").rows == (("reproduced", 0.5),)
    with open_shortlist() as shortlist:
        assert [(each.title, each.state) for each in shortlist.listed()] == [("A stored paper", "rejected")]
