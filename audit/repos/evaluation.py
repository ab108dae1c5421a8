"""Scoring audits against blockers that people reported, and someone then labelled."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated

from pydantic import ConfigDict, Field

from reproof.audit.repos.results import TOP, RepoAudit, RepoFinding
from reproof.core.documents import parse_document, validate
from reproof.core.errors import InputError
from reproof.core.models import Model
from reproof.core.text import decoded, printable_lines

PROJECT = r"\w[\w.-]*/\.?\w[\w.-]*"
MAX_BYTES = 32 << 20


class Label(Model):
    model_config = ConfigDict(extra="ignore")

    repo: Annotated[str, Field(pattern=f"^{PROJECT}$")]
    """OWNER/NAME."""
    commit: Annotated[str, Field(pattern="^[0-9a-f]{40}$")]
    """The full commit at which it was checked."""
    issue_url: str
    category: str
    paths: tuple[str, ...] = ()
    """The files in which it should be located, if that is clear."""
    evidence: tuple[str, ...] = ()
    """Each as PATH:LINE."""
    still_present: bool
    """Whether it is a blocker at that commit. A collected candidate has null here until someone has checked it."""
    static: bool
    """Whether reading the repository can show it."""


class Outcome(Model):
    repo: str
    issue_url: str
    category: str
    blocker: bool
    static: bool
    rank: int | None = None
    """Of the first finding of its category. For a report that is no blocker, of the one that raises it."""
    located: bool | None = None
    """Whether one of those in the top is in a labelled file. None if the label has no file."""
    error: str | None = None


class Share(Model):
    count: int
    of: int

    def __str__(self) -> str:
        return f"{self.count} of {self.of}" + (f" ({self.count / self.of:.0%})" if self.of else "")


class Evaluation(Model):
    top: int
    repositories_surfaced: Share
    """With a reported blocker's category in the top."""
    blockers_surfaced: Share
    blockers_located: Share
    """Of those whose label gives a file."""
    static_found: Share
    """Surfaced, and located if the label gives a file."""
    non_blockers_raised: Share
    not_audited: int
    """Labels whose repository could not be had. They are in none of the shares."""
    outcomes: tuple[Outcome, ...]

    def __str__(self) -> str:
        def said(each: Outcome) -> str:
            if each.error or not each.blocker:
                return f"not audited: {each.error}" if each.error else "RAISED" if each.rank else "not raised"
            place = {True: ", right file", False: ", another file", None: ""}[each.located]
            return (f"rank {each.rank}{place}" if each.rank else "missed") + ("" if each.static else " (not static)")

        lines = [f"{each.issue_url}  {each.category}: {said(each)}" for each in self.outcomes]
        lines += [
            "",
            f"Repositories with a reported blocker in the top {self.top}: {self.repositories_surfaced}",
            f"Blockers in the top {self.top}: {self.blockers_surfaced}",
            f"Blockers located in the right file: {self.blockers_located}",
            f"Static blockers in the top {self.top}, in the right file if one is given: {self.static_found}",
            f"Non-blockers raised: {self.non_blockers_raised}",
        ]
        lines += [f"Labels left out, since they were not audited: {self.not_audited}"] * bool(self.not_audited)
        return printable_lines(lines)


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The numbered lines that are neither blank nor comments."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: the file is larger than {MAX_BYTES >> 20} MiB; split it")
        lines = decoded(path.read_bytes()).split("\n")
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}; check the path") from None
    except UnicodeError:
        raise InputError(f"{path}: the text is not UTF-8; save it with that encoding") from None
    return ((number, text) for number, line in enumerate(lines, 1) if (text := line.strip()) and text[0] != "#")


def read_labels(paths: Iterable[Path]) -> list[Label]:
    lines = ((f"{path}:{number}", line) for path in paths for number, line in read_lines(path))
    if not (labels := [validate(Label, parse_document(line, "json", origin), origin) for origin, line in lines]):
        raise InputError("there is no label; give a file with one JSON object on each line")
    return labels


def _raises(finding: RepoFinding, label: Label) -> bool:
    files = {*label.paths, *(each.rpartition(":")[0] for each in label.evidence)}
    return not files or not files.isdisjoint((finding.path, *(place.path for place in finding.also)))


def _outcome(label: Label, audit: RepoAudit, top: int) -> Outcome:
    findings = audit.findings[:top] if label.still_present else audit.findings
    ranks = {
        rank: finding
        for rank, finding in enumerate(findings, 1)
        if finding.category == label.category and (label.still_present or _raises(finding, label))
    }
    right = [rank for rank, finding in ranks.items() if finding.path in label.paths]
    return Outcome(
        **label.model_dump(include={"repo", "issue_url", "category", "static"}),
        blocker=label.still_present,
        rank=min(right or ranks, default=None),
        located=bool(right) if label.paths else None,
        error=audit.error,
    )


def _share(truths: Iterable[object]) -> Share:
    listed = list(map(bool, truths))
    return Share(count=sum(listed), of=len(listed))


def score(labels: Sequence[Label], audits: Mapping[tuple[str, str], RepoAudit], top: int = TOP) -> Evaluation:
    """`audits` are by repository and commit."""
    outcomes = tuple(_outcome(label, audits[label.repo, label.commit], top) for label in labels)
    judged = [each for each in outcomes if not each.error]
    blockers = [each for each in judged if each.blocker]
    surfaced = {each.repo for each in blockers if each.rank}
    return Evaluation(
        top=top,
        repositories_surfaced=_share(repo in surfaced for repo in {each.repo for each in blockers}),
        blockers_surfaced=_share(each.rank for each in blockers),
        blockers_located=_share(each.located for each in blockers if each.located is not None),
        static_found=_share(each.rank and each.located is not False for each in blockers if each.static),
        non_blockers_raised=_share(each.rank for each in judged if not each.blocker),
        not_audited=len(outcomes) - len(judged),
        outcomes=outcomes,
    )
