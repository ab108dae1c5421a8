"""Find out by execution whether a computed result still holds.

The public names are loaded when they are first used, so that importing this package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reproof.api.assistant import Assistant as Assistant
    from reproof.api.audits import audit_runs as audit_runs
    from reproof.api.client import Client as Client
    from reproof.api.places import open_corpus as open_corpus
    from reproof.api.places import open_results as open_results
    from reproof.api.refusals import ServiceError as ServiceError
    from reproof.api.repo_audits import audit_repo as audit_repo
    from reproof.api.repo_audits import audit_repos as audit_repos
    from reproof.audit.repos.results import RepoAudit as RepoAudit
    from reproof.audit.runs.results import RunAudit as RunAudit
    from reproof.cluster.artifacts.local import make_artifact as make_artifact
    from reproof.cluster.artifacts.local import verify_artifact as verify_artifact
    from reproof.cluster.reproductions.reports import Reproduction as Reproduction
    from reproof.cluster.sessions import Session as Session
    from reproof.core.errors import InputError as InputError
    from reproof.core.errors import ReproofError as ReproofError
    from reproof.core.errors import StageError as StageError
    from reproof.core.progress import Progress as Progress
    from reproof.functions import compare as compare
    from reproof.functions import investigate as investigate
    from reproof.functions import replay as replay
    from reproof.functions import reproduce as reproduce
    from reproof.functions import review as review
    from reproof.functions import run as run
    from reproof.functions import share as share
    from reproof.functions import verify as verify
    from reproof.search.comparisons.results import ComparisonResult as ComparisonResult
    from reproof.search.reports import ReplayResult as ReplayResult
    from reproof.search.reports import SearchResult as SearchResult
    from reproof.search.verdicts import Verdict as Verdict
    from reproof.workflows.artifacts.records import Artifact as Artifact
    from reproof.workflows.assistant.notes import Note as Note
    from reproof.workflows.investigation.results import Investigation as Investigation
    from reproof.workflows.repairs.results import Verification as Verification
    from reproof.workflows.reviews.results import Review as Review
    from reproof.workflows.sharing import SharedReport as SharedReport

_MODULES = {
    "Assistant": "api.assistant",
    "Artifact": "workflows.artifacts.records",
    "Client": "api.client",
    "ComparisonResult": "search.comparisons.results",
    "InputError": "core.errors",
    "Investigation": "workflows.investigation.results",
    "Note": "workflows.assistant.notes",
    "Progress": "core.progress",
    "ReplayResult": "search.reports",
    "RepoAudit": "audit.repos.results",
    "ReproofError": "core.errors",
    "Reproduction": "cluster.reproductions.reports",
    "Review": "workflows.reviews.results",
    "RunAudit": "audit.runs.results",
    "SearchResult": "search.reports",
    "ServiceError": "api.refusals",
    "Session": "cluster.sessions",
    "SharedReport": "workflows.sharing",
    "StageError": "core.errors",
    "Verdict": "search.verdicts",
    "Verification": "workflows.repairs.results",
    "audit_repo": "api.repo_audits",
    "audit_repos": "api.repo_audits",
    "audit_runs": "api.audits",
    "compare": "functions",
    "investigate": "functions",
    "make_artifact": "cluster.artifacts.local",
    "open_corpus": "api.places",
    "open_results": "api.places",
    "replay": "functions",
    "reproduce": "functions",
    "review": "functions",
    "run": "functions",
    "share": "functions",
    "verify": "functions",
    "verify_artifact": "cluster.artifacts.local",
}


# A type checker that saw these would take any misspelt name for a public one.
if not TYPE_CHECKING:
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'reproof' has no attribute {name!r}")
        return getattr(import_module(f"reproof.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
