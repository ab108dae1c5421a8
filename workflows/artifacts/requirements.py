"""The first guess at an environment: from manifests, install commands, prose and imports, as of the commit's day."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from reproof.audit.repos.reading.distributions import WELL_KNOWN, on_index, providers, with_what_they_bring
from reproof.audit.repos.reading.manifests import NAMES, Declared, Manifest
from reproof.audit.repos.reading.modules import Within
from reproof.audit.repos.reading.repository import Repository
from reproof.audit.repos.reading.tree import above
from reproof.audit.repos.rules.releases import last_python
from reproof.core.specs import without_credentials
from reproof.papers.experiments import Experiment
from reproof.papers.sources import Environment, Pin
from reproof.workflows.artifacts import pythons
from reproof.workflows.artifacts.reaches import Reach
from reproof.workflows.artifacts.records import Ambiguity

_ORDER = ("lock", "requirements", "conda", "pyproject", "setup", "python")
# The next person has none of the authors' keys, and GitHub has turned git:// off.
_OTHER_PROTOCOL = re.compile(r"^git\+(?:(?:ssh|git)://(?:git@)?([^/:]+)(?::\d+)?|git@([^/:]+))[/:]")
_FOR_GPUS = {"tensorflow-gpu": "tensorflow", "onnxruntime-gpu": "onnxruntime", "faiss-gpu": "faiss-cpu"}


def _place(declared: Declared) -> str:
    return f"{declared.path}:{declared.line}"


def _name(declared: Declared) -> str:
    return on_index(declared.name)


def as_requirement(declared: Declared) -> str:
    """An address is kept, since the index's package of that name may be a stranger's. Conda's `file:` ones are not."""
    url = _OTHER_PROTOCOL.sub(r"git+https://\1\2/", declared.url or "")
    if re.match(r"(git\+)?https?://", url):
        return f"{declared.name} @ {without_credentials(url)}"
    try:
        written = Requirement(declared.text)
        extras, marker = f"[{','.join(sorted(written.extras))}]" * bool(written.extras), written.marker
    except ValueError:
        extras, marker = "", None
    return f"{_name(declared)}{extras}{declared.versions}" + f"; {marker}" * bool(marker)


def with_includes(manifest: Manifest, repository: Repository) -> list[Declared]:
    """What it and its `-r` files list, within the versions that their `-c` files allow."""
    by_path, waiting = {each.path: each for each in repository.manifests}, [manifest]
    for each in waiting:
        waiting += [by_path[path] for path in each.includes if path in by_path and by_path[path] not in waiting]
    files = {path for each in waiting for _, path in each.named_by("--constraint") if path in repository.tree.files}
    allowed: dict[str, SpecifierSet] = defaultdict(SpecifierSet)
    for constraints in filter(None, map(repository.read_manifest, files)):
        # Those under a marker may be alternatives, one for each Python.
        for limit in (each for each in constraints.declared if not each.optional):
            allowed[limit.name] &= limit.versions
    return [replace(one, versions=one.versions & allowed[one.name]) for each in waiting for one in each.declared]


def draft_environment(reach: Reach, experiments: Sequence[Experiment]) -> tuple[Environment, list[Ambiguity]]:
    repository, scripts = reach.repository, [path for each in experiments for path in reach.scripts(each)]
    folders = list(dict.fromkeys(folder for path in scripts for folder in above(path))) or [""]
    near = [each for each in repository.manifests if each.folder.removesuffix("requirements").rstrip("/") in folders]
    # A file of an unusual name is mostly a part that another includes.
    near.sort(
        key=lambda each: (
            -each.path.count("/"),
            _ORDER.index(each.kind),
            not re.search(NAMES, each.path, re.IGNORECASE),
            len(each.path),
        )
    )
    main = next((each for each in near if any(item.name != "python" for item in each.declared)), None)
    listed = with_includes(main, repository) if main else []
    said = [each for each in (*repository.installed, *repository.stated) if posixpath.dirname(each.path) in folders]
    # The nearer a statement is to the tasks, the earlier it stands.
    statements = [*listed, *(each for manifest in near for each in manifest.declared), *said]
    imported = reach.needed(experiments)

    chosen: dict[str, Declared] = {}
    for each in listed:
        # A conda file and a lock also list libraries and tools, which a package index lacks or has under other names.
        is_whole = main is not None and (main.kind == "lock" or (main.kind == "conda" and each.conda))
        unused = _name(each) not in with_what_they_bring(imported) and (is_whole or each.optional)
        if each.name != "python" and not unused:
            chosen.setdefault(_name(each), each)
    pins = []
    for name, (module, line) in reach.needed(experiments, unless=Within.GUARD | Within.FUNCTION).items():
        names = {name, *providers(line.module), *(gpu for gpu, cpu in _FOR_GPUS.items() if cpu == name)}
        stated = [each for each in (*statements, *repository.declared) if _name(each) in names]
        if stated and not any(chosen[each].versions or chosen[each].url for each in names & chosen.keys()):
            best = next((each for each in stated if each.versions and each in statements), stated[0])
            chosen = {each: kept for each, kept in chosen.items() if each not in names} | {_name(best): best}
        elif not stated:
            pins.append(
                Pin(add=name, reason=f"{module.path}:{module.place(line.line)} imports it, and no manifest lists it.")
            )

    day = repository.tree.date
    as_of = max(day, pythons.EARLIEST_DAY) if day else None
    ends = (last_python(name, each.versions) for name, each in chosen.items())
    newest = min((end for end in ends if end is not None), default=pythons.MINORS[-1])
    python, entry = _python([each for each in statements if each.name == "python"], day, newest)
    packages = tuple(map(as_requirement, chosen.values()))
    environment = Environment(python=python, as_of=as_of, packages=packages, pins=(*pins, *_for_the_cpu(chosen)))
    return environment, [entry, *_unpinned(chosen, pins, as_of), *_guessed(pins), *_disagreements(chosen, said)]


