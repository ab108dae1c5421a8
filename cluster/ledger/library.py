"""The Lua in `lua/`, joined into one library of Redis functions."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from reproof.core.digests import digest_bytes

# Each part may use the names that earlier ones define.
_PARTS = (
    *("store", "projects", "budgets", "events", "queues", "jobs", "campaigns", "approvals", "tokens"),
    *("submissions", "leases", "listings", "records", "notes", "presence", "upkeep", "audit", "entry"),
)


@dataclass(frozen=True)
class Library:
    name: str
    code: bytes


@cache
def library() -> Library:
    code = b"\n".join((Path(__file__).parent / "lua" / f"{part}.lua").read_bytes() for part in _PARTS)
    name = f"reproof_{digest_bytes(code)[:12]}"
    return Library(name, f"#!lua name={name}\nlocal LIBRARY = '{name}'\n".encode() + code)
