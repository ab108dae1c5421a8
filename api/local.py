"""A local session with the calls that a remote one has, so that commands need not tell them apart."""

from collections.abc import Iterable, Iterator
from typing import Any

from reproof.cluster.handlers import BuildResult
from reproof.cluster.sessions import Session
from reproof.core.errors import StageError
from reproof.core.paths import PathLike
from reproof.core.progress import Progress
from reproof.search.contracts.loading import load_all
from reproof.search.reports import SearchResult


class LocalSession(Session):
    def run_all(self, contracts: Iterable[PathLike], **options: Any) -> Iterator[SearchResult]:
        for loaded in load_all(self.load, contracts):
            yield self.run(loaded, **options)

    def build_all(self, contracts: Iterable[PathLike], refresh: bool) -> Iterator[tuple[str, BuildResult | StageError]]:
        for loaded in load_all(self.load, contracts):
            self._report(Progress(name := loaded.contract.name, "build"))
            try:
                yield name, BuildResult(name=name, locks=self.build(loaded, refresh=refresh))
            except StageError as error:
                yield name, error

    def build_plans(self, plans: Iterable[PathLike], refresh: bool) -> list[tuple[str, str | None]]:
        from reproof.cluster.reproductions.campaigns import chosen
        from reproof.cluster.reproductions.local import build

        return build(self, chosen(plans, ()), refresh)
