"""Write the fixture for a new set of format versions: `python -m tests.stored.make NAME`. Never rewrite an old one.

Its environments are this machine's own Python with no packages, so that it holds no address.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from reproof.cluster.jobs import SearchJob, Tree, to_ledger
from reproof.cluster.ledger import Allowance, Ledger, Role, Submission
from reproof.cluster.redis_server import embedded_redis, redis_program
from reproof.core.home import home
from reproof.papers.discovery.shortlist import open_shortlist
from reproof.papers.discovery.works import Candidate
from reproof.search.contracts.model import Contract
from tests.planning import write_plan

WORK = Path("/tmp/stored")
TARGET = "import os\n\ndef f(x):\n    return x + (os.environ['SIDE'] == 'new') * 1e-9\n"
CONTRACT = {
    "name": "stored",
    "target": "target.py:f",
    "environments": {side: {"python": "3.11", "variables": {"SIDE": side}} for side in ("old", "new")},
    "inputs": {"x": {"type": "float", "min": 0, "max": 1}},
    "outcome": {"decision": "value > 0.5"},
}
CLOSED = "http://127.0.0.1:9"


def reproof(*arguments: object) -> list[dict]:
    command = [sys.executable, "-m", "reproof", *map(str, arguments), "--json"]
    done = subprocess.run(command, cwd=WORK, stdout=subprocess.PIPE, text=True)
    assert done.returncode in (0, 1), command
    return [*map(json.loads, done.stdout.splitlines())]


def main(name: str) -> None:
    (fixture := Path(__file__).parent / name).mkdir()
    WORK.mkdir()
    os.environ["PATH"] = f"{redis_program(home()).parent}:{os.environ['PATH']}"
    os.environ |= {"REPROOF_HOME": str(WORK / "home"), "HTTPS_PROXY": CLOSED, "https_proxy": CLOSED}
    (WORK / "target.py").write_text(TARGET)
    (WORK / "contract.json").write_text(json.dumps(CONTRACT))
    [found] = reproof("run", "contract.json")
    reproof("investigate", found["bundle"])
    reproof("compare", "contract.json", "--trials", 2, "--evaluations", 100, "--strategies", "mixed,uniform")
    reproof("reproduce", write_plan(WORK / "paper"))
    with open_shortlist() as shortlist, embedded_redis(home()) as url, Ledger(url) as ledger:
        shortlist.put(Candidate(id="W1", title="A stored paper", state="rejected"))
        ledger.create_project("lab", grant=Allowance(evaluations=10**6))
        secret = ledger.create_token("lab", Role.SUBMITTER, "stored")[1]
        job = SearchJob(contract=Contract.model_validate(CONTRACT), tree=Tree(files={"target.py": TARGET}))
        ledger.submit("lab", Submission([to_ledger(job)]))
    campaigns = reproof("list")
    expected = {
        "token": secret,
        "search": found | {"bundle": Path(found["bundle"]).name},
        "campaigns": campaigns,
        "jobs": {each["id"]: reproof("status", each["id"], "--jobs") for each in campaigns},
        "results": reproof("results"),
    }
    (fixture / "expected.json").write_text(json.dumps(expected, indent=1).replace(str(home()), "HOME") + "\n")
    shutil.copy(found["bundle"], fixture)
    reproof("backup", (fixture / "backup.zip").absolute())
    with tarfile.open(fixture / "home.tar.xz", "w:xz") as archive:
        for part in ("redis/appendonlydir", "evidence", "candidates.sqlite"):
            archive.add(home() / part, part)
    shutil.rmtree(WORK)


if __name__ == "__main__":
    main(*sys.argv[1:])
