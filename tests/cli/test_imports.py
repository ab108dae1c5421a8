import ast
import os
import subprocess
import sys
from pathlib import Path

import reproof

ROOT = Path(__file__).parents[2]
[BUNDLE] = ROOT.glob(f"tests/stored/format-1/{'?' * 64}.zip")
COMMANDS = [
    "--help",
    "prune --evidence",
    "schema",
    "init examples/fever/target.py:celsius -o -",
    "plan check docs/plan-example/plan.yaml",
    "plan judge docs/plan-example/plan.yaml docs/plan-example/elsewhere.yaml",
    f"share {BUNDLE.relative_to(ROOT)}",
    "list",
    "results",
    "corpus",
    "candidates list",
    "artifact draft examples/artifact",
    "assistant notes",
    "backup $REPROOF_HOME/backup.zip",
]
RUN = """
import os, sys
from reproof.cli.commands import app
for command in sys.argv[1:]:
    assert app(os.path.expandvars(command).split(), standalone_mode=False) in (None, 0, 1), command
    assert "ray" not in sys.modules, command
    assert command != "--help" or not {"numpy", "pydantic", "rich"} & sys.modules.keys()
"""


def test_commands_that_need_no_ray_never_import_it(tmp_path, redis_binary):
    variables = {"REPROOF_HOME": str(tmp_path), "PATH": f"{redis_binary.parent}:{os.environ['PATH']}"}
    command = [sys.executable, "-c", RUN, *COMMANDS]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_type_checkers_and_a_star_import_see_the_same_public_names():
    tree = ast.parse(Path(reproof.__file__).read_text())
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
    declared = {name.asname: node.module for node in imports for name in node.names if name.asname}
    assert {name: getattr(reproof, name).__module__ for name in reproof.__all__} == declared
