"""A lone search that differs from a recent one only in its seed, name, labels and priority is not checked again.

Requests are compared as the bytes that were sent, so the contract is not even parsed. Files and archives never change,
so neither does the outcome of their check.
"""

import json
from contextlib import suppress
from dataclasses import replace

import msgspec

from reproof.cluster.campaign_requests import CampaignRequest
from reproof.cluster.jobs import SearchJob, from_ledger
from reproof.cluster.ledger import Submission
from reproof.core.documents import parse_document
from reproof.core.errors import InputError

_MOST_SEARCHES, _MOST_BYTES = 1024, 32_768
_FREE = ("seed", "name", "labels", "priority")
_MEMBERS, _ITEMS = msgspec.json.Decoder(dict[str, msgspec.Raw]), msgspec.json.Decoder(tuple[msgspec.Raw])
_UNUSUAL = (ValueError, RecursionError, InputError, msgspec.DecodeError)


class Repeats:
    """Threads may share an instance."""

    def __init__(self) -> None:
        self._accepted: dict[tuple[str, object], tuple[Submission, SearchJob]] = {}

    def remember(self, project: str, body: bytes, submission: Submission) -> None:
        """`submission` is what `Intake.prepare` made of this JSON."""
        if max(len(body), len(submission.jobs[0].spec)) > _MOST_BYTES or not submission.profile:
            return
        moves = any("git" in source for source in json.loads(submission.profile.document)["sources"])
        if not moves and isinstance(job := from_ledger(submission.jobs[0]), SearchJob):
            if len(self._accepted) >= _MOST_SEARCHES:
                self._accepted.clear()
            with suppress(*_UNUSUAL):
                self._accepted[project, _fixed_part(body, {})] = submission, job

    def recall(self, project: str, body: bytes) -> Submission | None:
        """What `Intake.prepare` would make of this JSON, or None if only that can tell."""
        free: dict[str, object] = {}
        try:
            submission, job = self._accepted[project, _fixed_part(body, free)]
            asked = CampaignRequest.model_validate(free)
        except (KeyError, *_UNUSUAL):
            return None
        changes: dict[str, object] = {"options": job.options.model_copy(update={"seed": asked.seed or 0})}
        if asked.name:
            changes["contract"] = job.contract.model_copy(update={"name": asked.name})
        job = job.model_copy(update=changes)
        jobs = [replace(submission.jobs[0], name=job.name, spec=job.model_dump_json())]
        return Submission(jobs, asked.labels, asked.priority, submission.cap, profile=submission.profile)


def _fixed_part(text: bytes, free: dict[str, object]) -> object:
    """The object's members, with the values of those that may differ moved to `free`."""
    members = {name: bytes(raw) for name, raw in _MEMBERS.decode(text).items()}
    # Each member has one colon of its own, so any other belongs to one that a second of its name has hidden.
    if text.count(b":") != sum(1 + value.count(b":") for value in members.values()):
        raise ValueError("a key appears twice")
    fixed: list[object] = []
    for name, value in members.items():
        if name == "jobs":
            fixed.append((name, _fixed_part(bytes(_ITEMS.decode(value)[0]), free)))
        elif name not in _FREE or value == b"null":
            fixed.append((name, value))
        elif name in free:
            raise ValueError("the campaign and its job both have this field")
        else:
            fixed.append(name)
            free[name] = (
                parse_document(value.decode(), "json", name) if name == "labels" else msgspec.json.decode(value)
            )
    return tuple(fixed)
