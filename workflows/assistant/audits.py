"""Summarise an audit of runs, or answer a question about it.

Every check has been made before the model is asked. Its tools read their results, so its choices hide no finding.
"""

from typing import Any

from reproof.audit.runs.checks.catalogue import RULES
from reproof.audit.runs.results import MOST_RUNS, RunAudit, RunFinding
from reproof.core.documents import suggest
from reproof.core.text import counted
from reproof.workflows.assistant.discretion import Aliases
from reproof.workflows.assistant.journals import Answer, Brief, Journal, Name, Refusal
from reproof.workflows.assistant.requests import NoteRequest

_RULES = {rule.name: rule for rule in RULES}
_LISTED = 12
_INSTRUCTIONS = """\
A table of machine-learning runs has been audited. Choose the checks that matter and read them with `check`, starting
with the categories that have findings. For a question about one run, use `run`. Then answer the user's question from
the findings, or, if there is none, summarise: the verdict, the worst findings, and what to do first.
"""


def brief(request: NoteRequest, journal: Journal) -> Brief:
    audit = request.audit
    assert audit
    with journal.step("audit"):
        journal.report(f"{audit.summary} The score is {audit.score}.")
    aliases = Aliases(withhold=not request.send_source, question=request.question)
    tools, categories = _Tools(audit, request.send_source, aliases), dict.fromkeys(rule.category for rule in RULES)
    material = audit.model_dump(include={"verdict", "score", "runs", "scored_runs", "configurations", "thresholds"})
    material["metric"] = {"name": aliases.of(audit.metric.column), "better": audit.metric.direction}
    material["categories"] = {
        category: {
            "checks": [rule.name for rule in RULES if rule.category == category],
            "findings": sum(finding.category == category for finding in audit.findings),
        }
        for category in categories
    }
    closing = list if request.question else tools.unread
    return Brief(_INSTRUCTIONS, material, [tools.check, tools.run, tools.standings], aliases, closing=closing)


class _Tools:
    def __init__(self, audit: RunAudit, with_text: bool, aliases: Aliases) -> None:
        self._audit, self._with_text, self._aliases = audit, with_text, aliases
        self._findings = [finding for finding in audit.findings if finding.rule in _RULES]
        self._read: set[str] = set()

    def unread(self) -> list[str]:
        rules = dict.fromkeys(each.rule for each in self._findings if each.severity != "note")
        unread = [rule for rule in rules if rule not in self._read]
        return [f"The model did not read the findings of: {', '.join(unread)}."] * bool(unread)

    def _told(self, finding: RunFinding) -> dict[str, Any]:
        """A finding's own message and fix quote the table's names, so by default the rule's stand in."""
        rule = _RULES[finding.rule]
        self._read.add(rule.name)
        return {
            **finding.model_dump(include={"rule", "severity", "count", "points"}),
            "some_runs": list(map(self._aliases.of, finding.runs[:_LISTED])),
            "why_it_matters": rule.reason,
            **({"message": finding.message, "fix": finding.fix} if self._with_text else {"fix": rule.fix}),
        }

    def check(self, rule: Name) -> Answer:
        """The result of one of the audit's checks, with its findings."""
        if not (made := next((each for each in self._audit.checks if each.rule == rule and rule in _RULES), None)):
            raise Refusal(f"there is no such check; {suggest(rule, _RULES)}")
        found = [finding for finding in self._findings if finding.rule == rule]
        told: dict[str, Any] = {"status": made.status, "findings": list(map(self._told, found[:_LISTED]))}
        told |= {"cause": made.cause} if self._with_text and made.cause else {}
        shown = " ".join(f"{each.severity}: {each.message}" for each in found)
        return Answer(shown or made.status.replace("_", " "), told)

    def run(self, id: Name) -> Answer:
        """The findings that name the run with this ID."""
        name = self._aliases.restored(id)
        found = [finding for finding in self._findings if name in finding.runs]
        told: dict[str, Any] = {"findings": list(map(self._told, found[:_LISTED]))}
        if not found:
            told["caution"] = "Either no run has this ID, or no check found fault with it."
        if any(finding.count > MOST_RUNS for finding in self._findings):
            told["incomplete"] = f"A finding names only its first {MOST_RUNS} runs."
        return Answer(", ".join(each.rule for each in found) or "no finding names it", told)

    def standings(self) -> Answer:
        """The best configurations with their means and intervals, the tests of their leads, drift, and data overlap."""
        statistics, named = self._audit.statistics, {"name", "dataset", "winner", "rival"}

        def told(fields: dict[str, Any]) -> dict[str, Any]:
            return {key: self._aliases.of(value) if key in named else value for key, value in fields.items()}

        drift, data = statistics.drift, statistics.data
        return Answer(
            f"{counted(len(statistics.configurations), 'configuration')}, {counted(len(statistics.leads), 'lead')}",
            {
                "configurations": [
                    told(each.model_dump(include={*named, "runs", "seeds", "mean", "sd", "low", "high"}))
                    for each in statistics.configurations[:_LISTED]
                ],
                "leads": [
                    told(each.model_dump(include={*named, "lead", "low", "high", "p", "survives", "more_seeds"}))
                    for each in statistics.leads[:_LISTED]
                ],
                "drift": drift and drift.model_dump(include={"change", "p", "runs"}),
                "data": data and data.model_dump(include={"train_rows", "test_rows", "overlap"}),
            },
        )
