import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reproof.cluster.corpus import CatalogueSource, StoredCorpus
from reproof.cluster.reproductions.catalogue import Catalogue
from reproof.cluster.stores import FolderStore
from reproof.core.errors import InputError
from reproof.papers.corpus import projection
from reproof.papers.corpus.manifests import Coverage, Manifest
from reproof.papers.corpus.questions import own_connection
from reproof.papers.corpus.snapshots import snapshot
from reproof.papers.corpus.tables import NAMES
from reproof.papers.reviews import Policy
from tests.papers.corpus.filing import PATCH, based_on, file, result, review


def rows(corpus, table="claims", columns="paper, claim, measured"):
    with snapshot(corpus.folder, corpus.source) as now, own_connection() as connection:
        return connection.execute(f"SELECT {columns} FROM ({now.select(table)}) ORDER BY ALL").fetchall()


def everything(corpus):
    return {name: rows(corpus, name, "*") for name in NAMES if name.endswith("history")}


def both(paper, measured):
    return [(paper, "ablation", measured), (paper, "headline", measured)]


def test_a_corpus_that_was_deleted_comes_back_the_same_from_the_evidence(catalogue, corpus):
    outside = result("three", elsewhere=True)
    for each in (result(), result("two", failure="ImportError"), result(measured=0.5), outside):
        file(catalogue, each)
        corpus.ask("roles")
    review(catalogue, outside)
    before = everything(corpus)
    assert len(before["claims_history"]) == 8
    shutil.rmtree(corpus.folder)
    assert everything(corpus) == before
    next(corpus.folder.glob("claims-*")).unlink()
    assert everything(corpus) == before
    assert corpus.rebuild() == Coverage(verified=4) and everything(corpus) == before


def test_a_later_result_supersedes_an_earlier_one_which_stays_in_the_history(catalogue, corpus):
    file(catalogue, first := result(measured=0.5), result(measured=0.6))
    assert rows(corpus) == rows(corpus, "measurements") == both("one", 0.6)
    assert rows(corpus, "claims_history", "DISTINCT measured, current") == [(0.5, False), (0.6, True)]
    assert len(rows(corpus, "results", "*")) == len(rows(corpus, "experiments", "*")) == 1
    file(catalogue, first)
    assert rows(corpus) == both("one", 0.5)


def test_running_an_old_plan_again_does_not_displace_the_plan_that_improves_on_it(catalogue, corpus):
    old = result(measured=0.5)
    file(catalogue, old, result("renamed", 0.6, **based_on(old.plan_digest)))
    assert rows(corpus) == both("renamed", 0.6)
    file(catalogue, result(measured=0.7))
    assert rows(corpus) == both("renamed", 0.6)


def test_one_claim_that_was_run_alone_replaces_that_claim_only(catalogue, corpus):
    file(catalogue, result(measured=0.5), result(measured=0.6, only=["headline"]))
    assert rows(corpus) == [("one", "ablation", 0.5), ("one", "headline", 0.6)]
    assert corpus.ask("unmodified").records[0]["papers"] == 1


def test_a_doi_joins_two_ids_and_tells_two_papers_with_one_id_apart(catalogue, corpus):
    file(catalogue, result("a", 0.1, about={"doi": "10.1000/X"}), result("b", 0.2, about={"doi": "10.1000/x"}))
    file(catalogue, result("c", 0.3, about={"doi": "10.1000/1"}), result("c", 0.4, about={"doi": "10.1000/2"}))
    assert rows(corpus, columns="DISTINCT paper, measured") == [("b", 0.2), ("c", 0.3), ("c", 0.4)]


def test_kinds_of_work_and_outside_results_neither_supersede_nor_join_one_another(catalogue, corpus):
    file(catalogue, result(), result(measured=0.5, work="independent"), outside := result(elsewhere=True))
    review(catalogue, outside)
    groups = [("independent", False), ("reexecution", False), ("reexecution", True)]
    assert [row[:3] for row in corpus.ask("unmodified").rows] == [(*group, 1) for group in groups]
    assert [row[:2] for row in corpus.ask("gaps").rows] == groups
    assert [(*row[:2], row[-1]) for row in corpus.ask("roles").rows[::2]] == [
        (*group, share) for group, share in zip(groups, (0, 1, 1), strict=True)
    ]


