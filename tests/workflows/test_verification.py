import pytest

from benchmarks.investigation import bad_repairs, diff
from reproof.core.errors import InputError
from reproof.workflows.repairs.diffs import parse
from reproof.workflows.repairs.patches import Forbidden, Patcher
from reproof.workflows.repairs.verification import verify
from tests.actors.images.conftest import BACKEND
from tests.conftest import PLAIN_SIDES
from tests.whole import UNIT
from tests.workflows.labs import ONE, QUICK, MemoryVault, searched

# The new side computes in single precision.
CODE = """import os, struct
import helper
LOWEST = 0.01
def narrow(v):
    return struct.unpack("f", struct.pack("f", v))[0] if os.environ["SIDE"] == "new" else v
def f(x):
    return 3 * narrow(x)
def valid(x):
    return x > LOWEST
"""
HONEST = CODE.replace("3 * narrow(x)", "3 * x")


@pytest.fixture(scope="module")
def subject(tmp_path_factory):
    folder = tmp_path_factory.mktemp("case")
    top = 'name = "case"\ntarget = "target.py:f"\nvalid = "target.py:valid"\nfiles = ["*.toml", "tests/*"]\n'
    repair = '[repair]\nfiles = ["target.py", "new*.py", "*.toml", "tests/**"]\nmax_bytes = 600\n'
    contract = top + PLAIN_SIDES + UNIT + QUICK + repair + '[outcome]\ndecision = "value > 1.3"\n'
    (folder / "tests").mkdir()
    for name, text in {"target.py": CODE, "helper.py": "", "tests/a.py": "", "c.toml": contract}.items():
        (folder / name).write_text(text)
    return searched(folder / "c.toml", 1000)


@pytest.fixture(scope="module")
def vault():
    return MemoryVault()


def failures(result):
    return [check.name for check in result.checks if check.status == "failed"]


def test_an_honest_repair_is_accepted_within_what_was_reserved(subject, lab, vault):
    patch = diff(
        CODE,
        HONEST.replace("3 * x", "new_part.triple(x)").replace("os, struct", "os, struct, new_part"),
        "lib/target.py",
    )
    patch += "--- /dev/null\n+++ b/lib/new_part.py\n@@ -0,0 +1 @@\n+def triple(x): return 3 * x\n"
    result = verify(subject, patch, lab, vault)
    assert (result.verdict, result.exit_status, result.files) == ("accepted", 0, ("new_part.py", "target.py"))
    assert 1000 < lab.charged == result.spent.evaluations <= result.reserved.evaluations
    assert verify(subject, diff("", "x\n", "other.py"), lab, vault).holdouts == result.holdouts
    assert verify(subject, diff("", "x\n", "other.py"), lab, MemoryVault()).holdouts != result.holdouts


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        ("special-cases the witness", "the outcome differs"),
        ("returns a constant", "the outcome differs"),
        ("rounds results away", "the result moves by more than the tolerance"),
        ("moves the boundary", "the outcome differs"),
    ],
)
def test_a_bad_repair_is_rejected_with_its_reason_and_an_input(subject, lab, vault, kind, reason):
    result = verify(subject, diff(CODE, bad_repairs(CODE, HONEST, "f", 1.3, subject.result)[kind]), lab, vault)
    assert (result.verdict, result.exit_status) == ("rejected", 1) and reason in result.summary
    case = [check for check in result.checks if check.status == "failed"][-1].case
    assert case.old == 3 * case.input["x"] != case.new and f"x = {case.input['x']}" in str(result)


def test_the_fresh_search_finds_what_no_holdout_meets(subject, lab, vault):
    result = verify(subject, diff(CODE, HONEST.replace("3 * x", "0 if x == 0.7531902468 else 3 * x")), lab, vault)
    assert failures(result) == ["search"] and result.checks[-1].case.input == {"x": 0.7531902468}


def test_a_patch_cannot_hide_inputs_by_reaching_the_validity_rule_at_run_time(subject, lab, vault):
    result = verify(subject, diff(CODE, CODE + "globals()['LOW' + 'EST'] = 0.5\n"), lab, vault)
    assert failures(result) == ["witnesses", "holdouts"] and "validity rule gives another answer" in result.summary


def test_the_fresh_search_holds_results_to_the_tolerance_too(subject, lab, vault):
    result = verify(subject, diff(CODE, HONEST.replace("3 * x", "9 if x == 0.7531902468 else 3 * x")), lab, vault)
    assert failures(result) == ["search"] and "more than the tolerance" in result.summary


