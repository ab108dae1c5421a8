"""Small repositories, written on the spot."""

import json
import subprocess
from textwrap import dedent

from reproof.api.repo_audits import audit_repo

FAULTY = {
    "README.md": "```\npython train.py --rate 1\n```\n",
    "train.py": "import argparse\nimport numpy as np\nargparse.ArgumentParser().add_argument('--lr')\n"
    "parser.parse_args()\nx = np.float(1)\n",
}


def write(folder, files):
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
    return folder


def git(folder, *words):
    command = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.invalid", *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def committed(folder, files):
    for words in (("init", "-q"), ("add", "-A"), ("commit", "-qm", "change")):
        git(write(folder, files), *words)
    return git(folder, "rev-parse", "HEAD")


def found(folder, files, rule, **options):
    return [each for each in audit_repo(write(folder, files), **options).findings if each.rule == rule]


def notebook(*cells):
    code = [{"cell_type": "code", "outputs": [], "source": cell.splitlines(keepends=True)} for cell in cells]
    return json.dumps({"cells": [{"cell_type": "markdown", "source": ["import absent\n"]}, *code]}, indent=1)


def pdf(path, *pages):
    from matplotlib.backends.backend_pdf import PdfPages
    from matplotlib.figure import Figure
    from matplotlib.style import context

    with context({"pdf.fonttype": 42}), PdfPages(path) as document:
        for text in pages:
            (figure := Figure()).text(0, 0.5, text)
            document.savefig(figure)
    return path