def test_only_verified_results_count_and_a_review_or_a_policy_changes_which(catalogue, corpus):
    file(catalogue, old := result(measured=0.5), new := result(measured=0.6))
    assert rows(corpus) == both("one", 0.6)
    catalogue.set_policy(Policy(plan=1), "admin")
    assert rows(corpus) == [] and corpus.ask("gaps").coverage == Coverage(unverified=2)
    review(catalogue, old, subject="plan")
    assert rows(corpus) == both("one", 0.6)
    review(catalogue, old)
    assert rows(corpus) == both("one", 0.6)
    review(catalogue, new, "reject")
    assert rows(corpus) == rows(corpus, "claims_history") == both("one", 0.5)


def test_a_result_whose_evidence_is_lost_or_changed_is_left_out_and_counted(catalogue, corpus):
    file(catalogue, *(made := [result(name) for name in ("lost", "changed", "kept")]))
    lost, changed, kept = (catalogue.store.path("lab", catalogue.entry(each.digest).bundle) for each in made)
    lost.unlink()
    shutil.copyfile(kept, changed)
    assert corpus.ask("gaps").coverage == Coverage(verified=1, unreadable=2)
    assert rows(corpus) == both("kept", 0.874)


def test_a_new_result_is_the_only_one_read_and_full_parts_are_not_rewritten(catalogue, corpus, monkeypatch):
    monkeypatch.setattr(projection, "PART_ROWS", 4)
    file(catalogue, *(made := [result(f"p{number}") for number in range(5)]))
    assert len(rows(corpus)) == 10
    before = Manifest.read(corpus.folder).parts
    for each in made:
        catalogue.store.discard("lab", catalogue.entry(each.digest).bundle)
    file(catalogue, result("new"))
    assert len(rows(corpus)) == 12
    assert len(before) == 3 and Manifest.read(corpus.folder).parts[:2] == before[:2]


def test_a_store_that_has_not_changed_is_not_listed(catalogue, corpus, monkeypatch):
    file(catalogue, result())
    assert catalogue.stamp() is None
    later = time.time() + 10
    monkeypatch.setattr(time, "time", lambda: later)
    assert len(rows(corpus)) == 2
    with monkeypatch.context() as patch:
        patch.delattr(FolderStore, "digests")
        assert len(rows(corpus)) == corpus.ask("gaps").records[0]["claims"] == 2
    file(catalogue, result("two"))
    assert corpus.ask("gaps").records[0]["claims"] == 4


def test_a_query_keeps_its_files_while_others_update_the_corpus(catalogue, corpus):
    def add(number):
        file(catalogue, result(f"p{number}"))
        return (f"p{number}",) in rows(corpus, "results", "paper")

    file(catalogue, result())
    with snapshot(corpus.folder, corpus.source) as early, ThreadPoolExecutor(4) as threads:
        assert all(threads.map(add, range(4)))
        assert own_connection().execute(f"SELECT count(*) FROM ({early.select('results')})").fetchall() == [(1,)]
    assert len(rows(corpus)) == 10


_STEP = st.fixed_dictionaries(
    {
        "paper": st.sampled_from("ab"),
        "work": st.sampled_from(["reexecution", "independent"]),
        "only": st.sampled_from([(), (), ("headline",)]),
        "about": st.sampled_from([None, {"doi": "10.1000/1"}, {"doi": "10.1000/2"}]),
    }
)


