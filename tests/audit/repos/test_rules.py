"""Each rule, on a repository that has the fault and on near ones that do not."""

from typing import get_args

import pytest

from reproof.api.repo_audits import audit_repo
from reproof.audit.repos.results import Category
from reproof.audit.repos.rules.settings import described_in
from reproof.core.errors import InputError
from tests.audit.repositories import found, notebook, pdf, write

PARSER = """\
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--learning-rate", default=0.1, help="the step size")
parser.add_argument("--data", choices=["cora", "pubmed"], required=True)
args = parser.parse_args()
"""
RUN = {"README.md": "```\npython a.py\n```"}


def run(command):
    return {"README.md": f"# Use\n```sh\n$ {command}\n```\n", "a.py": PARSER}


def needs(text, **more):
    return {"requirements.txt": text, **more}


# The rule, its place, the files, and changes each of which removes the fault.
CASES = [
    ("missing-module", "a.py:1", {"a.py": "from utils_io import x"}, [{"lib/utils_io.py": "x = 1"}, needs("utils-io")]),
    (
        "missing-module",
        "p/a.py:1",
        {"p/a.py": "from .b import x"},
        [{"p/b.pyx": ""}, {"p/a.py": "try:\n from .b import x\nexcept ImportError:\n pass"}],
    ),
    ("missing-name", "a.py:1", {"a.py": "from b import f", "b.py": "g = 1"}, [{"b.py": "from os import *"}]),
    ("named-file", "README.md:3", run("bash go.sh"), [{"go.sh": ""}, run("python a.py go.sh && bash go.sh")]),
    ("named-file", "README.md:3", run("python lib/b.py"), [run("git clone https://h.invalid/lib && python lib/b.py")]),
    ("named-file", "README.md:3", run("pip install -r need.txt"), [{"need.txt": ""}, run("pip install -r <file>.txt")]),
    ("named-file", "README.rst:1", {"README.rst": "Run `b.py`."}, [{"README.rst": "Create `b.py`."}, {"s/b.py": ""}]),
    ("wrong-path", "README.md:3", run("python src/a.py"), [run("python ./a.py")]),
    (
        "undeclared-import",
        "requirements.txt:1",
        needs("scipy", **{"a.py": "import cv2, numpy, os"}),
        [needs("scipy\nopencv_python-headless"), run("pip install opencv-python") | {"a.py": "import cv2"}],
    ),
    (
        "undeclared-import",
        "sub/setup.py:1",
        {"sub/setup.py": "setup(install_requires=['tqdm'])", "sub/p/a.py": "import einops"},
        [{"sub/setup.py": "setup(install_requires=read())"}, {"env.yml": "dependencies:\n- pip:\n  - einops"}],
    ),
    ("no-manifest", "README.md:1", {"README.md": "PyTorch 1.4", "a.py": "import torch"}, [needs("torch")]),
    ("open-version", "requirements.txt:1", needs("torch>=1", **{"a.py": "import torch"}), [needs("torch==2.5.1")]),
    (
        "changed-call",
        "a.py:2",
        {"a.py": "import pandas as pd\npd.read_csv(f, squeeze=True)"},
        [{"pyproject.toml": "[tool.poetry.dependencies]\npandas = '^1.5'"}],
    ),
    ("invalid-requirement", "requirements.txt:2", needs("tqdm\nscipy=1.5"), [needs("-e .\nscipy==1.15 # x=1")]),
    ("not-on-index", "requirements.txt:1", needs("a @ file:///tmp/build/a"), [needs("a @ https://h.invalid/a.zip")]),
    ("not-on-index", "requirements.txt:1", needs("torch==2.5+cu1"), [needs("-f https://h.invalid\ntorch==2.5+cu1")]),
    ("not-on-index", "requirements.txt:1", needs("sklearn"), [needs("scikit-learn")]),
    (
        "no-build-for-python",
        "requirements.txt:1",
        needs("tensorflow>=1.15,<2"),
        [{"README.md": "Use Python 3.7."}, {".python-version": "3.6.9"}, needs("tensorflow>=1.15")],
    ),
    (
        "conflicting-pins",
        "requirements.txt:1",
        needs("torch==2.1.0\ntorchvision==0.10.0"),
        [needs("torch==2.1.0\ntorchvision==0.16.0")],
    ),
    (
        "removed-name",
        "a.py:2",
        {"a.py": "import numpy as xp\nxp.float(1)"},
        [needs("numpy~=1.23.0"), needs("tensorflow==1.15.5"), {"a.py": "import numpy as xp\nxp.float32(1)"}],
    ),
    (
        "removed-name",
        "a.py:2",
        {"a.py": "import tensorflow as tf\ntf.Session()", "README.md": "tensorflow == 1.12"},
        [{"a.py": "import tensorflow.compat.v1 as tf\ntf.Session()"}],
    ),
    ("old-python", "a.py:2", {"a.py": "x = 1\nprint x"}, [{"environment.yml": "dependencies:\n- python=2.7"}]),
    ("old-python", "a.py:1", {"a.py": "x.cuda(async=True)"}, [{"a.py": "x.cuda(non_blocking=True)"}]),
    (
        "absolute-path",
        "a.py:1",
        {"a.py": "root = '/home/ann/data'"},
        [{"a.py": text} for text in ("r = b + '/data/x'", "r = f'{b}/data/x'", "'/home/ann/x'", "r = '/data/path/to'")]
        + [{"a.py": "if hostname == 'mine':\n  r = '/home/ann/x'"}],
    ),
    ("absolute-setting", "c.yaml:2", {"c.yaml": "a: 1\nroot: /mnt/x"}, [{"c.yaml": "u: https://h.invalid/a/b/c/d"}]),
    ("absolute-setting", "go.sh:1", {"go.sh": "D=/scratch/ann"}, [{"go.sh": "# D=/scratch/ann\nD=$HOME/data/x"}]),
    (
        "unknown-option",
        "README.md:3",
        run("python a.py --data cora \\\n  --lr 1"),
        [run("python a.py --learn=1"), {"a.py": PARSER.replace("parse_args", "parse_known_args")}],
    ),
    ("unknown-option", "go.sh:2", {"a.py": PARSER, "go.sh": "S=a.py\ntorchrun --nnodes 1 $S --lr 1"}, [{"go.sh": ""}]),
    ("wrong-choice", "README.md:3", run("python a.py --data reddit"), [run("python a.py --data $NAME")]),
    ("required-option", "README.md:3", run("python a.py --learning-rate 1"), [run("python a.py [options]")]),
    (
        "default-differs",
        "a.py:3",
        {"a.py": PARSER, "README.md": "`--learning-rate`: the step (default: 5e-2)"},
        [{"README.md": "`--learning-rate`: the step (default: 1e-1)"}],
    ),
    (
        "setting-differs",
        "a.py:3",
        {"a.py": PARSER, "README.md": "We use a learning rate of 0.01."},
        [{"c.yaml": "lr: 1e-2"}, {"go.sh": "python a.py --learning-rate 0.01"}],
    ),
    (
        "unseeded",
        "a.py:2",
        {"a.py": "import torch\ntorch.randn(3)"},
        [{"b.py": "import torch\ntorch.manual_seed(1)"}, {"b.py": "from lightning import seed_everything as s\ns(1)"}],
    ),
    (
        "set-order",
        "a.py:2",
        {"a.py": "s = set(words)\nd = {w: i for i, w in enumerate(s)}"},
        [{"a.py": "s = set(words)\ns = sorted(s)\nd = {w: i for i, w in enumerate(s)}"}],
    ),
    (
        "cuda-required",
        "a.py:1",
        {"a.py": "net.to('cuda:0')"},
        [{"a.py": "if args.gpu:\n  net.cuda()"}, {"a.py": "net.to('cuda' if ok.is_cuda else 'cpu')"}],
    ),
    (
        "absent-data",
        "a.py:3",
        {"a.py": "import os\nD = 'data'\nopen(os.path.join(D, 'x.csv'))"},
        [{"data/x.csv": ""}, {"get.sh": "wget https://h.invalid/x.csv"}, {"b.py": "t.to_csv(f'{d}/x.csv')"}],
    ),
    ("absent-weights", "a.py:1", {"a.py": "torch.load('m/best.pth')"}, [{"README.md": "Download best.pth."}]),
    ("absolute-path", "a.py:1", {"a.py": "d = '~/repos/x'"}, [{"a.py": "d = '~/.cache/a/b'\ne = '~/data'"}]),
    (
        "stray-word",
        "README.md:3",
        run("python a.py --data cora 6"),
        [run("python a.py --data=cora --learning-rate -1"), run("python a.py --data cora OPTIONS")]
        + [{"a.py": PARSER + f"parser.{more}"} for more in ("add_argument('n')", "add_subparsers()")],
    ),
    (
        "stray-word",
        "README.md:3",
        run("python a.py --data cora --gpu True")
        | {"a.py": PARSER + "parser.add_argument('--gpu', action='store_true')"},
        [{"a.py": PARSER + "parser.add_argument('--gpu', nargs='?')"}],
    ),
    (
        "unknown-option",
        "README.md:3",
        run("python a.py --data cora --x 1")
        | {
            "a.py": PARSER
            + "import b\nout.mkdir(parents=True)\nparser.add_argument('--set', nargs=argparse.REMAINDER)",
            "b.py": "if __name__ == '__main__':\n  other.add_argument('--x')\n  other.parse_known_args()",
        },
        [{"b.py": "def add(parser):\n  parser.add_argument('--x')"}, {"README.md": "`python a.py --set --x 1`"}],
    ),
    (
        "undeclared-import",
        "requirements.txt:1",
        needs("torch", **{"a.py": "from torch.utils.tensorboard import W", "README.md": "See curves in TensorBoard."}),
        [needs("torch\ntensorflow"), {"README.md": "# Installation\n\nFirst this.\n\n- TensorBoard"}],
    ),
    (
        "changed-call",
        "a.py:2",
        {"a.py": "import yaml\nyaml.load(f)"},
        [needs("PyYAML==5.4.1"), {"a.py": "import yaml\nyaml.load(f, Loader=L)"}],
    ),
    (
        "changed-call",
        "go.sh:1",
        {"go.sh": "python -m torch.distributed.launch a.py", "a.py": PARSER + "parser.add_argument('--local_rank')"},
        [
            {"x.yml": "name: x\nchannels: []\ndependencies: [pytorch=1.10]"},
            {"go.sh": "python -m torch.distributed.launch --use_env a.py"},
        ],
    ),
    (
        "absent-data",
        "a.py:2",
        {"a.py": "load(a.root + '/x.npy')\nload(a.root + '/y.npy')", "d/x.npy": "1"},
        [{"d/y.npy": "1"}, {"a.py": "load(a.root + '/z.npy')\nload(a.root + '/y.npy')"}],
    ),
    ("absent-data", "a.py:1", {"a.py": "get_words('d/v.txt')"}, [{"a.py": "get_logger('v.log')"}, {"d/v.txt": ""}]),
    (
        "absent-data",
        "go.sh:1",
        {"go.sh": "python a.py --words d/v.txt", "a.py": "", "d/other.txt": ""},
        [{"make.sh": "python a.py --out=d/v.txt"}, {"README.md": "Download the data."}],
    ),
    ("missing-module", "a.py:1", {"a.py": "import neural_lib"}, [{"README.md": "It needs neural-lib."}]),
    ("unknown-option", "README.md:3", run("python a.py --data cora -save x"), [run("python a.py -h")]),
    (
        "import-root",
        "go.sh:1",
        {"go.sh": "python tools/a.py", "tools/a.py": "import net.b", "net/b.py": ""},
        [{"go.sh": text} for text in ("python -m tools.a", "PYTHONPATH=. python tools/a.py")]
        + [{"setup.py": "setup()"}, {"tools/a.py": "sys.path.append('.')\nimport net.b"}, {"tools/net/b.py": ""}],
    ),
    (
        "not-on-index",
        "env.yml:2",
        {"env.yml": "dependencies:\n- vs2015_runtime=14"},
        [{"env.yml": "dependencies:\n- pip:\n  - pywin32; os_name == 'nt'"}],
    ),
    ("absent-data", "d/x.npy:1", {"d/x.npy": ""}, [{"d/x.npy": "1"}]),
    (
        "absent-weights",
        "w.pth:1",
        {"w.pth": "version https://git-lfs.github.com/spec/v1\noid sha256:0"},
        [{".gitattributes": "*.pth filter=lfs"}],
    ),
    (
        "absent-weights",
        "go.sh:1",
        {"go.sh": "python a.py --init w/vit.pth", "a.py": ""},
        [{"README.md": "The weights are at https://h.invalid"}, {"go.sh": "python a.py --save w/vit.pth"}],
    ),
]


