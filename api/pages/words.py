"""States, kinds, stages and amounts as the pages word them."""

import json
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from os.path import commonprefix

from reproof.api.models import Campaign, Job
from reproof.cluster.reproductions.handlers import STEPS
from reproof.cluster.results import TOO_LARGE
from reproof.core.text import printable

KINDS = {
    "search": "Search",
    "review": "Review",
    "repo-audit": "Repository audit",
    "comparison": "Comparison",
    "synthesis": "Paper",
    "replay": "Replay",
    "investigate": "Investigation",
    "verify": "Repair",
    "build": "Build",
}
"""By the kind of a campaign's last job."""

_TONES = {
    "good": (
        "recurs",
        "accepted",
        "passed",
        "built",
        "reproduced",
        "all_reproduced",
        "succeeded",
        "approved",
        "ready",
        "supported",
    ),
    "bad": (
        "witness",
        "break",
        "failed",
        "dead",
        "rejected",
        "does_not_recur",
        "differences",
        "not_reproduced",
        "changed",
        "blockers",
        "not_ready",
    ),
    "warn": (
        "unstable",
        "incomplete",
        "paused",
        "awaiting_approval",
        "pending",
        "disputed",
        "deviates",
        "hindered",
        "unsettled",
        "inconclusive",
        "candidates",
        "cannot_be_built",
        "undecided",
    ),
    "info": ("running", "no_witness", "investigated", "compared", "no_change_found", "no_blocker_found"),
}
_TONE_OF = {name: tone for tone, names in _TONES.items() for name in names}

_PREPARING = {"Build environments": ("claimed", "build", "start")}
_STAGES: dict[str, dict[str, tuple[str, ...]]] = {
    "search": {
        **_PREPARING,
        "Try inputs": ("search",),
        "Confirm and reduce": ("confirm", "control", "reduce"),
        "Write the bundle": ("bundle",),
    },
    "replay": {**_PREPARING, "Replay": ("replay",)},
    "investigate": {
        **_PREPARING,
        "Checkpoints": ("checkpoints", "reference"),
        "Blame": ("blame",),
        "Interventions": ("interventions",),
        "Plots and holdouts": ("surroundings", "holdouts", "report"),
    },
    "verify": {**_PREPARING, "Holdouts": ("holdouts",), "Check the patch": ("verify",), "Search again": ("search",)},
    "repo-audit": {"Get the files": ("claimed", "source"), "Audit": ("audit",)},
    "review": {
        "Build environments": ("claimed", "fetch", "resolving the two environments", "build"),
        "Run the tests": ("running the suite on both sides", "running the suite on the old side again, as a control"),
        "Confirm and blame": ("confirming in fresh processes", "finding the packages to blame"),
        "Search contracts": ("search", "blame"),
    },
    "trials": {**_PREPARING, "Trials": ("trials",)},
}
"""The steps that a page shows for each kind of job, and the stages that each stands for."""


def spaced(name: str) -> str:
    return name.replace("_", " ")


def sentence(text: str) -> str:
    """An error's message, which is written to follow a prefix."""
    first = text.partition(" ")[0]
    return (text[0].upper() + text[1:] if first.isalpha() else text) + "." * text[-1:].isalnum()


def first_sentence(text: str) -> tuple[str, str]:
    """And the rest. Code between backticks ends no sentence."""
    found = re.match(r"(?:`[^`]*`|[^`])*?\. ", text)
    return (found[0].rstrip(), text[found.end() :]) if found else (text, "")


def is_left_out(value: object) -> bool:
    return value == TOO_LARGE


def tone(name: str) -> str:
    return _TONE_OF.get(name, "muted")


def kind(name: str) -> str:
    return KINDS.get(name) or spaced(name).capitalize()


def title(campaign: Campaign) -> str:
    if campaign.kind in STEPS:
        return campaign.name.rpartition(": ")[0] or campaign.name
    others = campaign.jobs - 1 - (campaign.kind == "comparison")
    return campaign.name + f" and {others:,} more" * (others > 0)


def outcomes(campaign: Campaign) -> dict[str, int]:
    """Its state unless that is `done`, and its verdicts without those of the jobs that only prepare another."""
    last = {"comparison": ("compared", "incomplete"), "synthesis": ("all_reproduced", "differences", "unsettled")}
    wanted = last.get(campaign.kind)
    found = {name: count for name, count in campaign.verdicts.items() if not wanted or name in wanted}
    return found if found and campaign.state == "done" else {campaign.state.value: 1} | found


def moment(time: datetime) -> tuple[str, str]:
    """For the script, which shows it in local time, and for a page without that."""
    text = time.isoformat()
    return f"{text[:19]}Z", f"{text[:10]} {text[11:16]} UTC"


def listed(campaigns: Sequence[Campaign]) -> Iterator[tuple[object, ...]]:
    """The cells of each row. A call from a template for each of them would double what the rows cost."""
    for each in campaigns:
        labels = [f"{name}={value}" for name, value in each.labels.items()]
        badges = [(tone(name), f"{count:,} " * (count > 1) + spaced(name)) for name, count in outcomes(each).items()]
        spent = number(each.spent.evaluations)
        yield each.id, title(each), labels, kind(each.kind), badges, spent, moment(each.created_at)


def ended_jobs(campaign: Campaign) -> int:
    return sum(count for state, count in campaign.states.items() if state.ended)


def steps(job: Job) -> Iterator[tuple[str, str]]:
    """Each step of a job that has not ended, and whether it is "done", "now" or "later"."""
    stage = (job.progress or {}).get("stage", "claimed")
    known = _STAGES.get(job.kind, {})
    known = known if any(stage in stages for stages in known.values()) else {stage.capitalize(): (stage,)}
    now = next(at for at, stages in enumerate(known.values(), 1) if stage in stages) if job.state == "running" else 0
    for at, name in enumerate(("Queue", *known)):
        yield name, "done" if at < now else "now" if at == now else "later"


def phases(jobs: Sequence[Job]) -> Iterator[tuple[str, str]]:
    """As `steps`, for a campaign in which one kind of job follows another."""
    for name in dict.fromkeys(job.kind for job in jobs):
        states = [job.state for job in jobs if job.kind == name]
        ended = sum(state.ended for state in states)
        place = "done" if ended == len(states) else "now" if ended or "running" in states else "later"
        yield spaced(name).capitalize() + f", {ended} of {len(states)}" * (len(states) > 1), place


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def leaves(value: object, *path: str) -> Iterator[tuple[str, str]]:
    """Every value of a document with the names that lead to it. An approver must see what has no glyph, too."""
    if isinstance(value, dict) and value:
        for name, inner in value.items():
            yield from leaves(inner, *path, name)
    else:
        items = value if isinstance(value, list) else [value]
        texts = (item if isinstance(item, str) else json.dumps(item).removesuffix(".0") for item in items)
        yield printable(" ".join(path)), printable(", ".join(texts))


def number(amount: float | None) -> str:
    if amount is None:
        return "No limit"
    return f"{amount:,.0f}" if amount >= 100 or amount == int(amount) else f"{amount:.3g}"


def duration(began: datetime | None, ended: datetime | None) -> str:
    if began is None:
        return ""
    seconds = max(0.0, ((ended or datetime.now(UTC)) - began).total_seconds())
    minutes, rest = divmod(int(seconds), 60)
    if not minutes:
        return f"{seconds:.1f} s" if ended and seconds < 10 else f"{rest} s"
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def parted(text: str, other: str) -> tuple[str, str]:
    """What two texts start with alike, and the rest of the first."""
    shared = commonprefix([text, other])  # noqa: RUF071
    return shared, text[len(shared) :]