@pytest.mark.slow
@settings(max_examples=settings().max_examples // 3)
@given(
    st.lists(st.tuples(_STEP, st.sampled_from(["add", "improve", "reject"]), st.integers(0, 9)), min_size=3, max_size=6)
)
def test_adding_step_by_step_gives_what_a_rebuild_gives(tmp_path_factory, steps):
    folder, made = tmp_path_factory.mktemp("steps"), []
    catalogue = Catalogue(FolderStore(folder / "evidence"), "lab")
    corpus = StoredCorpus(folder / "corpus", CatalogueSource(catalogue))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(projection, "PART_ROWS", 4)
        for number, (asked, action, which) in enumerate(steps):
            earlier = made[which % len(made)] if made else None
            if earlier and action == "reject":
                review(catalogue, earlier, "reject")
            else:
                basis = based_on(earlier.digest) if earlier and action == "improve" else {}
                made.append(result(measured=number / 10, **asked, **basis))
                file(catalogue, made[-1])
            assert corpus.ask("unmodified").coverage.unreadable == 0
    assert everything(corpus) == everything(replace(corpus, folder=folder / "again"))


def test_the_standing_questions_give_their_denominators(catalogue, corpus):
    missing = {"category": "missing_code", "whose": "authors", "message": "None was published."}
    file(
        catalogue,
        result("plain"),
        result("patched", 0.437, patches=[PATCH]),
        result("broken", failure="ModuleNotFoundError: No module named 'x'"),
        result("also-broken", failure="ModuleNotFoundError: No module named 'y'", about={"field": "physics"}),
        result("no-gpu", failure="RuntimeError: No CUDA GPUs are available", about={"field": None}),
        result("no-code", experiments=[], claims=[{"id": "only", "reported_value": "1", "not_evaluable": missing}]),
    )

    def answered(question):
        answer = corpus.ask(question)
        assert {row[:2] for row in answer.rows} == {("reexecution", False)}
        return [row[2:] for row in answer.rows]

    assert answered("unmodified") == [(6, 2, 1, 1, 1 / 6)]
    assert answered("failures") == [
        ("missing_dependency", "unknown", 2, 6, 2 / 6, 4, 11),
        ("hardware", "platform", 1, 6, 1 / 6, 2, 11),
        ("missing_code", "authors", 1, 6, 1 / 6, 1, 11),
    ]
    assert answered("gaps") == [
        ("full", "machine learning", 4, 7, 4, 0.25, 0.5),
        ("full", "physics", 1, 2, 0, None, None),
        ("full", None, 1, 2, 0, None, None),
    ]
    assert answered("roles") == [
        ("full", "headline", 5, 2, 1, 0, 0.5),
        ("full", "ablation", 5, 2, 1, 0, 0.5),
        ("full", "supporting", 1, 0, 0, 0, None),
    ]
    with pytest.raises(InputError, match="gaps"):
        corpus.ask("gap")


def test_an_export_has_the_same_rows_in_both_formats_and_replaces_nothing(catalogue, corpus, tmp_path):
    title = 'A "title",\nof \u00e9 and \x1b[31m'
    file(catalogue, result(measured=0.5), result(about={"title": title}))
    folder = tmp_path / "it's out"
    assert len(corpus.export(folder)) == 16
    lines = [json.loads(line) for line in (folder / "claims_history.ndjson").read_text().splitlines()]
    assert len(lines) == 4 and lines == pl.read_parquet(folder / "claims_history.parquet").to_dicts()
    assert json.loads((folder / "results.ndjson").read_text())["title"] == title
    with pytest.raises(InputError, match="not empty"):
        corpus.export(folder)


@pytest.mark.parametrize("damaged", ["claims-*.parquet", "read-*.parquet", "manifest.json"])
def test_a_damaged_projection_is_made_again(catalogue, corpus, damaged):
    file(catalogue, result("kept"))
    whole = corpus.ask("gaps")
    for path in corpus.folder.glob(damaged):
        content = path.read_bytes()
        path.chmod(0o644)
        path.write_bytes(content.replace(b'"verified":1', b'"verified":7').replace(b"PAR1", b"????"))
    assert corpus.ask("gaps") == whole
    file(catalogue, result("later"))
    assert corpus.ask("gaps").coverage == Coverage(verified=2)
