"""One suite for both stores, the bucket on a real S3 server."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reproof
from reproof.actors.tenants import isolation_problem
from reproof.cluster.corpus import CatalogueSource, StoredCorpus
from reproof.cluster.reproductions.catalogue import Catalogue
from reproof.cluster.stores import StoreUnavailable, open_store
from reproof.core.digests import digest_bytes, digest_file
from reproof.core.errors import InputError
from tests.buckets import BUCKET, free_ports, s3_server
from tests.papers.corpus import filing
from tests.planning import claim, only, write_plan
from tests.servers import ADMIN_TOKEN, serving

ABSENT = "0" * 64


@pytest.fixture(scope="module")
def seaweed(test_home):
    with s3_server(test_home) as server:
        yield server


@pytest.fixture(autouse=True)
def no_aws_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("AWS_", "REPROOF_S3_"))]:
        monkeypatch.delenv(name)


@pytest.fixture
def bucket_url(seaweed, monkeypatch, tmp_path):
    for name, value in seaweed[1].items():
        monkeypatch.setenv(name, value)
    return f"s3://{BUCKET}/some/{tmp_path.name}"


@pytest.fixture(params=["folder", "bucket"])
def url(request, tmp_path):
    return str(tmp_path / "store") if request.param == "folder" else request.getfixturevalue("bucket_url")


@pytest.fixture
def put(tmp_path):
    def put(store, content, project="team"):
        (file := tmp_path / f"file-{threading.get_ident()}").write_bytes(content)
        store.put(project, digest_bytes(content), file)
        file.unlink()
        return digest_bytes(content)

    return put


def read(store, digest, project="team"):
    with store.local(project, digest) as path:
        return path.read_bytes()


@settings(max_examples=15)
@given(content=st.binary(), project=st.from_regex(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", fullmatch=True))
def test_what_was_put_is_read_back_by_another_process_s_store(url, put, content, project):
    assert read(open_store(url), put(open_store(url), content, project), project) == content


@pytest.mark.parametrize("size", [0, 100, 9 << 20])
def test_an_open_file_is_put_whether_it_is_in_memory_or_on_disk(url, size):
    with tempfile.SpooledTemporaryFile(1000) as file:
        file.write(content := os.urandom(size))
        file.seek(0)
        open_store(url).put("team", digest_bytes(content), file)
    assert read(open_store(url), digest_bytes(content)) == content


def test_the_inventory_has_the_files_of_every_part_with_their_sizes_and_times(url, put):
    store = open_store(url)
    expected = {(part, put(store, part.encode(), part), len(part)) for part in ("team", "_results.team")}
    assert {file[:3] for file in store.inventory()} == expected
    assert all(abs(file.written - time.time()) < 300 for file in store.inventory())


def test_a_local_copy_has_the_digest_in_its_name(url, put):
    digest = put(store := open_store(url), b"bundle")
    with store.local("team", digest) as path:
        assert path.name == f"{digest}.zip"


@pytest.mark.parametrize("project", ["other", "team/../team", "..", ""])
def test_no_other_project_name_reaches_a_file(url, put, project):
    digest = put(store := open_store(url), b"private")
    with pytest.raises(FileNotFoundError):
        read(store, digest, project)


@pytest.mark.parametrize("digest", [ABSENT, "../team/x", ""])
def test_an_unknown_digest_is_not_found(url, digest):
    with pytest.raises(FileNotFoundError):
        read(open_store(url), digest)


def test_racing_writers_and_readers_never_show_a_part_of_a_file(url, put):
    store, content = open_store(url), os.urandom(9 << 20)
    with ThreadPoolExecutor(3) as threads:
        writers = [threads.submit(put, store, content) for _ in range(3)]
        while not all(writer.done() for writer in writers):
            with suppress(FileNotFoundError):
                assert digest_bytes(read(store, digest_bytes(content))) == digest_bytes(content)
    assert {writer.result() for writer in writers} == {digest_bytes(read(store, digest_bytes(content)))}


ROUND_TRIP = """
import pathlib, psutil, sys, threading, time
from reproof.cluster.stores import open_store
from reproof.core.digests import digest_file
store, file, digest = open_store(sys.argv[1]), pathlib.Path(sys.argv[2]), sys.argv[3]
sizes = [psutil.Process().memory_info().rss]
def sample():
    while not time.sleep(0.005):
        sizes.append(psutil.Process().memory_info().rss)
threading.Thread(target=sample, daemon=True).start()
store.put("team", digest, file)
with store.local("team", digest) as copy:
    assert digest_file(copy) == digest
