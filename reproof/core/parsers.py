"""TOML, YAML and JSON as plain values of a bounded size."""

import json
import re
import tomllib
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

MAX_ITEMS = 1_000_000
MAX_DEPTH = 64

Number = Callable[[str], float]
"""Makes a float of its text."""


def parse(text: str, language: str, number: Number) -> Any:
    """Raises ValueError with the cause, or RecursionError if it is nested too deeply."""
    document = LANGUAGES[language](text, number)
    _check_size(document, _children)
    return document


def _check_size(root: Any, children: Callable[[Any], Iterable[Any]]) -> None:
    level, items = [root], 0
    for _ in range(MAX_DEPTH):
        level = list(islice((child for item in level for child in children(item)), MAX_ITEMS + 1))
        if (items := items + len(level)) > MAX_ITEMS:
            raise ValueError(f"it expands to more than {MAX_ITEMS:,} items")
        if not level:
            return
    raise RecursionError


def _children(item: Any) -> Iterable[Any]:
    """What an item holds. Raises ValueError for one that could not be printed."""
    if isinstance(item, int) and item.bit_length() > 4096:
        raise ValueError("an integer has more than 4,096 bits")
    if isinstance(item, str) and not item.isascii() and re.search("[\ud800-\udfff]", item):
        raise ValueError("an escape stands for half of a character")
    return [*item, *item.values()] if isinstance(item, dict) else item if isinstance(item, list | tuple | set) else ()


def _toml(text: str, number: Number) -> Any:
    return tomllib.loads(text, parse_float=number)


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """For JSON's `object_pairs_hook`, since by default the last of two values wins."""
    if len(table := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r:.100} appears twice")
    return table


def _json(text: str, number: Number) -> Any:
    return json.loads(text, object_pairs_hook=unique_keys, parse_float=number)


def _yaml(text: str, number: Number) -> Any:
    # YAML 1.2, in which 1e-6 is a number and `no` is text.
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    def children(node: Any) -> Iterable[Any]:
        inner = getattr(node, "value", node)
        return inner if isinstance(inner, list | tuple) else ()

    def real(constructor: Any, node: Any) -> Any:
        # Python cannot read YAML's own `.inf` and `.nan`.
        return constructor.construct_yaml_float(node) if "n" in node.value.lower() else number(node.value)

    def whole(constructor: Any, node: Any) -> Any:
        # 007 may be a name, or the start of a commit.
        return node.value if re.fullmatch("0[0-9]+", node.value) else constructor.construct_yaml_int(node)

    yaml = YAML(typ="safe", pure=True)
    if number is not float:
        # The table belongs to the class, which other readers share.
        own = {"tag:yaml.org,2002:float": real, "tag:yaml.org,2002:int": whole}
        yaml.constructor.yaml_constructors = {**yaml.constructor.yaml_constructors, **own}
    try:
        # Its warnings quote the file.
        with warnings.catch_warnings(action="ignore"):
            node = yaml.compose(text)
            # Aliases let a small file stand for an endless one, so the size is checked before anything is built.
            _check_size(node, children)
            return None if node is None else yaml.constructor.construct_document(node)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = str(getattr(error, "problem", None) or error).partition(" with value ")[0].partition("\n")[0]
        raise ValueError(cause + (f" (at line {mark.line + 1})" if mark else "")) from None
    except (TypeError, LookupError, AssertionError, OverflowError):
        raise ValueError("a key, a tag or a directive cannot be understood") from None


LANGUAGES = {"toml": _toml, "json": _json, "yaml": _yaml, "yml": _yaml}
