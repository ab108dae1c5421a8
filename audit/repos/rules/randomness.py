"""Results that differ from one run to the next."""

import ast
import re
from collections.abc import Iterator

from reproof.audit.repos.reading.modules import Module, dotted
from reproof.audit.repos.rules.hits import Hit, Rule, Site, in_code
from reproof.audit.repos.survey import UNREACHED, Survey
from reproof.core.text import listed

UNSEEDED = Rule("unseeded", "no-seed", 0.5, "Each run gives other numbers, so a difference cannot be told from chance.")
SET_ORDER = Rule(
    "set-order", "no-seed", 0.55, "A set of strings has another order in each process, whatever is seeded."
)

_DRAWS = {
    "PyTorch": r"torch\.(?:rand(?:n|int|perm)?(?:_like)?$|multinomial|bernoulli"
    r"|optim\.[A-Z]|utils\.data\.random_split)",
    "TensorFlow": r"tensorflow\..*(?:random[_.](?:normal|uniform|shuffle)|truncated_normal$|Optimizer$"
    r"|optimizers\.[A-Z])|keras\.optimizers\.[A-Z]",
    "NumPy": r"numpy\.random\.(?!seed|RandomState|default_rng|Generator|[gs]et_state|[A-Z])\w",
    "Python's random": r"random\.(?:random|randint|randrange|choices?|sample|shuffle|uniform|gauss)$",
}
_DRAW = re.compile("|".join(f"({pattern})" for pattern in _DRAWS.values()))
_SEEDS = {
    "PyTorch": r"manual_seed",
    "TensorFlow": r"(?:tensorflow|tf|keras)\..*seed",
    "NumPy": r"(?:numpy|np)\.random\.seed",
    "Python's random": r"^random\.seed",
}


_TEXT = re.compile(r"\bstr\b[),]|\.split\(|\.strip\(|readlines|read_csv|listdir|json\.load|words|vocab")
"""Signs that a module handles strings. A set of integers has one order."""


def _seeded(module: Module, own: set[str]) -> set[str]:
    names = {
        call.name for last, calls in module.calls.items() if re.search("(?i)seed|determinis", last) for call in calls
    }
    found = {library for library, pattern in _SEEDS.items() if any(re.search(pattern, name) for name in names)}
    # Another library's helper, such as seed_everything, seeds them all. So does its trainer.
    helpers = [
        name
        for name in names
        if name.rpartition(".")[2] not in {*own, "seed"} and not re.search("|".join(_SEEDS.values()), name)
    ]
    return (
        set(_SEEDS) if helpers or "transformers.Trainer" in module.uses or "sacred.Experiment" in module.uses else found
    )


def unseeded(survey: Survey) -> Iterator[Hit]:
    own = {name for module in survey.modules.values() for name in module.defined}
    seeded = {library for module in survey.modules.values() if (found := _seeded(module, own)) for library in found}
    if (
        any(re.search(r"(?im)^\s*\w*seed\w*:", survey.tree.text(path)) for path in survey.configuration[:200])
        and not seeded
    ):
        return
    drawn: dict[str, list[Site]] = {}
    for module in survey.code:
        # One stray generator in a file that the instructions never reach says little.
        if seeded and survey.weight(module.path) <= UNREACHED:
            continue
        for name, places in module.uses.items():
            if (found_draw := _DRAW.match(name)) and (
                library := list(_DRAWS)[(found_draw.lastindex or 1) - 1]
            ) not in seeded:
                lines = [
                    (line, within)
                    for line, within in places
                    if not survey.is_trial(module, within)
                    and not re.search("import |seed|generator", module.lines[line - 1])
                ]
                drawn.setdefault(library, []).extend(in_code(module.path, line, within) for line, within in lines)
    if libraries := [library for library in _DRAWS if drawn.get(library)]:
        message = f"Random numbers come from {listed(libraries)}, which nothing in the repository seeds."
        fix = "Seed every generator at the start of each entry point, from an option, and record the seed."
        yield UNSEEDED.hit("", message, fix, drawn[libraries[0]], 0.7 if seeded else 1)


def _is_set(module: Module, node: ast.expr, line: int, depth: int = 3) -> bool:
    if isinstance(node, ast.Call) and (name := dotted(node.func)) in ("set", "list"):
        numbers = re.search(r"range\(|int\(|tolist\(|numpy\(|\bids?\b|_ids?\b|idx|ind(?:ex|ices)", ast.unparse(node))
        return not numbers and (name == "set" or any(_is_set(module, each, line, depth) for each in node.args))
    name = dotted(node)
    earlier = [each.value for each in module.assignments.get(name, ()) if line - 30 < each.value.lineno <= line]
    if not earlier or not depth or f"{name}.sort(" in module.text:
        return isinstance(node, ast.SetComp)
    return _is_set(module, earlier[-1], earlier[-1].lineno - 1, depth - 1)


def set_order(survey: Survey) -> Iterator[Hit]:
    if any("PYTHONHASHSEED" in command.variables for command in survey.repository.commands):
        return
    for module in survey.code:
        for call in module.called("enumerate") if "set(" in module.text and _TEXT.search(module.text) else ():
            line = call.node.lineno
            around = " ".join(module.lines[max(line - 2, 0) : line + 1])
            if (
                call.node.args
                and re.search(r"\{.*:.* for |dict\(|\] = (?:i|idx|index)\b", around)
                and _is_set(module, call.node.args[0], line)
            ):
                message = "Indices are given out in the order of a set. If it holds strings, they differ between runs."
                yield SET_ORDER.hit(
                    "", message, "Enumerate sorted(...) of it.", [in_code(module.path, line, call.within)]
                )
