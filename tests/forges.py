"""One repository on loopback, behind the calls that Reproof makes, as GitHub and GitLab document them.

Git's own backend serves its files. A call that Reproof should not make, such as a list of changed files, is a 404.
"""

import base64
import hashlib
import hmac
import itertools
import json
import re
import threading
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.parse import parse_qs, urlencode

from tests.git_servers import git_server
from tests.reviewing import commit, git

TOKEN, BOT, REPOSITORY = "t0ken-for-the-test", 77, 1
_RULES = {
    "github": SimpleNamespace(body=65_536, description=140, states={"pending", "success", "failure", "error"}),
    "gitlab": SimpleNamespace(
        body=10**6, description=255, states={"pending", "running", "success", "failed", "canceled"}
    ),
}
_ROOTS = {"/api/v3/repos/team/lib": "github", "/api/v4/projects/team%2Flib": "gitlab"}


class Hub:
    def __init__(self, server, under):
        self.repo, self.host, self.calls = server.folder / "team/lib.git", server.host, server.requests
        self.origin = f"http://{server.host}{under}"
        self.url = f"{self.origin}/team/lib"
        self.pulls, self.statuses, self.refusals, self.private = {}, [], [], True
        self._numbers, self._ids, self._lock = itertools.count(1), itertools.count(1000), threading.Lock()

    def open(self, base, change, fork=False):
        """A request whose target has moved on since the branch left it."""
        start = commit(self.repo, base)
        tip = commit(self.repo, {"requirements.txt": "moved-on==1\n"})
        pull = SimpleNamespace(number=next(self._numbers), start=start, tip=tip, head=start, fork=fork, open=True)
        pull.comments, pull.prepared, self.pulls[pull.number] = [], True, pull
        self.push(pull, change)
        return pull

    def push(self, pull, files):
        git(self.repo, "checkout", "-q", "--detach", pull.head)
        pull.head = commit(self.repo, files)
        git(self.repo, "update-ref", f"refs/pull/{pull.number}/head", pull.head)
        git(self.repo, "checkout", "-q", "main")

    def comment(self, pull, body, author):
        pull.comments.append(
            made := {"id": next(self._ids), "body": body, "user": {"id": author}, "author": {"id": author}}
        )
        return made

    def states(self, sha):
        return [each["state"] for each in self.statuses if each["sha"] == sha]

    def webhook(self, service, pull, secret, form=False, repository=REPOSITORY):
        """For `httpx.post`."""
        if service == "gitlab":
            event = {
                "object_kind": "merge_request",
                "project": {"id": repository},
                "object_attributes": {"iid": pull.number},
            }
            return {
                "content": json.dumps(event),
                "headers": {"X-Gitlab-Event": "Merge Request Hook", "X-Gitlab-Token": secret},
            }
        body = json.dumps({"action": "synchronize", "number": pull.number, "repository": {"id": repository}})
        body = (urlencode({"payload": body}) if form else body).encode()
        signature = f"sha256={hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()}"
        return {"content": body, "headers": {"X-GitHub-Event": "pull_request", "X-Hub-Signature-256": signature}}

    def answer(self, method, path, query, body):
        """The status, the JSON and more headers."""
        with self._lock:
            if self.refusals and re.search(self.refusals[0][0], f"{method} {path}"):
                return self.refusals.pop(0)[1:]
            if re.fullmatch("/api/v[34]/user", path):
                return 200, {"id": BOT}
            for root, service in _ROOTS.items():
                if path.startswith(root):
                    return self._answer(service, f"{method} {path.removeprefix(root)}", query, body)
            return 404, {"message": "Not Found"}

    def _answer(self, service, call, query, body):
        rules, home = _RULES[service], {"id": REPOSITORY, "full_name": "team/lib"}
        if len(body.get("body", "")) > rules.body or len(body.get("description", "")) > rules.description:
            return 422, {"message": "Validation Failed"}
        if call == "GET ":
            return 200, home
        if found := re.fullmatch(r"GET /compare/(\w+)\.\.\.(\w+)", call):
            return 200, {"merge_base_commit": {"sha": git(self.repo, "merge-base", *found.groups())}}
        if found := re.fullmatch(r"POST /statuses/(\w+)", call):
            return self._status(service, found[1], body)
        if found := re.fullmatch(r"(?:PATCH /issues/comments|PUT /merge_requests/\d+/notes)/(\d+)", call):
            for each in (each for pull in self.pulls.values() for each in pull.comments if each["id"] == int(found[1])):
                each["body"] = body["body"]
                return 200, each
        found = re.fullmatch(r"(GET|POST) /(pulls|issues|merge_requests)/(\d+)(/comments|/notes)?", call)
        if not (found and (pull := self.pulls.get(int(found[3])))):
            return 404, {"message": "Not Found"}
        if found[4] and found[1] == "POST":
            return 201, self.comment(pull, body["body"], BOT)
        if found[4]:
            size, page = min(100, int(query.get("per_page", [20])[0])), int(query.get("page", [1])[0])
            listed = pull.comments if service == "github" else pull.comments[::-1]
            root = next(root for root, owner in _ROOTS.items() if owner == service)
            following = f"{self.origin}{root}{call.removeprefix('GET ')}?per_page={size}&page={page + 1}"
            more = f'Link: <{following}>; rel="next"\r\n' * (len(listed) > size * page)
            return 200, listed[size * (page - 1) : size * page], more
        if service == "github":
            ends = {
                "base": {"sha": pull.tip, "repo": home},
                "head": {"sha": pull.head, "repo": None if pull.fork else home},
            }
            return 200, {"title": "Bump", "state": "open" if pull.open else "closed", **ends}
        commits = {"base_sha": pull.start, "start_sha": pull.tip, "head_sha": pull.head} if pull.prepared else None
        ends = {"source_project_id": REPOSITORY + pull.fork, "target_project_id": REPOSITORY, "diff_refs": commits}
        return 200, {"title": "Bump", "state": "opened" if pull.open else "merged", **ends}

    def _status(self, service, sha, body):
        if body["state"] not in _RULES[service].states:
            return 422, {"message": "Validation Failed"}
        if service == "gitlab":
            if "ref" not in body and any(pull.fork and pull.head == sha for pull in self.pulls.values()):
                return 404, {"message": "404 References for commit Not Found"}
            last = self.states(sha)[-1:]
            if body["state"] in ("pending", "running") and last in ([body["state"]], ["running"]):
                return 400, {"message": f"Cannot transition status via :enqueue from :{last[0]}"}
        self.statuses.append(body | {"sha": sha})
        return 201, body


