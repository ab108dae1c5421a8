import json
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from typer.testing import CliRunner

from reproof.audit.repos.evaluation import read_labels
from reproof.cli.commands import app
from reproof.core.errors import InputError
from tests.audit.repositories import FAULTY, committed, write


def audit(*words):
    return CliRunner().invoke(app, ["audit", *map(str, words)], catch_exceptions=False)


def test_a_folder_gives_one_line_of_json_with_no_score_and_imports_no_ray(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "reproof", "audit", "repo", write(tmp_path, FAULTY), "--json"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert not {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()} & {"ray", "redis", "numpy"}
    result = json.loads(run.stdout)
    assert run.returncode == 1 and "score" not in result
    assert [(each["category"], each["path"], each["line"]) for each in result["findings"][:2]] == [
        ("removed-api", "train.py", 5),
        ("readme-command-mismatch", "README.md", 2),
    ]


def test_a_revision_of_a_folder_within_a_repository_is_that_folder_alone(tmp_path):
    first = committed(tmp_path, {"top.py": "x = '/home/ann/x'"})
    second = committed(tmp_path, {"part é/a.py": "y = '/home/ann/y'"})
    result = json.loads(audit("repo", tmp_path / "part é", "--revision", second, "--json").stdout)
    assert {each["path"] for each in result["findings"]} == {"a.py"} and result["commit"] == second
    for revision, cause in ((first, "has no folder part é"), ("mian", "has no commit 'mian'")):
        with pytest.raises(InputError, match=cause):
            audit("repo", tmp_path / "part é", "--revision", revision)


@pytest.mark.parametrize("ids", ["sha1", "sha256"])
def test_a_folders_revision_can_be_counted_back_whichever_ids_it_has(tmp_path, ids):
    subprocess.run(["git", "init", "--quiet", f"--object-format={ids}", tmp_path], check=True)
    first = committed(tmp_path, {"a.py": "x = '/home/ann/x'"})
    committed(tmp_path, {"a.py": "", "b.py": "y = '/home/ann/y'"})
    for revision in ("HEAD~1", "HEAD^", first):
        result = json.loads(audit("repo", tmp_path, "--revision", revision, "--json").stdout)
        assert {each["path"] for each in result["findings"]} == {"a.py"} and result["commit"] == first
    with pytest.raises(InputError, match="is not a revision"):
        audit("repo", tmp_path.as_uri(), "--revision", "HEAD~1")


def test_the_text_the_page_and_sarif_say_the_same_and_keep_text_as_text(tmp_path):
    folder = write(tmp_path / "code", {"a b.py": "x = '/home/ann/x'  # <script>[1]"})
    run = audit("repo", folder, "--html", page := tmp_path / "a.html", "--sarif", log := tmp_path / "a.sarif")
    assert "a b.py:1  serious  hard-coded-path" in run.stdout and "&lt;script&gt;[1]" in page.read_text()
    [result] = json.loads(log.read_text())["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "a%20b.py"
    assert (result["ruleId"], result["level"]) == ("absolute-path", "error")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["nowhere"], "no folder"),
        ([], "nothing to audit"),
        ([".", "--revision=--help"], "not a revision"),
        (["http://ann:s3cret@127.0.0.1:9/x"], "login"),
        ([".", ".", "--paper", "a.pdf"], "one repository"),
        ([".", "--sarif", "train.py"], "end it with .sarif"),
        ([".", "--html", "nowhere/a.html"], "there is no folder nowhere"),
    ],
)
def test_a_wrong_option_is_refused(words, cause):
    with pytest.raises(InputError, match=cause):
        audit("repo", *words)


