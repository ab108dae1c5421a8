import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reproof.actors.tenants import Tenant
from reproof.cluster.archives import pack_texts
from reproof.cluster.jobs import SearchJob, Tree
from reproof.cluster.settings import Settings
from reproof.cluster.stores import FolderStore
from reproof.cluster.trees import Trees, check, temporary_root
from reproof.core.digests import digest_file
from reproof.core.errors import InputError
from reproof.search.contracts.loading import contract_of
from tests.submitting import CONTRACT, TARGET

FILES = {
    "__init__.py": "",
    "pkg/__init__.py": "",
    "pkg/target.py": "from . import near\nfrom .. import top\nfrom ... import up\nfrom .... import upper\n" + TARGET,
    "pkg/near.py": "",
    "top.py": "",
    "unused.py": "",
}


def contract(spec=None, **fields):
    sides = {side: {"python": "3.11", **(spec or {})} for side in ("old", "new")}
    return contract_of(CONTRACT | {"environments": sides} | fields, "contract")


@contextmanager
def lookups():
    """Every path that is looked up or listed within the block."""
    paths = []

    def noting(real):
        return lambda path, **options: paths.append(Path(os.path.abspath(path))) or real(path, **options)

    with pytest.MonkeyPatch.context() as patch:
        for name in ("stat", "lstat", "scandir", "listdir"):
            patch.setattr(os, name, noting(getattr(os, name)))
        yield paths


def test_threads_load_one_tree_from_the_store_and_freeze_what_the_target_needs(tmp_path, monkeypatch):
    monkeypatch.setenv("REPROOF_HOME", str(tmp_path / "home"))
    pack_texts(FILES, archive := tmp_path / "source.zip", Settings())
    (store := FolderStore(tmp_path / "store")).put("team", digest_file(archive), archive)
    job = SearchJob(contract=contract(), tree=Tree(archive=digest_file(archive)), folder="pkg")
    with ThreadPoolExecutor(8) as threads:
        (loaded, root), *others = threads.map(lambda _: Trees(store).load("team", job), range(8))
    assert others == [(loaded, root)] * 7
    assert list(root.parent.iterdir()) == [root] and root.is_relative_to(Tenant("team").folder)
    assert (loaded.contract, loaded.folder) == (job.contract, root / "pkg")
    assert loaded.source.files.keys() == FILES.keys() - {"unused.py"}
    assert Tenant("team").blobs.path(loaded.source.files["pkg/target.py"]).read_text() == FILES["pkg/target.py"]
    assert Trees(store).load("team", job.model_copy(update={"tree": Tree(files=FILES)}))[0].source == loaded.source
    with pytest.raises(InputError, match="not in the store"):
        Trees(store).load("other", job)


NAMING = [
    *(lambda path, role=role: contract(**{role: f"{path}.py:f"}) for role in ("target", "valid", "setup")),
    lambda path: contract(files=[path]),
    lambda path: contract(data={"d": {"path": path, "sha256": "0" * 64}}),
    lambda path: contract(project=path),
    lambda path: contract({"project": path}),
    lambda path: contract({"lock": path}),
    lambda path: contract({"wheels": [path]}),
    lambda path: contract({"packages": [f"local @ file:{path}"]}),
]


@pytest.mark.parametrize("naming", NAMING)
@pytest.mark.parametrize("path", ["../../beside", "{root}/top"])
def test_a_path_that_leaves_the_tree_is_refused_before_any_is_looked_up(naming, path):
    with temporary_root(FILES) as root:
        named = naming(path.format(root=root))
        with pytest.raises(InputError, match="outside the submitted source"), lookups() as paths:
            check(named, root, "pkg")
    assert paths == []


@given(st.sampled_from(NAMING), st.lists(st.sampled_from(["..", "..", ".", "pkg", "*", "**", "top"]), min_size=1))
def test_nothing_outside_the_tree_is_looked_up_whatever_a_contract_and_its_imports_name(naming, parts):
    named = naming("/".join(parts))
    with temporary_root(FILES) as root, suppress(InputError), lookups() as paths:
        check(named, root, "pkg")
    assert [path for path in paths if not path.is_relative_to(root)] == []
