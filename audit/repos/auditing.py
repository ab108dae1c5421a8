"""From a repository to its findings: run the checks, group the repeats, and rank."""

import gc
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import get_args

from reproof.audit.findings import Severity
from reproof.audit.repos.reading.papers import Paper
from reproof.audit.repos.reading.repository import Repository
from reproof.audit.repos.results import TOP, Place, RepoAudit, RepoFinding
from reproof.audit.repos.rules import CHECKS
from reproof.audit.repos.rules.hits import Hit, Site
from reproof.audit.repos.survey import Survey
from reproof.core.documents import without_passwords
from reproof.core.errors import InputError
from reproof.core.text import printable

MAX_PLACES = 15
MAX_FINDINGS = 100
MAX_UNREAD = 100
SERIOUS, WARNING = 0.7, 0.35
_REPEAT = 0.75
"""Each further finding of a category counts this much less, so that one kind cannot fill the top. It is arbitrary."""


@contextmanager
def _without_collection() -> Iterator[None]:
    """Syntax trees are millions of objects without cycles, and looking for some would double the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _shown(text: str, most: int = 600) -> str:
    return printable(without_passwords(" ".join(text[: 4 * most].split())), one_line=True)[:most]


def _place(survey: Survey, site: Site) -> Place:
    module, line = survey.modules.get(site.path), site.line
    if module and site.in_code:
        text, line = module.lines[line - 1], module.place(line)
    elif module and module.places:
        text = next((each.text for each in survey.repository.scripts[site.path] if each.line == line), "")
    else:
        text = survey.tree.links.get(site.path) or survey.tree.line(site.path, line)
    return Place(path=printable(site.path, one_line=True), line=line, evidence=_shown(text, 200))


def _finding(survey: Survey, hits: list[Hit]) -> tuple[float, RepoFinding]:
    def weight(site: Site) -> float:
        return survey.weight(site.path) * site.weight

    in_file = Counter(site.path for hit in hits for site in hit.sites)
    best = max(hits, key=lambda hit: max((hit.scale * weight(site), in_file[site.path]) for site in hit.sites))
    first = best.at or max(best.sites, key=weight)
    others = {site[:2]: site for hit in hits for site in hit.sites if site[:2] != first[:2]}
    seen, turns = Counter([first.path]), {}
    for site in sorted(others.values(), key=lambda site: -weight(site)):
        turns[site] = seen[site.path]
        seen[site.path] += 1
    score = best.rule.strength * best.scale * max(map(weight, best.sites))
    severity: Severity = "serious" if score >= SERIOUS else "warning" if score >= WARNING else "note"
    return score, RepoFinding(
        rule=best.rule.id,
        category=best.rule.category,
        severity=severity,
        subject=_shown(best.subject),
        message=_shown(best.message),
        reason=best.rule.reason,
        fix=_shown(best.fix),
        count=1 + len(others),
        also=tuple(_place(survey, site) for site in sorted(turns, key=turns.__getitem__)[:MAX_PLACES]),
        **_place(survey, first).model_dump(),
    )


def _ranked(scored: Iterable[tuple[float, RepoFinding]]) -> list[RepoFinding]:
    before, ranks = Counter[str](), []
    for score, finding in sorted(scored, key=lambda each: (-each[0], -each[1].count, each[1].rule, each[1].subject)):
        ranks.append((score * _REPEAT ** before[finding.category], finding))
        before[finding.category] += 1
    ordered = [finding for _, finding in sorted(ranks, key=lambda each: -each[0])]
    order = get_args(Severity).index
    return [each for part in (ordered[:TOP], ordered[TOP:]) for each in sorted(part, key=lambda f: order(f.severity))]


def audit(repository: Repository, name: str, paper: Paper | None = None) -> RepoAudit:
    if not repository.tree.files:
        raise InputError(f"{_shown(name)}: it has no files; give the folder or the commit that holds the code")
    with _without_collection():
        survey, groups = Survey(repository, name, paper), defaultdict(list)
        for check in CHECKS:
            for hit in check(survey):
                groups[hit.rule.id, hit.subject].append(hit)
        findings = _ranked(_finding(survey, hits) for hits in groups.values())
        tree, modules = repository.tree, repository.modules.values()
        unread = {each.path: "some of it does not parse" for each in modules if not each.whole} | tree.unread
        if not modules:
            unread = dict.fromkeys(repository.other_code, "it is not Python, so only its paths are checked") | unread
        return RepoAudit(
            repository=_shown(name),
            commit=tree.commit,
            paper=_shown(paper.name) if paper else None,
            findings=tuple(findings[:MAX_FINDINGS]),
            left_out=max(len(findings) - MAX_FINDINGS, 0),
            files=len(tree.files),
            listed_by="git" if tree.from_git else "folder",
            python_lines=sum(module.text.count("\n") for module in modules),
            unread={_shown(path): unread[path] for path in sorted(unread)[:MAX_UNREAD]},
        )
