"""Running git: as the user has set it up, or with nothing of this machine's."""

import base64
import os
import signal
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from reproof.core.errors import InputError

# How this machine reaches the network, and whom it trusts there.
_PASSED_ON = ("PATH", "http_proxy", "https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY", "GIT_SSL_CAINFO")
# A hook that calls Reproof has these set for its own repository.
_OF_A_HOOK = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
# A commit's own attributes could otherwise leave files out, or rewrite them.
_AS_COMMITTED = "* -export-ignore -export-subst -text -eol -ident -filter -working-tree-encoding\n"
_MOST_COMPLAINTS = 1 << 20


class GitError(InputError):
    """Its text is git's own reason. What a remote host sent is left out, since that could be any page."""


def configured(settings: Mapping[str, str]) -> dict[str, str]:
    """Settings as variables, which unlike arguments and files are seen by no other user."""
    variables = {"GIT_CONFIG_COUNT": str(len(settings))}
    for index, (key, value) in enumerate(settings.items()):
        variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return variables


def basic_login(login: bytes) -> str:
    """The header for `user:password`."""
    return f"Authorization: Basic {base64.b64encode(login).decode()}"


@dataclass(frozen=True)
class Git:
    folder: Path
    """Where it starts."""
    variables: Mapping[str, str] = field(repr=False)
    check: Callable[[], None] = lambda: None
    """Called twenty times a second while git runs. If it raises, git is killed."""

    @classmethod
    def own(cls, folder: Path, check: Callable[[], None] = lambda: None, /, **variables: str | Path) -> Self:
        """With the user's settings and logins."""
        given = {name: value for name, value in os.environ.items() if name not in _OF_A_HOOK}
        return cls(folder, given | {name: str(value) for name, value in variables.items()}, check)

    @classmethod
    def apart(cls, folder: Path, check: Callable[[], None] = lambda: None, /, **variables: str | Path) -> Self:
        """With none of this machine's logins, hooks or settings, and only http and https."""
        given = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        given |= {"GIT_ALLOW_PROTOCOL": "http:https", "GIT_ATTR_NOSYSTEM": "1", "GIT_CONFIG_NOSYSTEM": "1"}
        return cls(folder, given | {name: str(value) for name, value in variables.items()}, check)

    def __call__(self, *arguments: str | Path, given: bytes = b"") -> str:
        """What it printed. `given` is its standard input. Raises GitError."""
        with tempfile.TemporaryFile() as read, tempfile.TemporaryFile() as printed, tempfile.TemporaryFile() as log:
            read.write(given)
            read.seek(0)
            try:
                process = subprocess.Popen(
                    ["git", *arguments],
                    cwd=self.folder,
                    env={**self.variables, "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"},
                    stdin=read,
                    stdout=printed,
                    stderr=log,
                    start_new_session=True,
                )
            except OSError as error:
                raise GitError(f"git cannot be run: {error.strerror}; install git, and check the path") from None
            try:
                while process.returncode is None and os.fstat(log.fileno()).st_size <= _MOST_COMPLAINTS:
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(0.05)
                    self.check()
            finally:
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)
                    process.wait()
            log.seek(0)
            if process.returncode:
                raise GitError(_reason(log.read(4096).decode(errors="replace")))
            printed.seek(0)
            return os.fsdecode(printed.read())

    def create(self, object_format: str = "sha1") -> None:
        """Make GIT_DIR an empty bare repository, whose archives and checkouts hold the files as committed."""
        self("init", "--quiet", "--bare", "--template=", f"--object-format={object_format}")
        (info := Path(self.variables["GIT_DIR"], "info")).mkdir(exist_ok=True)
        (info / "attributes").write_text(_AS_COMMITTED)


def _reason(log: str) -> str:
    parts = (line.partition(": ") for line in log.splitlines())
    return "; ".join(text for kind, _, text in parts if kind in ("fatal", "error"))[:500] or "git gave no reason"
