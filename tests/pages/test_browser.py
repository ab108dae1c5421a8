"""One path through each job, in Chromium. All share one whole server."""

import json
import os
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect

from reproof.cluster.redis_server import embedded_redis
from tests.api.test_reviews import CODE, pins
from tests.forges import TOKEN, forge_hub
from tests.pages.browsers import DESK, JOB_MS, Visitor, chromium
from tests.providers import MODEL, call, providing
from tests.reviewing import wheel
from tests.servers import ADMIN_TOKEN, serving
from tests.submitting import CONTRACT, JOB, ok, submit, zipped

CHROMIUM = os.environ.get("REPROOF_TEST_CHROMIUM")
pytestmark = [pytest.mark.browser, pytest.mark.skipif(not CHROMIUM, reason="REPROOF_TEST_CHROMIUM is not set")]

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"
SHIFT = """
name = "shift"
target = "target.py:f"
environments.old = { python = "3.11", variables = { SIDE = "old" } }
environments.new = { python = "3.11", variables = { SIDE = "new" } }
inputs.x = { type = "int", min = 0, max = 1000000 }
budget = { evaluations = 100, repeats = 2 }
"""


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with forge_hub(tmp_path_factory.mktemp("hub")) as hub:
        yield hub


@pytest.fixture(scope="module")
def server(test_home, tmp_path_factory, redis_binary, hub):
    folder = tmp_path_factory.mktemp("pages")
    with (
        embedded_redis(folder, program=redis_binary) as url,
        serving(test_home, workers=2, redis_url=url, store_url=folder / "evidence", git_hosts=hub.host) as server,
    ):
        server.shared = {"redis_url": url, "store_url": folder / "evidence"}
        yield server
        assert "Traceback" not in server.log


@pytest.fixture(scope="module")
def assisted(test_home, server):
    """A second API on the same ledger, with an assistant, and the model that it asks."""
    with providing() as model, serving(test_home, only="api", variables=model.variables(), **server.shared) as api:
        yield api, model
        assert "Traceback" not in api.log


@pytest.fixture(scope="module")
def browser():
    with chromium(CHROMIUM) as browser:
        yield browser


@pytest.fixture
def visitors(browser, server):
    made = []
    with ExitStack() as stack:

        def make(token=ADMIN_TOKEN, url=server.url, **options):
            context = stack.enter_context(browser.new_context(viewport=DESK, **options))
            made.append(visitor := Visitor(context.new_page(), url))
            if token:
                visitor.sign_in(token)
            return visitor

        yield make
    assert [complaint for visitor in made for complaint in visitor.complaints] == []


def test_sign_in_search_watch_download_replay_investigate_and_repair(visitors, tmp_path):
    you = visitors(None)
    you.page.goto(you.url)
    you.inspect("welcome", everywhere=True)
    you.page.get_by_label("Token").fill("wrong")
    you.page.keyboard.press("Enter")
    expect(you.page.get_by_label("Token")).to_have_accessible_description(
        "The token is unknown or was revoked; check that you copied all of it."
    )
    you.sign_in(ADMIN_TOKEN)
    you.inspect("dashboard-empty")
    you.follow("New job")
    you.inspect("choose")
    you.follow("Search for a change")
    you.page.get_by_text("Tank overfill alarm").click()
    you.press("Check and show the cost")
    you.sees("This is the worst case")
    you.inspect("quote", everywhere=True)
    you.press("Reserve and start")
    you.sees("Confirm and reduce")
    you.page.evaluate("window.stayed = true")
    you.awaits("A valid input changes the outcome")
    assert you.page.evaluate("window.stayed")
    you.sees("depth_mm = ")
    expect(you.page.get_by_role("img", name="either side of the threshold").first).to_be_visible()
    you.inspect("search")
    search = you.page.url

    bundle = you.download("Download the bundle", tmp_path)
    replayed = subprocess.run([sys.executable, "-m", "reproof", "replay", bundle], capture_output=True, text=True)
    assert replayed.returncode == 0 and "witness recurs" in replayed.stdout, replayed.stderr
    you.follow("New job", "Replay a bundle")
    you.page.get_by_label("Or upload one").set_input_files(bundle)
    you.start()
    you.awaits("Each side gave the recorded outcome")
    you.inspect("replay")

    you.follow("this bundle")
    you.press("Investigate")
    you.unfold("More options")
    you.fill(Builds=0)
    you.press("Update the cost")
    you.press("Reserve and start")
    you.awaits("target.py:7")
    you.inspect("investigation")
    you.follow("Verify a repair", "Fill in the patch of the tank example")
    you.start()
    you.awaits("the holdouts are preserved")
    you.inspect("repair")

    you.page.goto(search)
    for text in ("Near the witness", "Scope and limits", "Blame", "target.py:7", "accepted", "recurs"):
        you.sees(text)
    you.inspect("search-investigated", everywhere=True)
    you.unfold("Share a redacted report")
    shared = you.download("Download the report", tmp_path).read_text()
    assert "Shared report" in shared and "depth_mm" not in shared and "target.py" not in shared


