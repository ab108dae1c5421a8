import platform
import sys
from pathlib import Path

import pytest

from reproof.actors.images.interpreters import Interpreters
from reproof.core.errors import Outage, StageError


def test_numpy_runs_on_python_3_6_and_a_source_release_builds_there(machine):
    image = machine.build("3.6", packages=["numpy", "docopt==0.6.2"])
    shown = machine.run(image, "import docopt, numpy, sys; print(sys.version_info[:2], numpy.__version__)")
    assert shown == "(3, 6) 1.19.5"


def test_a_patch_version_is_held_to(machine):
    image = machine.build("3.11.7")
    assert image.python_version == machine.run(image, "import platform; print(platform.python_version())") == "3.11.7"


def test_a_python_that_is_nowhere_is_named(machine):
    assert "Python 3.99 is neither on conda-forge nor on this machine" in machine.failure("3.99")


def test_an_outage_does_not_put_the_machines_own_python_into_a_lock(other_machine, monkeypatch):
    def solve(*_, **__):
        raise Outage("disk", "it ran short")

    monkeypatch.setattr(Interpreters, "solve", solve)
    with pytest.raises(Outage):
        other_machine.resolve(platform.python_version())


def test_the_machines_own_python_serves_when_conda_forge_cannot_be_reached(other_machine, index, monkeypatch, tmp_path):
    machine = type(other_machine)(other_machine.home, tmp_path, tmp_path / "downloads")
    for name in ("HTTPS_PROXY", "https_proxy"):
        monkeypatch.setenv(name, index.url())
    monkeypatch.setenv("PATH", str(Path(sys.base_prefix, "bin")), prepend=":")
    lock = machine.resolve(platform.python_version())
    assert (lock.python, lock.interpreter) == (platform.python_version(), ())
    image = machine.images.build(lock)
    assert machine.run(image, "import sys; print(sys.version)") == sys.version
    made = image.roots[0].stat().st_mtime_ns
    assert machine.images.build(lock).roots[0].stat().st_mtime_ns == made


def test_a_lock_says_when_this_machine_lacks_its_python_or_platform(machine):
    lock = machine.resolve()
    with pytest.raises(StageError, match=r"Python 3\.11\.999 .* install that version"):
        machine.images.build(lock.model_copy(update={"python": "3.11.999", "interpreter": ()}))
    with pytest.raises(StageError, match="the lock is for sunos-sparc"):
        machine.images.build(lock.model_copy(update={"platform": "sunos-sparc"}))
