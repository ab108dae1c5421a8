import subprocess
import sys

import pytest
from pydantic import ValidationError

from reproof.core.locks import Lock
from reproof.core.specs import EnvironmentSpec, without_credentials

DIGEST = "0" * 64


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"python": 3.10}, 'quote it, as in "3.10"'),
        ({"python": "3.5"}, 'use "3.6" or later'),
        ({"python": ">=3.9"}, "is not a Python version"),
        ({"packages": "numpy"}, 'write ["numpy"]'),
        ({"packages": ["numpy=1.26"]}, 'write "numpy==2.2.6"'),
        ({"packages": ["--index-url=https://example.org"]}, "is not a requirement"),
        ({"packages": ["a @ https://example.org/a.whl\n--pre"]}, "is not a requirement"),
        ({"conda": ["--channel x"]}, "is not a conda match spec"),
        ({"indexes": ["./wheels"]}, "name a folder in `wheels`"),
        ({"project": ""}, "is not a path"),
        ({"variables": {"A=B": "1"}}, "is not the name of a variable"),
        ({"variables": {"HF_TOKEN": "0123456789abcdef"}}, "HF_TOKEN holds a secret"),
        ({"variables": {"DATABASE": "postgres://me:pw@host/db"}}, "DATABASE holds a secret"),
        ({"image": "python:3.11", "packages": ["numpy"]}, "remove it, or remove packages"),
    ],
)
def test_a_wrong_field_gives_the_cause_and_the_fix(fields, message):
    with pytest.raises(ValidationError) as raised:
        EnvironmentSpec(**{"python": "3.11", **fields})
    assert message in raised.value.errors()[0]["msg"]


def test_a_setting_that_only_sounds_like_a_secret_is_accepted():
    variables = {"TOKENIZERS_PARALLELISM": "false", "EOS_TOKEN": "<|endoftext|>", "SECRET_KEY": "dummy"}
    assert EnvironmentSpec(python="3.11", variables=variables).variables == variables


def test_a_message_does_not_repeat_a_password():
    with pytest.raises(ValidationError) as raised:
        EnvironmentSpec(python="3.11", packages=["git+https://me:secret@example.org/a.git"])
    assert "secret" not in raised.value.errors()[0]["msg"]


@pytest.mark.parametrize(
    ("text", "public"),
    [
        ("https://me:p@ss@example.org/simple", "https://example.org/simple"),
        ("a @ git+https://token@example.org/a.git@v1", "a @ git+https://example.org/a.git@v1"),
        ("a @ git+ssh://git@example.org/a.git@v1", "a @ git+ssh://git@example.org/a.git@v1"),
        ('["https://example.org","me@example.org"]', '["https://example.org","me@example.org"]'),
    ],
)
def test_credentials_are_taken_out_of_urls_and_nothing_else_is(text, public):
    assert without_credentials(text) == public


def test_each_missing_path_is_a_problem_of_its_field(tmp_path):
    spec = EnvironmentSpec(python="3.11", lock="pins.txt", wheels=["wheels"], project=".")
    assert [field for field, _ in spec.problems(tmp_path)] == ["lock", "wheels", "project"]
    (tmp_path / "pins.txt").touch()
    (tmp_path / "wheels").mkdir()
    (tmp_path / "setup.py").touch()
    assert spec.problems(tmp_path) == []


def test_every_field_is_described_in_the_schema():
    assert all(field["description"] for field in EnvironmentSpec.model_json_schema()["properties"].values())


def test_specs_and_locks_import_no_tool():
    code = "import sys, reproof.core.locks; print({'rattler', 'uv', 'packaging'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def lock(package=(), **fields) -> Lock:
    packages = [{"name": "six", "version": "1.16.0", **dict(package)}]
    return Lock.model_validate({"platform": "linux-x86_64", "python": "3.11.7", "packages": packages, **fields})


def test_a_locks_digest_survives_json_and_follows_its_content():
    assert Lock.model_validate_json(lock().model_dump_json()).digest == lock().digest
    assert len({lock().digest, lock(python="3.11.8").digest, lock({"hashes": [DIGEST]}).digest}) == 3


@pytest.mark.parametrize(
    "fields",
    [
        {"format": 2},
        {"python": "3.11/../.."},
        {"indexes": ["https://me:secret@example.org"]},
        {"indexes": ["https://example.org/${TOKEN}"]},
        {"indexes": ["https://example.org\n--no-index"]},
        {"find_links": ["file:///etc"]},
        {"package": {"name": "--editable"}},
        {"package": {"version": "1 --pre"}},
        {"package": {"version": "1\n"}},
        {"package": {"version": None}},
        {"package": {"hashes": ["0 --pre"]}},
        {"package": {"url": "git+file:///home/me/repository"}},
        {"package": {"url": "git+ssh://-oProxyCommand=x/repository"}},
        {"package": {"blob": "../secret"}},
        {"package": {"blob": DIGEST, "filename": "../six.whl"}},
        {"package": {"blob": DIGEST, "subdirectory": "a/../../b"}},
        {"packages": [{"name": "six", "version": "1"}, {"name": "six", "version": "2"}]},
    ],
)
def test_a_lock_holds_no_option_local_path_or_credential(fields):
    with pytest.raises(ValidationError):
        lock(**fields)
