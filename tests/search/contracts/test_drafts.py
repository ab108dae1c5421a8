import subprocess
import sys
import textwrap
import tomllib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reproof.core.blobs import Blobs
from reproof.core.errors import InputError
from reproof.search.contracts.drafts import draft_text, write_draft
from reproof.search.contracts.loading import load_contract
from tests import local

PRELUDE = """
import annotated_types as at
from annotated_types import Ge as AtLeast
raise SystemExit("never run")
LIMIT = 40
Probability = Annotated[float, AtLeast(0), at.Le(1)]
Loop = list["Loop"]
Count = NewType("Count", int)
class Mode(str, enum.Enum):
    FAST = "fast"
    EXACT = "exact"
class Side(Enum):
    LEFT = auto()
    RIGHT = auto()
"""
FLOAT, INT = {"type": "float", "min": -100.0, "max": 100.0}, {"type": "int", "min": 0, "max": 100}
LENGTHS = {"min_length": 1, "max_length": 16}


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(textwrap.dedent(text), encoding="utf-8")


def draft(parameters, body="pass", returns="", prelude=PRELUDE):
    """The draft as a document and as text. It must load as it is."""
    write({"t.py": f"{prelude}\ndef f({parameters}){returns}:\n    {body}\n"})
    write({"c.toml": (text := draft_text("t.py:f"))})
    load_contract(Path("c.toml"), Blobs(Path("blobs")))
    return tomllib.loads(text), text


def list_of(element, **lengths):
    return {"type": "list", "of": element} | (lengths or LENGTHS)


@pytest.mark.parametrize(
    ("parameter", "spec", "guessed"),
    [
        ("x: float", FLOAT, "min, max"),
        ("x: 'int'", INT, "min, max"),
        ("x: Count", INT, "min, max"),
        ("x: bool", {"type": "bool"}, None),
        ("x: str", {"type": "text"} | LENGTHS, "alphabet"),
        ("x: Literal['a', -1] | Literal[2.5, None]", {"type": "choice", "values": ["a", -1, 2.5]}, None),
        ("x: Mode", {"type": "choice", "values": ["fast", "exact"]}, None),
        ("x: Side", {"type": "choice", "values": ["LEFT", "RIGHT"]}, None),
        ("x: typing.Optional[float]", FLOAT, "min, max. None is not tried"),
        ("x: Union[int, float]", FLOAT, "min, max"),
        ("x: Probability", FLOAT | {"min": 0.0, "max": 1.0}, None),
        ("x: Annotated[float, at.Interval(gt=1, le=LIMIT)]", FLOAT | {"min": 1 + 2**-52, "max": 40.0}, None),
        ("x: Annotated[int, Field(gt=-LIMIT, lt=9, multiple_of=5)]", INT | {"min": -35, "max": 5, "step": 5}, None),
        ("x: Annotated[float, AtLeast(500)]", FLOAT | {"min": 500.0, "max": 1000.0}, "max"),
        ("x: int = Field(3, ge=2, le=4)", INT | {"min": 2, "max": 4}, None),
        ("x: PositiveInt", INT | {"min": 1}, "max"),
        ("x: conint(le=-5)", INT | {"min": -105, "max": -5}, "min"),
        ("x: float = 0.3", FLOAT | {"min": 0.03, "max": 3.0}, "min, max"),
        ("x: Annotated[list[bool], at.Len(2, 4)]", list_of({"type": "bool"}, min_length=2, max_length=4), None),
        ("x: Sequence[float]", list_of(FLOAT), "of.min, of.max, min_length, max_length"),
        ("x: tuple[int, ...]", list_of(INT), "of.min"),
        ("x: List['Tuple[float, float]']", list_of(list_of(FLOAT, length=2)), "of.of.min"),
        ("x: list[list[int]]", list_of(list_of(INT, length=3)), "of.of.min, of.of.max, of.length"),
        ("x: npt.NDArray[np.uint8]", INT | {"type": "array", "dtype": "uint8", "shape": ["n"]}, "shape"),
        ("x: np.ndarray", FLOAT | {"type": "array", "dtype": "float64", "shape": ["n"]}, "dtype"),
        (
            "x: np.ndarray[tuple[int, int], np.dtype[np.float32]]",
            FLOAT | {"type": "array", "dtype": "float32", "shape": ["n", 3]},
            "shape",
        ),
        ("x: pd.DataFrame", FLOAT, "all of it"),
        ("x=5", INT | {"min": 1, "max": 50}, "the type"),
        ("x=Mode.EXACT", {"type": "choice", "values": ["fast", "exact"]}, "the type"),
    ],
    ids=lambda item: item if isinstance(item, str) else "",
)
def test_an_annotation_becomes_an_input_whose_guesses_are_marked(parameter, spec, guessed):
    document, text = draft(parameter)
    line = next(line for line in text.splitlines() if line.startswith("x = {"))
    assert document["inputs"] == {"x": spec}
    assert f"GUESS: {guessed}" in line if guessed else "GUESS" not in line


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("return x * 2", "float"),
        ("range(x)", "int"),
        ("x.strip()", "text"),
        ("sum(x)", "list"),
        ("x.mean()", "array"),
        ("x in ('a', 'b')", "choice"),
    ],
)
def test_without_an_annotation_the_use_suggests_the_type(body, kind):
    assert draft("x", body)[0]["inputs"]["x"]["type"] == kind


