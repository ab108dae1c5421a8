"""Commands that the script's own parser would refuse."""

import difflib
import re
from collections.abc import Iterator
from functools import cache
from itertools import takewhile

from reproof.audit.repos.reading.commands import UNKNOWN, Command
from reproof.audit.repos.reading.modules import Module, Within
from reproof.audit.repos.reading.options import Option
from reproof.audit.repos.rules.hits import Hit, Rule, Site, in_code
from reproof.audit.repos.survey import ASIDE, Survey
from reproof.core.text import listed

_EXITS = "argparse exits with an error before any work is done."
UNKNOWN_OPTION = Rule("unknown-option", "readme-command-mismatch", 0.95, _EXITS)
WRONG_CHOICE = Rule("wrong-choice", "readme-command-mismatch", 0.95, _EXITS)
STRAY_WORD = Rule("stray-word", "readme-command-mismatch", 0.9, _EXITS)
REQUIRED_OPTION = Rule("required-option", "readme-command-mismatch", 0.85, _EXITS)

_OPEN_ENDED = re.compile(
    r"parse_known_args|parents=(?!True|False)|prefix_chars|HfArgumentParser|sys\.argv *[=.]|argparse_args"
)


def _is_whole(module: Module) -> bool:
    """It makes a parser and parses with it."""
    return "ArgumentParser" in module.calls and "parse_args" in module.calls


def _contributes(module: Module, main: Module) -> bool:
    """A module that a script imports may have a command line of its own, which is not the script's."""
    calls = module.called("add_argument", "parse_known_args")
    if module is main or all(call.within & Within.MAIN for call in calls):
        return module is main
    return not (_is_whole(main) and _is_whole(module)) or bool(re.search(r"def \w+\([^)]*pars", module.text))


def _parser(survey: Survey, path: str) -> list[Option]:
    """Every option that the script may have. There are none if code could add others."""
    main, modules = survey.modules[path], [survey.modules[each] for each in sorted(survey.closure([path]))]
    parsing = [module for module in modules if _contributes(module, main)]
    options = [option for module in parsing for option in survey.options(module.path)]
    makers = [call.name for module in parsing for call in module.called("ArgumentParser")]
    if not makers or set(makers) != {"argparse.ArgumentParser"} or not all(option.flags for option in options):
        return []
    if any(_OPEN_ENDED.search(module.text) for module in parsing):
        return []
    if any(option.takes_the_rest and not option.flags[0].startswith("-") for option in options):
        return []
    own = {name for module in modules for name in module.defined} | {"print", "vars"}
    for module in parsing:
        for name, calls in module.calls.items():
            takes_parser = any(
                re.search("pars|group", getattr(each, "id", "")) for call in calls for each in call.node.args
            )
            if name not in own and (takes_parser or re.search("argument_parser|get_parser", name)):
                return []
    return options if "parse_args" in main.calls or not (main.has_main and "sys.argv" in main.text) else []


def _stray(words: tuple[str, ...], by_flag: dict[str, list[Option]]) -> str | None:
    """The one word that no option takes, as in `--cuda True`. Several are more likely the start of a sentence."""
    if not all(flag.startswith("-") for flag in by_flag):
        return None
    left, stray = 0, []
    for word in words:
        flag, equals, _ = word.partition("=")
        counts = {option.takes for option in by_flag.get(flag, ())}
        if len(counts) == 1 and (count := counts.pop()) is not None:
            left = 0 if equals else count
        elif re.match(r"--?[A-Za-z]|$", word) or UNKNOWN.search(word):
            break
        elif left:
            left -= 1
        else:
            stray.append(word)
    return stray[0] if len(stray) == 1 and re.fullmatch(r"(?![A-Z_]+$)\w[\w./-]*", stray[0]) else None


def _check(survey: Survey, command: Command, path: str, options: list[Option]) -> Iterator[Hit]:
    site, words = Site(command.path, command.line), command.arguments
    by_flag: dict[str, list[Option]] = {"-h": [], "--help": []}
    for option in options:
        for flag in option.flags:
            by_flag.setdefault(flag, []).append(option)
    rest = {flag for option in options if option.takes_the_rest for flag in option.flags}
    words = tuple(takewhile(lambda word: word not in rest, words))
    unknown, given = [], rest.copy()
    for word, following in zip(words, (*words[1:], ""), strict=False):
        flag, equals, value = word.partition("=")
        if not re.fullmatch(r"--?[A-Za-z][\w-]*", flag):
            continue
        # argparse takes any unambiguous beginning of an option.
        meant = [flag] if flag in by_flag else [each for each in by_flag if each.startswith(flag) or each == flag[:2]]
        given |= set(meant)
        if not meant and flag.replace("--no-", "--") not in by_flag:
            unknown.append(flag)
        value, taking = value if equals else following, by_flag.get(flag)
        if taking and all(option.choices for option in taking) and re.fullmatch(r"[a-z][\w.-]*", value):
            choices = [str(choice) for option in taking for choice in option.choices]
            if (
                value not in map(str.lower, choices)
                and value not in choices
                and value != taking[0].name
                and not UNKNOWN.search(value)
            ):
                message = f"{command.path} passes {flag} {value}, but {path} takes only {listed(choices)}."
                sites = [site, in_code(taking[0].path, taking[0].line)]
                yield WRONG_CHOICE.hit(f"{path} {flag}", message, "Use one of those, or add it.", sites, at=site)
    if unknown:
        close = difflib.get_close_matches(unknown[0], by_flag, n=1)
        fix = f"Correct the command{f' (the nearest option is {close[0]})' if close else ''}, or add the option."
        yield UNKNOWN_OPTION.hit(
            path, f"{command.path} passes {listed(unknown)}, which {path} does not define.", fix, [site]
        )
    elif "add_subparsers" not in survey.modules[options[0].path].calls and (stray := _stray(words, by_flag)):
        message = f"{command.path} passes {stray}, which no option of {path} takes."
        yield STRAY_WORD.hit(path, message, "Remove it, or put its option before it.", [site])
    elif (
        words
        and len(survey.modules[path].called("ArgumentParser", "add_parser")) == 1
        and not {"-h", "--help"} & {*words}
    ):
        lacking = [
            each.flags[-1] for each in options if each.required and each.path == path and given.isdisjoint(each.flags)
        ]
        if lacking and not any(
            re.match(r"[$\[<]|\.\.\.", word) and not before.startswith("-")
            for before, word in zip(("", *words), words, strict=False)
        ):
            message = f"{command.path} leaves out {listed(lacking)}, which {path} requires."
            yield REQUIRED_OPTION.hit(path, message, "Add it to the command, or give it a default.", [site])


def arguments(survey: Survey) -> Iterator[Hit]:
    parser = cache(lambda path: _parser(survey, path))
    for command, path in survey.runs:
        if path in survey.modules and command.arguments and survey.weight(command.path) > ASIDE:
            # With several files of one name, which is meant depends on a folder that may not be stated.
            kin = survey.tree.ending(command.script.lstrip("./")) if command.script else []
            hits = [
                list(_check(survey, command, each, parser(each))) if parser(each) else []
                for each in (path, *kin[:8])
                if each in survey.modules
            ]
            if all(hits):
                yield from hits[0]
