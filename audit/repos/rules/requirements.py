"""Requirements that cannot be installed, and those that leave the version open."""

import re
from collections.abc import Iterator

from packaging.version import Version

from reproof.audit.repos.reading.distributions import STANDARD, on_index
from reproof.audit.repos.reading.manifests import Declared, Manifest
from reproof.audit.repos.reading.modules import Within
from reproof.audit.repos.rules import releases
from reproof.audit.repos.rules.hits import Hit, Rule, Site, in_code
from reproof.audit.repos.rules.imports import looks_own
from reproof.audit.repos.survey import ASIDE, Survey
from reproof.core.text import listed

_STOPS = "The install stops with an error."
REFUSED = Rule("invalid-requirement", "uninstallable-dependency", 1.0, "pip refuses the whole file.")
NOT_ON_INDEX = Rule("not-on-index", "uninstallable-dependency", 0.95, _STOPS)
NO_BUILD = Rule("no-build-for-python", "uninstallable-dependency", 0.9, _STOPS)
CONFLICT = Rule("conflicting-pins", "uninstallable-dependency", 0.95, "No set of versions meets both.")
NO_MANIFEST = Rule("no-manifest", "unpinned-dependency", 0.65, "The next person has to guess the environment.")
UNPINNED = Rule("open-version", "unpinned-dependency", 0.5, "A later install gets other releases than the authors ran.")

_WRONG_NAMES = {"sklearn", "pytorch", "cv2", "pil", "yaml", "skimage", "opencv"}
_ONLY_ELSEWHERE = {
    "pkg-resources",
    "python",
    "cudatoolkit",
    "python-apt",
    "apturl",
    "conda-build",
    "anaconda-navigator",
}
_NOT_ON_LINUX = dict.fromkeys(("pywin32", "pypiwin32", "windows-curses", "vc", "vs2015-runtime", "ucrt"), "Windows")
_NOT_ON_LINUX |= dict.fromkeys(("pyobjc", "pyobjc-core", "tensorflow-macos", "tensorflow-metal"), "macOS")
_BACKPORTS = {"argparse", "typing", "dataclasses", "pathlib", "asyncio", "statistics", "uuid", "datetime", "ipaddress"}
_BACKPORTS |= {"configparser", "contextvars", "importlib", "logging", "wsgiref", "enum", "html", "graphlib", "wave"}
# Those whose releases most often change results or break callers.
_MOVING = {"torch", "tensorflow", "tensorflow-gpu", "keras", "jax", "flax", "transformers", "timm", "numpy", "scipy"}
_MOVING |= {"pandas", "scikit-learn", "gym", "pytorch-lightning", "torch-geometric", "dgl", "diffusers", "ray", "mmcv"}


def _site(each: Declared) -> Site:
    return Site(each.path, each.line, 0.6 if each.optional else 1)


def _cause(each: Declared, has_index: bool) -> tuple[str, str] | None:
    if (each.url or "").startswith("file:/"):
        return "points to a file on the authors' machine", "Replace each such address with a version."
    if (each.url or "").startswith("git+git://github.com"):
        return "uses the git:// protocol, which GitHub has turned off", "Write git+https://."
    system = _NOT_ON_LINUX.get(each.name)
    if system and not each.optional and not re.search(r"(?i)win|mac|osx", each.path):
        return f"exists only for {system}", "Give it a platform marker, or list only what the code imports."
    if each.url or each.conda:
        return None
    if "+" in (each.version or "") and not has_index:
        return (
            "is a local build that the default index does not have",
            "Add its --extra-index-url, or drop the +suffix.",
        )
    if each.name in _WRONG_NAMES:
        return "is not the name under which pip installs that package", f"Write {on_index(each.name)}."
    if each.name in _ONLY_ELSEWHERE or each.name in STANDARD - _BACKPORTS:
        return "is no package that pip can install", "Remove it."
    return None


def _of_manifest(survey: Survey, manifest: Manifest) -> Iterator[Hit]:
    path = manifest.path
    tools = {each.installs[0] for each in survey.repository.commands if each.installs and path in each.words}
    if manifest.refused and path.endswith((".txt", ".in")):
        text = manifest.refused[0][1]
        conda = re.fullmatch(r"[\w.-]+ ?=[^=].*", text)
        message = f"`{text[:80]}` is {'in the syntax of conda' if conda else 'no requirement'}, which pip refuses."
        sites = [Site(path, line) for line, _ in manifest.refused]
        if tools == {"conda"}:
            message += " The instructions give the file to conda, but its name tells people and tools to use pip."
            yield REFUSED.hit(path, message, "Make it an environment.yml.", sites, 0.34)
        else:
            yield REFUSED.hit(path, message, "Write each line as name==version, or as a comment.", sites)
    if path.endswith(".txt") and (tools == {"conda"} or manifest.kind == "conda"):
        return
    has_index = any(re.match(r"-f|-i|--(extra-)?index|--find", text) for _, text in manifest.options)
    has_index |= any(
        re.search(r" -r .* (-f|--\S*index-url|--find)|(-f|index-url|links) .* -r ", each.text)
        for each in survey.repository.commands
        if each.installs
    )
    for each in manifest.declared if manifest.kind != "lock" else ():
        is_interpreter = each.name == "python" and manifest.kind != "requirements"
        if not is_interpreter and (cause := _cause(each, has_index or manifest.kind == "pyproject")):
            yield NOT_ON_INDEX.hit(f"{path}: {cause[0]}", f"`{each.text[:80]}` {cause[0]}.", cause[1], [_site(each)])
    yield from _conflicts([each for each in manifest.declared if not each.optional and manifest.kind != "lock"])


