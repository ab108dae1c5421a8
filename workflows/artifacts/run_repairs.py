"""What to change when a task fails. Each rule reads the error itself, and none changes what is computed."""

import posixpath
import re
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from reproof.audit.repos.reading.distributions import STANDARD, providers
from reproof.audit.repos.reading.tree import joined
from reproof.audit.repos.rules.releases import REMOVED
from reproof.papers.causes import NO_GPU, Cause, last_error
from reproof.papers.expansion import Run
from reproof.papers.experiments import Experiment, Need
from reproof.papers.sources import Patch
from reproof.workflows.artifacts import pythons
from reproof.workflows.artifacts.benches import SOURCE
from reproof.workflows.artifacts.build_repairs import Failure, with_older_python, with_python, with_requirement
from reproof.workflows.artifacts.reaches import Reach
from reproof.workflows.artifacts.recipes import Remedy, edited, pinned_name
from reproof.workflows.artifacts.records import Ambiguity
from reproof.workflows.repairs.diffs import unified_diff

_MISSING = re.compile(
    r"No such file or directory: b?['\"](.+?)['\"]|Error: (\S+) not found|File b?'?(.+?)'? does not exist"
    r"|non-existent directory: '(.+?)'|directory (.+?) does not exist|unable to open file: name = '(.+?)'"
)
_WRITING = re.compile(r"""['"][wax][bt+]?['"]|save|to_(csv|json|pickle)|dump|write|non-existent dir|Parent dir""")
_REMOVED = re.compile(
    r"module '([\w.]+)' has no attribute|cannot import name .* from '([\w.]+)'|No module named '(\w+)\.[\w.]+'"
    r"|cannot import name|unexpected keyword argument|object has no attribute|binary incompatibility"
    r"|(?:was|been) removed"
)
_OWN_FAULT = re.compile(r"'(NoneType|Namespace|str|list|dict|tuple|int|float|bool)' object has no attribute")
# A comparison with "cuda" guards what suits a GPU alone, such as half precision. A key of that name is no device.
_CUDA_DEVICE = r"""(?<![=!]=)(?<![=!]= )(?<!\[)(?<!with\()(['"])cuda(?::\d+)?\1(?!\s*(?:[=!]=|:|in\b|not in\b))"""
_ON_THE_CPU = ((r"\.cuda\([\w.=]*\)", ".cpu()"), (_CUDA_DEVICE, r"\1cpu\1"))


def _missing_path(errors: str, run: Run) -> str | None:
    """From the run's working folder, unless it lies outside the source."""
    if not (found := _MISSING.search(last_error(errors))):
        return None
    path = next(filter(None, found.groups()))
    return posixpath.normpath(path.replace(SOURCE, posixpath.relpath(".", run.workdir), 1))


def refined(cause: Cause, errors: str, run: Run, reach: Reach) -> Cause:
    """A file that git lists is not the authors' omission."""
    if (path := _missing_path(errors, run)) is None:
        return cause
    if (whole := joined(run.workdir, path)) in reach.absent:
        message = f"our copy lacks {whole}, which the repository lists; get a whole copy"
        return Cause(category="missing_file", whose="copy", message=message)
    return cause.model_copy(update={"category": "missing_file"})


@dataclass(frozen=True)
class Crash(Failure):
    run: Run
    reach: Reach
    tree: Path
    """The source with the patches so far."""
    written: Mapping[str, Collection[str]]
    """The new files of each run that has succeeded."""

    @cached_property
    def last(self) -> str:
        return last_error(self.error)

    @property
    def experiment(self) -> Experiment:
        return self.recipe.experiment(self.run.experiment)

    def changed(self, rule: str, action: str, **fields: object) -> Remedy:
        return self.repaired(rule, action, self.last, self.recipe.with_experiment(self.run.experiment, **fields))

    def edited(self, edit: Callable[[str], str]) -> str:
        return edited(
            self.tree, [each.path for each in self.reach.modules(self.experiment)], lambda _, text: edit(text)
        )


def _missing_module(crash: Crash) -> Iterator[Remedy]:
    if not (found := re.search(r"No module named '([\w.]+)'", crash.last)):
        return
    top, experiment = found[1].partition(".")[0], crash.experiment
    if top in STANDARD:
        if top in sys.stdlib_module_names or top in ("imp", "distutils"):
            yield from with_older_python(crash, crash.last)
        return
    if roots := crash.reach.repository.origins.roots(joined("", experiment.workdir), top):
        folder = posixpath.relpath(roots[0] or ".", experiment.workdir)
        recipe = crash.recipe
        for each in recipe.plan.experiments:
            if (each.workdir, each.command[:2]) == (experiment.workdir, experiment.command[:2]):
                folders = dict.fromkeys([*filter(None, each.variables.get("PYTHONPATH", "").split(":")), folder])
                recipe = recipe.with_experiment(each.id, variables={**each.variables, "PYTHONPATH": ":".join(folders)})
        action = f"Set PYTHONPATH={folder} for {' '.join(experiment.command[1:2])}"
        yield crash.repaired("import_path", action, crash.last, recipe)
    elif crash.lock and not crash.reach.is_lost(top):
        tried = {*(each.name for each in crash.lock.packages), *map(pinned_name, crash.recipe.plan.environment.pins)}
        if tried.isdisjoint(names := providers(found[1])):
            yield with_requirement(crash, names[0], crash.last)


