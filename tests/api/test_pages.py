"""The pages over plain HTTP. tests/pages/ has them in a browser."""

import html
import json
import re
import unicodedata
from contextlib import ExitStack

import pytest

from reproof.api.pages import examples, words
from reproof.api.pages.app import ROUTERS
from reproof.api.pages.job_forms import FORMS
from reproof.cluster.ledger import Allowance, Cost, Role
from tests.forges import TOKEN, forge_hub
from tests.servers import serving
from tests.submitting import JOB, finish, ok, submit, zipped

MARKUP = '"><script>alert(1)</script>'


def hidden(page):
    return {name: html.unescape(value) for name, value in re.findall('"hidden" name="(.*?)" value="(.*?)"', page.text)}


def fault(page, name):
    assert page.status_code == 422, page.text
    return html.unescape(re.sub("<.*?>", "", re.search(f'-{name}-fault">(.*?)</div>', page.text)[1]))


def start(you, kind, data, **more):
    """The new campaign's address within the project."""
    quoted = you.form(f"/new/{kind}", data, **more)
    started = you.form(f"/new/{kind}", hidden(quoted) | data | {"start": ""})
    assert started.status_code == 303, quoted.text
    return started.headers["location"].removeprefix(you.base)


@pytest.fixture
def signed_in(api, team):
    """A client with a cookie, whose `form` posts a form of the team's project with its CSRF token."""
    with ExitStack() as stack:

        def make(role=Role.ADMIN, project=team.name, server=api.server):
            client = stack.enter_context(server.client(None))
            client.token, secret = api.ledger.create_token(project, role)
            answer = client.post("/ui/sign-in", data=hidden(client.get("/ui/sign-in")) | {"token": f" {secret}\n"})
            assert answer.status_code == 303 and secret not in answer.headers["set-cookie"]
            client.base, client.csrf = f"/ui/projects/{team.name}", hidden(client.get("/ui/projects"))["csrf"]
            client.page = lambda path="": client.get(client.base + path)
            client.form = lambda path, data=None, **more: client.post(
                client.base + path, data={"csrf": client.csrf, **(data or {})}, **more
            )
            return client

        yield make


def routes(method):
    """Every route of a project, with values that name nothing."""
    values = {"digest": "0" * 64, "file": "0" * 64, "id": "0" * 24, "index": "0", "kind": "search", "format": "html"}
    for route in (route for router in ROUTERS for route in router.routes if method in route.methods):
        if route.path.startswith(prefix := "/projects/{project}"):
            yield re.sub(r"{(\w+).*?}", lambda name: values.get(name[1], "x"), route.path.removeprefix(prefix))


def test_no_page_or_form_is_open_without_a_session_or_to_another_project(api, team, new_team, signed_in):
    stranger = signed_in(project=new_team().name)
    assert len(list(routes("GET"))) > 15 and len(list(routes("POST"))) > 10
    for method in ("GET", "POST"):
        for path in routes(method):
            # The team's own bearer token is no session.
            answer = team.admin.request(method, stranger.base + path)
            assert answer.status_code == 303 and answer.headers["location"].startswith("/ui/sign-in"), path
            assert (stranger.form if method == "POST" else stranger.page)(path).status_code == 403, path
    cookie = "; ".join(f"{name}={value}" for name, value in stranger.cookies.items())
    assert stranger.get("/v1/whoami", headers={"Cookie": cookie}).status_code == 401


def test_every_form_needs_its_own_sessions_token_and_origin(signed_in):
    admin, other = signed_in(), signed_in()
    for path in routes("POST"):
        for data, headers in (
            ({"csrf": ""}, {}),
            ({"csrf": other.csrf}, {}),
            ({"csrf": "é"}, {}),
            ({}, {"Origin": "http://127.0.0.1:1"}),
            ({}, {"Origin": "null"}),
            ({}, {"Sec-Fetch-Site": "same-site"}),
        ):
            answer = admin.form(path, data, headers=headers)
            assert answer.status_code == 403 and "nothing was done" in answer.text, (path, data, headers)
    assert admin.post("/ui/sign-in", data={"token": "any"}).status_code == 403