def _conflicts(declared: list[Declared]) -> Iterator[Hit]:
    pinned = {each.name: each for each in declared if re.fullmatch(r"\d+\.\d+[\w.+]*", each.version or "")}
    pairs = [
        (other, each)
        for each in declared
        if (other := pinned.get(each.name)) and other is not each and not (other.conda or each.conda)
        if not each.versions.contains(other.version or "", prereleases=True) and ".*" not in str(other.versions)
    ]
    torch, vision = (
        pinned.get("torch") or pinned.get("pytorch"),
        next((each for each in declared if each.name == "torchvision"), None),
    )
    if torch and vision and torch.conda == vision.conda:
        major, minor = map(int, re.findall(r"\d+", torch.version or "")[:2])
        series = minor + (15 if major == 2 else 1)
        # From 0.5 on, each release of torchvision requires exactly its own release of torch.
        fits = any(vision.versions.contains(f"0.{series}.{patch}") for patch in range(4))
        if (
            major in (1, 2)
            and not fits
            and releases.admits_from(vision.versions, Version("0.5"))
            and "+" not in vision.text
        ):
            pairs.append((torch, vision))
    for one, other in pairs:
        message = f"`{one.text}` and `{other.text}` cannot be installed together."
        fix = "Pin the versions of an environment that works, as `pip freeze` prints them."
        yield CONFLICT.hit(f"{one.path}: {one.name}", message, fix, [_site(one), _site(other)])


def uninstallable(survey: Survey) -> Iterator[Hit]:
    manifests = [each for each in survey.repository.manifests if survey.weight(each.path) > ASIDE]
    pythons = [*survey.requirements.get("python", ()), *survey.stated("python")]
    for manifest in manifests:
        yield from _of_manifest(survey, manifest)
        ends = [(releases.last_python(each.name, each.versions), each) for each in manifest.declared if not each.conda]
        old = [(last, each) for last, each in ends if last is not None and not each.optional]
        if not old or manifest.kind in ("conda", "lock"):
            continue
        last, worst = min(old, key=lambda pair: (pair[0], pair[1].name not in ("torch", "tensorflow")))
        named = [each for each in pythons if each.capped]
        fitting = [each for each in named if not releases.admits_from(each.versions, Version(f"3.{last + 1}"))]
        if fitting or (not named and last >= releases.OLDEST_PYTHON):
            continue
        said = f"{pythons[0].path} says {pythons[0].text}" if pythons else "no Python version is stated"
        message = f"`{worst.text}` does not work on a Python after 3.{last}, and {said}."
        fix = f"State Python 3.{last} in an environment file, or move to releases that a current Python has."
        sites = [_site(each) for end, each in old if end < releases.OLDEST_PYTHON or each is worst]
        yield NO_BUILD.hit("", message, fix, sites, at=_site(worst))
    for each in survey.repository.installed:
        if each.name in _WRONG_NAMES and (cause := _cause(each, True)):
            yield NOT_ON_INDEX.hit(f"{each.path}: {cause[0]}", f"`{each.text}` {cause[0]}.", cause[1], [_site(each)])


def unpinned(survey: Survey) -> Iterator[Hit]:
    used = {
        name: sites
        for name, imports in survey.repository.outside.items()
        if (
            sites := [
                in_code(m.path, i.line)
                for m, i in imports
                if survey.weight(m.path) > ASIDE and not i.within & Within.GUARD
            ]
        )
    }
    used = {name: used[name] for name in used if name != "setuptools" and not looks_own(survey, name.replace("-", "_"))}
    names = sorted(used, key=lambda name: (name not in _MOVING, -len(used[name])))
    manifests = [each for each in survey.repository.manifests if survey.weight(each.path) > ASIDE]
    if names and not any(each.declared or not each.complete for each in manifests):
        commands = survey.requirements
        if loose := [name for name in names if not any(each.capped for each in commands.get(name, ()))]:
            said = [each for name in loose for each in survey.stated(name)[:1]]
            message = f"No manifest gives the versions of {listed(loose)}."
            message += (
                f" Only prose or an assertion says {listed([each.text for each in said], most=3)}." if said else ""
            )
            fix = "Commit a requirements.txt or a lock, with the Python version, from an environment that works."
            sites = [used[name][0] for name in loose]
            yield NO_MANIFEST.hit(
                "", message, fix, sites, 1 if _MOVING & {*loose} else 0.6, _site(said[0]) if said else None
            )
        return
    loose = [
        name for name in names if (asked := survey.requirements.get(name)) and not any(each.capped for each in asked)
    ]
    if _MOVING & {*loose}:
        sites = [_site(survey.requirements[name][0]) for name in loose]
        message = f"Any later release of {listed(loose)} is admitted."
        yield UNPINNED.hit("", message, "Commit a lock, or pin the versions that gave the results.", sites, at=sites[0])