def _known_removal(crash: Crash) -> Iterator[Remedy]:
    """The audit's table knows which release removed many a name."""
    if found := re.search(r"module '([\w.]+)' has no attribute '(\w+)'|No module named '([\w.]+)'", crash.last):
        name = found[3] or f"{found[1]}.{found[2]}"
    elif found := re.search(r"cannot import name '(\w+)' from '([\w.]+)'", crash.last):
        name = f"{found[2]}.{found[1]}"
    if found and name in REMOVED:
        distribution, release, _ = REMOVED[name]
        if distribution == "python":
            yield from with_python(crash, pythons.nearest(release.minor - 1, [release.minor - 1]), crash.last)
        else:
            yield with_requirement(crash, f"{distribution}<{release}", crash.last)


def _other_numpy(crash: Crash) -> Iterator[Remedy]:
    """An extension without a wheel is compiled against the newest NumPy of the day, and an older pin cannot load it."""
    locked = next((each.version for each in crash.lock.packages if each.name == "numpy"), None) if crash.lock else None
    if locked and re.search(r"numpy\.\w+ size changed|compiled against API version", crash.last):
        is_too_new = "dtype size" in crash.last and Version(locked).major >= 2
        yield with_requirement(crash, "numpy<2" if is_too_new else f"numpy>{locked}", crash.last)


def _removed_api(crash: Crash) -> Iterator[Remedy]:
    if not (found := _REMOVED.search(crash.last)) or _OWN_FAULT.search(crash.last) or not crash.lock:
        return
    frames = re.findall(r'File "[^"]*?(?:site-packages/(\w+)[^"]*)?"', crash.error)
    module = next(filter(None, found.groups()), frames[-1] if frames else "")
    top = module.partition(".")[0]
    if top and crash.reach.repository.origins.roots(joined("", crash.experiment.workdir), top):
        return
    if top in STANDARD:
        yield from with_older_python(crash, crash.last)
        return
    environment, versions = crash.recipe.plan.environment, {each.name: each.version for each in crash.lock.packages}
    for name in providers(module) if module else ():
        if version := versions.get(name):
            # Code can have moved on since its pin was written, and then the name is new and not gone.
            if "==" in crash.recipe.requirements.get(name, ""):
                yield with_requirement(crash, name, crash.last)
            # The steps grow, since nothing says how long ago it went.
            major, minor = Version(version).major, Version(version).minor
            minor -= 2 * any(
                pinned_name(pin) == name and "<" in (pin.add or pin.override or "") for pin in environment.pins
            )
            yield with_requirement(crash, f"{name}<{major}.{max(minor, 0)}", crash.last)
            return
    first = crash.reach.repository.tree.date
    if first and environment.as_of:
        day = environment.as_of - timedelta(days=365)
        if day >= max(pythons.EARLIEST_DAY, first - timedelta(days=2 * 365)):
            recipe = crash.recipe.with_environment(as_of=day)
            yield crash.repaired(
                "as_of", f"Took packages as of {day} in place of {environment.as_of}", crash.last, recipe
            )


def _newer_syntax(crash: Crash) -> Iterator[Remedy]:
    modules = crash.reach.modules(crash.experiment)
    if crash.last.startswith("SyntaxError") or re.search(
        r"'type' object is not subscriptable|for \|: 'type'", crash.last
    ):
        if any(module.reserved for module in modules):
            yield from with_python(crash, "3.6", crash.last)
        elif all(module.whole and not module.python_2 for module in modules):
            minor = pythons.minor_of(crash.recipe.plan.environment.python) + 1
            yield from with_python(crash, pythons.nearest(minor, [minor]), crash.last)


