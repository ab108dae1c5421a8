import os
import signal
import stat
from contextlib import suppress

import psutil
import pytest

from reproof.actors.tenants import isolation_problem
from reproof.cluster.redis_server import embedded_redis
from tests.servers import serving
from tests.submitting import JOB, ok, refused, submit, zipped


@pytest.fixture
def with_redis(redis_binary):
    return {"PATH": f"{redis_binary.parent}:{os.environ['PATH']}"}


def survivors(processes):
    alive = []
    for process in psutil.wait_procs(processes, 5)[1]:
        with suppress(psutil.NoSuchProcess):
            alive += [process.cmdline()] if process.status() != psutil.STATUS_ZOMBIE else []
    return alive


def test_servers_share_a_redis_and_a_generated_token_and_stop_cleanly_with_a_stream_open(tmp_path, with_redis):
    def start():
        return serving(tmp_path, only="api", admin_token=None, variables=with_redis)

    with start() as first, start() as second:
        file, children = tmp_path / "admin-token", psutil.Process(first.process.pid).children(recursive=True)
        token = file.read_text().strip()
        assert stat.S_IMODE(file.stat().st_mode) == 0o600 and str(file) in second.log and token not in first.log
        with first.client(token) as one, second.client(token) as other:
            url = f"/v1/campaigns/{submit(one)['id']}"
            with one.stream("GET", f"{url}/events") as stream:
                assert first.stop(signal.SIGINT) == 0
                assert b"queued" in stream.read()
            assert ok(other.get(url))["state"] == "queued"
        assert second.stop() == 0
        assert children and survivors(children) == []
        assert len(first.log.splitlines()) == len(second.log.splitlines()) == 3


def test_a_wrong_setting_or_a_port_in_use_is_explained(api):
    with pytest.raises(RuntimeError, match=r"(?s)status 2.*REPROOF_MAX_JOBS"), serving(api.home, max_jobs="many"):
        pass
    with pytest.raises(RuntimeError, match=r"(?s)status 2.*--port"), serving(api.home, port=api.admin.base_url.port):
        pass


def test_a_server_that_cannot_isolate_refuses_work_and_says_why(api, tmp_path):
    script = "#!/bin/sh\necho bubblewrap 0.11.0\necho 'bwrap: no permission to make a namespace' >&2\nexit 1\n"
    (tmp_path / "bwrap").write_text(script)
    (tmp_path / "bwrap").chmod(0o755)
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    with serving(tmp_path, redis_url=api.redis_url, variables=path) as server, server.client() as client:
        for _ in range(2):
            assert "no permission" in refused(client.post("/v1/campaigns", json=JOB), 403, "no-isolation")["detail"]
        ok(client.get("/v1/campaigns"))


def test_a_search_runs_and_its_bundle_replays_in_another_project(test_home, tmp_path, redis_binary):
    if problem := isolation_problem():
        pytest.skip(problem)
    with (
        embedded_redis(tmp_path, program=redis_binary) as url,
        serving(test_home, redis_url=url, store_url=tmp_path / "store") as server,
        server.client() as admin,
    ):
        campaign = submit(admin, jobs=[{}, {"kind": "build"}])
        ended = ok(admin.get(f"/v1/campaigns/{campaign['id']}?wait=100"))
        jobs = ok(admin.get(f"/v1/campaigns/{campaign['id']}/jobs"))["items"]
        assert ended["verdicts"] == {"witness": 1, "built": 1}, "\n".join(job["cause"] or "" for job in jobs)
        bundle, digest = admin.get(jobs[0]["result"]["bundle"]).content, jobs[0]["evidence"]

        ok(admin.post("/v1/projects", json={"name": "other"}), 201)
        for wrong, query in ((bundle, f"&digest={'0' * 64}"), (bundle[:-99], ""), (zipped({"a": "b"}), "")):
            assert "/tmp" not in refused(admin.post(f"/v1/evidence?project=other{query}", content=wrong), 422)["detail"]
        assert ok(admin.post("/v1/evidence?project=other", content=bundle), 201)["digest"] == digest
        replayed = admin.post("/v1/campaigns?project=other&wait=100", json={"kind": "replay", "bundle": digest})
        assert ok(replayed, 201)["verdicts"] == {"recurs": 1}

        children = psutil.Process(server.process.pid).children(recursive=True)
        assert server.stop() == 0 and "Traceback" not in server.log
        assert children and survivors(children) == []