print((max(sizes) - sizes[0]) >> 20)
"""


def test_a_large_file_passes_through_without_being_held_in_memory(url, tmp_path):
    with (file := tmp_path / "large").open("wb") as large:
        large.truncate(256 << 20)
    grown = subprocess.check_output([sys.executable, "-c", ROUND_TRIP, url, file, digest_file(file)])
    assert int(grown) < 128


def test_prefixes_in_one_bucket_are_apart_and_a_download_is_removed(bucket_url, put):
    digest = put(store := open_store(bucket_url + "/"), b"mine")
    with store.local("team", digest) as path:
        assert read(open_store(bucket_url), digest) == b"mine"
    assert not path.exists()
    with pytest.raises(FileNotFoundError):
        read(open_store(f"s3://{BUCKET}"), digest)


@pytest.mark.parametrize("fault", ["unreachable", "wrong key", "no bucket"])
def test_a_store_that_cannot_be_used_is_not_mistaken_for_a_missing_file(bucket_url, monkeypatch, put, fault):
    if fault == "unreachable":
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_ports(1)[0]}")
    elif fault == "wrong key":
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")
    store = open_store("s3://absent" if fault == "no bucket" else bucket_url)
    # SeaweedFS makes a bucket when an admin first writes to it.
    for use in [lambda: read(store, ABSENT), lambda: put(store, b"lost")][: 1 if fault == "no bucket" else 2]:
        with pytest.raises(StoreUnavailable, match="evidence store s3://") as raised:
            use()
        assert isinstance(raised.value, OSError) and "secret" not in str(raised.value)


def test_without_keys_a_bucket_is_refused_before_any_request(monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "half")
    with pytest.raises(InputError, match=r"no credentials.*REPROOF_S3_MACHINE_ROLE"):
        open_store("s3://bucket")


@pytest.mark.parametrize("wrong", ["gs://bucket", "s3://", "s3://key:hidden@bucket/prefix"])
def test_a_wrong_url_is_refused_without_repeating_its_secrets(wrong):
    with pytest.raises(InputError, match="s3://bucket/prefix") as raised:
        open_store(wrong)
    assert "hidden" not in str(raised.value)


def test_the_default_store_is_in_the_data_folder(monkeypatch, tmp_path, put):
    monkeypatch.setenv("REPROOF_HOME", str(tmp_path))
    assert (tmp_path / "evidence" / "team" / f"{put(open_store(None), b'x')}.zip").exists()


def test_the_s3_server_of_these_tests_keeps_to_loopback(seaweed):
    connections = psutil.Process(seaweed[0].pid).net_connections()
    assert {end.ip for each in connections for end in (each.laddr, each.raddr) if end} == {"127.0.0.1"}


def test_a_corpus_on_a_bucket_follows_new_results_and_reviews_and_is_rebuilt_from_it_alone(bucket_url, tmp_path):
    def papers(folder):
        corpus = StoredCorpus(tmp_path / folder, CatalogueSource(Catalogue(open_store(bucket_url), "lab")))
        return corpus.ask("unmodified").records[0]["papers"]

    filing.file(
        catalogue := Catalogue(open_store(bucket_url), "lab"), filing.result("one"), wrong := filing.result("two")
    )
    assert papers("kept") == 2
    filing.file(catalogue, filing.result("three"), filing.result("four"))
    filing.review(catalogue, wrong, "reject")
    assert papers("kept") == papers("fresh") == 3


@pytest.mark.slow
def test_a_server_keeps_papers_in_a_bucket_and_needs_no_copy_of_its_own(
    bucket_url, redis_binary, tmp_path, monkeypatch
):
    if problem := isolation_problem():
        pytest.skip(problem)
    home, variables = tmp_path / "home", {"PATH": f"{Path(redis_binary).parent}:/usr/bin:/bin"}
    with serving(home, variables=variables, store_url=bucket_url) as server:
        monkeypatch.setenv("REPROOF_URL", server.url)
        monkeypatch.setenv("REPROOF_TOKEN", ADMIN_TOKEN)
        [first] = reproof.reproduce(write_plan(tmp_path / "paper", claims=[claim(reported="0.6")]))
        [blobs] = home.glob("projects/*/blobs")
        shutil.rmtree(blobs)
        [second] = reproof.reproduce(write_plan(tmp_path / "paper"))
        assert (only(first)[0], only(second)[0], second.runs[0].cached) == ("not_reproduced", "reproduced", True)
        with reproof.open_results() as results, reproof.open_corpus() as corpus:
            results.save_evidence(first.digest, first.runs[0].outputs["out.json"].sha256, tmp_path / "out.json")
            assert corpus.sql("SELECT status FROM claims").records == [{"status": "reproduced"}]
    assert (tmp_path / "out.json").read_text() == '{"value": 0.5}' and not (home / "evidence").exists()
