"""One run of a search: page through OpenAlex, and keep the papers that are new."""

import time
from collections import Counter, deque
from collections.abc import Iterator, Set
from pathlib import Path
from typing import Literal

from reproof.core.digests import digest_json
from reproof.core.models import Model
from reproof.core.scratch import scratch_folder
from reproof.core.text import counted
from reproof.papers.corpus.protocol import Corpus
from reproof.papers.discovery.criteria import Criteria
from reproof.papers.discovery.openalex import FIRST, BadRequest, OpenAlex, Page, Paused
from reproof.papers.discovery.shortlist import Shortlist
from reproof.papers.discovery.works import Candidate
from reproof.papers.identities import identifier_keys, title_key

_PASSED_OVER = {
    "known": "found before",
    "in_corpus": "in the corpus",
    "retracted": "retracted",
    "without_code": "without a link to code",
    "unreadable": "without a title, or unreadable",
}


class Discovery(Model):
    format: Literal[1] = 1
    new: tuple[Candidate, ...]
    withdrawn: tuple[Candidate, ...]
    """Earlier candidates that have since been retracted."""
    passed_over: dict[str, int]
    matching: int | None
    """How many works OpenAlex has for the criteria."""
    complete: bool
    """The last page was reached. Otherwise the next run goes on from here."""
    paused: str | None = None
    """Why OpenAlex could not be used to the end."""

    def __str__(self) -> str:
        counts = [f"{number:,} {_PASSED_OVER[why]}" for why, number in self.passed_over.items()]
        lines = [*map(str, self.new), *(f"Retracted since it was found: {each}" for each in self.withdrawn)]
        lines.append("; ".join([counted(len(self.new), "new candidate"), *counts]) + ".")
        if not self.complete:
            lines.append(f"Stopped early: {self.paused or 'the limit on pages was reached'}. The next run goes on.")
        return "\n".join(lines)


def corpus_keys(corpus: Corpus) -> set[str]:
    import polars as pl

    with scratch_folder() as scratch:
        corpus.save(scratch, [name := "results_history.parquet"])
        papers = pl.read_parquet(Path(scratch, name), columns=["title", "year", "doi", "arxiv", "openalex"]).unique()
    return {
        key
        for title, year, *ids in papers.iter_rows()
        for key in (*identifier_keys(*ids), title_key(title, year))
        if key
    }


class Search:
    def __init__(self, criteria: Criteria, shortlist: Shortlist, in_corpus: Set[str], openalex: OpenAlex) -> None:
        self._criteria, self._shortlist, self._in_corpus, self._openalex = criteria, shortlist, in_corpus, openalex
        self._new: dict[str, Candidate] = {}
        self._withdrawn: list[Candidate] = []
        self._passed_over = Counter[str]()

    def run(self, pages: int) -> Discovery:
        matching, complete, paused = None, False, None
        try:
            if (seconds := self._shortlist.paused_until(self._openalex.caller) - time.time()) > 0:
                raise Paused("OpenAlex has asked for a pause", seconds)
            # These come first, so that a preprint of a retracted paper is known for what it is.
            deque(self._pages(True, pages), maxlen=0)
            for page in self._pages(False, pages):
                matching, complete = page.matching, page.cursor is None
        except Paused as pause:
            paused = f"{pause}; try again in {pause.seconds / 60:,.0f} minutes" if pause.seconds else str(pause)
            self._shortlist.pause_until(self._openalex.caller, time.time() + pause.seconds)
        return Discovery(
            new=tuple(self._new.values()),
            withdrawn=tuple(self._withdrawn),
            passed_over=dict(self._passed_over),
            matching=matching,
            complete=complete,
            paused=paused,
        )

    def _pages(self, retracted: bool, most: int) -> Iterator[Page]:
        parameters = self._criteria.parameters(retracted)
        search = digest_json([parameters, self._criteria.needs_code])
        cursor = resumed = self._shortlist.cursor(search)
        for _ in range(most):
            try:
                page = self._openalex.page(parameters, cursor)
            except BadRequest:
                if cursor != resumed or cursor == FIRST:
                    raise
                # Nothing promises that a cursor lasts from one run to the next.
                page = self._openalex.page(parameters, FIRST)
            with self._shortlist.together():
                self._passed_over += Counter(unreadable=page.unreadable)
                self._passed_over.update(filter(None, (self._consider(work.candidate()) for work in page.works)))
                self._shortlist.set_cursor(search, page.cursor)
            yield page
            if page.cursor is None:
                return
            cursor = page.cursor

    def _consider(self, found: Candidate) -> str | None:
        """Why it is not new."""
        known = self._shortlist.having(found.keys)
        if found.state == "retracted":
            for earlier in known:
                self._shortlist.put(withdrawn := earlier.model_copy(update={"state": "retracted"}), found.keys)
                if earlier.state in ("open", "accepted") and not self._new.pop(earlier.id, None):
                    self._withdrawn.append(withdrawn)
            if not known:
                self._shortlist.put(found)
            return "retracted"
        if known:
            # A preprint's abstract often has the link that the journal's lacks.
            first = known[0]
            more = {
                "doi": first.doi or found.doi,
                "arxiv": first.arxiv or found.arxiv,
                "code": first.code or found.code,
            }
            self._shortlist.put(merged := first.model_copy(update=more), found.keys)
            if first.id in self._new:
                self._new[first.id] = merged
            return "retracted" if first.state == "retracted" else "known"
        if not self._in_corpus.isdisjoint(found.keys):
            return "in_corpus"
        if not found.title:
            return "unreadable"
        if self._criteria.needs_code and not found.code:
            return "without_code"
        self._shortlist.put(found)
        self._new[found.id] = found
        return None
