"""Issues that may report a blocker, chosen by their words. Someone has to check each before it is a label."""

import re
from typing import Any

from reproof.audit.repos.results import Category

# The first that matches is suggested.
_SIGNS: dict[Category, str] = {
    "readme-command-mismatch": r"unrecognized arguments|invalid choice|arguments are required",
    "uninstallable-dependency": r"no matching distribution|could not find a version"
    r"|ResolutionImpossible|ResolvePackageNotFound",
    "removed-api": r"module '[\w.]+' has no attribute|cannot import name|deprecated|tensorflow ?2",
    "unpinned-dependency": r"unexpected keyword argument|(?:which|what) version|requirements\.txt",
    "missing-dependency": r"no module named|ModuleNotFoundError",
    "hard-coded-path": r"hard.?coded|no such file or directory: '/(?:home|mnt|data|scratch|Users)",
    "gpu-only": r"not compiled with cuda|no nvidia driver|without (?:a )?(?:gpu|cuda)"
    r"|(?:on|with) (?:a |the )?cpu|cpu.only",
    "missing-checkpoint": r"(?:share|release|provide|missing|where|download"
    r"|link).{0,60}(?:checkpoint|pre-?trained|weights)",
    "missing-data": r"(?:share|release|provide|missing|where|download|link).{0,60}\bdata",
    "missing-file": r"no such file|FileNotFoundError|(?:missing|where is|can.?t find"
    r"|cannot find).{0,60}(?:file|script|\.py)",
    "no-seed": r"random seed|non.?deterministic|different results? (?:each|every)",
    "config-mismatch": r"(?:differ|inconsisten|mismatch|not match).{0,80}(?:paper|readme)"
    r"|(?:can.?t|cannot|unable to) reproduce",
}


def candidate(repo: str, commit: str, issue: dict[str, Any]) -> dict[str, Any] | None:
    """A label whose judgements are still null, for an issue as GitHub gives it."""
    text = f"{issue['title']}\n{issue.get('body') or ''}"[:20_000]
    for category, signs in _SIGNS.items():
        if "pull_request" not in issue and (found := re.search(signs, text, re.IGNORECASE)):
            return {
                "repo": repo,
                "commit": commit,
                "issue_url": issue["html_url"],
                "category": category,
                "summary": issue["title"],
                "state": issue["state"],
                "matched": found[0],
                "paths": [],
                "evidence": [],
                "still_present": None,
                "static": None,
            }
    return None
