import json
import math
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from reproof.cluster.jobs import from_ledger
from reproof.cluster.ledger import Allowance, Cost
from tests.redis_fixtures import kill_redis
from tests.submitting import CONTRACT, JOB, SOURCE, TARGET, finish, ok, post_lines, refused, submit, tarred, zipped

TOML = """
name = "shift"
target = "target.py:f"
environments.old = { python = "3.11", variables = { SIDE = "old" } }
environments.new = { python = "3.11", variables = { SIDE = "new" } }
inputs.x = { type = "int", min = 0, max = 9 }
budget = { evaluations = 100, repeats = 2 }
"""


def claimed(api):
    """The next job, as a dispatcher gets it."""
    return from_ledger(finish(api.ledger).job)


def faults(response):
    return [(each["job"], each["line"], each["field"]) for each in refused(response, 422, "invalid")["errors"]]


def test_the_admin_token_alone_can_submit(api):
    response = api.admin.post("/v1/campaigns", json=JOB)
    assert ok(response, 201)["project"] == "default"
    assert ok(api.admin.post(response.headers["Location"] + "/cancel"))["state"] == "cancelled"


def test_every_form_of_a_contract_gives_the_same_job(api, team):
    in_source = {"files": {"case/c.toml": TOML, "case/target.py": TARGET}}
    forms = [
        JOB,
        {"contract_text": TOML, "source": SOURCE},
        {"contract_text": json.dumps(CONTRACT), "contract_format": "yaml", "source": SOURCE},
        {"contract_path": "case/c.toml", "source": in_source},
    ]
    submit(team.submitter, {"jobs": forms})
    jobs = [claimed(api) for _ in forms]
    assert len({job.contract.model_dump_json() for job in jobs}) == 1
    assert [job.folder for job in jobs] == [".", ".", ".", "case"]


def test_a_job_takes_from_the_campaign_what_it_leaves_out(api, team):
    own = {"seed": 7, "strategy": "uniform", "evaluations": 50, "seconds": 2.5, "workers": 3, "name": "own"}
    submit(team.submitter, seed=1, exhaust=True, jobs=[{}, own, {"kind": "build", "refresh": True}])
    plain, changed, build = (claimed(api) for _ in range(3))
    assert (plain.options.seed, plain.name, plain.workers, plain.contract.budget.evaluations) == (1, "shift", 1, 100)
    assert changed.options.model_dump() == {"seed": 7, "strategy": "uniform", "exhaust": True}
    budget = changed.contract.budget
    assert (changed.name, changed.workers, budget.evaluations, budget.seconds) == ("own", 3, 50, 2.5)
    assert (build.kind, build.refresh) == ("build", True)


def test_an_example_that_is_nan_reaches_the_dispatcher(api, team):
    text = TOML.replace('"int", min = 0', '"float", nan = true, min = 0') + "examples = [{ x = nan }]"
    submit(team.submitter, {"contract_text": text, "source": SOURCE})
    assert math.isnan(claimed(api).contract.examples[0]["x"])


@pytest.mark.parametrize("shape", [lambda job: JOB | job, lambda job: {"jobs": [JOB | job]}])
def test_a_search_like_an_earlier_one_is_enqueued_as_if_it_were_the_first(api, new_team, shape):
    def enqueued(team, seed, name, **campaign):
        made = submit(team.submitter, shape({"seed": seed, "name": name}), cap={"cpu_seconds": 500}, **campaign)
        return finish(api.ledger).job, {key: made[key] for key in ("labels", "priority", "cap", "worst", "profile")}

    enqueued(again := new_team(), 1, "one", labels={"a": "1"}, priority=1)
    second = {"seed": 2, "name": "two", "labels": {"b": "2"}, "priority": 2}
    assert enqueued(again, **second) == enqueued(new_team(), **second)
    wrong = shape({"seed": -1, "name": "x"}) | {"cap": {"cpu_seconds": 500}, "labels": {}, "priority": 0}
    assert faults(again.submitter.post("/v1/campaigns", json=wrong))[0][2] == "seed"


