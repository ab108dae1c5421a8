"""Git's own HTTP backend, on loopback."""

import os
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_PLAIN = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}


class GitServer(ThreadingHTTPServer):
    """Under /private it wants the login me:s3cret, under /moved it redirects, and under /slow it never answers."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.host = folder, f"127.0.0.1:{self.server_port}"
        self.requests, self.closing = [], threading.Event()

    def commit(self, repository, files, links=()):
        (folder := self.folder / repository).mkdir(exist_ok=True)
        for name, content in files.items():
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        for name, target in dict(links).items():
            (folder / name).symlink_to(target)
        git = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        for command in ("init -q -b main", "add -A", "commit -q -m change", "rev-parse HEAD"):
            printed = subprocess.run([*git, *command.split()], env=_PLAIN, check=True, capture_output=True, text=True)
        return printed.stdout.strip()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        self.server.requests.append((path, self.headers["Authorization"]))
        if path.startswith("/slow"):
            self.server.closing.wait()
        elif path.startswith("/moved"):
            self._reply(302, f"Location: {self.path.removeprefix('/moved')}\r\n\r\n".encode())
        elif path.startswith("/private") and self.headers["Authorization"] != "Basic bWU6czNjcmV0":
            self._reply(401, b'WWW-Authenticate: Basic realm="git"\r\nContent-Type: text/plain\r\n\r\ninternal page')
        else:
            variables = {
                "GIT_PROJECT_ROOT": str(self.server.folder),
                "GIT_HTTP_EXPORT_ALL": "1",
                "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
                "PATH_INFO": path.removeprefix("/private"),
                "QUERY_STRING": query,
                "REQUEST_METHOD": self.command,
                "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            }
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = subprocess.run(["git", "http-backend"], input=body, env=_PLAIN | variables, capture_output=True)
            self._reply(404 if reply.stdout.startswith(b"Status: 404") else 200, reply.stdout)

    do_POST = do_GET

    def _reply(self, status, rest):
        with suppress(ConnectionError):
            self.wfile.write(b"HTTP/1.0 %d -\r\n" % status + rest)


@contextmanager
def git_server(folder):
    with GitServer(folder) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