def test_roles_are_those_of_the_api(signed_in):
    viewer, submitter, approver, admin = map(signed_in, (Role.VIEWER, Role.SUBMITTER, Role.APPROVER, Role.ADMIN))

    def allowed(client):
        return {path.split("/")[1] for path in routes("POST") if client.form(path).status_code != 403}

    assert allowed(viewer) == {"corpus"}
    assert allowed(submitter) >= {"new", "campaigns", "audits", "papers"}
    assert allowed(submitter).isdisjoint({"approvals", "tokens", "budget"})
    assert allowed(approver) == {"corpus", "approvals", "papers"}
    for path in ("/budget/top-up", f"/admin-tokens/{'0' * 24}/revoke"):
        assert admin.form(path).status_code == 403
    assert admin.post("/ui/projects", data={"csrf": admin.csrf, "name": "mine"}).status_code == 403
    assert viewer.page("/tokens").status_code == 403


def test_a_projects_admin_cannot_change_its_grant(api, new_team, signed_in):
    name = new_team(grant=Allowance(evaluations=5)).name
    admin = signed_in(project=name)
    data = {"csrf": admin.csrf, "requires_approval": "on", "grant.evaluations": "9", "weight": "9"}
    assert admin.post(f"/ui/projects/{name}/budget", data=data).status_code == 303
    project = api.ledger.project(name)
    assert (project.grant.evaluations, project.weight, project.requires_approval) == (5, 1, True)


def test_a_session_ends_with_its_token_or_on_signing_out_even_if_its_cookie_is_kept(api, team, signed_in):
    first, second = signed_in(), signed_in()
    kept = "; ".join(f"{name}={value}" for name, value in first.cookies.items())
    assert first.page().status_code == second.page().status_code == 200
    first.post("/ui/sign-out", data={"csrf": first.csrf})
    api.ledger.revoke_token(team.name, second.token.id)
    assert first.get(first.base, headers={"Cookie": kept}).status_code == second.page().status_code == 303


@pytest.mark.parametrize("asked", ["//other.test", "/ui/../v1", "/ui/%2e%2e//x", "http://other.test/ui/", "/ui/\\x"])
def test_signing_in_leads_only_to_these_pages(api, asked):
    with api.server.client(None) as client:
        data = hidden(client.get("/ui/sign-in")) | {"token": api.ledger.create_token("default", Role.VIEWER)[1]}
        answer = client.post("/ui/sign-in", data=data | {"next": asked})
    assert answer.headers["location"] == "/ui/"
    assert {"HttpOnly", "SameSite=lax", "Path=/ui"} <= set(answer.headers["set-cookie"].split("; "))


def test_the_cost_is_shown_first_and_what_is_started_is_what_was_quoted_once(api, team, signed_in):
    you = signed_in(Role.SUBMITTER)
    job = {"way": "example", "example": "fever", "evaluations": "1000", "start": ""}
    quoted = you.form("/new/search", job)
    body = {"contract_path": "contract.toml", "source": {"files": examples.FEVER.files}, "evaluations": 1000}
    worst = ok(team.submitter.post("/v1/campaigns?dry_run=true", json=body))["worst"]["evaluations"]
    assert f">{worst:,}<" in quoted.text
    assert you.form("/new/search", hidden(quoted) | job | {"evaluations": "2000"}).status_code == 200
    assert api.ledger.campaigns(team.name).items == []

    places = {you.form("/new/search", hidden(quoted) | job).headers["location"] for _ in range(2)}
    [campaign] = api.ledger.campaigns(team.name).items
    assert places == {f"{you.base}/campaigns/{campaign.id}"}
    assert (campaign.reserved.evaluations, campaign.submitter) == (worst, you.token.id)


@pytest.mark.parametrize(
    ("kind", "data", "name", "text"),
    [
        ("search", {"seed": "1.5"}, "seed", "whole number"),
        ("search", {"seed": "-1"}, "seed", "0"),
        ("search", {"seconds": "nan"}, "seconds", ""),
        ("search", {"labels": "nightly"}, "labels", "NAME=VALUE"),
        ("search", {"cap.cpu_seconds": "-1"}, "cap.cpu_seconds", "0"),
        ("search", {"strategy": "absent"}, "strategy", "absent"),
        ("search", {"way": "write", "text": "name = "}, "text", "Not valid TOML"),
        ("search", {"way": "upload"}, "files", "at least one file"),
        ("search", {"way": "repository", "source.git": "file:///x"}, "source.git", "http"),
        ("review", {"way": "repository", "source.git": "http://x/y"}, "review.upgrade", "or a changed revision"),
        ("review", {"example": "review", "review.folder": "../x"}, "review.folder", "outside"),
        ("repo-audit", {"example": "unready", "paper": "/x"}, "paper", ""),
        ("compare", {}, "strategies", "needed"),
        ("replay", {"bundle": "0" * 64}, "bundle", "has no bundle"),
        ("verify", {}, "bundle", "upload a bundle"),
    ],
)
def test_a_fault_stands_beside_its_field(signed_in, kind, data, name, text):
    assert text in fault(signed_in().form(f"/new/{kind}", {"way": "example", "example": "fever"} | data), name)