def test_one_wrong_line_refuses_all_and_each_fault_has_its_line_and_field(team):
    unbounded = CONTRACT | {"inputs": {"x": {"type": "int", "min": 0}}}
    lines = [
        {"campaign": JOB},
        {"seed": 1},
        "",
        {"sed": 2},
        "{not json",
        {"contract": unbounded},
        {"contract": CONTRACT | {"target": "target.py:g"}},
        {"strategy": "magic"},
        {"bundle": "0" * 64},
    ]
    response = post_lines(team.submitter, lines)
    assert faults(response) == [
        (1, 4, "sed"),
        (2, 5, ""),
        (3, 6, "contract.inputs.x.max"),
        (4, 7, "contract.target"),
        (5, 8, "strategy"),
        (6, 9, "bundle"),
    ]
    assert "line 4: sed: unknown key; did you mean 'seed'?" in response.json()["detail"]
    assert ok(team.viewer.get("/v1/campaigns"))["items"] == []


def test_a_fault_that_all_jobs_share_is_told_once(team):
    body = {"contract": CONTRACT, "jobs": [{"seed": seed} for seed in range(500)]}
    assert faults(team.submitter.post("/v1/campaigns", json=body)) == [(None, None, "contract.target")]


@pytest.mark.parametrize(
    "body", [b"", b"{}\n{}", b"\xff", b"[" * 5000, b"[" * 70 + b"]" * 70, b'{"seed": 1, "seed": 2}', b'"\\ud800"']
)
def test_a_body_that_is_no_plain_json_document_is_refused(team, body):
    refused(team.submitter.post("/v1/campaigns", content=body), 400, "malformed")


def test_five_thousand_jobs_go_in_and_come_out_and_their_source_is_stored_once(api, team):
    source = {"files": {"target.py": TARGET + "#" * 1000}}
    lines = [{"contract": CONTRACT, "source": source, "seed": seed} for seed in range(5000)]
    campaign = ok(post_lines(team.submitter, lines), 201)
    assert claimed(api).tree.archive == next((api.home / "evidence" / team.name).iterdir()).stem
    assert len(list((api.home / "evidence" / team.name).iterdir())) == 1
    out = team.viewer.get(f"/v1/campaigns/{campaign['id']}/jobs", headers={"Accept": "application/x-ndjson"})
    assert [json.loads(line)["index"] for line in out.text.splitlines()] == list(range(5000))


def test_a_key_gives_one_campaign_however_often_it_is_sent_and_refuses_another_body(team):
    def post(body):
        return team.submitter.post("/v1/campaigns", json=body, headers={"Idempotency-Key": "nightly"})

    with ThreadPoolExecutor(8) as threads:
        responses = list(threads.map(post, [JOB] * 24))
    assert sorted(response.status_code for response in responses) == [200] * 23 + [201]
    assert len({response.json()["id"] for response in responses}) == 1
    refused(post(JOB | {"seed": 1}), 409, "key-reused")


def test_racing_submissions_each_get_their_own_answer_and_never_overspend(api, new_team):
    team = new_team(grant=Allowance(evaluations=1000))

    def post(seed):
        body = JOB | {"seed": seed, "cap": {"evaluations": 100}, "labels": {"seed": str(seed)}}
        return team.submitter.post("/v1/campaigns", json=body)

    with ThreadPoolExecutor(8) as threads:
        responses = list(threads.map(post, range(40)))
    assert sorted(response.status_code for response in responses) == [201] * 10 + [402] * 30
    assert all(r.json()["labels"] == {"seed": str(seed)} for seed, r in enumerate(responses) if r.is_success)


