"""The candidates found so far, and how far each search has come. A page and its cursor are saved in one step."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from reproof.core.errors import InputError
from reproof.core.home import CANDIDATES, made_home
from reproof.papers.discovery.openalex import FIRST
from reproof.papers.discovery.works import Candidate, State

_SCHEMA = """
CREATE TABLE IF NOT EXISTS candidates (id TEXT PRIMARY KEY, state TEXT NOT NULL, record TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS keys (key TEXT PRIMARY KEY, candidate TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS searches (digest TEXT PRIMARY KEY, cursor TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS pauses (caller TEXT PRIMARY KEY, until REAL NOT NULL);
PRAGMA user_version = 1;
"""


@dataclass(frozen=True)
class Shortlist:
    _db: sqlite3.Connection

    @contextmanager
    def together(self) -> Iterator[None]:
        """All of the block takes effect, or none. Other processes wait for it."""
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def cursor(self, search: str) -> str:
        found = self._db.execute("SELECT cursor FROM searches WHERE digest = ?", [search]).fetchone()
        return str(found[0]) if found else FIRST

    def set_cursor(self, search: str, cursor: str | None) -> None:
        self._db.execute("INSERT OR REPLACE INTO searches VALUES (?, ?)", [search, cursor or FIRST])

    def paused_until(self, caller: str) -> float:
        return float(self._db.execute("SELECT total(until) FROM pauses WHERE caller = ?", [caller]).fetchone()[0])

    def pause_until(self, caller: str, until: float) -> None:
        self._db.execute("INSERT OR REPLACE INTO pauses VALUES (?, ?)", [caller, until])

    def having(self, keys: Iterable[str]) -> list[Candidate]:
        query = "SELECT record FROM keys JOIN candidates ON id = candidate WHERE key = ?"
        records = dict.fromkeys(record for key in keys for (record,) in self._db.execute(query, [key]))
        return list(map(Candidate.model_validate_json, records))

    def named(self, name: str) -> Candidate:
        for candidate in self.having([f"openalex:{name.rpartition('/')[2].upper()}"]):
            return candidate
        raise InputError(f"there is no candidate {name[:100]!r}; copy an id from `reproof candidates list`")

    def put(self, candidate: Candidate, keys: Iterable[str] = ()) -> None:
        """`keys` are further ones by which it is known."""
        self._db.execute(
            "INSERT INTO candidates VALUES (?, ?, ?) "
            "ON CONFLICT (id) DO UPDATE SET state = excluded.state, record = excluded.record",
            [candidate.id, candidate.state, candidate.model_dump_json()],
        )
        known = ((key, candidate.id) for key in (*candidate.keys, *keys))
        self._db.executemany("INSERT OR IGNORE INTO keys VALUES (?, ?)", known)

    def listed(self, state: State | None = None) -> list[Candidate]:
        """In the order in which they were found."""
        rows = self._db.execute(
            "SELECT record FROM candidates WHERE state = coalesce(?, state) ORDER BY rowid", [state]
        )
        return [Candidate.model_validate_json(record) for (record,) in rows]

    def reject(self, names: Iterable[str], reason: str | None) -> None:
        with self.together():
            for candidate in map(self.named, names):
                if candidate.state != "retracted":
                    self.put(candidate.model_copy(update={"state": "rejected", "note": reason}))


@contextmanager
def open_shortlist() -> Iterator[Shortlist]:
    path = made_home() / CANDIDATES
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as db:
            if (version := db.execute("PRAGMA user_version").fetchone()[0]) > 1:
                raise InputError(f"{path} has the format {version}; use the Reproof that wrote it")
            if not version:
                db.executescript(f"BEGIN IMMEDIATE; {_SCHEMA} COMMIT;")
            yield Shortlist(db)
    except (sqlite3.Error, NotADirectoryError, FileExistsError, PermissionError) as error:
        raise InputError(f"{path} cannot hold the candidates: {error}; check the file and its folder") from None