@pytest.mark.parametrize("packed", [False, True])
def test_an_upload_is_sent_once_and_its_contracts_are_found(api, team, signed_in, packed):
    you, files = signed_in(), examples.FEVER.files
    if packed:
        files = {"all.zip": zipped({f"{folder}/{name}": text for name, text in files.items() for folder in "ab"})}
    quoted = you.form("/new/search", {"way": "upload"}, files=[("files", each) for each in files.items()])
    assert you.form("/new/search", hidden(quoted) | {"way": "upload", "start": ""}).status_code == 303
    assert api.ledger.campaigns(team.name).items[0].jobs == 1 + packed


def test_every_example_is_quoted(signed_in):
    you = signed_in()
    for kind, form in FORMS.items():
        for example in getattr(form.material, "examples", ()):
            data = {"way": "example", "example": example.folder, "strategies": "mixed"}
            assert "Reserve and start" in you.form(f"/new/{kind}", data).text, (kind, example)


def test_names_notes_and_causes_stay_text_under_a_policy_that_allows_nothing_inline(api, team, signed_in):
    you, campaign = signed_in(), submit(team.submitter, name=MARKUP, labels={"a": MARKUP}, jobs=[{}, {}])["id"]
    api.ledger.note(api.ledger.claim(), MARKUP)
    api.ledger.fail(api.ledger.claim(), MARKUP, retryable=False, usage=Cost())
    for path in ("", "/campaigns", *(f"/campaigns/{campaign}{job}" for job in ("", "/jobs/0", "/jobs/1"))):
        page = you.page(path)
        assert "&lt;script&gt;" in page.text and "<script>" not in page.text and " style=" not in page.text
        assert "unsafe" not in (policy := page.headers["content-security-policy"]) and "default-src 'none'" in policy


def test_the_history_is_searched_by_words_labels_and_id(team, signed_in):
    you = signed_in(Role.VIEWER)
    old = submit(team.submitter, JOB, name="tank alarm", labels={"run": "last night"})["id"]
    new = submit(team.submitter, JOB, name="tank level")["id"]

    def found(**query):
        return re.findall('/campaigns/([0-9a-f]+)"', you.get(f"{you.base}/campaigns", params=query).text)

    assert found(q="Tank", state="", kind="") == [new, old]
    assert found(q="alarm") == found(q='tank run="last night"') == [old]
    assert found(q="tank", state="done") == found(kind="replay") == []
    assert you.page(f"/campaigns?q={old}").headers["location"].endswith(old)
    assert [each["id"] for each in ok(team.viewer.get("/v1/campaigns?search=level"))["items"]] == [new]


def test_loose_files_as_windows_and_macos_save_them_are_taken(signed_in):
    you, files = signed_in(), examples.FEVER.files
    texts = {"été.toml": files["contract.toml"].replace("target.py", "modèle.py"), "modèle.py": files["target.py"]}
    saved = {unicodedata.normalize("NFD", name): "\ufeff" + text.replace("\n", "\r\n") for name, text in texts.items()}
    address = start(you, "search", {"way": "upload"}, files=[("files", each) for each in saved.items()])
    assert "fever" in you.page(address).text


def test_jobs_start_from_a_repository_and_show_nothing_of_its_login(api, team, signed_in):
    base = api.git.commit(team.name, examples.FEVER.files | {"requirements.txt": "numpy==1.26.4"})
    api.git.commit(team.name, {"requirements.txt": "numpy==2.2.6"})
    you, origin = signed_in(), f"http://me:s3cret@{api.git.host}"
    source = {"way": "repository", "source.git": f"{origin}/private/{team.name}", "source.revision": base}
    for kind, data, name in (
        ("search", {}, "fever"),
        ("review", {"head": "main"}, team.name),
        ("repo-audit", {}, team.name),
    ):
        page = you.page(start(you, kind, source | data)).text
        assert name in re.search("<h1>(.*)</h1>", page)[1] and "s3cret" not in page
    assert "absent" in fault(you.form("/new/review", source | {"head": "absent"}), "head")
    assert "absent.toml" in fault(you.form("/new/search", source | {"git_paths": "absent.toml"}), "git_paths")