@pytest.mark.parametrize(("rule", "place", "files", "repairs"), CASES, ids=[case[0] for case in CASES])
def test_a_fault_is_found_where_it_is_and_not_once_it_is_repaired(tmp_path, rule, place, files, repairs):
    [finding] = found(tmp_path / "faulty", files, rule)
    assert f"{finding.path}:{finding.line}" == place and finding.fix
    assert finding.evidence == " ".join(files[finding.path].split("\n")[finding.line - 1].split())
    for number, repair in enumerate(repairs):
        assert found(tmp_path / f"repaired-{number}", files | repair, rule) == [], repair


def test_the_cases_cover_every_category(tmp_path):
    findings = (found(tmp_path / str(at), case[2], case[0])[0] for at, case in enumerate(CASES))
    assert {finding.category for finding in findings} == set(get_args(Category))


def test_repeats_are_one_finding_at_the_place_that_the_instructions_reach(tmp_path):
    use = "import numpy\n" + "numpy.int(1)\n" * 20
    files = {"README.md": "Run `python z.py`.", "a.py": use, "y.py": use, "z.py": "import y", "tests/test_a.py": use}
    [finding] = found(tmp_path, files, "removed-name")
    assert (finding.path, finding.count, finding.also[0].path, finding.severity) == ("y.py", 40, "a.py", "serious")