def test_submitting_outlasts_a_redis_that_is_killed_or_loses_its_functions(api, team):
    submit(team.submitter)
    kill_redis(api.redis_url)
    submit(team.submitter)
    with redis.Redis.from_url(api.redis_url) as client:
        client.function_flush()
    submit(team.submitter)
    assert len(ok(team.viewer.get("/v1/campaigns"))["items"]) == 3


def test_a_dry_run_quotes_and_a_submission_over_budget_is_refused_with_the_amounts(new_team):
    team = new_team(grant=Allowance(evaluations=50, cpu_ms=1500))
    quote = ok(team.submitter.post("/v1/campaigns?dry_run=true", json=JOB))
    assert (quote["jobs"], quote["affordable"], quote["worst"]["cpu_seconds"]) == (1, False, 240)
    problem = refused(team.submitter.post("/v1/campaigns", json=JOB), 402, "over-budget")
    assert problem["needed"] == quote["reservation"]
    assert problem["available"] == {"evaluations": 50, "cpu_seconds": 1.5, "gpu_seconds": None}
    assert faults(team.submitter.post("/v1/campaigns?dryrun=true", json=JOB)) == [(None, None, "dryrun")]
    assert ok(team.viewer.get("/v1/campaigns"))["items"] == []


def test_a_capped_campaign_pauses_and_a_top_up_resumes_it(api, team):
    url = f"/v1/campaigns/{submit(team.submitter, cap={'evaluations': 10})['id']}"
    api.ledger.pause(api.ledger.claim(), Cost(50))
    assert ok(team.viewer.get(url, params={"wait": 60}))["state"] == "paused"
    resumed = ok(team.submitter.post(f"{url}/top-up", json={"evaluations": 40}))
    assert (resumed["states"], resumed["cap"]["evaluations"]) == ({"queued": 1}, 50)


def test_an_uploaded_archive_serves_its_own_project_alone_and_is_never_sent_back(api, team, new_team):
    files = {"c.toml": TOML, "target.py": TARGET}
    upload = ok(team.submitter.post("/v1/sources", content=zipped(files)), 201)
    assert upload == ok(team.submitter.post("/v1/sources", content=tarred(files)), 201)
    body = {"contract_path": "c.toml", "source": {"archive": upload["digest"]}}
    submit(team.submitter, body)
    assert claimed(api).tree.archive == upload["digest"]
    assert faults(new_team().submitter.post("/v1/campaigns", json=body)) == [(None, None, "source.archive")]
    refused(team.viewer.get(f"/v1/evidence/{upload['digest']}"), 404)


def test_a_branch_is_fixed_to_its_commit_at_each_submission(api, new_team):
    team, url = new_team(requires_approval=True), f"http://{api.git.host}/private/branches"
    body = {"contract_path": "c.toml", "source": {"git": url.replace("//", "//me:s3cret@"), "revision": "main"}}
    for text in (TARGET, TARGET + "# changed\n"):
        commit = api.git.commit("branches", {"c.toml": TOML, "target.py": text})
        approval = ok(team.viewer.get(f"/v1/approvals/{submit(team.submitter, body)['profile']}"))
        assert approval["profile"]["sources"] == [{"git": url, "commit": commit}]


def test_a_repeated_key_gives_its_campaign_though_the_repository_is_gone(api, team):
    api.git.commit("brief", {"c.toml": TOML, "target.py": TARGET})
    body = {"contract_path": "c.toml", "source": {"git": f"http://{api.git.host}/brief", "revision": "main"}}

    def send(key, **fields):
        return team.submitter.post("/v1/campaigns", json=body | fields, headers={"Idempotency-Key": key})

    first = ok(send("once"), 201)
    shutil.rmtree(api.git.folder / "brief")
    assert ok(send("once"))["id"] == first["id"]
    refused(send("once", seed=1), 409, "key-reused")
    assert faults(send("another")) == [(None, None, "source.git")]