def test_defaults_make_an_example_and_what_cannot_be_declared_keeps_its_default():
    parameters = "x: int, how: str = 'mean', m: Side = Side.RIGHT, w=(1, 2.5), p: Probability = 2, key=len, rng=None"
    document, _ = draft(parameters, "if how == 'max': pass")
    assert document["examples"] == [{"x": 0, "how": "mean", "m": "RIGHT", "w": [1, 2.5], "p": 0.0}]
    assert document["inputs"]["how"]["values"] == ["mean", "max"]


def test_two_sequences_are_taken_to_be_equally_long():
    assert [spec["length"] for spec in draft("x: list[float], y: list[int]")[0]["inputs"].values()] == ["n", "n"]


@pytest.mark.parametrize(
    ("returns", "rtol"),
    [("bool", 0), ("list[Mode]", 0), ("float", 1e-6), ("NDArray[np.float32]", 1e-4), ("None", 1e-6)],
)
def test_the_return_annotation_suggests_the_outcome(returns, rtol):
    assert draft("x: float", returns=f" -> {returns}")[0]["outcome"]["rtol"] == rtol


annotations = st.recursive(
    st.sampled_from(
        [
            "float",
            "int",
            "str",
            "bool",
            "Mode",
            "None",
            "Loop",
            "Any",
            "NDArray",
            "dict",
            "()",
            "...",
            "'('",
            "Literal[b'']",
        ]
    ),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            [
                *("list[{}]", "set[{}]", "tuple[{}, {}]", "Optional[{}]", "{} | {}", "NDArray[{}]", "ndarray[{}, {}]"),
                *(
                    "Annotated[{}, Field(ge=5, le=1)]",
                    "Annotated[{}, at.MultipleOf(0.3), at.Gt(0.5)]",
                    "Annotated[{}, at.MaxLen(0)]",
                ),
                *("Annotated[{}, at.MinLen(1e9), at.Le(1e299)]", "Annotated[{}, at.MinLen(200)]"),
            ]
        ),
        inner,
        inner,
    ),
    max_leaves=4,
)
defaults = st.sampled_from(
    ["", "=0", "=-1e308", "=1e999", "='\"\\n\\x7fé'", "='\\ud800'", "=[]", "=[[1], 'a']", "=None", "=10**30", "=True"]
)


@given(annotations, annotations, defaults)
def test_any_signature_gives_a_draft_that_loads(first, second, default):
    assert "größe" in draft(f"größe: {first}, *, y: {second}{default}")[0]["inputs"]


def test_imports_suggest_packages_and_an_unknown_import_is_never_installed():
    write(
        {"helper.py": "import sklearn.metrics, json", "requirements.txt": "Scikit_Learn[all] == 1.3.2 ; os_name != ''"}
    )
    document, text = draft("x: np.ndarray", prelude="import helper, scipy, in_house")
    assert document["environments"]["new"]["packages"] == ["numpy", "scipy", "scikit-learn"]
    assert {f"numpy=={np.__version__}", "scikit-learn==1.3.2"} < set(document["environments"]["old"]["packages"])
    assert "GUESS: that these imports are not needed: in_house." in text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_a_lock_is_read_as_any_shell_saves_it(encoding):
    Path(".venv/lib/python3.9/site-packages").mkdir(parents=True)
    Path("requirements.txt").write_text("# Größe\r\nnumpy==1.21.0\r\n", encoding)
    assert draft("x: np.ndarray", prelude="")[0]["environments"]["old"]["packages"] == ["numpy==1.21.0"]


