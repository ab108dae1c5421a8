"""Running uv, and through it the build code of packages."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from uv import find_uv_bin

from reproof.actors.images.children import Children
from reproof.actors.images.credentials import Credentials
from reproof.actors.images.errors import failure

# What it takes to reach an index and to find a compiler. Nothing here changes what is resolved.
SETTINGS = ("UV_HTTP_TIMEOUT", "UV_HTTP_RETRIES", "UV_OFFLINE")
CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO")
_INHERITED = (
    *("LANG", "LC_ALL", "TMPDIR", *SETTINGS, *CERTIFICATES),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy"),
)

# A compiler can print thousands of lines. uv names the package first and the cause last.
_HEAD_LINES, _TAIL_LINES = 10, 50


@dataclass(frozen=True)
class Uv:
    cache: Path
    scratch: Path
    """An empty folder, which is the working folder and the home of uv and of the builds that it starts."""
    children: Children
    credentials: Credentials
    program: Path = field(default_factory=lambda: Path(find_uv_bin()))
    temporary: Path | None = None
    """Their TMPDIR, in which uv leaves lock files. A sandbox or a container has its own."""

    def run(
        self,
        *arguments: str | Path,
        python: Path,
        base: Path,
        into: Path | None = None,
        requirements: Iterable[str] = (),
    ) -> str:
        """Run uv and return its output. This is the one place where the build code of a package can run.

        That code inherits uv's variables and can read its command line, so credentials travel in neither: they are
        in the URLs of `requirements`, which uv reads from its standard input.

        `base` is the installation that `python` belongs to, and `into` the image that uv writes to.
        """
        given = self.children.variables
        variables = {name: given[name] for name in _INHERITED if name in given} | {
            "HOME": str(self.scratch),
            "PATH": os.pathsep.join([str(python.parent), given.get("PATH", os.defpath)]),
            "RUSTUP_HOME": given.get("RUSTUP_HOME", os.path.expanduser("~/.rustup")),
            "GIT_TERMINAL_PROMPT": "0",
            "UV_CACHE_DIR": str(self.cache),
            "UV_NO_CONFIG": "1",
            "UV_NO_WRAP": "1",
            "UV_PYTHON_DOWNLOADS": "never",
            "UV_SYSTEM_CERTS": "1",
        }
        if self.temporary:
            variables["TMPDIR"] = str(self.temporary)
        done = self.children.run(
            [self.program, *arguments, "--python", python, "--no-progress", "--color=never"],
            folder=self.scratch,
            variables=variables,
            stdin=self.credentials.authorise("\n".join(requirements)),
            reads=(self.program, base),
            cache=self.cache,
            scratch=self.scratch,
            prefix=into,
        )
        if done.returncode:
            raise failure(self._reason(done.stderr))
        return done.stdout

    def _reason(self, errors: str) -> str:
        lines = errors.replace(self.scratch.as_uri() + "/", "").replace(f"{self.scratch}/", "").strip().splitlines()
        start = next((at for at, line in enumerate(lines) if line.lstrip().startswith(("error", "\u00d7"))), 0)
        lines = lines[start:]
        if len(lines) > _HEAD_LINES + _TAIL_LINES:
            lines[_HEAD_LINES:-_TAIL_LINES] = ["[...]"]
        return "\n".join(lines).strip()

    def constraints(self, option: str, lines: Iterable[str]) -> list[str]:
        """The arguments that give uv these constraints."""
        # A relative name, because uv splits the value of these options at blanks.
        name = f"{option.lstrip('-')}.txt"
        text = "\n".join(lines)
        (self.scratch / name).write_text(text, encoding="utf-8")
        return [option, name] if text else []


def index_lines(default_index: str | None, indexes: Iterable[str], find_links: Iterable[str]) -> list[str]:
    return [
        *([f"--index-url {default_index}"] if default_index else []),
        *(f"--extra-index-url {url}" for url in indexes),
        *(f"--find-links {url}" for url in find_links),
    ]


def cutoff(day: date) -> str:
    """The end of the day in UTC. Given a bare date, uv would use this machine's time zone."""
    return f"{day.isoformat()}T23:59:59.999+00:00"


def as_of_arguments(day: date | None) -> list[str]:
    return ["--exclude-newer", cutoff(day)] if day else []
