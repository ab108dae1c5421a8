"""A project's corpus on a server."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from reproof.core.models import Model
from reproof.papers.corpus.answers import Answer
from reproof.papers.corpus.manifests import Coverage
from reproof.papers.corpus.protocol import Corpus
from reproof.papers.corpus.queries import checked_sql
from reproof.papers.corpus.questions import question_named

if TYPE_CHECKING:
    from reproof.api.client import Client


class CorpusQuery(Model):
    sql: str
    """One SELECT statement, in DuckDB's dialect."""


class RemoteCorpus(Corpus):
    def __init__(self, client: "Client") -> None:
        self._transport, self._scope = client.transport, client.scope

    def ask(self, question: str) -> Answer:
        question_named(question)
        return self._transport.call(Answer, "GET", f"corpus/questions/{question}", query=self._scope)

    def sql(self, query: str) -> Answer:
        body = CorpusQuery(sql=checked_sql(query))
        return self._transport.call(Answer, "POST", "corpus/query", query=self._scope, body=body)

    def rebuild(self) -> Coverage:
        return self._transport.call(Coverage, "POST", "corpus/rebuild", query=self._scope)

    def save(self, folder: Path, names: Iterable[str]) -> None:
        for name in names:
            self._transport.download(f"corpus/files/{name}", folder / name, self._scope)

    def close(self) -> None:
        self._transport.close()
