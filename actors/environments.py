"""An environment: a warm runner in a held image, and this side of the channel to it."""

import platform
import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

from reproof.actors import runner
from reproof.actors.answers import Answer
from reproof.actors.bytecode import bytecode_path, is_whole, keep_bytecode
from reproof.actors.holders import Child, Grant, Holder
from reproof.core.blobs import Blobs
from reproof.core.errors import LimitError, StageError
from reproof.core.programs import Program
from reproof.core.protocols import Batch
from reproof.core.results import Results

RUNNER, COMPILED_RUNNER = ".reproof/runner.py", ".reproof/runner.pyc"
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "POLARS_MAX_THREADS",
    "RAYON_NUM_THREADS",
)


@dataclass(frozen=True)
class Loaded:
    error: str | None
    """Why the target could not be loaded. Every input then raises with this message."""
    libraries: tuple[str, ...]


@cache
def cpu_features() -> tuple[str, ...]:
    return (platform.machine(), *(name for name, present in __cpu_features__.items() if present))


def program_variables(program: Program) -> dict[str, str]:
    """The contract's own variables, and those that would otherwise let the machine move a result."""
    return {
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        **dict.fromkeys(THREAD_VARIABLES, str(program.threads)),
        **program.variables,
    }


def _encodable(text: str) -> str:
    """Lone surrogates become escapes, since records, Redis and terminals all take UTF-8."""
    return str.encode(text, errors="backslashreplace").decode()


class Environment:
    def __init__(
        self, holder: Holder, program: Program, blobs: Blobs, grant: Grant | None = None, bytecode: Path | None = None
    ) -> None:
        """`bytecode` is a folder of the image's own, where the runner is kept as that image's Python compiled it."""
        self._holder = holder
        self._program = program
        self._files = {name: blobs.path(digest) for name, digest in program.source.files.items()}
        self._bytecode = bytecode and bytecode_path(bytecode)
        self._grant = grant or Grant(program.memory)
        self._child: Child | None = None
        self._interrupted = threading.Event()

    def restart(self, hash_seed: int) -> Loaded:
        """Start a fresh process and load the target in it."""
        self._interrupted.clear()
        program = self._program
        variables = program_variables(program) | {"PYTHONHASHSEED": str(hash_seed)}
        compiled = self._bytecode if self._bytecode and is_whole(self._bytecode) else None
        name, origin = (COMPILED_RUNNER, compiled) if compiled else (RUNNER, Path(runner.__file__))
        try:
            child = self._holder.start(["-s", name], self._files | {name: origin}, variables, self._grant)
        finally:
            # The old process ends while the new interpreter starts, and before the target is loaded again.
            self.close()
        self._child = child
        order = program.model_dump(exclude={"source", "variables"}) | program.source.model_dump(exclude={"files"})
        order["bytecode"] = bool(self._bytecode and not compiled)
        try:
            with Answer(child, runner.pack_frame(order), program.load_seconds) as frames:
                if self._bytecode and not compiled:
                    # It comes before the target is loaded, so only what is installed in the image could forge it.
                    (content,) = frames.frame()[1]
                    keep_bytecode(content, self._bytecode)
                answer = frames.frame()[0]
            error = _encodable(str(answer["error"])) if answer["error"] else None
            return Loaded(error, tuple(map(str, answer.get("libraries", ()))))
        except _CHANNEL_ERRORS as error:
            kind = LimitError if child.stopped_because else StageError
            raise kind("load", f"the runner did not start: {self._child.errors() or repr(error)}") from None

    def evaluate(self, batch: Batch, seconds: float) -> Results:
        child, parts, left = self._child, list[Results](), batch.count
        try:
            if child is None or self._interrupted.is_set() or not batch.count:
                return Results.skipped(batch.count)
            request = runner.pack_frame({"count": batch.count, "seconds": seconds}, batch.buffers)
            # Just before the time is up, the runner may still begin to load the target again, and then call it.
            # Even a batch with no time limit needs that at most twice for each input: for `valid`, and the target.
            slowest = self._program.load_seconds + self._program.call_seconds
            longest = min(max(seconds, 0), 2 * batch.count * slowest) + slowest
            with Answer(child, request, longest) as frames:
                while left:
                    header, buffers = frames.frame()
                    part = Results.from_buffers(header["layouts"], list(map(_encodable, header["texts"])), buffers)
                    if not 0 < len(part) <= left or header["last"] != (len(part) == left):
                        raise ValueError("it answered for another number of inputs")
                    parts.append(part)
                    left -= len(part)
        except _CHANNEL_ERRORS as error:
            if not self._interrupted.is_set():
                limit = child and child.stopped_because
                kind = LimitError if limit else StageError
                raise kind("search", f"the runner was lost ({limit or repr(error)})") from None
            parts.append(Results.skipped(left))
        return Results.join(parts)

    def interrupt(self) -> None:
        """Skip the batch in progress and all later ones, until the next restart. Safe from any thread."""
        self._interrupted.set()
        if child := self._child:
            child.interrupt()

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            child.close()


_CHANNEL_ERRORS = (EOFError, OSError, ValueError, TypeError, KeyError, RecursionError)