def test_a_budget_that_could_hold_a_worker_unpaid_is_refused_by_field(team):
    most = {"call_seconds": 120, "load_seconds": 600, "repeats": 10_000, "reduction": 100_000}
    budgets = [most, *({name: value + 1} for name, value in most.items())]
    jobs = [{"contract": CONTRACT | {"budget": budget}} for budget in budgets]
    response = team.submitter.post("/v1/campaigns", json={"source": SOURCE, "jobs": jobs})
    assert faults(response) == [(job, None, f"contract.budget.{name}") for job, name in enumerate(most, 1)]
    assert "at most 10,000; lower it, or ask the administrator to raise REPROOF_MAX_REPEATS" in response.text


@pytest.mark.parametrize(
    "body",
    [
        {"contract_path": "../../etc/c.toml"},
        {"contract_path": "missing.toml"},
        {"contract_path": "target.py/c.toml"},
        JOB | {"folder": "/etc"},
        JOB | {"folder": "target.py"},
        JOB | {"source": {"files": {"../target.py": TARGET}}},
        {"contract": CONTRACT | {"target": "x" * 300 + ".py:f"}},
        {"contract": CONTRACT | {"project": "missing"}},
        {"contract": CONTRACT | {"data": {"d": {"path": "x/" * 400 + "d.csv", "sha256": "0" * 64}}}},
    ],
)
@pytest.mark.parametrize("stored", [False, True])
def test_an_error_shows_no_path_of_the_server(api, team, body, stored):
    source = {"files": {"target.py": TARGET + "#" * 20_000 * stored}}
    detail = refused(team.submitter.post("/v1/campaigns", json={"source": source} | body), 422)["detail"]
    assert "/tmp" not in detail and "tree" not in detail and str(api.home) not in detail


@pytest.mark.parametrize("login", ["me:hunter2", "hunter2", "me:hun/hunter2", 'me:"hunter2'])
def test_the_login_of_an_index_never_comes_back(api, new_team, login):
    team, index = new_team(requires_approval=True), f"http://{login}@127.0.0.1:0/simple"

    def post(**spec):
        sides = {side: {"python": "3.11", **spec} for side in ("old", "new")}
        return team.submitter.post("/v1/campaigns", json=JOB | {"contract": CONTRACT | {"environments": sides}})

    # A variable is refused if it can be seen to hold a password.
    seen = login in ("me:hunter2", 'me:"hunter2')
    accepted = post(indexes=[index], variables={} if seen else {"INDEX": index})
    url = f"/v1/campaigns/{ok(accepted, 201)['id']}"
    wrong = [post(indexes=index), post(indexes=[f"{index} "]), post(packages=[index]), post(python=index)]
    wrong += [post(variables={"INDEX": index})] if seen else []
    shown = [team.viewer.get(path) for path in (url, f"{url}/jobs", "/v1/approvals")]
    assert {response.status_code for response in wrong} == {422}
    assert "127.0.0.1:0/simple" in shown[-1].text
    assert "hunter2" not in api.server.log + "".join(response.text for response in (accepted, *wrong, *shown))


ODD = [1e308, 1e-320, 2**63, 10**30, -1, 0, math.nan, math.inf, None, True, "", "\0", "a\0.py:f", [], {}]
PLACES = [
    *(f"budget.{name}" for name in ("evaluations", "seconds", "repeats", "reduction")),
    *(f"resources.{name}" for name in ("cpus", "gpus", "memory")),
    *("name", "target", "files", "examples", "outcome.rtol", "inputs.x.max", "environments.old.variables.SIDE"),
]


@pytest.mark.parametrize("place", PLACES)
def test_no_extreme_value_in_an_otherwise_sound_contract_makes_the_server_fail(api, place):
    for value in ODD:
        table = contract = json.loads(json.dumps(CONTRACT))
        *parents, last = place.split(".")
        for parent in parents:
            table = table.setdefault(parent, {})
        table[last] = value
        response = api.admin.post("/v1/campaigns?dry_run=true", content=json.dumps(JOB | {"contract": contract}))
        assert response.status_code in (200, 422), value
