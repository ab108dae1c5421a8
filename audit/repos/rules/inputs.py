"""Data and weights that the code loads, and that nothing commits, makes or fetches."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import islice

from reproof.audit.repos.reading.commands import UNKNOWN
from reproof.audit.repos.reading.modules import Call, Module, Within, dotted
from reproof.audit.repos.reading.options import literal
from reproof.audit.repos.reading.tree import joined
from reproof.audit.repos.rules.hits import Hit, Rule, Site, in_code
from reproof.audit.repos.survey import ASIDE, Survey
from reproof.core.text import listed

DATA = Rule("absent-data", "missing-data", 0.75, "The run stops when it opens the file.")
CHECKPOINT = Rule("absent-weights", "missing-checkpoint", 0.75, "Without the weights, the results need training anew.")

_TABLES = ("csv", "table", "pickle", "json", "excel", "parquet", "hdf", "feather")
_READS = {"open", "load", "loadtxt", "genfromtxt", "loadmat", "File", "load_weights", "load_model", "load_file"}
_READS |= {"restore", "load_word2vec_format", "load_from_checkpoint", *(f"read_{kind}" for kind in _TABLES)}
_WRITES = {"save", "savez", "savez_compressed", "savetxt", "savemat", "dump", "save_weights", "save_checkpoint"}
_WRITES |= {"urlretrieve", *(f"to_{kind}" for kind in _TABLES)}
_OWN_READER = re.compile(r"_?(?:read|load|get)[_A-Z]")
"""Such a function is taken to open its first argument, if that has a folder and an ending."""
_BINARY = (".npy", ".npz", ".pkl", ".pickle", ".h5", ".hdf5", ".mat", ".pt", ".pth", ".ckpt", ".safetensors", ".zip")
_DATA = (*_BINARY, ".txt", ".csv", ".tsv", ".jsonl")
_WEIGHTS = re.compile(
    r"\.(?:pth(?:\.tar)?|ckpt|safetensors|caffemodel|t7)$|(?:model|weight|check|net|best).*\.(?:pt|h5|bin|pkl|tar)$"
)
_FILE = re.compile(r"[\w.+-]+\.[a-zA-Z]\w{0,10}")
_ANY = "\0"
_HOSTED = r"https?://(?!arxiv|img\.shields|github\.com/(?!\S*releases))|download|request|available (?:at|from|on)"
_ELSEWHERE = re.compile(r"(?i)^[/~]|[:<]|path|your|xxx")
"""An absolute path has a rule of its own, and the rest are addresses and placeholders."""
_TRAINED = re.compile(
    r"(?i)best|last|latest|final|epoch|iter|step|out|log|runs?/|exp|(?:model|checkpoint|ckpt)[\d_-]*\."
)
_FIX = "Commit each file, or give its address and checksum, or the command that makes it."
MAX_SIZED = 10_000


def _name(path: str) -> str:
    return path.rpartition("/")[2]


class _Paths:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey

    def of(self, module: Module, node: ast.expr | None, depth: int = 6) -> str:
        """A path's text, with `_ANY` for the parts that are computed."""

        def inner(part: ast.expr | None) -> str:
            return self.of(module, part, depth - 1)[:500]

        match node if depth else None:
            case ast.Constant(value=str() as text):
                return text
            case ast.JoinedStr(values=parts):
                return "".join(map(inner, parts[:12]))
            case ast.BinOp(left, ast.Add() | ast.Div() as operator, right):
                return inner(left) + "/" * isinstance(operator, ast.Div) + inner(right)
            case ast.BinOp(left, ast.Mod()):
                return re.sub(r"%[\d.]*[a-z]", _ANY, inner(left))
            case ast.Call(func=ast.Attribute(value=template, attr="format")):
                return re.sub(r"\{[^{}]*\}", _ANY, inner(template))
            case ast.Call(func=function, args=parts) if re.search(
                r"(?:path|osp?)\.join$|Path$|^p?join$", dotted(function)
            ):
                return "/".join(map(inner, parts[:6]))
            case ast.Name() | ast.Attribute() if node:
                name = dotted(node)
                if len(assigned := module.assignments.get(name, [])) == 1:
                    near = not assigned[0].within & Within.FUNCTION or 0 <= node.lineno - assigned[0].value.lineno < 40
                    return inner(assigned[0].value) if near else _ANY
                if re.fullmatch(r"(?:args|opts?|FLAGS)\.\w+", name):
                    options = [
                        each for each in self._survey.options(module.path) if each.name == name.partition(".")[2]
                    ]
                    if (
                        len(options) == 1
                        and isinstance(options[0].default, str)
                        and not self._is_passed(options[0].flags)
                    ):
                        return options[0].default or _ANY
        return _ANY

    def _is_passed(self, flags: tuple[str, ...]) -> bool:
        return any(word.partition("=")[0] in flags for command, _ in self._survey.runs for word in command.arguments)


def _writes(call: Call) -> bool:
    last = call.name.rpartition(".")[2]
    mode = literal(call.argument(1, "mode")) if last in ("open", "File") else None
    return last in _WRITES or (isinstance(mode, str) and bool({*mode} & {*"wax"}))


