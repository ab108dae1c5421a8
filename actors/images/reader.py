"""From a spec to its inputs."""

import re
from pathlib import Path

from reproof.actors.images.bounds import Bounds
from reproof.actors.images.credentials import Credentials, mirror, refuse_token_in_path, refuse_tokens_in_queries
from reproof.actors.images.errors import failure
from reproof.actors.images.inputs import Inputs, Local
from reproof.actors.images.requirements_file import read_requirements, read_text
from reproof.core.specs import EnvironmentSpec, without_credentials

# What marks each format that is not read, and what to do about it.
_OTHER_FORMATS = {
    r'^content-hash = "': ("a Poetry lock", "export it with `poetry export`"),
    r'^content_hash = "': ("a PDM lock", "export it with `pdm export`"),
    r'"pipfile-spec"': ("a Pipenv lock", "export it with `pipenv requirements --hash`"),
    r"^(environments|metadata):$": ("a pixi or conda-lock file", "export it as an explicit conda lock"),
    r"^(dependencies|channels):": ("a conda environment file", "list its packages in `conda` and `packages`"),
    r"^\[(project|build-system|tool\.[\w.-]+)\]": ("a pyproject.toml", "name its folder in `project`"),
    r"^\[(packages|\[source\])\]": ("a Pipfile", "export it with `pipenv requirements --hash`"),
    r"^# platform: \w+-\w+$": ("a conda package list", "write it with `conda list --explicit --sha256`"),
}
# These keys stand before the first table. Poetry has a `lock-version` too, but within one.
_UV_LOCK = re.compile(r"(?m)\A(?:(?!\[).*\n)*?version[ \t]*=[ \t]*\d+[ \t]*(?:#.*)?$")
_PYLOCK = re.compile(r"\A(?:(?!\[).*\n)*?lock-version\s*=")
_INDEX_IN_TOML = re.compile(r"""(?:registry|index)\s*=\s*["'](http[^"']+)""")
_LOCAL_IN_TOML = re.compile(r"""\b(?:path|editable|directory|registry)\s*=\s*["']([^"':]+)["']""")


def read_inputs(spec: EnvironmentSpec, folder: Path, credentials: Credentials, bounds: Bounds) -> Inputs:
    wheel_folders = [bounds.path(folder, name) for name in spec.wheels]
    project, lock = (None if name is None else bounds.path(folder, name) for name in (spec.project, spec.lock))
    for name in ("pyproject.toml", "setup.py") if project else ():
        bounds.path(folder, Path(spec.project or "", name))
    if problems := spec.problems(folder):
        raise failure("\n".join(f"{field}: {problem}" for field, problem in problems))
    inputs = Inputs(credentials, bounds, default_index=credentials.default_index(), wheel_folders=wheel_folders)
    if bounds.root is None:
        inputs.note_logins(mirror() or "")
    inputs.indexes += map(inputs.public, spec.indexes)
    for requirement in spec.packages:
        inputs.require(inputs.public(requirement), folder)
    if project:
        inputs.locals.append(Local(project))
    if lock:
        read_lock(lock, inputs)
    if inputs.conda_lock and spec.conda:
        raise failure(f"{spec.lock} fixes every conda package; remove `conda`, or add its packages to that file")
    for text in (*spec.conda, inputs.conda_lock or ""):
        if without_credentials(text) != text or re.search(r"://[^/\s]+/t/", text):
            raise failure("conda channels that need credentials are not supported; remove them from the URL")
    refuse_tokens(inputs)
    return inputs


def refuse_tokens(inputs: Inputs) -> None:
    """Those in the URLs of indexes, and of a TOML lock's files. Other lines were checked as they were read."""
    refuse_tokens_in_queries(inputs.toml_lock or "")
    in_lock = _INDEX_IN_TOML.findall(inputs.toml_lock or "")
    for index in {inputs.default_index or "", *inputs.indexes, *inputs.find_links, *in_lock}:
        refuse_token_in_path(index)


def read_lock(path: Path, inputs: Inputs) -> None:
    text = read_text(path)
    if re.search(r"(?m)^@EXPLICIT\s*$", text):
        inputs.conda_lock = text
    elif _PYLOCK.search(text) or _UV_LOCK.search(text):
        inputs.note_logins(text)
        inputs.toml_lock = inputs.credentials.take(text)
        # The project that a uv.lock belongs to is installed only when `project` names it.
        named = set(_LOCAL_IN_TOML.findall(text)) - ({"."} if is_uv_lock(text) else set())
        inputs.toml_lock_paths = [
            found for name in sorted(named) if (found := inputs.bounds.path(path.parent, name)).exists()
        ]
    else:
        for mark, (kind, fix) in _OTHER_FORMATS.items():
            if re.search(mark, text, re.MULTILINE):
                raise failure(
                    f"{path.name} is {kind}; {fix}. `lock` reads requirements files, pylock.toml, uv.lock and "
                    "explicit conda locks"
                )
        read_requirements(path, inputs)


def is_uv_lock(text: str) -> bool:
    return not _PYLOCK.search(text)
