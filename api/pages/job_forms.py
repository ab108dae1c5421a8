"""The form of each kind of job. Their fields are named as those of `CampaignRequest`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from reproof.api.pages import examples
from reproof.api.pages.forms import Field, amount_fields
from reproof.api.pages.materials import Bundle, Change, Documents, Material, Source
from reproof.search.strategies.catalogue import names
from reproof.search.trials.designs import DEFAULT_STRATEGIES, DEFAULT_TRIALS


@dataclass(frozen=True)
class JobForm:
    title: str
    question: str
    icon: str
    material: Material = field(default_factory=Material)
    """What it runs on."""
    fields: Sequence[Field] = ()
    more: Sequence[Field] = ()
    """Those that few need."""
    presets: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """Values that a link can fill in, by the link's text."""


OF_A_CAMPAIGN = (
    Field("labels", "Labels", "pairs", "To find it by in the history.", "team=risk, run=nightly"),
    Field("priority", "Priority", "integer", "From -100 to 100. Higher goes first.", "0"),
)
CAP = amount_fields("cap.", "No cap")

OF_A_REVIEW = (
    Field("review.folder", "Folder", help="The project's, within the source.", placeholder="."),
    Field("review.file", "Dependency file", placeholder="Looked for"),
    Field("review.python", "Python", placeholder="The project's"),
    Field(
        "review.suite", "Run the tests", "boolean", choices={"": "If no contract", "true": "Always", "false": "Never"}
    ),
    Field("review.pytest", "Arguments for pytest"),
    Field("review.seconds", "Time limit", "number", "Seconds for each run of the tests.", "1800"),
    Field("review.drafts", "Drafts", "integer", "Contracts to infer and search.", "8"),
    Field("review.builds", "Builds", "integer", "To find the package to blame.", "12"),
    *(replace(each, label=f"{each.label} to reserve") for each in amount_fields("review.budget.", "The default")),
)

_STRATEGIES = {name: name for name in names()}
_OWN = "The contract's"
_SEED = Field("seed", "Seed", "integer", "The same seed gives the same findings.", "0")
_WORKERS = Field("workers", "Workers", "integer", "Pairs of environments at once.", "1")
_CONTRACTS = Documents("contract", examples.FEVER, examples.TANK, start=examples.FEVER)

FORMS = {
    "search": JobForm(
        "Search for a change",
        "Is there a valid input whose outcome differs between two pinned environments?",
        "search",
        _CONTRACTS,
        [
            Field("evaluations", "Evaluations", "integer", "One input sent to one environment.", _OWN),
            Field("seconds", "Time limit", "number", "Seconds of searching.", _OWN),
            _SEED,
        ],
        [
            Field("name", "Name", placeholder=_OWN),
            Field("strategy", "Strategy", "select", choices=_STRATEGIES),
            _WORKERS,
            Field("exhaust", "Spend the whole budget, and group the witnesses", "flag"),
        ],
    ),
    "review": JobForm(
        "Review a dependency change",
        "Does an upgrade change what a project's tests or contracts compute?",
        "source",
        Change(examples.RAINFALL, {"review.upgrade": "numpy==2.2.6", "review.python": "3.11"}),
        [Field("review.upgrade", "Upgrades", "words", "Releases to try, with blanks between.", "numpy==2.2.6")],
        [Field("name", "Name"), *OF_A_REVIEW],
    ),
    "repo-audit": JobForm(
        "Audit a repository",
        "What would stop the next person from running it? None of its code is run.",
        "code",
        Source("Code", examples.UNREADY),
        [Field("name", "Name"), Field("paper", "Paper", help="The path of its PDF within the source. Optional.")],
    ),
    "compare": JobForm(
        "Compare strategies",
        "Which search strategy does best at an equal budget?",
        "compare",
        _CONTRACTS,
        [
            Field(
                "strategies",
                "Strategies",
                "several",
                default=",".join(DEFAULT_STRATEGIES),
                choices=_STRATEGIES,
                required=True,
            ),
            Field("trials", "Trials", "integer", "For each contract and strategy.", str(DEFAULT_TRIALS)),
            Field("evaluations", "Evaluations", "integer", "For each trial.", _OWN),
            _SEED,
        ],
        [Field("seconds", "Time limit", "number", "Seconds for each trial."), _WORKERS],
    ),
    "reproduce": JobForm(
        "Reproduce a paper",
        "Do a paper's claims come out again, on CPUs and GPUs?",
        "paper",
        Documents("plan", *examples.PAPERS),
        more=[
            Field("claims", "Only these claims", "list", "Their ids, with commas.", "All"),
            Field("elsewhere", "Runs from elsewhere", help="The file that describes them. Nothing is run."),
        ],
    ),
    "replay": JobForm(
        "Replay a bundle", "Does a recorded observation recur, in environments built anew?", "replay", Bundle()
    ),
    "investigate": JobForm(
        "Investigate a witness",
        "Which package, release and line make the outcome change?",
        "investigate",
        Bundle(),
        more=[
            Field("questions.witness", "Which witness", "integer", "Counted from 1.", "1"),
            Field("questions.builds", "Builds", "integer", "The most environments to build.", "40"),
            Field("questions.seconds", "Time limit", "number", "Seconds of running code.", "600"),
            Field("questions.hold", "Hold back", "list", "Packages, each in its own experiment."),
            Field("questions.substitute", "Substitute", "list", "Checkpoints that get the old value."),
            Field("questions.variables", "Variables", "pairs", "To set on both sides.", "NAME=VALUE"),
            Field("questions.reference.code", "Reference code", "code", "Python that gives what the result should be."),
            Field("questions.reference.function", "Reference function"),
            Field("questions.reference.packages", "Reference packages", "list", placeholder="mpmath"),
        ],
    ),
    "verify": JobForm(
        "Verify a repair",
        "Does a patch restore the old outcomes, also on inputs that its author never saw?",
        "repair",
        Bundle(),
        [Field("patch", "Patch", "code", "A unified diff, as git diff writes it.", required=True)],
        [Field("seconds", "Time limit", "number", "Seconds of searching the patched code.", _OWN)],
        {"Fill in the patch of the tank example": {"patch": examples.TANK_PATCH.read_text()}},
    ),
    "build": JobForm("Build environments", "Do a contract's pins resolve and install?", "build", _CONTRACTS),
}

AUDIT_RUNS = JobForm("Audit a table of runs", "Can these results be trusted before more compute is spent?", "table")

STARTS = {
    **{f"new/{kind}": FORMS[kind] for kind in ("search", "review", "compare", "reproduce", "repo-audit")},
    "audits/runs": AUDIT_RUNS,
}
"""The jobs that start from nothing, by their address in a project."""
FOLLOW_UPS = {f"new/{kind}": form for kind, form in FORMS.items() if f"new/{kind}" not in STARTS}
