"""Small repositories for the tests of artifacts."""

import os
import subprocess
import textwrap

from reproof.audit.repos.reading.papers import Paper
from reproof.audit.repos.reading.repository import Repository
from reproof.audit.repos.survey import Survey
from reproof.workflows.artifacts.reaches import Reach


def write_repository(folder, files, day=None):
    """With `day`, it is a git repository whose commit is of that day."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    if day:
        variables = {**os.environ, "GIT_COMMITTER_DATE": f"{day}T12:00:00Z", "GIT_CONFIG_GLOBAL": os.devnull}
        for words in ("init -q", "add -A", "-c user.name=a -c user.email=a@example.org commit -qm first"):
            subprocess.run(["git", *words.split()], cwd=folder, env=variables, check=True)
    return folder


def reach_of(folder, files, day=None, paper=None):
    repository = Repository(write_repository(folder, files, day))
    return Reach(Survey(repository, "case", paper and Paper("paper.pdf", paper)), ())


def readme(*commands, table=""):
    return "\n".join(["# A case", "", "Tested with Python 3.11.", "", table, "", "```sh", *commands, "```", ""])


def accuracies(**rows):
    return "\n".join(["| Data | Accuracy |", "|---|---|", *(f"| {row} | {value} |" for row, value in rows.items())])
