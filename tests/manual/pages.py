"""What each page of the manual takes for granted, and where its commands differ when a test runs them."""

from dataclasses import dataclass, field

from tests.providers import MODEL


@dataclass(frozen=True)
class Page:
    before: str = ""
    """Shell commands that make the files which the page only names."""
    python: str = ""
    """What its Python examples assume."""
    swaps: dict[str, str] = field(default_factory=dict)
    """Placeholders, outside addresses, and sizes that would take too long."""
    elsewhere: dict[str, str] = field(default_factory=dict)
    """The start of each command that is not run here, and the file that runs it."""
    server: bool = False
    """Whether `$SERVER` names one. Lines with `Client(` or `$REPROOF_URL` then go to it."""
    own_images: bool = False
    worst_status: int = 1
    """A finding exits 1, and work that is blocked exits 3."""


FEVER = "cp examples/fever/* .\n"
BUNDLE = "BUNDLE=$(reproof run contract.toml --json | jq -r .bundle); export BUNDLE\n"
REPAIR = "cp examples/repair/* .\n"
BUMP = """
cp examples/review/* .; git init -q -b main; git add .; git commit -qm Old
git checkout -qb bump; sed -i 's/numpy==.*/numpy==2.2.6/' requirements.txt; git commit -qam New
"""
API = """
api() { curl -sS --fail-with-body -H "Authorization: Bearer $REPROOF_TOKEN" "$SERVER/v1/$1" "${@:2}"; }
"""
JOB = (
    API
    + """
jq -n --rawfile c contract.toml --rawfile t target.py \\
    '{contract_text: $c, source: {files: {"target.py": $t}}}' >job.json
"""
)
TABLES = """
cp examples/runs/* .; echo 'python = "3.11"' > examples/runs/env.toml
python - <<'END'
import csv, sqlite3
from mlflow import MlflowClient
names, *rows = csv.reader(open("runs.csv"))
with sqlite3.connect("lab.db") as database:
    database.execute(f"CREATE TABLE runs ({', '.join(names)})")
    database.executemany(f"INSERT INTO runs VALUES ({', '.join('?' * len(names))})", rows)
client = MlflowClient("mlruns")
experiment = client.create_experiment("paper")
for row in (dict(zip(names, row)) for row in rows):
    run = client.create_run(experiment).info.run_id
    for name in ("model", "seed", "dataset_version"):
        client.log_param(run, name, row[name])
    for name in ("val_accuracy", "test_accuracy"):
        client.log_metric(run, name, float(row[name] or "nan"))
    client.set_terminated(run)
END
"""
_IN_CI = ".ci/run"
_INSTALL = "tests/test_installation.py"

