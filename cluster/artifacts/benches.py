"""Building and running for an artifact, through the same images and holders as a server uses for submitted code."""

import os
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from math import inf
from pathlib import Path
from urllib.parse import urlsplit

from reproof.actors.commands import FIXED_VARIABLES, Command
from reproof.actors.damage import check_bytecode
from reproof.actors.environments import THREAD_VARIABLES, cpu_features
from reproof.actors.images import Image
from reproof.actors.images.credentials import mirror
from reproof.actors.images.uv import CERTIFICATES
from reproof.actors.runs.harvests import Harvest
from reproof.actors.sandboxes.limits import Limits
from reproof.actors.tenants import Tenant, holder_problem
from reproof.cluster.artifacts.sources import copy_patched
from reproof.cluster.reproductions.environments import build_cause
from reproof.core.digests import digest_file, digest_json
from reproof.core.errors import InputError, LimitError, StageError
from reproof.core.home import home
from reproof.core.locks import Lock
from reproof.core.scratch import scratch_folder
from reproof.core.specs import EnvironmentSpec, without_credentials
from reproof.papers.causes import Cause, tail
from reproof.papers.expansion import Run
from reproof.papers.records import Hardware
from reproof.workflows.artifacts.benches import OUTPUTS, SOURCE, STDERR, STDOUT, Isolation, Ran

_PROJECT = "_artifacts"
RUN_VARIABLES = {**FIXED_VARIABLES, **dict.fromkeys(THREAD_VARIABLES, "1")}
# Files are dated so before a run, and any write to one shows.
_UNTOUCHED_NS = 10**18


def tenant_for(sandbox: bool) -> Tenant:
    if not sandbox:
        return Tenant(held_by="process")
    if problem := holder_problem("sandbox"):
        raise InputError(
            f"this runs the repository's code, and this machine has no sandbox for it: {problem}\n"
            "If you trust the code, or this machine is disposable, pass --no-sandbox."
        )
    return Tenant(_PROJECT, held_by="sandbox")


def _launched(tenant: Tenant, image: Image, command: Command, seconds: float) -> Ran:
    command.home.mkdir(exist_ok=True)
    for log in (command.stdout, command.stderr):
        log.write_bytes(b"")
    with closing(tenant.holder(image)) as holder, closing(holder.launch(command)) as running:
        began = time.monotonic()
        if status := running.wait(seconds):
            check_bytecode(tenant, image, command.stderr)
        return Ran(status, time.monotonic() - began, running.stopped_because)


def _gather(work: Path, paths: Sequence[str], into: Path) -> None:
    into.mkdir(exist_ok=True)
    for piece in Harvest(work, paths, Limits.disk_bytes).pieces():
        (path := into / piece.path).parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(piece.data)