@contextmanager
def forge_hub(folder, under=""):
    """`under` is the path at which the whole service lies, such as /gitlab."""
    logins = [base64.b64encode(f"{user}:{TOKEN}".encode()).decode() for user in ("x-access-token", "oauth2")]
    with git_server(folder) as server:
        hub, backend = Hub(server, under), server.RequestHandlerClass

        class Handler(backend):
            def do_GET(self):
                if not self.path.startswith(f"{under}/"):
                    return self._reply(404, b"\r\n")
                self.path = self.path.removeprefix(under)
                path, _, query = self.path.partition("?")
                is_api = path.startswith("/api/")
                accepted = [f"Bearer {TOKEN}"] if is_api else [f"Basic {login}" for login in logins]
                if hub.private and self.headers["Authorization"] not in accepted:
                    return self._reply(401, b'\r\n{"message": "Bad credentials"}')
                if not is_api:
                    return super().do_GET()
                server.requests.append((f"{self.command} {path}", self.headers["Authorization"]))
                body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
                status, reply, *headers = hub.answer(self.command, path, parse_qs(query), body)
                return self._reply(status, f"{''.join(headers)}\r\n{json.dumps(reply)}".encode())

            do_POST = do_PUT = do_PATCH = do_GET

        server.RequestHandlerClass = Handler
        yield hub
