"""SARIF 2.1.0, which code scanning and editors read."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from reproof.core.digests import digest_json
from reproof.core.text import printable


@dataclass(frozen=True)
class Result:
    rule: str
    level: str
    message: str
    places: Sequence[tuple[str, int]]
    """Each a path and a line. All but the first are related places."""
    subject: str
    """With the rule, it tells the same result again at a later commit."""


@dataclass(frozen=True)
class Run:
    rules: Mapping[str, tuple[str, str]]
    """The name and the description for each id."""
    results: Sequence[Result]
    failure: str | None = None
    properties: Mapping[str, object] = field(default_factory=dict)


def _text(text: str) -> dict[str, str]:
    """Brackets make a link, and braces a placeholder."""
    return {"text": printable(text).translate({ord(mark): f"\\{mark}" for mark in "[]\\"} | {123: "{{", 125: "}}"})}


def _result(result: Result) -> dict[str, Any]:
    first, *others = (
        {
            "physicalLocation": {
                "artifactLocation": {"uri": quote(path, errors="replace")},
                "region": {"startLine": line},
            }
        }
        for path, line in result.places
    )
    return {
        "ruleId": result.rule,
        "level": result.level,
        "message": _text(result.message),
        "locations": [first],
        **({"relatedLocations": [{"id": at, **place} for at, place in enumerate(others)]} if others else {}),
        "partialFingerprints": {"reproof/v1": digest_json([result.rule, ascii(result.subject)])},
    }


def _run(run: Run) -> dict[str, Any]:
    rules = [{"id": id, "name": name, "shortDescription": {"text": text}} for id, (name, text) in run.rules.items()]
    invocation: dict[str, Any] = {"executionSuccessful": run.failure is None}
    if run.failure is not None:
        invocation["toolExecutionNotifications"] = [{"level": "error", "message": _text(run.failure)}]
    return {
        "tool": {"driver": {"name": "Reproof", "rules": rules}},
        "invocations": [invocation],
        "results": list(map(_result, run.results)),
        **({"properties": run.properties} if run.properties else {}),
    }


def as_json(runs: Iterable[Run]) -> str:
    return json.dumps({"version": "2.1.0", "runs": list(map(_run, runs))}, indent=1) + "\n"