class LocalBench:
    def __init__(self, tenant: Tenant, source: Path, scratch: Path, private: Iterable[Path], code: str) -> None:
        """A path that the authors' `code` spells out is theirs, and no secret, even if this is their machine."""
        self._tenant, self._scratch, self._images = tenant, scratch, tenant.images()
        self._trees: dict[str, Path] = {digest_json([]): source}
        self.isolation: Isolation = "sandbox" if tenant.project else "process"
        self.variables = RUN_VARIABLES
        self.hardware = Hardware(cpu_features=cpu_features(), threads=1)
        folders = (*private, scratch, home(), home().resolve(), Path(sys.prefix), Path.home())
        # A folder such as /root is on every machine.
        self._stand_ins = {str(path): "<folder>" for path in folders if len(path.parts) > 2 and str(path) not in code}
        if address := mirror():
            self._stand_ins |= {
                without_credentials(address).rstrip("/"): "<index>",
                f"//{urlsplit(without_credentials(address)).netloc}": "//<index>",
            }
        self.private = tuple(self._stand_ins)

    def _scrubbed(self, text: str, first: Mapping[str, str] | None = None) -> str:
        for private, stand_in in (
            *(first or {}).items(),
            *sorted(self._stand_ins.items(), key=lambda each: -len(each[0])),
        ):
            text = text.replace(private, stand_in)
        return text

    def tree(self, diffs: Sequence[str]) -> Path:
        if (key := digest_json(list(diffs))) not in self._trees:
            copy_patched(self.tree(()), diffs, folder := self._scratch / key[:16])
            self._trees[key] = folder
        return self._trees[key]

    def resolve(self, spec: EnvironmentSpec) -> Lock:
        try:
            return self._images.resolve(spec, self.tree(()), root=self.tree(()))
        except StageError as error:
            raise error.reworded(self._scrubbed(error.cause)) from None

    def build(self, lock: Lock) -> None:
        try:
            self._images.build(lock)
        except StageError as error:
            raise error.reworded(self._scrubbed(error.cause)) from None

    def build_cause(self, error: str) -> Cause:
        return build_cause(error)

    def run(self, run: Run, lock: Lock, tree: Path, inputs: Mapping[str, Path], into: Path) -> Ran:
        image = self._images.build(lock)
        with scratch_folder() as folder:
            shutil.copytree(tree, work := folder / "run" / "work")
            for name, origin in inputs.items():
                (work / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(origin, work / name)
            for name in (everything := Harvest(work, ["*"], inf)).stamps():
                if run.is_output(name):
                    (work / name).unlink()
                else:
                    os.utime(work / name, ns=(_UNTOUCHED_NS, _UNTOUCHED_NS))
            for needed in filter(None, (run.workdir, run.checkpoints)):
                (work / needed).mkdir(parents=True, exist_ok=True)
            before = everything.stamps()
            command = Command(
                arguments=run.command,
                root=work.parent,
                folder=work / run.workdir,
                variables={**self.variables, **run.variables},
                stdout=folder / STDOUT,
                stderr=folder / STDERR,
            )
            ran = _launched(self._tenant, image, command, run.timeout_seconds)
            own = {
                str(work): SOURCE,
                str(folder): "<run>",
                **{str(root): "<environment>" for root in image.roots},
            }
            for name in (STDOUT, STDERR):
                _copy_text(folder / name, into / name, lambda text: self._scrubbed(without_credentials(text), own))
            if ran.status != 0 or ran.stopped_because:
                return ran  # What it wrote may be cut short, however whole it looks.
            try:
                written = [
                    name
                    for name, stamp in everything.stamps().items()
                    if before.get(name) != stamp and "__pycache__/" not in name
                ]
                _gather(work, written if len(written) <= 1000 else ["*"], kept := folder / OUTPUTS)
            except LimitError as error:
                return Ran(ran.status, ran.seconds, error.cause)
            replaced = {
                name: digest_file(kept / name) == digest_file(tree / name)
                for name in written
                if (tree / name).is_file() and name in before
            }
            for name in () if run.smoke else written:
                (target := into / OUTPUTS / name).parent.mkdir(parents=True, exist_ok=True)
                if _is_text(kept / name):
                    _copy_text(kept / name, target, lambda text: self._scrubbed(text, own))
                else:
                    shutil.move(kept / name, target)
            return Ran(0, ran.seconds, created=tuple(name for name in written if name not in before), replaced=replaced)


def _copy_text(origin: Path, target: Path, change: Callable[[str], str]) -> None:
    with origin.open("rb") as lines, target.open("wb") as copy:
        while block := b"".join(lines.readlines(1 << 20)):
            copy.write(change(block.decode(errors="surrogateescape")).encode(errors="surrogateescape"))


def _is_text(path: Path) -> bool:
    """In another file, a text of another length would move what follows it."""
    return path.suffix in (".txt", ".log", ".json", ".jsonl", ".csv", ".tsv", ".yaml", ".yml", ".md", ".out")


class CleanShell:
    def __init__(self, tenant: Tenant, copy: Path, python: str, needs_conda: bool) -> None:
        """The artifact's copy lies in a folder of its own, within a scratch folder."""
        self._tenant, self._copy = tenant, copy
        self._spec = EnvironmentSpec(python=python, conda=("micromamba",) * needs_conda)
        self.isolation: Isolation = "sandbox" if tenant.project else "process"

    @cached_property
    def _image(self) -> Image:
        images = self._tenant.images()
        return images.build(images.resolve(self._spec, self._copy))

    def run(self, script: str, *arguments: str, seconds: float, installs: bool = False) -> tuple[int | None, str]:
        variables = {"LANG": "C.UTF-8", "MAMBA_ROOT_PREFIX": str(self._copy.with_name("mamba"))}
        if installs:
            variables |= {name: os.environ[name] for name in CERTIFICATES if name in os.environ}
            variables |= {
                name: bundle for name in ("PIP_CERT", "MAMBA_SSL_VERIFY") if (bundle := variables.get("SSL_CERT_FILE"))
            }
            # The script is the artifact's, so it is not given the mirror's password.
            variables |= {"PIP_INDEX_URL": without_credentials(address)} if (address := mirror()) else {}
        logs = self._copy.parents[1]
        command = Command(
            arguments=("bash", script, *arguments),
            root=self._copy.parent,
            folder=self._copy,
            variables=variables,
            stdout=logs / STDOUT,
            stderr=logs / STDERR,
            installs=installs,
        )
        ran = _launched(self._tenant, self._image, command, seconds)
        return ran.status, ran.stopped_because or tail(command.stdout) + tail(command.stderr)

    def fetch(self, folder: str, into: Path) -> None:
        # From above the copy, which the code could have replaced with a link.
        _gather(self._copy.parent, [inner := f"{self._copy.name}/{folder}"], into / "all")
        for path in (into / "all" / inner).glob("*"):
            path.rename(into / path.name)
