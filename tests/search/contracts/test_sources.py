import hashlib
import json

import pytest

from reproof.core.blobs import Blobs
from reproof.core.errors import InputError
from reproof.search.contracts.loading import load_contract
from tests import local
from tests.search.domains.declarations import SIDES

F = "def f(x): pass\n"


@pytest.fixture
def source(tmp_path):
    def load(files, /, at="c.json", **keys):
        document = {"name": "c", "target": "t.py:f", "environments": SIDES, "inputs": {"x": {"type": "bool"}}} | keys
        for name, text in (files | {at: json.dumps(document)}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return load_contract(tmp_path / at, Blobs(tmp_path / ".blobs")).source

    return load


def test_the_source_is_what_the_target_imports_and_nothing_else(source):
    needed = {
        "t.py": "import a, importlib\nfrom space import b\ndef f(x):\n import p.c\n importlib.import_module('e')",
        "a.py": "import t\nraise SystemExit('never run')",
        "space/b.py": "",
        "p/__init__.py": "",
        "p/c.py": "from .d import anything",
        "p/d.py": "print 'another Python'",
        "e.py": "",
        "tables/deep/one.csv": "",
    }
    others = {".env": "SECRET=1", "p/unused.py": "", "tables/.hidden": "", "tables/__pycache__/x.pyc": ""}
    assert source(needed | others, files=["tables/**"]).files.keys() == needed.keys()


def test_a_wildcard_takes_in_no_secret_and_says_so_but_a_full_name_does(source, caplog):
    files = {"t.py": F, "d/a.csv": "", "d/id_rsa": "", "d/test.p12": ""}
    assert set(source(files, files=["d/*", "d/test.p12"]).files) == {"t.py", "d/a.csv", "d/test.p12"}
    assert caplog.messages[0].endswith("as secret: d/id_rsa")


def test_a_file_with_relative_imports_is_imported_as_part_of_its_package(source):
    files = {"src/p/__init__.py": "", "src/p/t.py": "from . import u\n" + F, "src/p/u.py": ""}
    found = source(files, at="checks/c.json", target="../src/p/t.py:f")
    assert (found.target.module, found.path, found.files.keys()) == ("p.t", ("src", "checks"), files.keys())


def test_a_contract_inside_a_package_finds_the_package_by_its_name(source):
    files = {"p/__init__.py": "", "p/t.py": "from p.u import g\n" + F, "p/u.py": ""}
    assert source(files, at="p/c.json").files.keys() == files.keys()


def test_a_module_that_is_not_local_is_left_to_the_environment(source):
    found = source({}, target="scipy.special:erf")
    assert (found.files, found.target.module) == ({}, "scipy.special")


@pytest.mark.parametrize(
    "code",
    [
        "from lib import *",
        "from lib import g as f",
        "def f(**k): pass",
        "@wrap\ndef f(y): pass",
        "def f(y): pass\nf = wrap(f)",
        "def f(y=1, *, x): pass",
    ],
)
def test_a_function_that_may_take_the_inputs_is_accepted(source, code):
    assert source({"t.py": code}).target.function == "f"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def f(xx=1): pass", r"inputs.x: f\(\) takes no such keyword argument; did you mean 'xx'"),
        ("def f(x, *, y): pass", r"inputs: f\(\) needs 'y'; declare it"),
        ("def f(x, /): pass", r"target: f\(\) takes arguments by position only"),
        ("LIMIT = 1", "target: t.py defines no 'f'; add the function"),
    ],
)
def test_a_function_that_cannot_take_the_inputs_is_refused(source, code, message):
    with pytest.raises(InputError, match=message):
        source({"t.py": code})


def test_setup_loads_the_data_as_it_was_when_its_checksum_was_checked(write_contract, tmp_path):
    code = """
        def load(table):
            return {"offset": int(open(table).read())}
        def f(x, offset):
            return x + offset * NEW
    """
    (tmp_path / "table.txt").write_text("7")
    digest = hashlib.sha256(b"7").hexdigest()
    top = f'setup = "target.py:load"\ndata.table = {{ path = "table.txt", sha256 = "{digest}" }}'
    search, images = local.load(write_contract(code, '[inputs]\nx = { type = "int", min = 1, max = 1 }', top))
    (tmp_path / "table.txt").write_text("8")
    with local.LocalPair(search, images) as pair:
        batch = search.domain.batch(search.domain.origin[None])
        assert [side.value(0) for side in pair.evaluate(batch, batch)] == [1, 8]
