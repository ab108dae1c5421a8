"""Draft contracts from recorded calls. The calls are the examples, and the domain is inferred around them."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
from pydantic import TypeAdapter

from reproof.core.locks import Lock
from reproof.search.contracts.drafts import toml_key, toml_value
from reproof.search.contracts.inputs import DType, Input, SharedLength
from reproof.search.domains.domain import Domain
from reproof.workflows.reviews.recordings import Call, Function, Recording
from reproof.workflows.reviews.values import ATOL, NUMERIC, Leaf, rtol_of

# Arbitrary: a search that takes seconds, and a file that can be read.
MOST_EXAMPLES, EVALUATIONS, SECONDS, CALL_SECONDS, REPEATS, REDUCTION = 8, 2000, 5, 2, 10, 200
SUFFIX = ".reproof.toml"
_INPUTS: TypeAdapter[dict[str, Input]] = TypeAdapter(dict[str, Input], config={"defer_build": True})

Arguments = dict[str, Leaf]


@dataclass(frozen=True)
class Draft:
    function: str
    place: Function
    inputs: dict[str, dict[str, Any]]
    lengths: dict[str, dict[str, int]]
    examples: list[dict[str, Any]]
    rtol: float

    @property
    def file(self) -> str:
        # The name comes from the code under test, and must not lead to another folder.
        return re.sub(r"[^\w-]", ".", self.function).encode()[-200:].decode(errors="ignore") + SUFFIX

    def text(self, locks: Mapping[str, Lock], built: bool) -> str:
        """A contract for the project's top folder."""
        target = self.function if built else f"{self.place.path}:{self.function.partition(':')[2]}"
        lines = [
            "# A draft. Its examples are calls that the tests made, and what is marked INFERRED is a guess from them.",
            "# To accept it, correct those lines and commit it in the project's top folder.",
            f"name = {toml_value(self.function[-200:])}",
            f"target = {toml_value(target)}",
            *(['project = "."'] if built else []),
        ]
        for side, lock in locks.items():
            lines += ["", f"[environments.{side}]", *_environment(lock)]
        for title, table in (("lengths", self.lengths), ("inputs", self.inputs)):
            lines += ["", f"[{title}]"] * bool(table)
            lines += [f"{toml_key(name)} = {toml_value(spec)}  # INFERRED" for name, spec in table.items()]
        for example in self.examples:
            lines += ["", "[[examples]]", *(f"{toml_key(n)} = {toml_value(value)}" for n, value in example.items())]
        lines += ["", "[outcome]", f"rtol = {self.rtol}  # INFERRED", f"atol = {ATOL}  # INFERRED"]
        lines += ["", "[budget]", f"evaluations = {EVALUATIONS}", f"seconds = {SECONDS}"]
        lines += [f"call_seconds = {CALL_SECONDS}", f"repeats = {REPEATS}", f"reduction = {REDUCTION}"]
        return "\n".join(lines) + "\n"


def _environment(lock: Lock) -> Iterator[str]:
    """Versions alone, since an address may be that of this machine's mirror."""
    yield f"python = {toml_value(lock.python.rpartition('.')[0])}"
    pins = [
        f"{each.name} @ {each.url}" if each.url and each.url.startswith("git+") else f"{each.name}=={each.version}"
        for each in lock.packages
        if each.version
    ]
    yield f"packages = {toml_value(pins)}"
    if conda := [f"{each.name}=={each.version}" for each in lock.conda if each.name != "python"]:
        yield f"conda = {toml_value(conda)}"


def _plain(call: Call) -> Arguments | None:
    """None if an argument is of a kind that a contract cannot declare."""
    arguments = {}
    for name, leaf in ((name, Leaf.of(leaf)) for name, leaf in call.arguments.items() if name not in call.defaults):
        is_text = leaf.form == "text" and not leaf.shape and not leaf.rest
        is_declared = leaf.dtype in (get_args(DType) if leaf.form == "array" else ("bool", "int64", "float64"))
        is_number = leaf.form in NUMERIC and is_declared and leaf.values and (leaf.is_whole or len(leaf.shape) == 1)
        if not name.isidentifier() or not (is_text or is_number) or "complex" in leaf.dtype:
            return None
        arguments[name] = leaf
    return arguments or None