def _missing_file(crash: Crash) -> Iterator[Remedy]:
    if (path := _missing_path(crash.error, crash.run)) is None:
        return
    experiment, tree = crash.experiment, crash.reach.repository.tree
    whole = joined(experiment.workdir, path)
    if whole in crash.reach.absent:
        return
    for other in crash.recipe.plan.experiments[: crash.recipe.plan.experiments.index(experiment)]:
        if any(whole in files for run, files in crash.written.items() if run.partition("/")[0] == other.id):
            needs = (*experiment.needs, Need(experiment=other.id))
            yield crash.changed("needs", f"Ran {experiment.id} on what {other.id} writes", needs=needs)
    if posixpath.isabs(path):
        yield from _authors_path(crash, path)
        return
    if len(experiment.command) > 1 and (script := joined(experiment.workdir, experiment.command[1])) in tree.files:
        for folder in (posixpath.dirname(script), ""):
            if tree.has(joined(folder, path)) and "PYTHONPATH" not in experiment.variables:
                command = (experiment.command[0], posixpath.relpath(script, folder or "."), *experiment.command[2:])
                action = f"Ran {experiment.id} from {folder or 'the root'}"
                yield crash.changed("workdir", action, workdir=folder or ".", command=command)
    folder = whole if re.search("non-existent dir|Parent dir", crash.last) else posixpath.dirname(whole)
    statements = re.findall(r'(?m)^ *File "(?![^"]*lib/python)[^"]*".*\n(.*)', crash.error)
    if not (crash.tree / folder).exists() and _WRITING.search(f"{''.join(statements[-1:])} {crash.last}"):
        patch = Patch(file="-", kind="paths", reason=f"The code writes into {folder}, and does not make that folder.")
        diff = unified_diff({}, {f"{folder}/.gitkeep": "The code expects this folder.\n"})
        yield crash.repaired("folder", f"Made the folder {folder}", crash.last, crash.recipe.with_patch(patch, diff))


def _authors_path(crash: Crash, path: str) -> Iterator[Remedy]:
    """The longest end of the path that the repository has shows where it lay on the authors' machine."""
    parts = path.split("/")
    for cut in range(2, len(parts)):
        if crash.reach.repository.tree.has("/".join(parts[cut:])):
            theirs, ours = "/".join(parts[:cut]), posixpath.relpath(".", crash.experiment.workdir)
            pattern = re.compile(rf"""(?<=['"]){re.escape(theirs)}(?=['"/])""")
            if diff := crash.edited(lambda text: pattern.sub(ours, text)):  # noqa: B023
                patch = Patch(file="-", kind="paths", reason=f"{theirs} is a folder of the authors' machine.")
                entry = Ambiguity(
                    question=f"Is the authors' {path} the repository's {'/'.join(parts[cut:])}?",
                    origin=(crash.last[:300],),
                    resolution="It is taken to be.",
                    reason="The ends of the two paths agree. If only a name does, it can be another file.",
                    sensitivity="high" if cut == len(parts) - 1 else "low",
                    tasks=(crash.experiment.id,),
                    by="reproof",
                )
                recipe = crash.recipe.with_patch(patch, diff).with_ambiguity(entry)
                yield crash.repaired("path", f"Replaced {theirs} with {ours}", crash.last, recipe)
            return


def _no_gpu(crash: Crash) -> Iterator[Remedy]:
    if not re.search(NO_GPU, crash.last):
        return
    experiment, options = crash.experiment, crash.reach.options(crash.experiment)
    entry = Ambiguity(
        question="The code asks for a GPU. Are its results the same on a CPU?",
        origin=(crash.last[:300],),
        resolution="It is run on the CPU.",
        reason="An artifact is made without a GPU. Random draws and rounding differ between the two.",
        tasks=(experiment.id,),
        by="reproof",
    )
    for name, value in (("no_cuda", ()), ("cpu", ()), ("device", ("cpu",))):
        if name in options and (words := (options[name].flags[0], *value))[-1] not in experiment.command:
            smoke = experiment.smoke
            if smoke and smoke.command:
                smoke = smoke.model_copy(update={"command": (*smoke.command, *words)})
            action = f"Gave {experiment.id} {' '.join(words)}"
            repair, recipe = crash.changed("cpu", action, command=(*experiment.command, *words), smoke=smoke)
            yield repair, recipe.with_ambiguity(entry)

    def on_the_cpu(text: str) -> str:
        for pattern, replacement in _ON_THE_CPU:
            text = re.sub(pattern, replacement, text)
        return text

    if diff := crash.edited(on_the_cpu):
        patch = Patch(
            file="-", kind="compatibility", reason="The code names a CUDA device, and has no way to do without."
        )
        recipe = crash.recipe.with_patch(patch, diff).with_ambiguity(entry)
        yield crash.repaired("cpu", "Moved the code from CUDA to the CPU", crash.last, recipe)


def _too_short(crash: Crash) -> Iterator[Remedy]:
    """A script may count on a second epoch, or on a checkpoint that the tenth saves."""
    is_explained = re.match(r"(ModuleNotFound|Import|Syntax|Attribute)Error", crash.last)
    path = _missing_path(crash.error, crash.run)
    lacks_data = path and not re.search(r"ckpt|checkpoint|best|model|\.pth?$", path)
    if crash.run.smoke and crash.experiment.smoke and not is_explained and not lacks_data:
        yield crash.changed("smoke", f"Let the smoke test of {crash.experiment.id} run at full length", smoke=None)


RULES: tuple[Callable[[Crash], Iterator[Remedy]], ...] = (
    _known_removal, _missing_module, _no_gpu, _other_numpy, _removed_api, _newer_syntax, _missing_file, _too_short,
)  # fmt: skip


def remedies(crash: Crash) -> Iterator[Remedy]:
    for rule in RULES:
        yield from rule(crash)