PAGES = {
    "README.md": Page(
        BUMP + "printf 'def score(x: float) -> float:\\n    return x / 3\\n' > model.py",
        swaps={"reproof replay BUNDLE": 'reproof replay "$(ls -t $REPROOF_HOME/evidence/local/*.zip | head -1)"'},
        elsewhere={"make ": _IN_CI, "pip install": _INSTALL},
    ),
    "CONTRIBUTING.md": Page(
        elsewhere={
            "make ": _IN_CI,
            "REPROOF_TEST_TORCH_WHEEL": "tests/actors/test_pytorch.py",
            "REPROOF_TEST_": ".ci/holders",
        }
    ),
    "docs/artifacts.md": Page(elsewhere={"bash centroids/": "tests/cluster/artifacts"}, worst_status=3),
    "docs/assistant.md": Page(
        REPAIR + BUNDLE + "cp examples/runs/runs.csv .",
        python="bundle = os.environ['BUNDLE']",
        swaps={"=NAME": f"={MODEL}", "http://127.0.0.1:8080": "$MODEL_SERVER", " BUNDLE ": ' "$BUNDLE" '},
        elsewhere={"reproof assistant policy": "tests/api/test_assistant.py"},
    ),
    "docs/audit-repos.md": Page(
        "cd examples/artifact; git init -q; git add .; git commit -qm All",
        swaps={
            "https://github.com/tkipf/gcn --revision 39a4089fe72ad9f055ed6fdb9746abdcfebc4d81": ". --revision HEAD",
            '"git": "https://github.com/tkipf/gcn"': '"files": {"train.py": "import torch"}',
            '"git": "https://github.com/tkipf/pygcn"': '"files": {"main.py": "import jax"}',
        },
        elsewhere=dict.fromkeys(["reproof audit collect", "reproof audit evaluate"], "tests/cli/test_repo_audits.py"),
        server=True,
    ),
    "docs/audit-runs.md": Page(TABLES, swaps={"postgresql://me@db/lab": "sqlite:///lab.db"}, server=True),
    "docs/bundles.md": Page(FEVER + BUNDLE, swaps={"BUNDLE": '"$BUNDLE"'}),
    "docs/client.md": Page(
        "mkdir contracts; cp examples/fever/* contracts",
        swaps={"http://127.0.0.1:8000 REPROOF_TOKEN=...": "$SERVER"},
        server=True,
    ),
    "docs/compare.md": Page(
        FEVER + JOB + "mkdir a b cases; cp -r examples/fever cases; cp examples/fever/* a; cp examples/repair/* b",
        swaps={"20 --evaluations 4000": "2 --evaluations 40", "trials: 50": "trials: 2", "trials=50": "trials=2"},
        server=True,
    ),
    "docs/connections.md": Page(
        "export REPROOF_URL=$SERVER; echo $GITHUB_TOKEN > token.txt",
        swaps={
            "https://github.com/OWNER/NAME": "$REPOSITORY --service github",
            "https://git.example.org/GROUP/NAME": "$REPOSITORY",
            "reproof connections requests lib": "reproof connections review lib 2\n"
            "until [[ $(reproof connections requests lib) == *awaiting_approval* ]]; do sleep 1; done",
            "7 COMMIT": "2 $FORKS_COMMIT",
        },
        server=True,
    ),
    "docs/contracts.md": Page("cp examples/fever/target.py ."),
    "docs/corpus.md": Page(swaps={"papers/*/plan.yaml": "papers/anscombe/plan.yaml"}),
    "docs/deployment.md": Page(
        elsewhere={
            "docker build": ".ci/common",
            "helm ": "tests/deployment/test_cluster.py",
            "docker compose": "tests/deployment/test_compose.py",
            "reproof node": "tests/cluster/test_nodes.py",
        },
        swaps={"stat -c %g /var/run/docker.sock": "id -g"},
    ),
    "docs/doctor.md": Page(worst_status=3),
    "docs/environments.md": Page(
        python="from pathlib import Path; folder = Path()\nfrom reproof.actors.images import Images\n"
        "from reproof.core.home import home, local_blobs\nfrom reproof.core.specs import EnvironmentSpec",
        swaps={'["numpy"]': '["numpy==2.2.6"]'},
    ),
    "docs/investigate.md": Page(
        REPAIR + BUNDLE + "cp repair.patch fix.patch; cp reference.py exact.py",
        python="import os; bundle, metres = os.environ['BUNDLE'], 1",
        swaps={"BUNDLE": '"$BUNDLE"'},
    ),
    "docs/ledger.md": Page(
        python="from reproof.cluster.ledger import *\nfrom reproof.cluster.redis_server import embedded_redis\n"
        "from reproof.core.home import home"
    ),
    "docs/operations.md": Page(elsewhere={"OTEL_EXPORTER_OTLP_ENDPOINT": "tests/api/test_client.py"}),
    "docs/pages.md": Page(swaps={"serve   ": "serve & until curl -s http://127.0.0.1:8000/readyz; do sleep 1; done"}),
    "docs/reproduce.md": Page(
        "cp -r docs/plan-example plans; cp plans/{plan.yaml,darts.py} .; rm plans/elsewhere.yaml",
        swaps={"headline_accuracy": "estimate"},
    ),
    "docs/review.md": Page(
        BUMP + API,
        swaps={
            "numpy  ": "numpy==1.26.4  ",
            "https://github.com/OWNER/NAME/pull/7": "$REPOSITORY/pull/1",
            '"URL"': "\"'$GIT_URL'\"",
        },
        server=True,
    ),
    "docs/search.md": Page(FEVER),
    "docs/service.md": Page(swaps={"range(5000)": "range(3)", "~/.local/share/reproof": "$REPROOF_HOME"}),
    "docs/statistics.md": Page("reproof compare examples/fever/contract.toml --trials 2 --evaluations 200 -o c; cd c"),
    "docs/storage.md": Page(own_images=True),
    "docs/strategies.md": Page(
        # Ray's workers must find the plug-in too.
        "unset REPROOF_RAY_ADDRESS; export PYTHONPATH=$PWD/installed",
        swaps={"pip install": "uv pip install --quiet --target installed"},
    ),
    "examples/repair/README.md": Page(REPAIR + BUNDLE, swaps={" BUNDLE ": ' "$BUNDLE" '}),
}