def test_a_failed_job_is_retried_and_a_cancelled_one_says_so(api, team, signed_in):
    you = signed_in(Role.SUBMITTER)
    address = start(you, "build", {"way": "example", "example": "fever"})
    api.ledger.fail(api.ledger.claim(), "no such release", retryable=False, usage=Cost())
    assert "<pre>no such release" in (page := you.page(address).text) and "Retry what failed" in page
    assert you.form(f"{address}/retry").status_code == 303
    assert "Waiting for" in (page := you.page(address).text) and "<pre>no such release" not in page
    assert "no failed job" in you.form(f"{address}/retry").text
    you.form(f"{address}/cancel")
    assert "Cancelled by token" in (page := you.page(address).text) and "could not finish" not in page


def test_a_build_shows_the_pins_of_each_side(api, team, signed_in):
    address = start(you := signed_in(), "build", {"way": "example", "example": "fever"})
    lock = {"platform": "linux-x86_64", "python": "3.11.9", "packages": [{"name": "numpy", "version": "2.2.6"}]}
    result = json.dumps({"name": "fever", "locks": {"old": lock, "new": lock}})
    api.ledger.finish(api.ledger.claim(), "built", result, None, Cost())
    assert you.page(address).text.count("numpy==2.2.6") == 2


def test_a_rejection_needs_a_reason_which_the_submitter_sees(api, team, signed_in):
    you, approver = signed_in(), signed_in(Role.APPROVER)
    you.form("/budget", {"requires_approval": "on"})
    address = start(you, "search", {"way": "example", "example": "fever"})
    reject = re.search(r"/approvals/\w+/reject", approver.page("/approvals").text)[0]
    assert "needed" in fault(approver.form(reject), "reason")
    assert approver.form(reject, {"reason": "not this week"}).status_code == 303
    assert "An approver rejected it.</strong> Not this week." in you.page(address).text
    assert api.ledger.project(team.name).reserved == Cost()


def test_what_was_pruned_is_a_page_that_says_so(api, team, signed_in):
    you, campaign, digest = signed_in(), submit(team.submitter)["id"], "0" * 64
    finish(api.ledger)
    api.ledger.forget(team.name, [campaign])
    stored = (f"/{place}/{digest}" for place in ("bundles", "evidence", "shared"))
    for path in (f"/campaigns/{campaign}", f"/campaigns/{campaign}/jobs/0", *stored):
        page = you.page(path)
        assert page.status_code == 404 and "pruned" in page.text and "Go to the dashboard" in page.text, path
    assert campaign not in you.page().text + you.page("/campaigns").text


@pytest.mark.slow
def test_a_source_is_changed_and_disconnected(api, signed_in, tmp_path):
    with (
        forge_hub(tmp_path) as hub,
        serving(api.home, only="api", redis_url=api.redis_url, git_hosts=hub.host) as server,
    ):
        you, new = signed_in(server=server), {"name": "lib", "url": hub.url, "service": "github", "token": TOKEN}
        assert 'value="3.11"' in you.form("/sources", new | {"review.python": "3.11"}).text
        assert fault(you.form("/sources/lib", {"token": "wrong"}), "token")
        assert you.form("/sources/lib", {"token": TOKEN, "review.drafts": "0"}).status_code == 303
        page = you.page("/sources/lib").text
        assert re.search('name="review.drafts"[^>]* value="0"', page) and 'value="3.11"' not in page
        assert you.form("/sources/lib/disconnect").status_code == 303
        assert you.page("/sources/lib").status_code == 404 and hub.url not in you.page("/sources").text


def test_the_first_sentence_does_not_end_within_code_or_a_number():
    assert words.first_sentence("It is `a. b` in 2.0. Use it. Now.") == ("It is `a. b` in 2.0.", "Use it. Now.")
    assert words.first_sentence("One.") == ("One.", "")
