"""Data and weights that the code loads, and that nothing commits, makes or fetches."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator

from reproof.audit.repos.reading.modules import Call, Module, Within, dotted
from reproof.audit.repos.reading.options import literal
from reproof.audit.repos.rules.hits import Hit, Rule, Site, in_code
from reproof.audit.repos.survey import Survey
from reproof.core.text import listed

DATA = Rule("absent-data", "missing-data", 0.75, "The run stops when it opens the file.")
CHECKPOINT = Rule("absent-weights", "missing-checkpoint", 0.75, "Without the weights, the results need training anew.")

_READS: tuple[str, ...] = (
    "open",
    "load",
    "loadtxt",
    "genfromtxt",
    "loadmat",
    "File",
    "load_weights",
    "load_model",
    "load_file",
    "restore",
)
_READS += tuple(f"read_{kind}" for kind in ("csv", "table", "pickle", "json", "excel", "parquet", "hdf", "feather"))
_READS += ("load_word2vec_format", "load_from_checkpoint")
_WRITES: tuple[str, ...] = (
    "save",
    "savez",
    "savez_compressed",
    "savetxt",
    "savemat",
    "dump",
    "save_weights",
    "save_checkpoint",
    "urlretrieve",
)
_WRITES += tuple(f"to_{kind}" for kind in ("csv", "pickle", "json", "excel", "parquet", "hdf", "feather"))
_WEIGHTS = re.compile(
    r"\.(?:pth(?:\.tar)?|ckpt|safetensors|caffemodel|t7)$|(?:model|weight|check|net|best).*\.(?:pt|h5|bin|pkl|tar)$"
)
_FILE = re.compile(r"[\w.+-]+\.[a-zA-Z]\w{0,10}")
_ANY = "\0"
_HOSTED = r"https?://|download|request|available (?:at|from|on)"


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


def absent_inputs(survey: Survey) -> Iterator[Hit]:
    paths, tree = _Paths(survey), survey.tree
    read: dict[str, list[tuple[str, Site]]] = defaultdict(list)
    written: set[str] = set()
    for module in survey.code:
        for call in module.called(*_READS, *_WRITES):
            if _writes(call):
                written |= {paths.of(module, each).rpartition("/")[2] for each in call.node.args[:2]}
                continue
            path = paths.of(module, call.argument(0)).replace("\\", "/")
            name, line = path.rpartition("/")[2], call.node.lineno
            if survey.is_trial(module, call.within) or re.search(r"(?i)path|your|xxx|<", path):
                continue
            if (
                _FILE.fullmatch(name)
                and not path.startswith(("/", "~"))
                and ":" not in path
                and not call.within & Within.GUARD
            ):
                before = " ".join(module.lines[max(line - 12, 0) : line])
                if not re.search(r"exists|isfile|is_file|download", before) and not tree.ending(name):
                    read[name].append((path, in_code(module.path, line, call.within)))
    if not read:
        return
    made = [
        re.compile(".*".join(map(re.escape, name.split(_ANY)[:4])))
        for name in written
        if re.search(r"\w\w.*\.|\w{6}", name)
    ]
    fetching = " ".join(each.text for each in survey.repository.commands if not each.script or each.outputs)
    fetching += " ".join(text for module in survey.code for text, _, _ in module.strings if text.startswith("http"))
    archives = tree.matching(r"\.(?:zip|tar|tgz|gz|7z|rar|bz2|xz)$")
    absent: dict[Rule, dict[str, list[Site]]] = defaultdict(dict)
    for name, places in read.items():
        stem, path = name.partition(".")[0], places[0][0]
        if (
            any(pattern.fullmatch(name) or pattern.fullmatch(stem) for pattern in made)
            or name in fetching
            or survey.mentions(name)
        ):
            continue
        # A name that stands elsewhere too may be written there, by a call that is not known.
        if sum(text.endswith(name) for module in survey.code for text, _, _ in module.strings) > len(places):
            continue
        rule = CHECKPOINT if _WEIGHTS.search(path.lower()) else DATA
        if path.startswith(_ANY) or any(
            stem in each or each.partition(".")[0].rpartition("/")[2] in path.split("/") for each in archives
        ):
            continue
        absent[rule][path.replace(_ANY, "*")] = [site for _, site in places]
    for rule, files in absent.items():
        about = r"model|weight|checkpoint|ckpt" if rule is CHECKPOINT else r"data|corpus|embedding|feature"
        hosted = re.search(rf"(?:{about})[^\n]{{0,200}}(?:{_HOSTED})|download[^\n]{{0,200}}(?:{about})", survey.prose)
        names = sorted(files, key=lambda path: -max(survey.weight(site.path) * site.weight for site in files[path]))
        verb, them = ("is", "it") if len(names) == 1 else ("are", "them")
        message = f"{listed(names, most=3)} {verb} loaded, but not in the repository, and no document names {them}."
        message += " The README's downloads were not looked into." if hosted else ""
        fix = "Commit each file, or give its address and checksum, or the command that makes it."
        yield rule.hit("", message, fix, [site for path in names for site in files[path]], 0.45 if hosted else 1)
