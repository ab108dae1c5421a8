"""Real `reproof serve` processes."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

ADMIN_TOKEN = "reproof_admin_token_for_tests"
# No URL can have port 0, so with this as the only host allowed, none in a test makes a server fetch anything.
_NO_GIT_HOST = "127.0.0.1:0"


@dataclass
class Server:
    process: subprocess.Popen
    log_file: Path
    url: str | None = None
    """None for a dispatcher alone."""

    @property
    def log(self):
        return self.log_file.read_text()

    def client(self, token=ADMIN_TOKEN):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        # Loading certificates is most of what a new client costs, and plain HTTP needs none.
        return httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False, verify=False)

    def stop(self, number=signal.SIGTERM):
        """Its exit status."""
        self.process.send_signal(number)
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()


@contextmanager
def serving(home, *, only=None, port=0, workers=None, variables=None, **settings):
    """A server that is ready, and is stopped after the block unless it has ended.

    `only` is "api" or "dispatcher". Settings are named as in `Settings`; None unsets one. Without `redis_url`, put the
    folder of `redis_binary` on the PATH in `variables`, or a fresh `home` installs its own Redis.
    """
    settings = {"home": home, "admin_token": ADMIN_TOKEN, "git_hosts": _NO_GIT_HOST} | settings
    if settings.get("redis_url"):
        settings.setdefault("secret_key", "the key that all servers of a test share")
    environment = (
        os.environ | {f"REPROOF_{name.upper()}": value for name, value in settings.items()} | (variables or {})
    )
    options = {"--port": port, "--only": only, "--workers": workers}
    arguments = [f"{name}={value}" for name, value in options.items() if value is not None]
    with tempfile.NamedTemporaryFile(prefix="reproof-serve-") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "reproof", "serve", *arguments],
            env={name: str(value) for name, value in environment.items() if value is not None},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.STDOUT,
        )
        server = Server(process, Path(log.name))
        try:
            deadline = time.monotonic() + 120
            while not (ready := re.search(r"^(?:Serving at (\S+)\n.+\n.+|Dispatching)\n", server.log, re.MULTILINE)):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"the server did not start (exit status {process.poll()}):\n{server.log}")
                time.sleep(0.02)
            server.url = ready[1]
            yield server
        finally:
            server.stop()