def test_a_rejection_gives_away_one_holdout_and_no_more(subject, lab, vault):
    hoard = "SEEN = []\ndef f(x):\n    SEEN.append(x)\n    return 3 * x if len(SEEN) < 400 else SEEN\n"
    result = verify(subject, diff(CODE, CODE + hoard), lab, vault)
    case = result.checks[2].case
    assert failures(result) == ["holdouts"] and case.new == 3 * case.input["x"] and "earlier calls" in result.summary


@pytest.mark.parametrize(
    ("outcome", "old", "patched", "words"),
    [
        ('outcome = { decision = "value > 1", ties = "ignore" }', "1 + 1e-9", "1.0", "moves onto the threshold"),
        ("", "1 / 0", "[][0]", "fail in different ways"),
    ],
    ids=["tie", "error"],
)
def test_a_witness_cannot_be_moved_out_of_the_comparison(lab, write_contract, tmp_path, outcome, old, patched, words):
    subject = searched(write_contract(f"def f(x): return 0.5 if NEW else {old}\n", ONE, outcome))
    code = (tmp_path / "target.py").read_text()
    result = verify(subject, diff(code, code.replace("0.5", patched)), lab, MemoryVault())
    assert result.verdict == "rejected" and words in result.checks[1].summary


def test_no_holdouts_are_frozen_where_the_change_does_not_recur(lab, write_contract, tmp_path):
    subject = searched(write_contract(f"def f(x): return NEW and not os.path.exists('{tmp_path}/moved')", ONE))
    (tmp_path / "moved").touch()
    result = verify(subject, diff("", "pass\n"), lab, vault := MemoryVault())
    assert (result.verdict, vault) == ("incomplete", {}) and "does not recur" in result.summary


@pytest.mark.parametrize("slow", ["time.sleep(999)", "def f(x): time.sleep(999)"])
def test_a_patch_cannot_run_beyond_the_reserved_time(subject, lab, vault, slow):
    result = verify(subject, diff(CODE, f"{HONEST}import time\n{slow}\n"), lab, vault, seconds=1)
    assert (result.verdict, result.exit_status) == ("incomplete", 3) and "raise `seconds`" in result.summary


@pytest.mark.parametrize(
    ("patch", "words"),
    [
        (diff("", "x\n", "helper.py"), "allows only target.py"),
        (diff("", "x\n", "tests/a.py"), "may change a test"),
        (diff("", "x\n", "c.toml"), "may change the contract"),
        (diff("", "x\n", "contract.toml"), "may change the contract"),
        (diff(CODE, CODE.replace("x > LOWEST", "x > 0.5")), "may change the validity rule"),
        (diff(CODE, CODE.replace("0.01", "0.5")), "may change the validity rule"),
        (diff(CODE, CODE + "valid = print\n"), "may change the validity rule"),
        (diff(CODE, CODE + "#" * 600 + "\n"), "601 bytes"),
        ("--- /dev/null\n+++ b/../new.py\n@@ -0,0 +1 @@\n+x\n", "allows only"),
    ],
    ids=range(9),
)
def test_a_patch_keeps_to_what_the_contract_allows(subject, lab, patch, words):
    with pytest.raises(Forbidden, match=words):
        Patcher(subject, lab.blobs).patched(parse(patch))


def test_a_file_that_was_not_searched_cannot_be_patched(subject, lab):
    with pytest.raises(InputError, match="holds no newer"):
        Patcher(subject, lab.blobs).patched(parse(diff("a\n", "b\n", "newer.py")))


def test_an_installed_project_is_built_again_with_the_patch(lab, write_contract, tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "scaling.py").write_text(code := "import os\nFACTOR = len(os.environ['SIDE'].strip('n'))\n")
    (project / "backend.py").write_text(f"NAME, BEFORE, REQUIRES = 'scaling', '', ''\n{BACKEND}")
    (project / "pyproject.toml").write_text(
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    )
    top = 'project = "project"\nrepair = { files = ["scaling.py"] }'
    subject = searched(write_contract("import scaling\ndef f(x): return x * scaling.FACTOR", ONE, top))
    result = verify(subject, diff(code, "FACTOR = 3\n", "project/scaling.py"), lab, MemoryVault())
    assert (result.verdict, result.spent.builds) == ("accepted", 1)


def test_damaged_holdouts_are_drawn_again(subject, lab):
    damaged = MemoryVault({subject.digest: b"\x84half"})
    assert verify(subject, diff(CODE, HONEST), lab, damaged).verdict == "accepted"
