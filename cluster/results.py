"""A job's report as the ledger keeps it: as JSON, and within the ledger's limit."""

import json

from reproof.cluster.ledger.limits import MAX_DOCUMENT
from reproof.search.reports import Report

TOO_LARGE = "(too large to list here; it is whole in the bundle)"


class Brief(Report):
    """A job's result, where the whole of it is in the job's evidence."""

    name: str
    summary: str


def exact_json(report: Report) -> str:
    """NaN and the infinities stay numbers, since a result may be the text "NaN"."""
    return json.dumps(report.model_dump())


def whole_or_brief(report: Report, name: str, summary: str) -> Report:
    return report if len(exact_json(report)) <= MAX_DOCUMENT else Brief(name=name, summary=summary)


def fitted(report: Report) -> str | None:
    """As JSON. If the ledger would refuse its size, long values are left to the bundle. None if that is not enough."""
    if len(text := exact_json(report)) <= MAX_DOCUMENT:
        return text
    longest = MAX_DOCUMENT // 256

    def shorten(item: dict[str, object]) -> dict[str, object]:
        values = [key for key in ("old", "new", "first", "again", "old_outcome", "new_outcome") if key in item]
        if "input" in item and isinstance(inputs := item["input"], dict):
            item["input"] = {name: cut(value) for name, value in inputs.items()}
            item |= {key: cut(item[key]) for key in values}
        return item

    def cut(value: object) -> object:
        return value if len(json.dumps(value)) <= longest else TOO_LARGE

    text = json.dumps(json.loads(text, object_hook=shorten))
    return text if len(text) <= MAX_DOCUMENT else None
