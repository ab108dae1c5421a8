"""Every command and Python example in the manual runs, in the order of its page. `pages.py` sets each stage."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests.buckets import free_ports
from tests.clusters import nodes
from tests.forges import TOKEN, forge_hub
from tests.manual.pages import PAGES, Page
from tests.papers.discovery.conftest import index  # noqa: F401
from tests.providers import providing
from tests.reviewing import git
from tests.servers import ADMIN_TOKEN, serving

ROOT = Path(__file__).parents[2]
# pytest's failure on a recorded witness is what its page describes.
PRELUDE = """
set -euo pipefail
trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT
reproof() { if [[ $1 == serve ]]; then exec reproof "$@"; fi; command reproof "$@" || [[ $? == [1$WORST] ]]; }
curl() { command curl --fail-with-body "$@"; }
pytest() { command pytest "$@" || test $? -eq 1; }
"""


def blocks(name):
    """Each with its language. Of a session at a prompt, only what was typed."""
    for language, text in re.findall(r"(?ms)^```(\w*)\n(.*?)^```$", (ROOT / name).read_text(encoding="utf-8")):
        if typed := re.findall(r"(?m)^\$ (.*)", text):
            yield "sh", "\n".join(typed)
        elif language in ("sh", "python"):
            yield language, text
        else:
            assert not re.search(r"(?m)^(\S+=\S+ )*(reproof|curl|pip|export) ", text), f"{name}: mark it as sh"


FILES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *ROOT.glob("docs/*.md"), ROOT / "examples/repair/README.md"]
NAMES = sorted(name for name in (str(path.relative_to(ROOT)) for path in FILES) if [*blocks(name)])


def script(name):
    page, parts = PAGES.get(name, Page()), []
    for language, text in blocks(name):
        for old, new in page.swaps.items():
            text = text.replace(old, new)
        if language == "python":
            text = text.replace("Client()", "Client(os.environ['SERVER'])")
            parts.append(f"python - <<'PYTHON'\nimport os, reproof\n{page.python}\n{text}PYTHON")
        else:
            lines = text.replace("\\\n", " ").splitlines()
            text = "\n".join(line for line in lines if not line.startswith(tuple(page.elsewhere)))
            parts.append(text.replace('"$REPROOF_URL/', '"$SERVER/') if page.server else text)
    whole = "\n".join([PRELUDE, page.before, *parts])
    assert re.findall(r"\w+://(?!127\.0\.0\.1[:/]|/)\S+", whole) == [], "a test reaches nothing but loopback"
    return whole


@pytest.mark.parametrize("name", NAMES)
def test_a_page_is_changed_only_where_it_must_be_and_names_no_outside_address(name):
    page, text = PAGES.get(name, Page()), "".join(text for _, text in blocks(name))
    assert [old for old in (*page.swaps, *page.elsewhere) if old not in text] == []
    assert all((ROOT / file).exists() for file in page.elsewhere.values())
    assert script(name)


def test_every_link_within_the_manual_leads_to_a_file_and_a_heading():
    broken = []
    for path in FILES:
        for target, heading in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", path.read_text(encoding="utf-8")):
            if not (linked := path.parent / target if target else path).exists():
                broken.append((path.name, target))
            elif heading:
                headings = re.findall(r"(?m)^#+ (.*)", linked.read_text(encoding="utf-8"))
                if heading not in (re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings):
                    broken.append((path.name, f"{target}#{heading}"))
    assert broken == []


def data_folder(folder, test_home, shared=("images", "programs", "projects", "shared")):
    folder.mkdir(exist_ok=True)
    for name in shared:
        (test_home / name).mkdir(exist_ok=True)
        (folder / name).symlink_to(test_home / name)
    return folder


@pytest.fixture(scope="module")
def ray_address(test_home):
    """One Ray for all commands, which saves each the start of its own."""
    with nodes(num_cpus=4) as cluster:
        yield cluster.address


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    """Its second request is from a fork."""
    with forge_hub(tmp_path_factory.mktemp("hub")) as hub:
        for fork in (False, True):
            hub.open({".python-version": "3.11", "requirements.txt": "# none\n"}, {"notes.txt": ""}, fork)
        for tag, commit in (("v1", hub.pulls[1].start), ("v2", hub.pulls[1].head)):
            git(hub.repo, "tag", tag, commit)
        yield hub


@pytest.fixture(scope="module")
def server(test_home, ray_address, hub, tmp_path_factory):
    home = data_folder(tmp_path_factory.mktemp("server"), test_home)
    with serving(home, ray_address=ray_address, git_hosts=hub.host) as server:
        yield server


@pytest.fixture
def model():
    with providing() as provider:
        provider.play(*["An answer."] * 20)
        yield provider


@pytest.mark.slow
@pytest.mark.parametrize("name", [pytest.param(n, marks=() if n == "README.md" else pytest.mark.manual) for n in NAMES])
def test_the_commands_of_a_page_run(name, tmp_path, test_home, ray_address, request, index, model, hub):  # noqa: F811
    page, text = PAGES.get(name, Page()), script(name)
    for folder in ("docs", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / "work" / folder)
    for number in (2741809807, 2100837269):
        index.add(number, urls=[f"https://github.com/example/code{number}"])
    for default, port in zip(("8000", "8001", "8002"), map(str, free_ports(3)), strict=True):
        text = text.replace("reproof serve &", "reproof serve --port 8000 &")
        text = text.replace(f":{default}", f":{port}").replace(f"--port {default}", f"--port {port}")
    home = tmp_path / "home"
    variables = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "REPROOF_HOME": data_folder(home, test_home, ["programs"]) if page.own_images else data_folder(home, test_home),
        "REPROOF_RAY_ADDRESS": ray_address,
        "WORST": page.worst_status,
        "MODEL_SERVER": model.url,
        "REPROOF_TOKEN": ADMIN_TOKEN,
        "SERVER": request.getfixturevalue("server").url if page.server else "",
        "DOCKER_HOST": f"unix://{tmp_path}/no-engine",
        "GITHUB_SERVER_URL": hub.origin,
        "GITHUB_TOKEN": TOKEN,
        "REPOSITORY": hub.url,
        "GIT_URL": f"http://oauth2:{TOKEN}@{hub.host}/team/lib.git",
        "FORKS_COMMIT": hub.pulls[2].head,
        "KUBECONFIG": tmp_path / "no-cluster",
        "MLFLOW_ALLOW_FILE_STORE": "true",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        **{f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
    }
    with ExitStack() as stack:
        log = stack.enter_context((tmp_path / "log").open("w+"))
        shell = subprocess.Popen(
            ["bash", "-xc", text],
            cwd=tmp_path / "work",
            env=os.environ | {name: str(value) for name, value in variables.items()},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        stack.enter_context(suppress(ProcessLookupError))
        stack.callback(os.killpg, shell.pid, signal.SIGTERM)
        status = shell.wait(280)
    assert status == 0, (tmp_path / "log").read_text()[-4000:]