def _loaded(survey: Survey, paths: _Paths) -> Iterator[tuple[str, Site]]:
    """Each absent file that code opens without asking first whether it is there."""
    for module in survey.code:
        readers = [name for name in module.calls if name in _READS or _OWN_READER.match(name)]
        calls = (call for call in module.called(*readers) if not _writes(call))
        opened = [(paths.of(module, call.argument(0)).replace("\\", "/"), call) for call in calls]
        opened = [(path, call) for path, call in opened if _FILE.fullmatch(_name(path))]
        opened = [(path, call) for path, call in opened if "/" in path or call.name.rpartition(".")[2] in _READS]
        committed = {path.rpartition("/")[0] for path, _ in opened if survey.tree.ending(_name(path))}
        for path, call in opened:
            line = call.node.lineno
            if survey.tree.ending(_name(path)) or survey.is_trial(module, call.within) or call.within & Within.GUARD:
                continue
            # A computed folder is mostly a download's, unless the repository has other files that are read from it.
            if path.startswith(_ANY) and path.rpartition("/")[0] not in committed:
                continue
            before = " ".join(module.lines[max(line - 12, 0) : line])
            if not _ELSEWHERE.search(path) and not re.search(r"exists|isfile|is_file|download", before):
                yield path, in_code(module.path, line, call.within)


def _passed(survey: Survey) -> Iterator[tuple[str, Site]]:
    """Absent files that a command gives to a script, unless a download or an earlier run may have made them."""
    tree, commands = survey.tree, [command for command, _ in survey.runs if survey.weight(command.path) > ASIDE]
    outputs = {
        _name(word) for each in commands for word in each.arguments if word.rpartition("=")[2] not in each.inputs
    }
    is_hosted = cache(partial(_is_hosted, survey))
    for command in commands:
        for path in command.inputs:
            folder, _, name = joined("", path).rpartition("/")
            if not _FILE.fullmatch(name) or UNKNOWN.search(path) or _ELSEWHERE.search(path) or _TRAINED.search(path):
                continue
            is_input = _WEIGHTS.search(path) or (name.endswith(_DATA) and folder and folder in tree.folders)
            if is_input and name not in outputs and not tree.ending(name) and not is_hosted(_rule(path)):
                yield path, Site(command.path, command.line)


def _rule(path: str) -> Rule:
    return CHECKPOINT if _WEIGHTS.search(path.lower()) else DATA


def _is_hosted(survey: Survey, rule: Rule) -> bool:
    about = r"model|weight|checkpoint|ckpt" if rule is CHECKPOINT else r"data|corpus|embedding|feature"
    return bool(re.search(rf"(?:{about})[^\n]{{0,200}}(?:{_HOSTED})|download[^\n]{{0,200}}(?:{about})", survey.prose))


def _provided(survey: Survey, paths: _Paths) -> Callable[[str], bool]:
    """Whether code may write a path, a command may fetch it, or a committed archive may hold it."""
    written = {
        _name(paths.of(module, each))
        for module in survey.code
        for call in filter(_writes, module.called("open", "File", *_WRITES))
        for each in call.node.args[:2]
    }
    made = [
        re.compile(".*".join(map(re.escape, name.split(_ANY)[:4])))
        for name in written
        if re.search(r"\w\w.*\.|\w{6}", name)
    ]
    fetching = " ".join(each.text for each in survey.repository.commands if not each.script or each.outputs)
    fetching += " ".join(text for module in survey.code for text, _, _ in module.strings if text.startswith("http"))
    archives = survey.tree.matching(r"\.(?:zip|tar|tgz|gz|7z|rar|bz2|xz)$")

    def provided(path: str) -> bool:
        stem = (name := _name(path)).partition(".")[0]
        return (
            any(pattern.fullmatch(name) or pattern.fullmatch(stem) for pattern in made)
            or name in fetching
            or any(stem in each or _name(each.partition(".")[0]) in path.split("/") for each in archives)
        )

    return provided


def absent_inputs(survey: Survey) -> Iterator[Hit]:
    paths = _Paths(survey)
    loaded = list(_loaded(survey, paths))
    loads = Counter(_name(path) for path, _ in loaded)
    # A name that stands elsewhere too may be written there, by a call that is not known.
    texts = (
        [text for module in survey.code for text, _, _ in module.strings if text.endswith((*loads,))] if loads else []
    )
    unique = {name for name in loads if sum(text.endswith(name) for text in texts) <= loads[name]}
    wanted = [(path, site) for path, site in loaded if _name(path) in unique and not survey.mentions(_name(path))]
    wanted += _passed(survey)
    if not wanted:
        return
    provided = _provided(survey, paths)
    absent: dict[Rule, dict[str, list[Site]]] = defaultdict(lambda: defaultdict(list))
    for path, site in wanted:
        if not provided(path):
            absent[_rule(path)][re.sub(f"{_ANY}+", "*", path)].append(site)
    for rule, files in absent.items():
        hosted = _is_hosted(survey, rule)
        names = sorted(files, key=lambda path: -max(survey.weight(site.path) * site.weight for site in files[path]))
        verb, them = ("is", "it") if len(names) == 1 else ("are", "them")
        message = (
            f"{listed(names, most=3)} {verb} loaded, but not in the repository, and nothing says where to get {them}."
        )
        message += " The README's downloads were not looked into." if hosted else ""
        yield rule.hit("", message, _FIX, [site for path in names for site in files[path]], 0.45 if hosted else 1)


def hollow_files(survey: Survey) -> Iterator[Hit]:
    """Files of binary formats that were committed empty, or as pointers that Git LFS will never replace."""
    tree = survey.tree
    has_lfs = any("filter=lfs" in tree.text(path) for path in tree.ending(".gitattributes"))
    for path in islice((path for path in tree.files if path.endswith(_BINARY)), MAX_SIZED):
        size = tree.size(path)
        is_pointer = size and size < 200 and not has_lfs and tree.text(path).startswith("version https://git-lfs")
        if (size == 0 or is_pointer) and survey.weight(path) > ASIDE:
            state = "is a Git LFS pointer, and no .gitattributes has it fetched" if is_pointer else "is empty"
            yield _rule(path).hit("hollow", f"{path} {state}.", _FIX, [Site(path, 1)])
