"""Paths that exist only on the authors' machines."""

import re
from collections.abc import Iterator

from reproof.audit.repos.reading.modules import Within
from reproof.audit.repos.rules.hits import Hit, Rule, Site, in_code
from reproof.audit.repos.survey import ASIDE, Survey

IN_CODE = Rule(
    "absolute-path", "hard-coded-path", 0.9, "The path exists on no other machine, and no option changes it."
)
IN_SETTINGS = Rule("absolute-setting", "hard-coded-path", 0.65, "As it stands, the run fails on any other machine.")

_ROOTS = (
    r"home\w*|Users|users?\d*|mnt|media|scratch\w*|data\w{0,6}|datasets?\w*|checkpoints?|private|nfs\w*|gpfs\w*|lustre\w*|cluster"
    r"|work\w*|projects?\d*|storage\w*|raid\w*|ssd\w*|hdd\w*|disk\w*|Volumes|export|net|nas\w*|share\w*|vol|root|fsx|afs"
    r"|global|research|local\w*|srv|content/g?drive"
)
_PATH = re.compile(
    rf"(?:/(?:{_ROOTS})/[\w.-]|[C-Z]:(?:\\\\?|/)\w\w"
    r"|~/(?:(?i:desktop|documents|downloads|dropbox|repos?|code|git\w*|projects?|research|work\w*)/|\w[\w.-]*/[\w.-]+/\w)"
    r"|/(?!(?:usr|tmp|etc|dev|proc|sys|bin|sbin|lib\w*|var|opt|run|api|v\d|System|Library|Applications)/)(?:[\w.-]+/){3}\w)[^\s\"',;)]*"
)
_IN_TEXT = re.compile(rf"(?<![^\s\"'=:,\[(])(?<!:(?=/))(?:{_PATH.pattern})")
_PLACEHOLDER = re.compile(r"(?i)path[_/-]?to|/path/|your|xxx|/user_?name|/foo|/some|\.\.\.|<|Program|Windows")


def _in_modules(survey: Survey) -> Iterator[tuple[str, Site, bool]]:
    for module in survey.code:
        for text, line, within in module.strings:
            if not (text[:1] in "/~" or text[1:2] == ":") or not _PATH.match(text) or _PLACEHOLDER.search(text):
                continue
            if survey.is_trial(module, within) or (within & Within.GUARD and within & Within.BRANCH):
                continue
            # It must begin a string of its own, and not be appended to another.
            written = re.search(rf"""(\+=?\s*\\?\s*)?[rfbu]?["']{re.escape(text[:2])}""", module.lines[line - 1])
            if (
                written
                and not written[1]
                and not re.search(r"exists\(|isdir\(|with\(|replace\(|route\(|split\(|url", module.lines[line - 1])
            ):
                options = (each.call.node for each in survey.options(module.path))
                is_default = any(node.lineno <= line <= (node.end_lineno or 0) for node in options)
                yield text, in_code(module.path, line, within), is_default


def _in_texts(survey: Survey) -> Iterator[tuple[str, Site, bool]]:
    scripts = [path for path in survey.repository.scripts if not re.search(r"(?i)docker|\.ipynb$", path)]
    for path in (*scripts, *survey.configuration, *survey.repository.other_code):
        if survey.weight(path) > ASIDE and "docker" not in path.lower() and "docker " not in survey.tree.text(path):
            for number, line in enumerate(survey.tree.text(path).split("\n"), 1):
                found = ("/" in line or ":\\" in line) and _IN_TEXT.search(line.partition("#")[0][:2000])
                if found and not _PLACEHOLDER.search(found[0]) and not line.lstrip().startswith("%"):
                    yield found[0], Site(path, number), True
    for path, target in survey.tree.links.items():
        if target.startswith("/"):
            yield target, Site(path, 1), True


def absolute_paths(survey: Survey) -> Iterator[Hit]:
    for text, site, is_setting in (*_in_modules(survey), *_in_texts(survey)):
        rule = IN_SETTINGS if is_setting else IN_CODE
        fix = "Make it relative to the repository, or take it from an option or a variable that the README names."
        yield rule.hit("", f"{text[:120]} is a path on the authors' machine.", fix, [site])