def _for_the_cpu(chosen: dict[str, Declared]) -> Iterator[Pin]:
    for name, declared in chosen.items():
        reason = f"{_place(declared)} names a build for a GPU or from another index."
        if name in _FOR_GPUS:
            yield Pin(drop=name, reason=reason)
            if _FOR_GPUS[name] not in chosen:
                yield Pin(add=f"{_FOR_GPUS[name]}{declared.versions}", reason=reason)
        elif "+" in str(declared.versions):
            yield Pin(override=name + re.sub(r"\+[\w.]+", "", str(declared.versions)), reason=reason)


def _python(stated: list[Declared], day: date | None, newest: int) -> tuple[str, Ambiguity]:
    """`newest` is the last minor version for which the pinned packages have wheels."""
    python, reason = pythons.current_on(day or date.today()), "It was the usual one when the code was committed."
    if pythons.minor_of(python) > newest:
        python, reason = f"3.{max(newest, pythons.MINORS[0])}", "A pinned package has no wheel for a later one."
    for each in stated:
        if admitted := pythons.nearest(pythons.minor_of(python), pythons.admitted(each.versions)):
            python, reason = admitted, f"Of those that {_place(each)} admits, it is nearest to the commit's day."
            break
        if re.match(r"2\.|3\.[0-5]\b", each.version or ""):
            python, reason = f"3.{pythons.MINORS[0]}", f"{_place(each)} names an older one than Reproof can run."
    entry = Ambiguity(
        question="Which Python did the authors use?",
        origin=tuple(dict.fromkeys(map(_place, stated))) or ("no file names one",),
        resolution=f"Python {python} is tried first.",
        reason=reason,
        sensitivity="low",
        by="reproof",
    )
    return python, entry


def _unpinned(chosen: dict[str, Declared], pins: list[Pin], as_of: date | None) -> Iterator[Ambiguity]:
    loose = [each for each in chosen.values() if not each.version and not each.url]
    if names := [*map(_name, loose), *(pin.add or "" for pin in pins)]:
        yield Ambiguity(
            question=f"Which versions of {', '.join(names[:30])} did the authors use?",
            origin=tuple(dict.fromkeys(map(_place, loose[:30]))) or ("no file lists them",),
            resolution=f"The newest that had been released by {as_of or 'the day on which this artifact was made'}.",
            reason="The authors cannot have used later ones." if as_of else "Without a commit there is no earlier day.",
            by="reproof",
        )


def _guessed(pins: list[Pin]) -> Iterator[Ambiguity]:
    if guessed := [pin for pin in pins if pin.add not in WELL_KNOWN][:30]:
        yield Ambiguity(
            question=f"Do the imports mean the public packages {', '.join(pin.add or '' for pin in guessed)}?",
            origin=tuple(dict.fromkeys(pin.reason.partition(" imports it")[0] for pin in guessed)),
            resolution="They are taken to. Look at each before you run this outside a sandbox.",
            reason="Only their names say so.",
            by="reproof",
        )


def _disagreements(chosen: dict[str, Declared], said: list[Declared]) -> Iterator[Ambiguity]:
    for each in said:
        if not ((kept := chosen.get(_name(each))) and kept.version and each.version and kept.path != each.path):
            continue
        if not each.versions.contains(kept.version) and not kept.versions.contains(each.version):
            yield Ambiguity(
                question=f"Is {_name(each)} to be {kept.version} or {each.version}?",
                origin=(_place(kept), _place(each)),
                resolution=f"{kept.version} is tried first.",
                reason="A manifest is what people install from.",
                by="reproof",
            )
