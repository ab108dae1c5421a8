"""Why something gave no result, and whose the cause is."""

import re
from pathlib import Path
from typing import Literal

from reproof.core.models import Model
from reproof.core.specs import without_credentials
from reproof.core.text import encoding_of, printable
from reproof.papers.fields import Prose

Whose = Literal["authors", "plan", "copy", "platform", "third_party", "nobody", "unknown"]
Category = Literal[
    "source_unavailable", "missing_code", "missing_file", "missing_data", "checksum_mismatch", "patch_failed",
    "build_failed", "missing_dependency", "incompatible_dependency", "network", "hardware", "crashed", "out_of_memory",
    "timed_out", "killed", "cancelled", "not_run", "stale_run", "smoke_only", "wrong_setup", "no_output",
    "unreadable_output", "not_a_number", "wrong_unit", "evidence_lost", "needs_person", "underspecified", "other",
]  # fmt: skip


class Cause(Model):
    category: Category
    whose: Whose
    """The paper's `authors`, the `plan`, our `copy` of the files, the `platform` that ran it, a `third_party` such as
    a package index, `nobody` if nothing went wrong, or `unknown` if the evidence does not tell."""
    message: Prose


_TAIL_BYTES = 16 << 10
NO_GPU = r"(?i)no NVIDIA driver|no CUDA GPUs|not compiled with CUDA|CUDA driver|no CUDA-capable|no kernel image"
_SIGNS: tuple[tuple[str, Category, Whose], ...] = (
    (r"out of memory|MemoryError|ResourceExhaustedError|std::bad_alloc", "out_of_memory", "unknown"),
    (NO_GPU, "hardware", "platform"),
    (r"No space left on device", "other", "platform"),
    (r"Network is unreachable|name resolution|Name or service not known|URLError|ConnectionError", "network", "plan"),
    (r"ModuleNotFoundError|No module named", "missing_dependency", "unknown"),
    (r"ImportError|module '[\w.]+' has no attribute|binary incompatibility", "incompatible_dependency", "unknown"),
    (r"FileNotFoundError|No such file or directory", "missing_file", "unknown"),
)


def tail(log: Path) -> str:
    with log.open("rb") as file:
        encoding = encoding_of(start := file.read(2))
        mark = start if encoding == "utf-16" else b""
        file.seek(max(len(mark), log.stat().st_size - _TAIL_BYTES))
        return (mark + file.read(_TAIL_BYTES)).decode(encoding, errors="replace")


def last_error(errors: str) -> str:
    """An import that failed and was caught can stand far above the error that ended the run."""
    lines = [line.strip() for line in errors.splitlines() if line.strip()]
    return next((line for line in reversed(lines) if re.match(r"[\w.]*(Error|Exception)\b", line)), "".join(lines[-1:]))


def failure_cause(status: str, exit_code: int | None, stderr_tail: str) -> Cause:
    """What the end of a failed run's log suggests. It cannot tell the authors' omission from a gap in our copy, so it
    never blames the authors: only a plan does that, in a claim's `not_evaluable`."""
    if status == "timed_out":
        return Cause(category="timed_out", whose="plan", message="stopped at its time limit; raise `timeout_seconds`")
    if status == "cancelled":
        return Cause(category="cancelled", whose="nobody", message="cancelled")
    code = exit_code or 0
    ended = f"killed by signal {-code}" if code < 0 else "killed" if status == "killed" else f"exited with {code}"
    last = printable(last_error(stderr_tail[-8000:]), one_line=True)
    message = f"{ended}: {without_credentials(last)[:300]}".removesuffix(": ")
    if status == "killed" or code in (-9, -15):
        return Cause(category="killed", whose="unknown", message=ended)
    signs = ((category, whose) for pattern, category, whose in _SIGNS if re.search(pattern, last))
    category, whose = next(signs, None) or ("crashed", "unknown")
    return Cause(category=category, whose=whose, message=message)
