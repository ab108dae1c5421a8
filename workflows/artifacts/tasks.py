"""Which of a README's commands are tasks. Any other line is listed with a reason, and is never run."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from reproof.audit.repos.reading.commands import UNKNOWN, Command, read_commands
from reproof.audit.repos.reading.repository import Repository
from reproof.audit.repos.reading.tree import joined
from reproof.core.specs import without_credentials
from reproof.papers.experiments import Experiment
from reproof.workflows.artifacts.records import Ambiguity, Passed

MAX_TASKS = 20
_DOWNLOADERS = {"wget", "curl", "gdown", "kaggle", "aws", "gsutil", "huggingface-cli", "scp", "rsync"}
_UNPACKERS = {"unzip", "tar", "gunzip", "7z", "unrar"}
_SETTING_UP = {"git", "conda", "mamba", "pip", "pip3", "apt", "apt-get", "virtualenv", "source", "uv", "poetry"}
_OF_THE_MACHINE = re.compile(r"CUDA_.*|PATH|HOME|LD_.*|BASH_ENV|ENV|TMPDIR|.*(KEY|TOKEN|SECRET|PASSWORD).*")
_STAND_IN = re.compile(r"(.*=)?([A-Z]+_)*(PATH|DIR|FOLDER|FILE|NAME|ID)(_[A-Z]+)*")
# After a colon the rest of the line is the command. Within a sentence, the words that follow are no arguments.
_TOLD = re.compile(
    r"(?i): +(python[\d.]* +\S+\.py(?: +-.*|$))"
    r"|\b(?:python[\d.]*|(?:run|execute)(?: the)?(?: script| file)?) [`*]*(\w[\w./-]{0,200}\.py)\b(?! +-\S)"
)
_SETS_UP = re.compile(r"(?:.*/)?(?:setup|install(?:[-_]\w+)?)\.(?:py|sh)")
_ENTRY_POINTS = r"(?:^|/)(?:main|run|run_all|reproduce|train|experiments?|analysis)\.py$"


@dataclass
class Draft:
    experiments: list[Experiment] = field(default_factory=list)
    ambiguities: list[Ambiguity] = field(default_factory=list)
    passed_over: list[Passed] = field(default_factory=list)


def identifier(text: str, taken: set[str]) -> str:
    """It is added to `taken`."""
    stem = re.sub(r"[^a-z0-9_.]+", "-", text.lower())[:60].strip("-_.") or "item"
    names = (stem, *(f"{stem}-{count}" for count in range(2, len(taken) + 2)))
    name = next(each for each in names if each not in taken)
    taken.add(name)
    return name


def named_values(words: Iterable[str]) -> list[str]:
    """Those of a command's words that are names, such as a data set's. Flags and numbers are not."""
    return [word.rpartition("=")[2] for word in words if re.match(r"[A-Za-z]|-.*=[A-Za-z]", word)]


def draft_tasks(repository: Repository) -> Draft:
    """From the first README that has any. If none has, from the scripts that look like entry points."""
    draft, readmes = Draft(), [each for each in repository.documents if "readme" in each.path.lower()]
    for document in readmes:
        _take(repository, document.commands, draft, "it is in a further README" if draft.experiments else None)
    if not draft.experiments:
        _take(repository, list(_entry_points(repository)), draft, None)
        if names := tuple(each.id for each in draft.experiments):
            entry = Ambiguity(
                question="No README gives a command that can be run as it stands. What is to be run?",
                origin=tuple(each.description or each.id for each in draft.experiments),
                resolution="What a README's prose says to run, or else the scripts with a usual name.",
                reason="They are the likeliest entry points.",
                sensitivity="high",
                tasks=names,
                by="reproof",
            )
            draft.ambiguities.append(entry)
    return draft


def _entry_points(repository: Repository) -> Iterator[Command]:
    told = [
        command
        for document in repository.documents
        for number, line in document.prose
        for whole, script in _TOLD.findall(line)
        for command in read_commands(document.path, [(number, whole or f"python {script}")])
    ]
    usual = [path for path in repository.tree.matching(_ENTRY_POINTS) if path.count("/") < 2]
    yield from told or (Command(path, 1, f"python {path}", ("python", posixpath.basename(path))) for path in usual)


def _take(repository: Repository, commands: list[Command], draft: Draft, refusal: str | None) -> None:
    for command in commands:
        if not command.words or command.words[0] in ("cd", "pushd", "popd", "tee", "done", "echo"):
            continue
        place, target = f"{command.path}:{command.line}", repository.target(command)
        reason = _objection(repository, command, target) or refusal
        if reason is None and len(draft.experiments) == MAX_TASKS:
            reason = f"{MAX_TASKS} tasks have been drafted"
        if reason is None and target:
            try:
                _add(repository, command, target, draft)
                continue
            except ValueError:
                reason = "a plan cannot hold it"
        text = without_credentials(command.text)[:500]
        passed = Passed(place=place, text=text, reason=reason or "", fetches_data=_fetches(repository, command, target))
        if all(each.place != place for each in draft.passed_over):
            draft.passed_over.append(passed)


def _fetches(repository: Repository, command: Command, target: str | None) -> bool:
    programs = {each.words[0] for each in (command, *repository.scripts.get(target or "", ())) if each.words}
    named = re.match(r"(download|fetch|get[_-]?data)", posixpath.basename(target or ""))
    return bool(programs & _DOWNLOADERS or command.words[0] in _UNPACKERS or named)


def _objection(repository: Repository, command: Command, target: str | None) -> str | None:
    program, lines = command.words[0], [command, *repository.scripts.get(target or "", ())]
    if any(re.search(r"\bsudo\b", each.text) for each in lines):
        return "it asks for root"
    if _fetches(repository, command, target):
        return "it downloads or unpacks"
    if program in _SETTING_UP or any(each.installs for each in lines) or _SETS_UP.fullmatch(target or ""):
        return "it sets up an environment"
    if any(each.words[:1] == ("rm",) for each in lines):
        return "it deletes files"
    if target not in repository.tree.files:
        return "the repository has no such file" if command.script else "it runs no file of the repository"
    if not re.fullmatch(r"python[\d.]*|bash|sh|.*\.(py|sh)", program) or not target.endswith((".py", ".sh")):
        return "it is neither a Python nor a shell script that is started directly"
    if " < " in command.text or any(UNKNOWN.search(word) or _STAND_IN.fullmatch(word) for word in command.arguments):
        return "it has a placeholder, or needs a shell"
    return "it prints help" if {"-h", "--help"} & {*command.arguments} else None


def _add(repository: Repository, command: Command, target: str, draft: Draft) -> None:
    here = posixpath.dirname(command.path)
    written = command.script or (command.module or "").replace(".", "/")
    told = [joined(here, command.folder), command.folder, here]
    starts = [*told, *(target.rsplit("/", count)[0] for count in range(1, target.count("/") + 1)), ""]
    endings = ("", ".py", "/__main__.py")
    found = (each for each in starts if any(joined(each, written + end) == target for end in endings))
    workdir = next((each for each in found if each in repository.tree.folders), posixpath.dirname(target))
    script = ("-m", command.module) if command.module else (posixpath.relpath(target, workdir or "."),)
    words = ("bash" if target.endswith(".sh") else "python", *script, *command.arguments)
    variables = {
        name: value
        for name, value in command.variables.items()
        if not _OF_THE_MACHINE.fullmatch(name) and "$" not in value
    }
    if any(
        (each.command, each.workdir, each.variables) == (words, workdir or ".", variables) for each in draft.experiments
    ):
        return
    stems = [
        posixpath.splitext(posixpath.basename(word))[0] for word in (written, *named_values(command.arguments)[:2])
    ]
    name, place = identifier("-".join(stems), {each.id for each in draft.experiments}), f"{command.path}:{command.line}"
    draft.experiments.append(
        Experiment(id=name, description=place, command=words, workdir=workdir or ".", variables=variables)
    )
    if workdir not in told:
        entry = Ambiguity(
            question=f"From which folder is {written} run? It is not in the one that the README is in.",
            origin=(place, target),
            resolution=f"From {workdir or 'the root'}.",
            reason="The command names the script as it is seen from there.",
            sensitivity="none",
            tasks=(name,),
            by="reproof",
        )
        draft.ambiguities.append(entry)