@pytest.mark.slow
def test_an_evaluation_audits_the_labelled_commits_as_a_campaign_and_scores_them(tmp_path, test_home):
    faulty, other = committed(tmp_path / "a/one", FAULTY), committed(tmp_path / "a/two", {"a.py": ""})
    committed(tmp_path / "a/one", {"train.py": ""})
    rows = [
        ("a/one", faulty, "removed-api", ["train.py"], True),
        ("a/one", faulty, "readme-command-mismatch", ["train.py"], True),
        ("a/one", faulty, "removed-api", [], False),
        ("a/two", other, "gpu-only", [], True),
        ("a/two", other, "no-seed", [], False),
        ("a/two", "0" * 40, "gpu-only", [], True),
    ]
    names = ("repo", "commit", "category", "paths", "still_present")
    labels = (dict(zip(names, row, strict=True), issue_url="x", static=True) for row in rows)
    (file := tmp_path / "labels.jsonl").write_text("\n".join(map(json.dumps, labels)))
    run = audit("evaluate", file, "--from", tmp_path, "--json")
    result = json.loads(run.stdout)
    assert {name: (share["count"], share["of"]) for name, share in result.items() if isinstance(share, dict)} == {
        "repositories_surfaced": (1, 2),
        "blockers_surfaced": (2, 3),
        "blockers_located": (1, 2),
        "static_found": (1, 3),
        "non_blockers_raised": (1, 2),
    }
    assert run.exit_code == 3 and result["not_audited"] == 1 and "cannot be fetched" in result["outcomes"][5]["error"]


class GitHub(BaseHTTPRequestHandler):
    """As its REST API is documented: pull requests among issues, Link headers, 301 for a new name, rate limits."""

    def do_GET(self):
        api, path = f"http://{self.headers['Host']}/api/v3", self.path.removeprefix("/api/v3")
        self.server.seen.append((path, self.headers["Authorization"]))
        issue = {"title": "Help", "body": None, "state": "open", "html_url": "1"}
        blocker = issue | {"body": "ModuleNotFoundError: No module named 'einops'"}
        status, headers, body = 404, {}, {"message": "Not Found"}
        if path.startswith("/repos/a/old/"):
            status, headers = 301, {"Location": api + path.replace("/repos/a/old", "/repositories/7")}
        elif path.startswith("/repos/a/spent/"):
            status, headers = 403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": int(time.time()) + 900}
        elif path == "/repositories/7/commits?per_page=1":
            status, body = 200, [{"sha": "c" * 40}]
        elif path == "/repositories/7/issues?state=all&per_page=100":
            status, body = 200, [issue, blocker | {"pull_request": {}}, blocker | {"html_url": "3"}]
            headers = {"Link": f'<{api}/repositories/7/issues?after=x&page=2>; rel="next"'}
        elif path == "/repositories/7/issues?after=x&page=2":
            status, body = 200, [issue | {"title": "Can it run on CPU?", "html_url": "4", "state": "closed"}]
            if [each for each, _ in self.server.seen].count(path) == 1:
                status, headers, body = 429, {"retry-after": "0"}, {}
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


def test_candidates_are_collected_from_every_page_and_are_no_labels_until_checked(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), GitHub) as server:
        server.seen = []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("GITHUB_SERVER_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("GITHUB_TOKEN", "t0ken")
        (listing := tmp_path / "list.txt").write_text("# Papers\nhttps://h.invalid/a/old.git\n\na/spent\na/never\n")
        run, few = audit("collect", "a/gone", "--list", listing), audit("collect", "a/old", "--most", 2)
        server.shutdown()
    rows = [json.loads(line) for line in run.stdout.splitlines()]
    assert [(row["repo"], row["issue_url"], row["category"]) for row in rows] == [
        ("a/old", "3", "missing-dependency"),
        ("a/old", "4", "gpu-only"),
    ]
    assert run.exit_code == 3 and "a/gone: " in run.stderr and "rate limit" in run.stderr
    assert {login for _, login in server.seen} == {"Bearer t0ken"} and "never" not in str(server.seen)
    assert (few.exit_code, few.stdout) == (0, "")
    listing.write_text(run.stdout)
    with pytest.raises(InputError, match=r"list\.txt:1: still_present"):
        read_labels([listing])