def test_a_pin_is_found_in_an_included_file():
    write({"requirements.txt": '-r "pins/base é.txt"\n-r absent.txt', "pins/held.txt": "numpy==1.21.0"})
    write({"pins/base é.txt": "numpy\n-c held.txt\n-r ../requirements.txt"})
    assert draft("x: np.ndarray", prelude="")[0]["environments"]["old"]["packages"] == ["numpy==1.21.0"]


def test_of_a_locks_versions_for_several_pythons_the_installed_one_is_pinned():
    info = ".venv/lib/python3.9/site-packages/numpy-2.0.2.dist-info"
    write({f"{info}/METADATA": "Name: numpy\nVersion: 2.0.2", f"{info}/RECORD": "numpy/__init__.py,,"})
    write({"requirements.txt": "numpy==2.0.2 ; python_version < '3.10'\nnumpy==2.2.6 ; python_version >= '3.10'"})
    assert draft("x: np.ndarray", prelude="")[0]["environments"]["old"]["packages"] == ["numpy==2.0.2"]


def test_the_projects_lock_and_environment_give_the_old_side():
    info = ".venv/lib/python3.9/site-packages/other_name-2.0.dist-info"
    write({f"{info}/METADATA": "Name: other-name\nVersion: 2.0+cpu", f"{info}/RECORD": "thing/__init__.py,,"})
    write({"uv.lock": '[[package]]\nname = "numpy"\nversion = "1.26.4"\nsource = { registry = "https://host.test" }'})
    old = draft("x: float", prelude="import numpy, thing")[0]["environments"]["old"]
    assert old == {"python": "3.9", "packages": ["numpy==1.26.4", "other-name==2.0"]}


@pytest.mark.parametrize(("file", "target"), [("t.py", "t.py:f"), ("src/p/t.py", "p.t:f")])
def test_a_draft_runs_as_it_is_and_the_function_gets_its_enums(file, target):
    code = """
        import enum
        class Mode(enum.Enum):
            A = enum.auto()
            B = enum.auto()
        def f(x: int, /, modes: list[Mode], tags: set[str], scale: float = 2.0) -> bool:
            return all(mode in (Mode.A, Mode.B) for mode in modes) and tags | {""} and x * scale > 50
    """
    write({file: code, "src/p/__init__.py": "", "checks/.keep": ""})
    assert "f_adapter.py" in write_draft(target, Path("checks/c.toml"))
    search, images = local.load(Path("checks/c.toml"), evaluations=200)
    with local.LocalPair(search, images) as pair:
        tally = local.search_with(search, pair).tally
        batch = search.domain.batch(search.domain.last[None])
        assert pair.evaluate(batch, batch)[0].value(0) is True
    assert tally.compared > 20 and not tally.uncompared


@pytest.mark.parametrize("taken", ["c.toml", "f_adapter.py"])
def test_nothing_is_overwritten_and_nothing_is_left_half_done(taken):
    write({"t.py": "def f(x: set[int]): pass", taken: "mine"})
    with pytest.raises(InputError, match=f"{taken}: the file exists"):
        write_draft("t.py:f", Path("c.toml"))
    assert {path.name for path in Path().iterdir()} == {"t.py", taken} and Path(taken).read_text() == "mine"


@pytest.mark.parametrize(
    ("target", "output", "cause"),
    [
        ("t.py", "c.toml", "names no function"),
        ("u.py:f", "c.toml", "u.py: cannot be read"),
        ("u:f", "c.toml", "u: there is no such module"),
        ("bad.py:f", "c.toml", "bad.py: cannot be parsed.*line 1"),
        ("t.py:ff", "c.toml", "did you mean 'f'"),
        ("t.py:Model.predict", "c.toml", "no function or static method"),
        ("t.py:g", "c.toml", "no parameter takes"),
        ("t.py:f", "c.yaml", "a draft is TOML"),
        ("t.py:f", "no/c.toml", "cannot be written"),
    ],
)
def test_what_cannot_be_drafted_is_refused(target, output, cause):
    write({"t.py": "def f(x): pass\ndef g(): pass\nclass Model:\n def predict(self, x): pass", "bad.py": "def f(:"})
    with pytest.raises(InputError, match=cause):
        write_draft(target, Path(output))


def test_the_command_prints_or_writes_the_draft():
    write({"t.py": "def f(x: float): pass"})
    command = [sys.executable, "-m", "reproof", "init", "t.py:f"]
    printed = subprocess.check_output([*command, "--output", "-"], text=True)
    assert not Path("contract.toml").exists()
    assert "reproof run contract.toml" in subprocess.check_output(command, text=True)
    assert Path("contract.toml").read_text() == printed
