"""Which campaigns are old, and which stored files nothing else needs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from reproof.cluster.ledger import Ledger
from reproof.cluster.ledger.exports import campaigns_in, memos_in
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
    keys = ledger.export()
    campaigns, memos = campaigns_in(keys), memos_in(keys)
    parts: dict[str, list[StoredFile]] = defaultdict(list)
    for file in store.inventory():
        parts[file.part].append(file)
    for project in (each.name for each in ledger.projects()):
        old, needed = [], set()
        for campaign in ledger.all_campaigns(project):
            if campaign.ended_at is not None and campaign.ended_at < cutoff:
                old.append(campaign.id)
            else:
                needed |= mentioned(b"\n".join(campaigns[campaign.id]))
        files = {file.digest: file for file in parts[project]}
        doomed = {digest for digest, file in files.items() if file.written < cutoff} - needed
        unread = [*parts[f"_results.{project}"], *(file for digest, file in files.items() if digest not in doomed)]
        while doomed and unread:
            with store.local((file := unread.pop()).part, file.digest) as path:
                saved = doomed & mentioned_in_file(path)
            doomed -= saved
            unread += [files[digest] for digest in saved]
        stale = [name for name, memo in memos.get(project, {}).items() if doomed & mentioned(memo)]
        yield Expired(project, old, [files[digest] for digest in sorted(doomed)], stale)
