"""Which campaigns are old, and which stored files nothing else needs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from reproof.cluster.ledger import Ledger
from reproof.cluster.ledger.exports import Key
from reproof.cluster.ledger.limits import MAX_PAGE
from reproof.cluster.stores import Store, StoredFile
from reproof.cluster.upkeep.mentions import mentioned, mentioned_in_file
from reproof.cluster.uploads import as_source


@dataclass(frozen=True)
class Expired:
    project: str
    campaigns: list[str]
    files: list[StoredFile]
    memos: list[str]

    def remove(self, ledger: Ledger, store: Store) -> None:
        """The ledger goes first, so that an interruption leaves nothing that names a missing file."""
        ledger.forget(self.project, self.campaigns)
        digests = [file.digest for file in self.files]
        ledger.disown(self.project, [*digests, *map(as_source, digests)], self.memos)
        for digest in digests:
            store.discard(self.project, digest)


def expired(ledger: Ledger, store: Store, cutoff: float) -> Iterator[Expired]:
    """A file stays if it is recent, or if a remaining campaign, a paper's result or a file that stays names it."""
    keys = {key.name.decode(errors="replace"): key for key in ledger.export()}
    parts: dict[str, list[StoredFile]] = defaultdict(list)
    for file in store.inventory():
        parts[file.part].append(file)
    for project in (each.name for each in ledger.projects()):
        old, needed = [], set()
        for campaign, ended_at in _campaigns(ledger, project):
            if ended_at is not None and ended_at < cutoff:
                old.append(campaign)
            else:
                needed |= _mentioned_by(keys[f"reproof:campaign:{campaign}"])
        files = {file.digest: file for file in parts[project]}
        doomed = {digest for digest, file in files.items() if file.written < cutoff} - needed
        unread = [*parts[f"_results.{project}"], *(file for digest, file in files.items() if digest not in doomed)]
        while doomed and unread:
            with store.local((file := unread.pop()).part, file.digest) as path:
                saved = doomed & mentioned_in_file(path)
            doomed -= saved
            unread += [files[digest] for digest in saved]
        words = memos.words if (memos := keys.get(f"reproof:project:{project}:memos")) else []
        stale = [name.decode() for name, memo in zip(words[::2], words[1::2], strict=True) if doomed & mentioned(memo)]
        yield Expired(project, old, [files[digest] for digest in sorted(doomed)], stale)


def _campaigns(ledger: Ledger, project: str) -> Iterator[tuple[str, float | None]]:
    cursor = None
    while True:
        page = ledger.campaigns(project, cursor=cursor, limit=MAX_PAGE)
        yield from ((campaign.id, campaign.ended_at) for campaign in page.items)
        if not (cursor := page.cursor):
            return


def _mentioned_by(key: Key) -> set[str]:
    return mentioned(b"\n".join(key.words))