def test_many_absent_modules_of_one_file_are_one_finding_and_none_if_it_is_a_stray_copy(tmp_path):
    files = {"p/copy.py": "from .a import x\nfrom .b import y\nfrom .c import z"}
    assert found(tmp_path, files, "missing-module") == []
    assert [each.count for each in found(tmp_path, {"a.py": "import p.copy"}, "missing-module")] == [3]


def test_a_repository_without_python_has_its_paths_checked_and_says_that_no_more_is(tmp_path):
    result = audit_repo(write(tmp_path, {"a.R": 'setwd("/home/ann/x")', "b.m": "% load('/home/ann/y')"}))
    assert [(each.path, each.count) for each in result.findings] == [("a.R", 1)]
    assert "2 files could not be read whole, such as a.R: it is not Python" in str(result)


def test_one_category_does_not_fill_the_top(tmp_path):
    files = RUN | {f"b{n}.py": f"import utils_{n}" for n in range(30)}
    files["a.py"] = "".join(f"import b{n}\n" for n in range(30)) + "net.cuda()"
    findings = audit_repo(write(tmp_path, files)).findings
    assert len(findings) == 31 and "gpu-only" in [each.category for each in findings[:10]]


def test_a_notebook_is_reported_by_the_lines_of_its_file(tmp_path):
    text = notebook("%matplotlib inline\n!python gone.py\n", "%%bash\nls (\n", "import numpy as np\nnp.int(1)")
    result = audit_repo(write(tmp_path, {"n.ipynb": text}))
    lines = {each.rule: (text.split("\n")[each.line - 1].strip(), each.evidence) for each in result.findings}
    assert lines["removed-name"] == ('"np.int(1)"', "np.int(1)") and not result.unread
    assert lines["named-file"] == ('"!python gone.py\\n"', "python gone.py")


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("an initial learning rate of 3 \u00d7 10\u22124 and", [3e-4]),
        ("Learning rate 10^{-3} Batch size 1,024 Dropout rate p = .5", [1e-3, 1024, 0.5]),
        ("weight decay is set to 5e\u22124. We train the model for 200 epochs.", [5e-4, 200]),
        ("we divide the learning rate by 10, with dropout of 50% and batch size 16-32", []),
    ],
)
def test_numbers_are_read_as_papers_print_them(text, values):
    assert [value for _, value, _ in described_in(text)] == values


def test_a_setting_is_compared_with_the_paper(tmp_path):
    paper = pdf(tmp_path / "paper.pdf", "A title", "The learning\nrate is 3e-4, with a batch size of 64.")
    files = {"a.py": PARSER + "parser.add_argument('--batch_size', default=64)"}
    [finding] = found(tmp_path / "code", files, "setting-differs", paper=paper)
    assert finding.line == 3 and 'page 2 of the paper says "learning rate is 3e-4"' in finding.message
    assert found(tmp_path / "code", {"c.yml": "optim:\n  lr: 0.0003"}, "setting-differs", paper=paper) == []
    for wrong, cause in ((tmp_path / "code/a.py", "as a PDF"), (pdf(tmp_path / "scan.pdf", ""), "no text")):
        with pytest.raises(InputError, match=cause):
            audit_repo(tmp_path / "code", paper=wrong)
