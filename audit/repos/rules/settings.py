"""Settings whose value in the code is not the one that its help, the README or the paper gives."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from reproof.audit.repos.reading.modules import Within
from reproof.audit.repos.reading.options import Option, literal
from reproof.audit.repos.rules.hits import Hit, Rule, Site, in_code
from reproof.audit.repos.survey import ASIDE, Survey
from reproof.core.text import listed

_OTHER = "A run with the defaults is not the run that is described."
DEFAULT = Rule("default-differs", "config-mismatch", 0.5, _OTHER)
DESCRIBED = Rule("setting-differs", "config-mismatch", 0.85, _OTHER)

_NUMBER = r"(?:(\d(?:\.\d+)?) ?[x*\u00d7\u00b7] ?)?10 ?(?:\^\{?-|\u2212) ?(\d)\}?"
_NUMBER += r"|(-?(?:\d{1,3}(?:,\d{3})+|\d*\.?\d+)(?: ?[eE] ?[-\u2212] ?\d{1,2}|[eE]\+?\d{1,2})?)"
_ALONE = r"(?![\w%/^*]|[.,-]\d| ?[*\u00d7%])"
_DEFAULT = re.compile(rf"(?i:defaults?)(?: value)?(?: is| to|:|=| =)? ?[(`]?(?:{_NUMBER}){_ALONE}")
# What prose calls a setting, and what code does.
_SETTINGS = {
    "learning rate": ("learning[ -]rate", r"(?:base_|init_|initial_)?(?:lr|learning_?rate)"),
    "batch size": ("(?:mini-?)?batch[ -]size", r"(?:train_)?(?:batch_?size|bs)"),
    "weight decay": ("weight[ -]decay", r"weight_?decay|wd"),
    "dropout": ("dropout(?: rate| probability| ratio)?", r"dropout(?:_rate|_prob|_p)?"),
    "momentum": ("momentum", "momentum"),
    "number of epochs": ("number of (?:training )?epochs", r"(?:n_?|num_|max_|num_train_)?epochs?"),
    "discount factor": ("discount(?: factor| rate)", r"gamma|discount"),
}
_BETWEEN = r"(?: (?:is|was|of|to|set|at|as|fixed|equal|initiali[sz]ed|initially|[^\W\d]\b)| ?[=:|(),$`*]){0,6} ?"


def _value(factor: str | None, power: str | None, plain: str | None) -> float:
    if plain:
        return float(re.sub("[ ,]", "", plain).replace("\u2212", "-"))
    return float(f"{factor or 1}e-{power}")


def number_of(value: object) -> float | None:
    try:
        return None if isinstance(value, bool) or not isinstance(value, int | float | str) else float(value)
    except (ValueError, OverflowError):
        return None


def setting_of(name: str) -> str | None:
    name = name.lower().lstrip("-").replace("-", "_").rpartition(".")[2]
    return next((setting for setting, (_, pattern) in _SETTINGS.items() if re.fullmatch(pattern, name)), None)


def defaults(survey: Survey) -> Iterator[Hit]:
    options: dict[str, list[Option]] = defaultdict(list)
    for option in survey.all_options:
        for flag in option.flags:
            options[flag].append(option)
    said: list[tuple[Option, float, Site | None]] = [
        (option, _value(*found.groups()), None)
        for option in survey.all_options
        if (found := _DEFAULT.search(option.help))
    ]
    for document in survey.repository.documents:
        for number, line in enumerate(document.text.split("\n"), 1) if "efault" in document.text else ():
            flags = set(re.findall(r"--[\w-]+", line)) if "efault" in line else set()
            if len(flags) == 1 and (found := _DEFAULT.search(line)) and (meant := options.get(flags.pop())):
                value = _value(*found.groups())
                # Of several options of one name, the text describes the one whose help it repeats, if any.
                repeated = [option for option in meant if len(option.help) > 12 and option.help.strip() in line]
                if not any(number_of(option.default) == value for option in repeated or meant):
                    option = max(repeated or meant, key=lambda each: survey.weight(each.path))
                    said.append((option, value, Site(document.path, number)))
    wrong: dict[str, dict[str, list[tuple[Option, float, Site | None]]]] = defaultdict(lambda: defaultdict(list))
    for option, value, site in said:
        if (actual := number_of(option.default)) is not None and option.flags and not math.isclose(actual, value):
            wrong[option.path][option.flags[-1]].append((option, value, site))
    for path, flags_wrong in wrong.items():
        ordered = sorted(
            flags_wrong, key=lambda flag: (not setting_of(flags_wrong[flag][0][0].name), -len(flags_wrong[flag]))
        )
        claims = flags_wrong[ordered[0]]
        option, sources = (
            claims[0][0],
            [f"{site.path if site else 'its help'} says {value:g}" for _, value, site in claims],
        )
        message = f"{ordered[0]} defaults to {option.default}, but {listed(sources, most=3)}."
        message += f" So it is with {listed(ordered[1:])}." if ordered[1:] else ""
        first = in_code(path, option.line)
        sites = [
            place
            for flag in ordered
            for o, _, site in flags_wrong[flag]
            for place in (in_code(path, o.line), site)
            if place
        ]
        fix = "Make the default the value that gave the published results, and correct the text."
        scale = (1.2 if setting_of(option.name) else 0.7) * (1.15 if any(site for _, _, site in claims) else 1)
        yield DEFAULT.hit(path, message, fix, sites, scale, first)


def _in_code(survey: Survey) -> dict[str, list[tuple[float, Site]]]:
    """Every value that an option, a constant, a configuration file or a command gives each setting."""
    given: list[tuple[str, object, Site]] = [(o.name, o.default, in_code(o.path, o.line)) for o in survey.all_options]
    for module in survey.code:
        for name, assignments in module.assignments.items():
            if re.search(r"(?i)lr|rate|batch|bs|decay|wd|drop|momentum|epoch|gamma|discount", name):
                given += [
                    (name, literal(each.value), Site(module.path, each.value.lineno, 0.8, True))
                    for each in assignments
                    if not each.within & Within.FUNCTION or "config" in module.path
                ]
    for path in survey.configuration:
        for number, line in enumerate(survey.tree.text(path).split("\n"), 1):
            if found := re.match(r"""\s*["']?([\w.]+)["']? ?[:=] *([\d.e-]+)""", line):
                given.append((found[1], found[2], Site(path, number, 0.9)))
    for command, _ in survey.runs:
        words = [part for word in command.arguments for part in word.split("=")]
        given += [(name, value, Site(command.path, command.line, 0.7)) for name, value in pairwise(words)]
    values = defaultdict(list)
    for name, value, site in given:
        if (number_given := number_of(value)) is not None and (setting := setting_of(name)):
            values[setting].append((number_given, site))
    return values


def described_in(text: str) -> Iterator[tuple[str, float, str]]:
    """Each setting, its value, and the words."""
    lower = text.lower()
    for setting, (words, _) in _SETTINGS.items():
        for found in re.finditer(rf"{words}{_BETWEEN}(?:{_NUMBER}){_ALONE}", lower):
            yield setting, _value(*found.groups()), found[0]
    for found in re.finditer(r"train\w* (?:[\w-]+ ){0,5}for (?:a maximum of |up to )?(\d{1,6}) epochs", lower):
        yield "number of epochs", float(found[1]), found[0]


def described(survey: Survey) -> Iterator[Hit]:
    sources: dict[str, list[tuple[str, str, Site | None]]] = defaultdict(list)
    for document in survey.repository.documents[:1]:
        if survey.weight(document.path) > ASIDE:
            lines = (each for each in document.prose if re.search(r"(?i)\bwe\b|paper", each[1]) and "--" not in each[1])
            sources["README"] = [(f"{document.path}:{n}", line, Site(document.path, n)) for n, line in lines]
    if survey.paper:
        sources["paper"] = [(f"page {n} of the paper", page, None) for n, page in enumerate(survey.paper.pages, 1)]
    values = None
    for source, passages in sources.items():
        claims = defaultdict(list)
        for where, text, site in passages:
            for setting, value, words in described_in(text):
                claims[setting].append((value, f'{where} says "{words}"', site))
        for setting, said in claims.items():
            values = _in_code(survey) if values is None else values
            actual = values.get(setting, [])
            if not actual or any(math.isclose(one, other) for one, _ in actual for other, _, _ in said):
                continue
            # A batch is often shared between devices, and the text gives its total.
            if setting == "batch size" and any(
                one and other / one in (2, 4, 8, 16, 32, 64) for one, _ in actual for other, _, _ in said
            ):
                continue
            value, first = max(actual, key=lambda each: survey.weight(each[1].path) * each[1].weight)
            message = (
                f"The {setting} is {value:g} here, but {said[0][1]}. No default, configuration or command has that."
            )
            sites = [*(site for _, site in actual), *(site for _, _, site in said if site)]
            fix = f"Set it to {said[0][0]:g}, or say in the README which value gave the published results."
            yield DESCRIBED.hit(f"{source}: {setting}", message, fix, sites, 1 if source == "paper" else 0.7, first)
