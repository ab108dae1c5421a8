"""Code that later releases refuse, where nothing keeps those releases out."""

import re
from collections import defaultdict
from collections.abc import Iterator

from packaging.version import Version

from reproof.audit.repos.reading.distributions import PYTHON_2_MODULES, distribution_of, on_index, providers
from reproof.audit.repos.reading.modules import Within
from reproof.audit.repos.rules import releases
from reproof.audit.repos.rules.hits import Hit, Rule, Site, in_code
from reproof.audit.repos.survey import Survey
from reproof.core.text import listed

REMOVED_NAME = Rule("removed-name", "removed-api", 0.95, "A fresh install gets a release in which this raises.")
OLD_SYNTAX = Rule("old-python", "removed-api", 0.9, "A current Python refuses the file.")
CHANGED_CALL = Rule("changed-call", "unpinned-dependency", 0.9, "A fresh install gets a release that rejects the call.")


def newest_python(survey: Survey) -> int | None:
    """The minor version that the manifests allow at most, by naming it or by pins that have no later build."""
    ends = [
        releases.last_python(name, each.versions)
        for name, asked in survey.requirements.items()
        for each in asked
        if not each.optional
    ]
    for each in survey.requirements.get("python", ()):
        ends += [n - 1 for n in range(15) if not releases.admits_from(each.versions, Version(f"3.{n}"))][:1]
    return min((end for end in ends if end is not None), default=None)


def _kept_out(survey: Survey, name: str, release: Version, python: int | None, path: str) -> bool:
    own = (each for each in survey.repository.installed if each.path == path and on_index(each.name) == name)
    if any(not releases.admits_from(each.versions, release) for each in own):
        return True
    kin = {name, *providers(name), *{"keras": providers("tensorflow"), "torchvision": ("torch",)}.get(name, ())}
    for other in kin:
        # torchvision 0.N goes with torch 1.(N - 1), and from 0.15 on with torch 2.(N - 15).
        torch = f"1.{release.minor - 1}" if release.minor < 15 else f"2.{release.minor - 15}"
        bound = Version(torch) if (name, other) == ("torchvision", "torch") else release
        if any(
            each.url or not releases.admits_from(each.versions, bound) for each in survey.requirements.get(other, ())
        ):
            return True
    return python is not None and not releases.runs_on(name, release, python)


def _cap(survey: Survey, name: str, release: Version) -> str:
    said = [each for each in survey.stated(name) if not releases.admits_from(each.versions, release)]
    if said:
        return f"{said[0].path}:{said[0].line} names {said[0].text}, but no manifest does"
    pinned = [each for each in survey.requirements.get(name, ()) if each.version]
    return f"{pinned[0].path} asks for {pinned[0].text}" if pinned else f"no manifest caps {name}"


def removed_names(survey: Survey) -> Iterator[Hit]:
    python, tops = newest_python(survey), {name.partition(".")[0] for name in releases.REMOVED}
    found: dict[str, dict[str, list[Site]]] = defaultdict(lambda: defaultdict(list))
    for module in survey.code:
        for name, places in module.uses.items():
            if (top := name.partition(".")[0]) not in tops:
                continue
            while name and name not in releases.REMOVED:
                name = name.rpartition(".")[0]
            if name and not survey.repository.origins.roots(module.folder, top):
                sites = [in_code(module.path, line, within) for line, within in places if not within & Within.GUARD]
                distribution, release, _ = releases.REMOVED[name]
                if sites and not _kept_out(survey, distribution, release, python, module.path):
                    found[distribution][name] += sites
    for distribution, uses in found.items():
        for name, sites in uses.items():
            _, release, instead = releases.REMOVED[name]
            earliest = min(releases.REMOVED[other][1] for other in uses)
            others = sorted(uses.keys() - {name})
            message = f"{name} is gone from {distribution} {release} on, and {_cap(survey, distribution, release)}."
            message += f" Also gone: {listed(others, most=4)}." if others else ""
            yield REMOVED_NAME.hit(
                distribution, message, f"Use {instead}, or require {distribution}<{earliest}.", sites
            )


def changed_calls(survey: Survey) -> Iterator[Hit]:
    python = newest_python(survey)
    for (package, keyword), (callables, release) in releases.REMOVED_KEYWORDS.items():
        name = distribution_of(package)
        if name not in survey.repository.outside:
            continue
        for module in survey.code:
            for call in module.called(*callables):
                if (
                    call.name.startswith(f"{package}.")
                    and call.argument(None, keyword)
                    and not call.within & Within.GUARD
                    and not _kept_out(survey, name, Version(release), python, module.path)
                ):
                    message = f"{call.name} takes no {keyword} from {name} {release} on, and "
                    message += f"{_cap(survey, name, Version(release))}."
                    fix = f"Pin {name} below {release} in a manifest, or drop {keyword}."
                    yield CHANGED_CALL.hit(name, message, fix, [in_code(module.path, call.node.lineno, call.within)])


def changed_conventions(survey: Survey) -> Iterator[Hit]:
    """Two changes that no table of names or keywords can hold, and that stop very many repositories."""
    python = newest_python(survey)

    def hit(name: str, release: str, what: str, instead: str, site: Site) -> Iterator[Hit]:
        if not _kept_out(survey, name, Version(release), python, site.path):
            message = f"{what} from {name} {release} on, and {_cap(survey, name, Version(release))}."
            yield CHANGED_CALL.hit(name, message, f"{instead}, or pin {name} below {release}.", [site])

    for module in survey.code:
        for call in module.called("load", "load_all"):
            if call.name.startswith("yaml.") and not call.argument(1, "Loader") and not call.within & Within.GUARD:
                site = in_code(module.path, call.node.lineno, call.within)
                if "yaml" not in module.assignments:
                    yield from hit("pyyaml", "6.0", f"{call.name} needs a Loader", "Call yaml.safe_load", site)
    for command, path in survey.runs:
        if "torch.distributed.launch" in command.words and not re.search("--use.env", command.text):
            modules = survey.closure([path])
            flags = {flag for each in modules for option in survey.options(each) for flag in option.flags}
            lenient = any("parse_known_args" in survey.modules[each].calls for each in modules)
            if "--local_rank" in flags and "--local-rank" not in flags and not lenient:
                what = f"{path} knows only --local_rank, but the launcher passes --local-rank"
                yield from hit("torch", "2.0", what, "Accept both", Site(command.path, command.line))


def old_syntax(survey: Survey) -> Iterator[Hit]:
    python, origins = newest_python(survey), survey.repository.origins
    old = [in_code(module.path, module.python_2) for module in survey.code if module.python_2]
    old += [
        in_code(module.path, found.line, found.within)
        for module in survey.code
        for found in module.imports
        if found.module in PYTHON_2_MODULES and not found.within & (Within.GUARD | Within.BRANCH)
        if not origins.bases(module, found)
    ]
    if old and (python is None or python >= 0):
        said = re.search(r"python[ `*=:(]*2\b", survey.prose)
        message = "This runs only on Python 2" + (", as the instructions say." if said else ", and nothing says so.")
        fix = "Port it to Python 3, or give an environment file or image with Python 2.7."
        yield OLD_SYNTAX.hit("2", message, fix, old, 0.6 if said else 1)
    reserved = [in_code(module.path, module.reserved) for module in survey.code if module.reserved]
    if reserved and (python is None or python > 6):
        message = "`async` is used as a name, which is a syntax error from Python 3.7 on."
        yield OLD_SYNTAX.hit("async", message, "Rename it. In PyTorch the argument is now non_blocking.", reserved)
