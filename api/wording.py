"""Campaigns, jobs and events as text for people. Whoever prints it makes it `printable`."""

import logging
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from reproof.api.models import Campaign, CampaignState, Event, Job, Quote
from reproof.api.verdicts import status_of
from reproof.core.progress import Progress
from reproof.core.text import printable


def log_notice(text: str) -> None:
    logging.getLogger("reproof").warning("%s", printable(text))


def hindrance(campaign: Campaign) -> str | None:
    """Why the campaign cannot go on by itself, and what would help."""
    if campaign.state == CampaignState.AWAITING_APPROVAL:
        return f"Campaign {campaign.id} is waiting until an approver approves its profile, {campaign.profile}."
    if campaign.state == CampaignState.PAUSED:
        return f"Campaign {campaign.id} is paused at its cap; `reproof top-up {campaign.id}` raises that."
    if campaign.cause and not campaign.state.ended:
        return f"Campaign {campaign.id}: {campaign.cause}"
    return None


def progress_of(event: Event) -> Progress:
    """Other kinds of job, and newer servers, may report other things too."""
    told = event.progress or {}
    return Progress(event.name or "", told.get("stage", "running"), told.get("evaluations", 0), told.get("budget", 0))


def exit_status(campaign: Campaign) -> int:
    """The highest that the command of any of its jobs gives."""
    found = max(map(status_of, campaign.verdicts), default=0)
    return found if campaign.state == CampaignState.DONE else 3


def _counts(counts: Mapping[Any, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items()))


def _labels(campaign: Campaign) -> str:
    return " ".join(f"{name}={value}" for name, value in sorted(campaign.labels.items()))


def _time(time: datetime | None) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M:%S}" if time else ""


def _line(text: str) -> str:
    """A user's line break must not begin what looks like another row."""
    return text.replace("\n", " ").rstrip()


def _block(title: str, rows: Iterable[tuple[str, object]]) -> str:
    return "\n".join([title, *(_line(f"  {label:<12}{text}") for label, text in rows if text)])


def campaign_block(campaign: Campaign) -> str:
    rows = {
        "jobs": _counts(campaign.states),
        "verdicts": _counts(campaign.verdicts),
        "labels": _labels(campaign),
        "spent": campaign.spent.cost(),
        "reserved": None if campaign.state.ended else campaign.reserved.cost(),
        "submitted": _time(campaign.created_at),
        "ended": _time(campaign.ended_at),
        "note": hindrance(campaign) or campaign.cause,
    }
    return _block(f"{campaign.id}: {campaign.state}", rows.items())


def campaign_line(campaign: Campaign) -> str:
    findings = _counts(campaign.verdicts if campaign.state == CampaignState.DONE else campaign.states)
    details = "  ".join(filter(None, (_labels(campaign), campaign.cause and f"({campaign.cause})")))
    return _line(f"{campaign.id}  {_time(campaign.created_at)}  {campaign.state:<10}  {findings:<14}  {details}")


def job_line(job: Job) -> str:
    detail = job.note or job.cause or (job.result or {}).get("bundle") or ""
    return _line(f"{job.index:>5}  {job.state:<9}  {job.verdict or '':<10}  {job.name}  {detail}")


def event_line(event: Event) -> str:
    words = ", ".join(filter(None, (event.state, event.verdict, event.text)))
    return _line(f"{_time(event.at)}  {'campaign' if event.job is None else event.name}: {words}")


def quote_block(quote: Quote) -> str:
    rows = {
        "jobs": f"{quote.jobs:,}",
        "worst case": quote.worst.cost(),
        "reserves": quote.reservation.cost(),
        "available": quote.available.allowance(),
        "approval": quote.needs_approval and "needed before anything runs",
    }
    return _block(f"Nothing was submitted. It {'fits' if quote.affordable else 'is over'} the budget.", rows.items())