def _family(arguments: Arguments) -> tuple[Any, ...]:
    """Calls of one family fit one contract."""
    return tuple(
        (name, each.dtype if each.form == "array" or each.dtype in ("str", "bool") else "", each.form, each.shape[1:])
        for name, each in arguments.items()
    )


def _range(values: Sequence[Any], dtype: str) -> dict[str, Any]:
    """From half to twice what was seen. The sign stays, and so does the unit interval, since those are mostly meant."""
    finite = [value for value in values if math.isfinite(value)] or [0]
    low, high = min(finite), max(finite)
    bounds = [low * 2 if low < 0 else low / 2, high / 2 if high < 0 else high * 2 or 1]
    if "int" in dtype:
        limits = np.iinfo(dtype)
        return {"min": max(math.ceil(bounds[0]), limits.min), "max": min(math.floor(bounds[1]), limits.max)}
    largest = 1.0 if low >= 0 and high <= 1 else float(np.finfo(dtype).max)
    odd = {"nan": any(value != value for value in values), "infinity": any(map(math.isinf, values))}
    # Rounding to a few digits moves a bound by far less than it was widened.
    low, high = (max(-largest, min(float(f"{bound:.3g}"), largest)) for bound in bounds)
    return {"min": low, "max": high} | {name: True for name, present in odd.items() if present}


def _input(leaves: Sequence[Leaf], length: str) -> dict[str, Any]:
    first, values = leaves[0], [value for leaf in leaves for value in leaf.values]
    if first.form == "text" or (first.dtype == "bool" and not first.shape):
        return {"type": "choice", "values": list(dict.fromkeys(values))}
    dtype = "float64" if len({leaf.dtype for leaf in leaves}) > 1 else first.dtype
    bounds = {} if dtype == "bool" else _range(values, dtype)
    if first.form == "array":
        return {"type": "array", "dtype": dtype, "shape": [length, *first.shape[1:]], **bounds}
    number = {"type": dtype.removesuffix("64"), **bounds}
    return {"type": "list", "of": number, "length": length} if first.shape else number


def _example(leaf: Leaf) -> Any:
    if len(leaf.shape) > 1:
        return np.array(leaf.values).reshape(leaf.shape).tolist()
    return list(leaf.values) if leaf.shape else leaf.values[0]


def _draft(name: str, place: Function, calls: Sequence[Arguments], rtol: float) -> Draft:
    """Raises ValueError if a contract cannot hold these."""
    examples = [{key: _example(leaf) for key, leaf in call.items()} for call in calls]
    # Sequences that were equally long in every call share their length.
    sizes = {key: tuple(len(each[key]) for each in examples) for key, leaf in calls[0].items() if leaf.shape}
    names = {seen: f"n{at or ''}" for at, seen in enumerate(dict.fromkeys(sizes.values()))}
    lengths = {length: {"min": min(seen), "max": max(seen)} for seen, length in names.items()}
    inputs = {key: _input([call[key] for call in calls], names.get(sizes.get(key, ()), "")) for key in calls[0]}
    domain = Domain(_INPUTS.validate_python(inputs), {key: SharedLength(**each) for key, each in lengths.items()})
    for example in examples:
        domain.row(example)
    return Draft(name, place, inputs, lengths, examples, rtol)


def drafts(old: Recording, unstable: Collection[str], first: Collection[str]) -> Iterator[Draft]:
    """For the functions in `first`, then for those that tests call themselves, the most often called first."""
    calls = defaultdict[str, list[Call]](list)
    for key, call in old.calls.items():
        place, results = old.functions.get(key.function), call.result.values()
        is_numeric = any(leaf[0] in NUMERIC for leaf in results) and all(leaf[0] != "other" for leaf in results)
        returned = all(not path.startswith("(") for path in call.result)
        if place and place.by_keyword and is_numeric and returned and key.function not in unstable:
            calls[key.function].append(call)
    for name in sorted(calls, key=lambda name: (name not in first, -sum(call.outermost for call in calls[name]), name)):
        families = defaultdict[tuple[Any, ...], dict[str, Arguments]](dict)
        for call in calls[name]:
            if arguments := _plain(call):
                families[_family(arguments)][repr(arguments)] = arguments
        rtol = rtol_of(*(leaf[1] for call in calls[name] for leaf in call.result.values()))
        for family in sorted(families.values(), key=len, reverse=True):
            try:
                yield _draft(name, old.functions[name], list(family.values())[:MOST_EXAMPLES], rtol)
                break
            except ValueError:
                continue
