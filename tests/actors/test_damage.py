"""A .pyc that was cut short is the image's fault, and not the command's."""

from contextlib import closing

import pytest

from reproof.actors.commands import Command
from reproof.actors.damage import check_bytecode
from reproof.actors.tenants import Tenant, holder_problem
from reproof.core.errors import Outage
from reproof.core.specs import EnvironmentSpec
from tests.reviewing import wheel
from tests.whole import OLDEST


@pytest.mark.parametrize(("holder", "python"), [("process", OLDEST), ("sandbox", "3.11")])
def test_damaged_bytecode_is_removed_and_no_other(holder, python, tmp_path):
    if problem := holder_problem(holder):
        pytest.skip(problem)
    for name in ("spoiled", "sound"):
        wheel(tmp_path / "wheels", name, "1.0")
    tenant, spec = (
        Tenant(held_by=holder),
        EnvironmentSpec(python=python, packages=["spoiled", "sound"], wheels=["wheels"]),
    )
    image, log = tenant.images().build(tenant.images().resolve(spec, tmp_path)), tmp_path / "log"
    (tmp_path / "run" / "home").mkdir(parents=True)

    def run(code="import sound, spoiled", by=tenant):
        log.write_text("")
        root = tmp_path / "run"
        command = Command(arguments=["python", "-c", code], root=root, folder=root, stdout=log, stderr=log)
        with closing(by.holder(image)) as opened, closing(opened.launch(command)) as running:
            status = running.wait(60)
        check_bytecode(tenant, image, log)
        return status

    assert run(by=Tenant(held_by="process")) == 0
    [spoiled], [sound] = ([p for p in image.roots[0].rglob("*.pyc") if f"/{n}" in str(p)] for n in ("spoiled", "sound"))
    spoiled.write_bytes(spoiled.read_bytes()[:30])
    with pytest.raises(Outage, match=r"could not read a \.pyc"):
        run()
    assert sound.exists() and not spoiled.exists()
    assert (run(), run("import marshal; marshal.loads(b'')")) == (0, 1)
