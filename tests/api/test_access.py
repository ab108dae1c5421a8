import re

import pytest

from reproof.cluster.ledger import Role
from tests.submitting import CONTRACT, JOB, TARGET, finish, ok, refused, submit

EVERYONE, SUBMITTERS, APPROVERS = set(Role), {Role.SUBMITTER, Role.ADMIN}, {Role.APPROVER, Role.ADMIN}
# The first that fits says which of a project's roles may call a route.
ALLOWED = {
    "(get|post|delete) /v1/tokens.*|post /v1/projects(/{name}/top-up)?": set(),
    r"\w+ /v1/projects/{name}/tokens.*|patch .*|put /v1/review-policy": {Role.ADMIN},
    "post /v1/connections|delete /v1/connections/{name}": {Role.ADMIN},
    "post /v1/connections/.*/review": SUBMITTERS,
    "post /v1/approvals.*": APPROVERS,
    "post /v1/(campaigns|sources|evidence|notes|audits).*": SUBMITTERS,
    "post /v1/results/{digest}/reviews": SUBMITTERS | APPROVERS,
    "post /v1/corpus/rebuild": {Role.ADMIN},
    "get .*|post /v1/corpus/query": EVERYONE,
}


@pytest.fixture(scope="module")
def routes(api):
    paths = ok(api.admin.get("/openapi.json"))["paths"]
    found = [(method, path) for path in paths for method in paths[path] if path.startswith("/v1")]
    assert len(found) > 25
    return found


def call(client, method, path, name, id="none", **params):
    return client.request(
        method, path.format(name=name, id=id, number=1, digest="0" * 64, file="0" * 64), params=params, content=b"{}"
    )


@pytest.mark.parametrize("token", [None, "wrong"])
def test_every_route_needs_a_token(api, routes, token):
    with api.server.client(token) as client:
        for method, path in routes:
            response = call(client, method, path, "default", limit="wrong")
            assert refused(response, 401, "unauthenticated") and response.headers["WWW-Authenticate"] == "Bearer"
        assert ok(client.get("/healthz")) == ok(client.get("/readyz")) == {"status": "ok"}


@pytest.mark.parametrize("role", Role)
def test_every_route_admits_its_roles_and_no_others(team, routes, role):
    for method, path in routes:
        allowed = next(roles for pattern, roles in ALLOWED.items() if re.fullmatch(pattern, f"{method} {path}"))
        status = call(getattr(team, role), method, path, team.name).status_code
        assert (status != 403) == (role in allowed), (method, path)


def test_no_route_reaches_into_another_project(team, new_team, routes):
    campaign, stranger = submit(team.submitter)["id"], new_team()
    for method, path in routes:
        if path.startswith("/v1/campaigns/{id}"):
            refused(call(stranger.admin, method, path, team.name, campaign), 404, "not-found")
        response = call(stranger.admin, method, path, team.name, campaign, project=team.name)
        if path not in ("/v1/whoami", "/v1/projects"):
            refused(response, 403, "forbidden")
        assert team.name not in response.text
    assert ok(team.viewer.get(f"/v1/campaigns/{campaign}"))["state"] == "queued"


def test_a_token_is_shown_once_and_stops_working_when_it_is_revoked(api, team):
    tokens = f"/v1/projects/{team.name}/tokens"
    made = ok(team.admin.post(tokens, json={"role": "submitter", "name": "ci"}), 201)
    assert made["id"] in team.admin.get(tokens).text and made["secret"] not in team.admin.get(tokens).text
    with api.server.client(made["secret"]) as client:
        assert submit(client)["submitter"] == submit(client)["submitter"] == made["id"]
        assert ok(team.admin.delete(f"{tokens}/{made['id']}"))["revoked_at"]
        refused(client.post("/v1/campaigns", json=JOB | {"seed": "wrong"}), 401)
    with api.server.client(ok(team.admin.post(tokens, json={"role": "submitter"}), 201)["secret"]) as client:
        team.admin.delete(f"{tokens}/{submit(client)['submitter']}")
        refused(client.post("/v1/campaigns", json=JOB), 401)
    refused(api.admin.post("/v1/tokens", json={"role": "viewer"}), 422)


def test_only_a_server_wide_admin_grants_budget(api, team):
    made = ok(api.admin.post("/v1/projects", json={"name": "granted", "grant": {"cpu_seconds": 1.5}}), 201)
    assert made["grant"] == {"evaluations": None, "cpu_seconds": 1.5, "gpu_seconds": None}
    refused(api.admin.post("/v1/projects", json={"name": "granted"}), 409)
    assert ok(api.admin.post("/v1/projects/granted/top-up", json={"cpu_seconds": 2}))["grant"]["cpu_seconds"] == 3.5
    assert ok(api.admin.patch("/v1/projects/granted", json={"weight": 3}))["weight"] == 3
    for change in ({"grant": {}}, {"weight": 9}):
        refused(team.admin.patch(f"/v1/projects/{team.name}", json=change), 403)
    assert ok(team.admin.patch(f"/v1/projects/{team.name}", json={"requires_approval": True}))["requires_approval"]
    refused(api.admin.post("/v1/campaigns?project=absent", json=JOB | {"jobs": [{}, {}]}), 404)
    assert not (api.home / "evidence" / "absent").exists()


def test_nothing_runs_before_its_profile_is_approved_and_a_changed_one_asks_again(api, new_team):
    team = new_team(requires_approval=True)
    first = submit(team.submitter)
    assert first["state"] == "awaiting_approval" and api.ledger.claim() is None
    [pending] = ok(team.viewer.get("/v1/approvals"))["items"]
    assert pending["profile"]["limits"]["evaluations"] == 100 and len(pending["profile"]["environments"]) == 2
    assert ok(team.approver.post(f"/v1/approvals/{first['profile']}/approve"))["state"] == "approved"
    assert finish(api.ledger).campaign == first["id"]
    assert submit(team.submitter, jobs=[{"seed": 1}, {"seed": 2, "name": "other"}])["state"] == "queued"

    sides = CONTRACT["environments"] | {"new": {"python": "3.12"}}
    for change in (
        {"source": {"files": {"target.py": TARGET + "\n"}}},
        {"contract": CONTRACT | {"environments": sides}},
        {"contract": CONTRACT | {"resources": {"gpus": 1}}},
        {"evaluations": 102},
        {"workers": 2},
    ):
        changed = submit(team.submitter, **change)
        assert changed["state"] == "awaiting_approval"
    ok(team.approver.post(f"/v1/approvals/{changed['profile']}/reject", json={"reason": "too wide"}))
    rejected = ok(team.viewer.get(f"/v1/campaigns/{changed['id']}"))
    assert (rejected["state"], rejected["cause"], rejected["reserved"]["evaluations"]) == ("rejected", "too wide", 0)