def test_faults_stand_beside_their_fields_and_markup_stays_text(visitors):
    you = visitors()
    you.follow("New job", "Search for a change")
    you.page.get_by_label("Write").check()
    you.fill(Contract=SHIFT.replace('"int"', '"whole"'), **{"target.py": f"raise ValueError({MARKUP!r})\nf = 0"})
    you.press("Check and show the cost")
    expect(you.page.get_by_label("Contract", exact=True)).to_have_attribute("aria-invalid", "true")
    you.sees("inputs.x")
    you.inspect("fault")
    you.fill(Contract=SHIFT)
    you.unfold("More options")
    you.unfold("Labels and priority")
    you.fill(Name=MARKUP, Labels="note=<b>bold</b>")
    you.start()
    you.awaits(f"ValueError: {MARKUP}")
    expect(you.page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    you.inspect("incomplete")
    you.follow("History")
    you.inspect("history", everywhere=True)
    you.page.get_by_role("searchbox").fill("onerror note=<b>bold</b>")
    you.page.keyboard.press("Enter")
    expect(you.page.get_by_role("rowheader")).to_have_text([f"{MARKUP} note=<b>bold</b>"])
    assert you.page.locator("main img, main script, main b").count() == 0


def test_an_upload_is_watched_by_stage_and_cancelled_by_keyboard(visitors):
    you = visitors()
    you.follow("New job", "Search for a change")
    you.page.get_by_label("Upload", exact=True).check()
    files = {"slow/contract.toml": SHIFT, "slow/target.py": "import time\ndef f(x):\n    time.sleep(0.01)"}
    archive = {"name": "slow.zip", "mimeType": "application/zip", "buffer": zipped(files)}
    you.page.get_by_label("Files", exact=True).set_input_files(archive)
    you.fill(Evaluations=20_000, Time_limit=600)
    you.start()
    you.page.get_by_role("button", name="Cancel").focus()
    expect(you.page.locator("[aria-current=step]")).to_have_text("Try inputs", timeout=JOB_MS)
    you.sees("of 20,000 evaluations")
    you.inspect("running")
    other = visitors()
    other.sees("1 of 2 busy")
    other.inspect("dashboard", everywhere=True)
    you.page.keyboard.press("Enter")  # The updates have left the focus where it was.
    expect(you.page.get_by_role("main").get_by_role("status")).to_have_text("cancelled", timeout=60_000)


def test_every_other_verdict_in_a_campaign_that_pauses_at_its_cap(visitors, server):
    bodies = {
        "no_witness": "return x + NEW * 1e-9",
        "break": "return 1 // (not NEW)",
        "unstable": "return os.urandom(8).hex()",
    }
    prelude = 'import os\nNEW = os.environ["SIDE"] == "new"\ndef f(x):\n    '
    jobs = [{"name": name, "source": {"files": {"target.py": prelude + body}}} for name, body in bodies.items()]
    with server.client() as admin:
        campaign = submit(admin, jobs=jobs, contract=CONTRACT | {"outcome": {"atol": 1e-6}}, cap={"evaluations": 2})
    you = visitors(None)
    you.page.goto(address := f"{server.url}/ui/projects/default/campaigns/{campaign['id']}")
    you.page.get_by_label("Token").fill(ADMIN_TOKEN)
    you.press("Sign in")
    you.page.get_by_text("Paused at its cap").wait_for(timeout=JOB_MS)
    you.inspect("paused")
    you.fill(Evaluations=100_000)
    you.press("Raise the cap")
    you.awaits("3 done")
    you.inspect("jobs")
    for name, text in zip(bodies, ("Largest harmless difference", "ZeroDivisionError", "Two results"), strict=True):
        you.page.goto(f"{address}?verdict={name}")
        you.page.get_by_role("rowheader").get_by_role("link").click()
        you.sees(text)
        you.inspect(name)


def test_a_connected_source_and_the_review_of_a_forks_request(visitors, server, hub, assisted):
    wheel(hub.repo / "wheels", "gauge", "1.0", "def read(x): return x")
    wheel(hub.repo / "wheels", "gauge", "2.0", "def read(x): return x + 1")
    pull = hub.open(CODE | pins("1.0"), pins("2.0"), fork=True)
    you = visitors()
    you.follow("Sources")
    you.fill(Name="lib", Address=hub.url, Access_token=TOKEN)
    you.page.get_by_label("Service").select_option("github")
    you.inspect("sources")
    you.press("Connect")
    address, secret = (you.page.locator(".secret").nth(at).inner_text() for at in range(2))
    with server.client(None) as service:
        assert service.post(address, **hub.webhook("github", pull, secret)).is_success
    you.follow("Sources", "lib")
    you.sees("awaiting approval")
    assert TOKEN not in you.page.content() and secret not in you.page.content()
    you.inspect("source")
    you.follow("Approvals")
    you.inspect("approvals-fork")
    you.press("Approve and start")
    you.follow("Sources", "lib", f"#{pull.number}")
    you.awaits("Value moved: lib:level")
    you.inspect("review")

    api, model = assisted
    asker = visitors(url=api.url)
    asker.page.goto(you.page.url.replace(server.url, api.url))
    expect(asker.page.get_by_label("Witness", exact=True)).to_contain_text("level")
    model.play(f"The gauge reads one more. {MARKUP}")
    asker.press("Explain the witness")
    expect(asker.page.get_by_text("The gauge reads one more.")).to_be_visible(timeout=JOB_MS)
    asker.page.goto(you.page.url.replace(server.url, api.url))
    expect(asker.page.get_by_role("region", name="Assistant")).to_contain_text(f"The gauge reads one more. {MARKUP}")
    you.follow("New job", "Review a dependency change")
    you.press("Check and show the cost")
    you.sees("This is the worst case")
    you.inspect("review-form")


def test_an_audit_of_a_repository(visitors, tmp_path):
    you = visitors()
    you.follow("New job", "Audit a repository")
    you.start()
    you.awaits("/home/alex/data/seeds.csv")
    you.inspect("repository-audit")
    assert json.loads(you.download("audit.sarif", tmp_path).read_text())["runs"][0]["results"]


def test_a_comparison(visitors, tmp_path):
    you = visitors()
    you.follow("New job", "Compare strategies")
    you.page.get_by_text("Tank overfill alarm").click()
    you.fill(Trials=3, Evaluations=600)
    you.inspect("compare-form")
    you.start()
    you.awaits("Success rates, with 95% intervals")
    you.inspect("comparison")
    assert len(you.download("trials.csv", tmp_path).read_text().splitlines()) == 1 + 2 * 3


def test_a_paper_its_review_and_the_corpus(visitors, server):
    you = visitors()
    you.follow("New job", "Reproduce a paper")
    you.page.get_by_text("Bayer and Diaconis").click()
    you.start()
    you.awaits("Trailing the Dovetail Shuffle")
    you.inspect("paper-campaign")
    with server.client() as admin:
        reviewer = visitors(ok(admin.post("/v1/projects/default/tokens", json={"role": "approver"}), 201)["secret"])
    reviewer.follow("Papers")
    reviewer.inspect("papers")
    reviewer.follow("bayer-diaconis-1992")
    reviewer.fill(Comment=MARKUP)
    reviewer.press("Record the review")
    reviewer.sees(MARKUP)
    reviewer.inspect("paper")
    reviewer.follow("Corpus")
    reviewer.sees("verified result")
    reviewer.press("Run the query")
    expect(reviewer.page.locator("#query table")).to_contain_text("bayer-diaconis-1992")
    reviewer.inspect("corpus")


def test_an_audit_of_runs_without_script(visitors):
    you = visitors()
    you.follow("New job", "Audit a table of runs")
    you.inspect("audit-form")
    you.press("Audit the example")
    you.sees("Audit of runs.csv")
    you.inspect("audit")
    plain = visitors(java_script_enabled=False)
    plain.follow("New job", "Audit a table of runs")
    table = (Path(__file__).parents[2] / "examples/runs/runs.csv").read_text().replace("vote", MARKUP)
    plain.page.get_by_label("Table of runs").set_input_files(
        {"name": "<b>.csv", "mimeType": "text/csv", "buffer": table.encode()}
    )
    plain.press("Audit")
    plain.sees("Audit of <b>.csv")
    plain.sees(MARKUP)


def test_the_assistant_stands_apart_from_what_was_measured(browser, visitors, assisted):
    def repair(new):
        return call("repair", edits=[{"path": "target.py", "old": "x + NEW", "new": new}], reason=MARKUP)

    off = visitors()
    off.follow("New job", "Audit a table of runs")
    off.press("Audit the example")
    off.sees("The assistant is off on this server.")
    seen, code = threading.Event(), "import os\nNEW = os.environ['SIDE'] == 'new'\ndef f(x):\n    return x + NEW\n"
    api, model = assisted
    with api.client() as admin, browser.new_context(viewport=DESK) as context:
        you = Visitor(context.new_page(), api.url)
        you.sign_in(ADMIN_TOKEN)
        you.follow("New job", "Audit a table of runs")
        you.press("Audit the example")
        model.play(call("check", rule="few-seeds"), lambda: seen.wait(60) and f"Run more seeds. {MARKUP}")
        you.page.get_by_label("Question for").fill("Why is it not ready?")
        with context.expect_page() as opened:
            you.press("Ask or summarise")
        (tab := Visitor(opened.value, api.url)).sees("check(rule=few-seeds)")
        seen.set()
        tab.sees(f"Run more seeds. {MARKUP}")
        tab.sees(f"Written by the model {MODEL}")
        tab.inspect("note", everywhere=True)

        you.follow("Assistant")
        you.page.get_by_label("may send code").check()
        you.press("Save")
        you.sees("Sent if a request asks for it")
        you.inspect("assistant")
        source = {"files": {"target.py": code}}
        job = {"contract_text": SHIFT, "contract_format": "toml", "source": source}
        you.page.goto(f"{api.url}/ui/projects/default/campaigns/{ok(admin.post('/v1/campaigns', json=job), 201)['id']}")
        you.awaits("Explain the witness")
        model.play([call("hold_back", change="$SIDE", reason="It differs."), repair("0")], "The variable adds one.")
        you.page.get_by_label("Send code").check()
        you.press("Explain the witness")
        expect(you.page.get_by_text("The variable adds one.")).to_be_visible(timeout=JOB_MS)
        you.follow("The witness")
        for text in ("Intervention: hold $SIDE back", "Repair: change target.py", MARKUP, "for a note by the model"):
            you.sees(text)
        assert you.page.locator(".proposal .badge").all_text_contents() == ["supported", "rejected"]
        you.inspect("witness-with-note", everywhere=True)
        you.unfold("Trace")
        you.page.locator(".trace a").nth(1).click()
        you.sees("the change goes away in 1")

        you.follow("New job", "Reproduce a paper")
        you.page.get_by_text("Bayer and Diaconis").click()
        you.start()
        you.awaits("Review the plan")
        model.play(call("add_remark", field="claims[0]", severity="note", remark="It is exact."), "Run it.")
        you.page.get_by_label("Send code").check()
        you.press("Review the plan")
        you.sees("Remark: claims[0]")

        you.follow("New job", "Audit a repository")
        you.start()
        you.awaits("Look for more findings")
        model.play(call("list_files"), "There is nothing more.")
        you.page.get_by_label("Send code").check()
        you.press("Look for more findings")
        you.sees("The model opened 0 of")
        assert you.complaints == tab.complaints == []


def test_a_project_its_budget_tokens_and_approvals(visitors, server):
    you = visitors()
    you.follow("Project default")
    you.fill(Name="lab", Evaluations=1_000_000)
    you.page.get_by_label("need an approver").check()
    you.inspect("projects")
    you.press("Create the project")
    you.follow("Tokens")
    you.fill(Name="nightly")
    you.press("Make the token")
    secret = you.page.locator(".secret").inner_text()
    you.inspect("tokens")
    submitter = visitors(secret)
    with server.client(secret) as client:
        submit(client, JOB)
    submitter.follow("Approvals")
    submitter.sees("Only an approver or an admin can decide")
    you.follow("Approvals")
    you.inspect("approvals")
    you.press("Approve and start")
    you.sees("Nothing waits for approval")
    you.follow("Budget")
    you.page.locator("#top-up-evaluations").fill("500")
    you.press("Add to the grant")
    you.sees("of 1,000,500")
    you.press("Dark theme")
    assert you.page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(12, 14, 18)"
    you.press("System theme")
    you.inspect("budget")
    submitter.page.goto(f"{server.url}/ui/projects/default")
    submitter.sees("This token belongs to project lab")
    submitter.inspect("error")

    submitter.follow("Go to the dashboard")
    you.follow("Tokens")
    you.unfold("Revoke")
    you.press("Revoke for good")
    expect(submitter.page.get_by_label("Token", exact=True)).to_be_visible(timeout=20_000)
    you.press("Sign out")
    you.page.goto(f"{server.url}/ui/projects/lab")
    expect(you.page.get_by_role("heading", name="Sign in")).to_be_visible()
