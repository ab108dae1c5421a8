from datetime import date

import pytest

from reproof.core.locks import Lock, Package
from reproof.papers.expansion import expand
from reproof.workflows.artifacts import build_repairs, run_repairs
from reproof.workflows.artifacts.specification import draft
from tests.artifacts import reach_of

FILES = {
    "README.md": "`python train.py`",
    "requirements.txt": "numpy==1.15.4\ntensorflow==1.15.4\ntorch\npywin32==227\n",
    "train.py": "import numpy, tensorflow, torch\nmodel = net().cuda()\ndevice = 'cuda:0'\n",
}


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    reach = reach_of(tmp_path_factory.mktemp("case"), FILES, day="2020-09-26")
    return reach, draft(reach)[0].with_environment(python="3.8")


def lock_of(**versions):
    packages = [Package(name=name.replace("_", "-"), version=version) for name, version in versions.items()]
    return Lock(platform="linux-x86_64", python="3.8.20", packages=packages)


def after_building(case, error, lock=None):
    reach, recipe = case
    return next(build_repairs.remedies(build_repairs.Failure(recipe, error, lock, reach.imported_by(recipe.plan))))


def after_running(case, error):
    reach, recipe = case
    [run], lock = expand(recipe.plan).runs.values(), lock_of(numpy="1.26.4", networkx="2.5")
    crash = run_repairs.Crash(recipe, error, lock, (), run, reach, reach.repository.tree.root, {})
    return next(run_repairs.remedies(crash), (None, None))


# The errors are in uv's words.
@pytest.mark.parametrize(
    ("error", "action"),
    [
        (
            "hint: You require CPython 3.8 (`cp38`), but we only found wheels for `tensorflow` (v1.15.4) with the "
            "following Python ABI tags: `cp35m`, `cp36m`, `cp37m`",
            "Used Python 3.7 in place of 3.8",
        ),
        (
            "Because tensorflow==1.15.4 depends on numpy>=1.16.0,<1.19.0 and you require numpy==1.15.4, we can",
            "Used numpy>=1.16.0,<1.19.0 in place of numpy==1.15.4",
        ),
        (
            "hint: `numpy` was filtered by `exclude-newer` to only include packages uploaded before 2020-09-26. The "
            "requested version, v1.22.0, was published at 2021-12-31T20:32:18.055Z.",
            "Took packages as of 2021-12-31 in place of 2020-09-26",
        ),
        (
            "Because pywin32==227 has no wheels with a matching platform tag and you require pywin32==227",
            "Left out pywin32",
        ),
        (
            "Because there is no version of numpy==1.15.4 and you require numpy==1.15.4, we can",
            "Used numpy==1.15.* in place of numpy==1.15.4",
        ),
        ("Failed to build `numpy==1.15.4`: it has no wheel for Python 3.8.20", "Used Python 3.7 in place of 3.8"),
    ],
)
def test_a_build_is_repaired_by_what_its_error_says(case, error, action):
    repair, recipe = after_building(case, error)
    assert repair.action == action and recipe.key != case[1].key


def test_an_extension_built_against_a_later_numpy_gets_one(case):
    error = "ValueError: numpy.ndarray size changed, may indicate binary incompatibility. Expected 96 from C header"
    assert after_running(case, error)[0].action == "Used numpy>1.26.4 in place of numpy==1.15.4"


def test_a_pin_that_the_code_has_outgrown_is_lifted(case):
    repair, _ = after_running(case, "AttributeError: module 'numpy' has no attribute 'trapezoid'")
    assert repair.action == "Used numpy in place of numpy==1.15.4"


def test_moving_to_the_cpu_turns_on_nothing_that_was_meant_for_a_gpu(tmp_path):
    kept = "if device == 'cuda' or 'cuda' in device or device.startswith('cuda'):\n    half = {'cuda': 1}['cuda']\n"
    reach = reach_of(tmp_path, {"README.md": "`python train.py`", "train.py": f"{kept}device = 'cuda'\n"})
    [diff] = after_running((reach, draft(reach)[0]), "RuntimeError: No CUDA GPUs are available")[1].diffs
    assert [line for line in diff.splitlines()[2:] if line[0] == "+"] == ["+device = 'cpu'"]


def test_cuda_libraries_are_never_installed(case):
    lock = lock_of(torch="2.3.1", nvidia_cudnn_cu12="8.9.2.26")
    spec = after_building(case, build_repairs.objection(lock), lock)[1].spec
    assert "torch" not in spec.packages and spec.conda == ('pytorch[version="<=2.3.99", build="*cpu*"]',)
    assert build_repairs.objection(lock_of(torch="1.8.1")) is None


@pytest.mark.parametrize(
    ("error", "action"),
    [
        ("ModuleNotFoundError: No module named 'cv2'", "Added opencv-python"),
        ("AttributeError: module 'numpy' has no attribute 'float'", "Used numpy<1.24 in place of numpy==1.15.4"),
        ("AttributeError: module 'networkx' has no attribute 'rare'", "Added networkx<2.5"),
        ("AttributeError: module 'time' has no attribute 'clock'", "Used Python 3.7 in place of 3.8"),
    ],
)
def test_a_run_is_repaired_by_what_its_error_says(case, error, action):
    assert after_running(case, f"Traceback (most recent call last):\n{error}\n")[0].action == action


def test_an_unknown_removal_goes_back_in_time_and_a_plain_bug_is_left_alone(case):
    assert after_running(case, "AttributeError: 'Graph' object has no attribute 'x'")[1].spec.as_of == date(2019, 9, 27)
    assert after_running(case, "ZeroDivisionError: division by zero") == (None, None)
    assert after_running(case, "AttributeError: 'NoneType' object has no attribute 'x'") == (None, None)


def test_a_module_that_was_never_committed_is_not_taken_from_the_index(case, tmp_path):
    assert after_running(case, "ModuleNotFoundError: No module named 'utils'") == (None, None)
    reach = reach_of(tmp_path, {"README.md": "`python a.py`", "a.py": "import utils, yaml"})
    assert draft(reach)[0].requirements.keys() == {"pyyaml"}


def test_code_for_a_gpu_is_patched_and_the_doubt_is_recorded(case):
    recipe = after_running(case, "RuntimeError: Found no NVIDIA driver on your system.")[1]
    [change] = recipe.changes
    assert "+model = net().cpu()\n+device = 'cpu'\n" in change.diff
    assert change.patch.file == "patches/01-execution.patch" and "GPU" in recipe.ambiguities[-1].question
