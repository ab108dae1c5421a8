"""A project's corpus, derived from its catalogue in the evidence store."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, cast
from zipfile import BadZipFile

from pydantic import ValidationError

from reproof.actors.tenants import Tenant
from reproof.cluster.confinement import in_landlock, in_sandbox
from reproof.cluster.reproductions.catalogue import Catalogue, Entry, Part, Repeat
from reproof.cluster.stores import Store, local_store
from reproof.papers.corpus import queries
from reproof.papers.corpus.answers import Answer
from reproof.papers.corpus.exports import write_file
from reproof.papers.corpus.manifests import Coverage
from reproof.papers.corpus.protocol import Corpus
from reproof.papers.corpus.questions import answer, question_named
from reproof.papers.corpus.snapshots import glimpse, snapshot
from reproof.papers.corpus.sources import Listing, Source
from reproof.papers.corpus.tables import Filed
from reproof.papers.reviews import Policy, Review, review_state, subjects

_REMARKS: tuple[Part, ...] = ("repeats", "reviews")


@dataclass(frozen=True)
class CatalogueSource:
    catalogue: Catalogue

    def stamp(self) -> str | None:
        return self.catalogue.stamp()

    def listing(self) -> Listing:
        names = self.catalogue.names
        remarks = sorted(f"{part}/{name}" for part in _REMARKS for name in names(part))
        return Listing(sorted(names("results")), remarks, sorted(names("policies")))

    def subject(self, remark: str) -> str:
        return str(json.loads(self._record(remark))["digest"])

    def read(self, results: Sequence[str], remarks: Mapping[str, Sequence[str]]) -> Iterator[tuple[str, Filed | None]]:
        policy = self.catalogue.policy()
        return ((name, self._filed(name, remarks, policy)) for name in results)

    def _record(self, remark: str) -> bytes:
        part, _, name = remark.partition("/")
        return self.catalogue.record(cast(Part, part), name)

    def _filed(self, name: str, remarks: Mapping[str, Sequence[str]], policy: Policy) -> Filed | None:
        try:
            entry = Entry.model_validate_json(self.catalogue.record("results", name))
            result = self.catalogue.result(entry)
        except (FileNotFoundError, BadZipFile, KeyError, ValidationError):
            return None
        if name not in (digests := {digest or "" for _, _, digest in subjects(result)}):
            return None
        own = sorted(each for digest in digests for each in remarks.get(digest, ()))
        reviews = [Review.model_validate_json(self._record(each)) for each in own if each.startswith("reviews/")]
        times = [Repeat.model_validate_json(self._record(each)).at for each in own if each.startswith("repeats/")]
        state = review_state(result, reviews, policy, entry.submitter)
        return Filed(name, entry.bundle, max([entry.at, *times]), result, state)


@dataclass(frozen=True)
class StoredCorpus(Corpus):
    folder: Path
    source: Source
    run: queries.Run = queries.in_process
    bounds: queries.Bounds = field(default_factory=queries.Bounds)

    def ask(self, question: str) -> Answer:
        import duckdb

        tables = question_named(question).tables
        if now := glimpse(self.folder, self.source, tables):
            with suppress(duckdb.IOException):
                return answer(now, question)
        with snapshot(self.folder, self.source, tables) as now:
            return answer(now, question)

    def sql(self, query: str) -> Answer:
        with snapshot(self.folder, self.source) as now:
            return queries.query(now, query, self.bounds, self.run)

    def rebuild(self) -> Coverage:
        with snapshot(self.folder, self.source, rebuild=True) as now:
            return now.coverage

    def save(self, folder: Path, names: Iterable[str]) -> None:
        with snapshot(self.folder, self.source) as now:
            for name in names:
                write_file(now, folder / name)


def project_corpus(store: Store, project: str, isolation: Literal["sandbox", "landlock"]) -> StoredCorpus:
    run = in_landlock if isolation == "landlock" else in_sandbox
    return StoredCorpus(Tenant(project).folder / "corpus", CatalogueSource(Catalogue(store, project)), run)


def local_corpus() -> StoredCorpus:
    from reproof.cluster.sessions import PROJECT

    return StoredCorpus(Tenant().folder / "corpus", CatalogueSource(Catalogue(local_store(), PROJECT)))
