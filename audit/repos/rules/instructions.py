"""Files that the instructions name, and the repository lacks."""

import difflib
import re
from collections.abc import Iterator
from urllib.parse import unquote

from reproof.audit.repos.reading.commands import UNKNOWN, Command
from reproof.audit.repos.reading.documents import Document
from reproof.audit.repos.reading.tree import joined
from reproof.audit.repos.rules.hits import Hit, Rule, Site
from reproof.audit.repos.survey import ASIDE, Survey

NAMED_FILE = Rule("named-file", "missing-file", 0.95, "Someone who follows the instructions stops here.")
MOVED_FILE = Rule("wrong-path", "readme-command-mismatch", 0.8, "The command fails as it is written.")
LOST_FOLDER = Rule("lost-submodule", "missing-file", 0.9, "A clone has an empty folder there.")

_SETTINGS = re.compile(r"\.(?:ya?ml|gin|jsonnet)$|conf.*\.(?:json|py|txt|cfg|ini)$")
_MENTION = re.compile(r"(?<![\w/.:@~$<{*\\}>-])(?:\./)?(\w[\w./-]{0,200}\.(?:py|sh|ipynb))(?![\w/*-]|\.\w)")
_LINK = re.compile(r"\]\((?!\w+:|#|www\.)([^()\s#?]+\.(?:py|sh|ipynb|ya?ml|txt|json))[#)]")
_NOT_YET = re.compile(
    r"(?i)https?:|\b(?:creat|generat|produc|writ(?!ten)|download|cop(?:y|ie)|renam|remov|deprecat|sav|add)\w*\b"
    r"|\b(?:e\.g|example|your|own|new|called|named|todo|soon|will be|their|original|official)\b|\[ \]"
)
_ONLY_READ = {"chmod", "cat", "less", "vim", "nano", "echo", "ls", "cd"}


class _Made:
    """What commands may have made, so that it need not be in the repository."""

    def __init__(self, survey: Survey) -> None:
        self.names: set[str] = set()
        self.folders: set[str] = set()
        self._survey = survey
        for command in survey.repository.commands:
            given = command.arguments if command.script or command.module else command.words[1:]
            if command.words[:1] in (("wget",), ("curl",), ("unzip",), ("tar",), ("git",), ("gdown",), ("ln",)):
                self.folders |= {re.split(r"\.(?:git|zip|tar|tgz)", _last(word))[0] for word in given}
            if command.words and command.words[0] not in _ONLY_READ and not command.installs:
                is_run = command.script or command.module or "env" in command.words[:2]
                self.names |= {_last(word) for word in given if not (is_run and _SETTINGS.search(word))}
            self.names |= set(map(_last, command.outputs))
        self.folders -= {*survey.own_names, "", ".", ".."}

    def covers(self, path: str) -> bool:
        *folders, name = path.split("/")
        if name in self.names or not self.folders.isdisjoint(folders):
            return True
        return any(name in module.text for module in self._survey.writers)


def _last(word: str) -> str:
    return re.split("[/=]", word.rstrip("/"))[-1]


def _named(command: Command) -> Iterator[str]:
    if command.script:
        yield command.script
    yield from (word for word in command.listings if "." in word)
    yield from filter(_SETTINGS.search, command.inputs)


def _missing(survey: Survey, path: str, site: Site, verb: str) -> Hit:
    name, tree = path.rpartition("/")[2], survey.tree
    if elsewhere := [each for each in tree.ending(name) if each in tree.files]:
        message = f"{site.path} {verb} {path}, but the file is at {elsewhere[0]}."
        return MOVED_FILE.hit(site.path, message, f"Write {elsewhere[0]}.", [site], 1 if len(elsewhere) == 1 else 0.6)
    kin = [each for each in tree.files if each.endswith(name[name.rfind(".") :])][:2000]
    close = difflib.get_close_matches(path, kin, n=1, cutoff=0.8)
    state = "is in this folder, but was never committed" if tree.uncommitted(path) else "is not in the repository"
    fix = f"Commit it, or correct the name{f': the nearest is {close[0]}' if close else ''}."
    return NAMED_FILE.hit(path, f"{site.path} {verb} {path}, which {state}.", fix, [site])


def _in_commands(survey: Survey, made: _Made) -> Iterator[tuple[str, Site, str]]:
    repository, away = survey.repository, set[str]()
    for command in repository.commands:
        folder = command.folder.lstrip("./")
        # After a `cd` into something that is fetched or made, the files are not this repository's.
        if folder and not survey.tree.ending(_last(folder)) and _last(folder) not in survey.own_names:
            if not made.folders.isdisjoint(folder.split("/")):
                away.add(command.path)
            continue
        for path in _named(command) if command.path not in away else ():
            if UNKNOWN.search(path) or path.startswith(("/", "~", "-")) or ":" in path or made.covers(path):
                continue
            path = joined("", path.replace("\\", "/"))
            inner = path.partition("/")[2] if path.partition("/")[0] in survey.own_names else path
            if repository.locate(command, path) is None and repository.locate(command, inner) is None:
                yield (
                    path,
                    Site(command.path, command.line),
                    "runs" if path == joined("", command.script or "") else "uses",
                )


def _in_prose(survey: Survey, document: Document, made: _Made) -> Iterator[tuple[str, Site, str]]:
    tree = survey.tree
    for number, line in document.prose:
        linked = [unquote(path).lstrip("/") for path in _LINK.findall(line)] if "](" in line else []
        mentioned = _MENTION.findall(line) if "." in line and not linked and not _NOT_YET.search(line) else []
        for path in (*linked, *mentioned):
            if UNKNOWN.search(path) or tree.has(joined(document.folder, path)) or tree.ending(joined("", path)):
                continue
            if (
                not made.covers(path)
                and (linked or not tree.ending(path.rpartition("/")[2]))
                and not path.startswith("..")
            ):
                yield joined("", path), Site(document.path, number, 0.72), "links to" if linked else "names"


def named_files(survey: Survey) -> Iterator[Hit]:
    made, tree = _Made(survey), survey.tree
    found = list(_in_commands(survey, made))
    found += [each for document in survey.repository.documents for each in _in_prose(survey, document, made)]
    for manifest in survey.repository.manifests:
        for line, path in manifest.named_by("--requirement", "--constraint"):
            if not tree.has(path):
                found.append((path, Site(manifest.path, line), "includes"))
    found = [each for each in found if survey.weight(each[1].path) > ASIDE]
    # Finding the nearest name is slow, and a reader has no use for hundreds.
    for path, site, verb in sorted(found, key=lambda each: -survey.weight(each[1].path))[:200]:
        yield _missing(survey, path, site, verb)
    for folder in sorted(tree.lost_submodules):
        message = f"{folder} was committed as a link to another repository, and .gitmodules does not say which."
        yield LOST_FOLDER.hit(
            folder, message, "Commit its files, or add it with `git submodule add`.", [Site(folder, 1)]
        )
