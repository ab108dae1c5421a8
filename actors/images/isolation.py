"""Resolving and building for a project that is not trusted. docs/security.md says what that promises."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from uv import find_uv_bin

from reproof.actors.images import entries
from reproof.actors.images.children import Children
from reproof.actors.images.conda import CHILD, Conda
from reproof.actors.images.credentials import Credentials
from reproof.actors.images.errors import failure
from reproof.actors.images.interpreters import Interpreter, Interpreters, python_version
from reproof.actors.images.uv import CERTIFICATES, SETTINGS, Uv
from reproof.actors.images.workshop import Workshop
from reproof.actors.sandboxes import gateway
from reproof.actors.sandboxes.leftovers import sweep
from reproof.actors.sandboxes.limits import Limits, mebibytes, most_memory
from reproof.actors.sandboxes.sandbox import Sandbox, hand_over, hand_over_tree
from reproof.actors.sandboxes.views import TRUSTED_CERTIFICATES, View
from reproof.core.blobs import Blobs
from reproof.core.digests import digest_json
from reproof.core.errors import StageError
from reproof.core.locks import CondaPackage
from reproof.core.scratch import remove, scratch_folder, whole_file

SECONDS = 3600
LIMITS = Limits(memory=min(8 << 30, most_memory()), processes=2048, temporary_bytes=2 << 30)

_DATA_AND_CERTIFICATES = (
    *("/usr/share", "/etc/os-release", "/etc/crypto-policies"),
    *(*TRUSTED_CERTIFICATES, "/etc/pki/ca-trust"),
    *("/etc/ca-certificates", "/usr/local/share/ca-certificates"),
)


@contextmanager
def isolated_workshop(
    folder: Path, downloads: Path, shared: Path, blobs: Blobs, children: Children, credentials: Credentials
) -> Iterator[Workshop]:
    sandboxes = Sandboxes(children)
    conda = Conda(downloads / "conda", sandboxes, _conda_needs())
    common = Interpreters(shared / "interpreters", replace(conda, cache=shared / "conda"), children, sealed=True)
    interpreters = _ProjectInterpreters(folder / "interpreters", conda, children, common)
    # The outer folder stays the server's alone, so that no other user of the machine reaches the inner one.
    with scratch_folder() as outer:
        (outer / "build").mkdir()
        uv = Uv(downloads / "uv", outer / "build", sandboxes, credentials, _unreadable_uv(shared))
        yield Workshop(uv, conda, interpreters, blobs, isolated=True)


class Sandboxes(Children):
    """Runs each command of one resolution or build in a sandbox, and sweeps up after it."""

    def __init__(self, parent: Children) -> None:
        super().__init__()
        self._parent = parent
        self._deadline = time.monotonic() + SECONDS
        self.variables = {
            **{name: os.environ[name] for name in (*SETTINGS, *CERTIFICATES) if name in os.environ},
            **gateway.VARIABLES,
            "HOME": "/tmp",
            "RUSTUP_HOME": "/tmp",
            "PATH": "/usr/bin:/bin",
            "LANG": "C.UTF-8",
        }

    def run(
        self,
        command: Sequence[str | Path],
        *,
        folder: Path,
        variables: Mapping[str, str],
        stdin: str = "",
        reads: Sequence[Path] = (),
        cache: Path | None = None,
        scratch: Path | None = None,
        prefix: Path | None = None,
    ) -> subprocess.CompletedProcess[str]:
        certificates = [path for name in CERTIFICATES for path in self.variables.get(name, "").split(os.pathsep)]
        system = [Path(path) for path in (*_DATA_AND_CERTIFICATES, *certificates) if os.path.isabs(path)]
        writable = tuple(path for path in (cache, scratch, prefix) if path)
        for path in writable:
            path.mkdir(parents=True, exist_ok=True)
            hand_over(path)
        # Not the cache: other builds may be writing to it, so the server never looks inside.
        if scratch:
            hand_over_tree(scratch)
        view = View((*_outermost([path for path in system if path.exists()]), *reads), writable, shared=cache)
        try:
            with closing(Sandbox(command, folder, variables, view, LIMITS)) as sandbox:
                done = self._supervise(sandbox, command, stdin)
            if scratch:
                sweep(scratch)
            if prefix:
                # A virtual environment links to its interpreter.
                sweep(prefix, [prefix, *(path / "bin" for path in reads)])
        except BaseException:
            if prefix:
                remove(prefix)
            raise
        return done

    def _supervise(
        self, sandbox: Sandbox, command: Sequence[str | Path], stdin: str
    ) -> subprocess.CompletedProcess[str]:
        def write() -> None:
            with suppress(BrokenPipeError), sandbox.stdin:
                sandbox.stdin.write(stdin.encode(errors="surrogateescape"))

        def read() -> bytes:
            output = sandbox.stdout.read(LIMITS.printed_bytes + 1)
            if len(output) > LIMITS.printed_bytes:
                sandbox.stop(f"it printed more than {mebibytes(LIMITS.printed_bytes)}")
            return output

        with gateway.gateway(sandbox.pid) as refused, ThreadPoolExecutor(2) as threads:
            sandbox.run()
            threads.submit(write)
            output = threads.submit(read)
            try:
                while (status := sandbox.wait(0.05)) is None:
                    if self._parent.cancelled:
                        raise failure("cancelled")
                    if time.monotonic() > self._deadline:
                        sandbox.stop(f"it ran past its limit of {SECONDS:,} s")
            finally:
                sandbox.interrupt()
        errors = sandbox.errors()
        if sandbox.stopped_because:
            raise failure(errors)
        errors += gateway.refusal_note(refused)
        return subprocess.CompletedProcess(command, status, output.result().decode(errors="surrogateescape"), errors)


@dataclass(frozen=True)
class _ProjectInterpreters(Interpreters):
    """Projects share the Pythons that the server itself chose. Packages that a project chose stay in its own folder."""

    common: Interpreters

    def choose(self, python: str, *, refresh: bool) -> tuple[tuple[CondaPackage, ...], Interpreter]:
        return self.common.choose(python, refresh=refresh)

    def install(self, packages: Sequence[CondaPackage]) -> Interpreter:
        is_common = bool(self.common.prefix(packages).finished())
        with suppress(StageError):
            minor = ".".join(python_version(packages).split(".")[:2])
            is_common = is_common or tuple(packages) == self.common.solve(minor, refresh=False)
        return self.common.install(packages) if is_common else super().install(packages)


def _outermost(paths: Sequence[Path]) -> list[Path]:
    return [path for path in paths if not any(other in path.parents for other in paths)]


def _conda_needs() -> tuple[Path, ...]:
    """The server's own Python. Only rattler sees it, and conda packages run no code while they are installed."""
    links = [Path(sys.executable)]
    while links[-1].is_symlink():
        links.append(Path(os.path.normpath(links[-1].parent / links[-1].readlink())))
    prefixes = {Path(sys.prefix), Path(sys.base_prefix), *(link.parent.parent for link in links)}
    python = [Path(prefix, name) for prefix in prefixes for name in ("bin", "lib", "lib64", "pyvenv.cfg")]
    return (CHILD, *(path for path in python if path.exists()))


def _unreadable_uv(shared: Path) -> Path:
    """uv holds the password of the administrator's mirror, and runs as the same user as the build code that it starts.

    The kernel lets no process look into another whose program can be run but not read.
    """
    original = Path(find_uv_bin())
    status = original.stat()
    copy = shared / "uv" / digest_json([str(original), status.st_size, status.st_mtime_ns])[:16] / "uv"

    def make() -> Path:
        with whole_file(copy) as draft:
            shutil.copyfile(original, draft).chmod(0o111)
        return copy

    return entries.once(copy, lambda: copy if copy.exists() else None, make)
