import os

from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from reproof.api.repo_audits import audit_repo
from reproof.audit.repos.reading.modules import read_module
from reproof.audit.repos.rules.releases import admits_from
from tests.audit.repos.test_rules import CASES
from tests.audit.repositories import FAULTY, committed, found, git, write


def test_a_file_that_was_never_committed_is_missing(tmp_path):
    commit = committed(tmp_path, {"a.py": "import utils"})
    result = audit_repo(write(tmp_path, {"utils.py": "x = '/home/ann/x'"}))
    assert (result.commit, result.listed_by, result.files) == (commit, "git", 1)
    assert ["never committed" in each.message for each in result.findings] == [True]


def test_a_revision_is_audited_and_not_the_files_as_they_are(tmp_path):
    first = committed(tmp_path, FAULTY)
    committed(tmp_path, {"train.py": ""})
    assert audit_repo(tmp_path).findings == ()
    assert audit_repo(tmp_path, revision=first).findings == audit_repo(tmp_path.as_uri(), revision=first).findings != ()


def test_a_folder_that_was_committed_as_a_repository_is_missing(tmp_path):
    committed(tmp_path / "inner", {"b.py": ""})
    committed(tmp_path, {"a.py": "import inner.b"})
    assert [(each.rule, each.path) for each in audit_repo(tmp_path).findings] == [("lost-submodule", "inner")]


def test_a_submodule_with_a_space_in_its_path_is_not_lost(tmp_path):
    committed(tmp_path / "my lib", {"b.py": ""})
    committed(tmp_path, {".gitmodules": '[submodule "my lib"]\n\tpath = my lib\n\turl = ../lib\n'})
    assert audit_repo(tmp_path).findings == ()


def test_nothing_of_the_repository_is_run(tmp_path):
    folder, mark = tmp_path / "code", tmp_path / "ran"
    code = f"open({str(mark)!r}, 'w')"
    commit = committed(folder, {"setup.py": code, "sitecustomize.py": code, ".gitattributes": "* filter=x"})
    write(folder, {".git/hooks/post-checkout": f"#!/bin/sh\ntouch {mark}"})
    (folder / ".git/hooks/post-checkout").chmod(0o755)
    for key in ("core.fsmonitor", "filter.x.clean", "filter.x.smudge", "core.pager", "uploadpack.packObjectsHook"):
        git(folder, "config", key, f"touch {mark}; false")
    assert audit_repo(folder).files == audit_repo(folder, revision=commit).files == 3
    assert not mark.exists()


def test_links_that_leave_pipes_and_huge_files_are_named_and_not_read(tmp_path):
    write(tmp_path, {"outside/secret.py": "key = '/home/ann/secret'", "code/big.py": "x = 1\n" * 400_000})
    (tmp_path / "code/link.py").symlink_to("../outside/secret.py")
    (tmp_path / "code/folder").symlink_to("../outside")
    os.mkfifo(tmp_path / "code/pipe.py")
    result = audit_repo(tmp_path / "code")
    assert result.findings == () and list(result.unread) == ["big.py", "link.py", "pipe.py"]


def test_python_2_and_broken_files_are_still_read(tmp_path):
    old = "import numpy\ntry:\n\tprint 'a', 0777\nexcept OSError, e:\n        raise E, 'x'\nnumpy.int(1L)"
    files = {"old.py": old, "bad.py": "import numpy\ndef f(:\n  $\nnumpy.int(1)", "nul.py": b"import cv2\n\0\xff"}
    result = audit_repo(write(tmp_path, files))
    [removed] = [each for each in result.findings if each.rule == "removed-name"]
    assert {(each.path, each.line) for each in (removed, *removed.also)} == {("old.py", 6), ("bad.py", 4)}
    assert list(result.unread) == ["bad.py", "nul.py"] and "opencv-python" in str(result)
    assert not read_module("deep.py", "x = " + "1 + " * 2000 + "1").python_2


def test_files_as_windows_saves_them_give_the_same_findings(tmp_path):
    files = FAULTY | {"requirements.txt": "numpy\nsklearn\n"}
    expected = audit_repo(write(tmp_path / "plain", files)).findings
    for encoding in ("utf-8-sig", "utf-16"):
        saved = {name: text.replace("\n", "\r\n").encode(encoding) for name, text in files.items()}
        assert audit_repo(write(tmp_path / encoding, saved)).findings == expected


def test_passwords_and_control_characters_are_not_repeated(tmp_path):
    files = {"requirements.txt": "\x1b[2J https://ann:s3cret@h.invalid/x y"}
    [finding] = found(tmp_path, files, "invalid-requirement")
    assert "s3cret" not in finding.model_dump_json() and "\x1b" not in finding.message + finding.evidence


_FILES = sorted({item for _, _, files, repairs in CASES for each in (files, *repairs) for item in each.items()})
_DAMAGE = st.tuples(st.integers(0, 200), st.integers(0, 5), st.text("\n\\\"'`$([{=:-.*<>0 a\x0c\u2028", max_size=4))


@settings(max_examples=120, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(_FILES), _DAMAGE), min_size=1, max_size=8))
def test_any_damaged_repository_is_audited_and_each_place_exists(tmp_path_factory, chosen):
    files = {
        name: text[: (at := start % (len(text) + 1))] + added + text[at + cut :]
        for (name, text), (start, cut, added) in chosen
    }
    for finding in audit_repo(write(tmp_path_factory.mktemp("damaged"), files)).findings:
        assert all(0 < each.line <= files[each.path].count("\n") + 1 for each in (finding, *finding.also))


_PAIR = st.tuples(st.integers(0, 2), st.integers(0, 2)).map("{0[0]}.{0[1]}".format)


@settings(derandomize=True)
@given(st.sampled_from(["=={}", "=={}.*", "<{}", "<={}", "~={}", "~={}.0", ">={}"]), _PAIR, _PAIR)
def test_admits_from_agrees_with_trying_every_version(form, bound, release):
    versions, every = SpecifierSet(form.format(bound)), (f"{a}.{b}" for a in range(4) for b in range(4))
    assert admits_from(versions, Version(release)) == any(v in versions and v >= release for v in every)


def test_an_included_file_is_a_manifest_whatever_its_name(tmp_path):
    files = {"a.py": "import numpy, six", "requirements.txt": 'six==1.16\n-r "my pins.txt"\n--requirement lost.txt'}
    findings = audit_repo(write(tmp_path, {**files, "my pins.txt": "numpy==2.2\n-r requirements.txt"})).findings
    assert [(each.rule, each.subject, each.line) for each in findings] == [("named-file", "lost.txt", 3)]


def test_a_line_that_pip_takes_is_not_called_invalid(tmp_path):
    text = "numpy==2.2 \\\n  ; os_name == 'posix' \\\n  --hash=sha256:ab\nsix==1.16 --config-settings a=b\nscipy=1.2\n"
    assert [(each.line, each.count) for each in found(tmp_path, {"requirements.txt": text}, "invalid-requirement")] == [
        (5, 1)
    ]
