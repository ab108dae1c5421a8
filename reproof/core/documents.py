"""Read a TOML, YAML or JSON file into a model. Each problem names the file, the field, the cause and the fix."""

import difflib
import os
import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from reproof.core.errors import InputError
from reproof.core.parsers import LANGUAGES, Number, parse
from reproof.core.specs import without_credentials

MAX_BYTES = 4 << 20
MAX_PROBLEMS = 20
M = TypeVar("M", bound=BaseModel)
Problem = tuple[str, str]
"""A field, and what is wrong with it and how to fix it."""


class Refusal(InputError):
    """Its text has a line for each of its `problems`."""

    problems: tuple[Problem, ...] = ()


class Written(float):
    """A number that remembers how its file wrote it, as `0.870` or `1e-6`."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number

    def __reduce__(self) -> tuple[Any, ...]:
        return Written, (self.text,)


def refuse(origin: object, problems: Iterable[Problem], most: int = MAX_PROBLEMS) -> None:
    tidied = tuple(dict.fromkeys((_tidy(field), _tidy(text)) for field, text in islice(problems, most)))
    if tidied:
        refusal = Refusal("\n".join(": ".join(filter(None, (_tidy(str(origin)), *each))) for each in tidied))
        refusal.problems = tidied
        raise refusal from None


def without_passwords(text: str) -> str:
    """A password may hold an unescaped slash, so more goes than a well-formed URL would need."""
    return re.sub(r"(?<=://)[^\s:@]{0,200}:\S{0,2000}@", "", without_credentials(text))


def _tidy(text: str) -> str:
    """The user's words may hold credentials or control characters, or run to any length."""
    text = without_passwords(text)
    text = text if len(text) <= 600 else f"{text[:300]} ... {text[-300:]}"
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def suggest(word: object, choices: Iterable[str]) -> str:
    choices = list(choices)
    close = difflib.get_close_matches(str(word).lower(), choices, n=1)
    return f"did you mean {close[0]!r}?" if close else f"use one of: {', '.join(choices)}"


def read_document(path: Path, number: Number = float) -> Any:
    if os.path.isdir(path):
        raise InputError(f"{path}: this is a folder; name the file in it")
    if path.suffix[1:].lower() not in LANGUAGES:
        raise InputError(f"{path}: the format is not known; name the file .toml, .yaml or .json")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: the file is larger than {MAX_BYTES >> 20} MiB; move bulk into data files")
        text = path.read_text(encoding="utf-8-sig")
        if "\0" in text:
            raise UnicodeError
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}; check the path") from None
    except UnicodeError:
        raise InputError(f"{path}: the text is not UTF-8; save it with that encoding") from None
    return parse_document(text, path.suffix[1:].lower(), path, number)


def language_of(path: Path) -> str:
    """Of a file that `read_document` reads: toml, yaml or json."""
    return path.suffix.lower().removeprefix(".").replace("yml", "yaml")


def unreadable(document: Path, error: OSError) -> InputError:
    """For a file that a contract or a plan names."""
    return InputError(f"{document}: {error.filename}: {error.strerror}; check the file and its permissions")


def parse_document(text: str, language: str, origin: object, number: Number = float) -> Any:
    """`language` is toml, yaml or json. `number` makes a float of its text."""
    try:
        return parse(text, language, number)
    except RecursionError:
        raise InputError(f"{origin}: the file is nested too deeply; flatten it") from None
    except ValueError as error:
        fix = "correct it"
        if pasted := re.search("[\u00a0\u200b\u2018\u2019\u201c\u201d]", text):
            line = text.count("\n", 0, pasted.start()) + 1
            fix += f". Line {line} has a {unicodedata.name(pasted[0]).lower()}, as text from a web page may"
        raise InputError(f"{origin}: not valid {language.upper()}: {_tidy(str(error))}; {fix}") from None


def without_schema(document: object) -> object:
    """Editors find a file's schema by this key."""
    return {k: v for k, v in document.items() if k != "$schema"} if isinstance(document, dict) else document


def validate(model: type[M], document: Any, origin: object, most: int = MAX_PROBLEMS) -> M:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        schema = _schema(model)
        # An unknown key is usually the reason for a missing one, so it comes first.
        details = sorted(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
        # Each member of a union complains of the same field, and the first is the usual one.
        problems: dict[str, str] = {}
        for detail in details[: 10 * most]:
            # Pydantic counts only the valid items of a list, and the others have problems of their own.
            if detail["type"] != "too_short" or len(detail["input"]) < detail["ctx"]["min_length"]:
                problems.setdefault(*_explain(detail, schema))
        refuse(origin, problems.items(), most)
        raise


@cache
def _schema(model: type[BaseModel]) -> dict[str, Any]:
    return model.model_json_schema()


def _explain(detail: ErrorDetails, root: dict[str, Any]) -> Problem:
    field, parent, schema = _follow(detail["loc"], root)
    context, given = detail.get("ctx", {}), detail["input"]
    about = " ".join(schema.get("description", "").split())
    match detail["type"]:
        case "extra_forbidden" if detail["loc"][-1] in root.get("properties", ()):
            return field, "unknown key here; move it to the top level, which in TOML is above the first [table]"
        case "extra_forbidden":
            return field, f"unknown key; {suggest(detail['loc'][-1], parent.get('properties', ()))}"
        case "missing":
            return field, f"missing; add it. {about}".rstrip()
        case "value_error":
            return field, str(context["error"])
        case "union_tag_invalid":
            tags = re.findall(r"'(\w+)'", context["expected_tags"])
            return f"{field}.type", f"{context['tag']!r} is not a type; {suggest(context['tag'], tags)}"
        case "union_tag_not_found":
            return f"{field}.type", f"missing; add it, as one of: {', '.join(schema['discriminator']['mapping'])}"
        case "model_type" | "dict_type" | "model_attributes_type":
            wanted = "should be a table of keys and values"
        case "tuple_type":
            wanted = "should be a list, in square brackets"
        case "string_type" | "invalid-json-value" if not isinstance(given, dict | list | None):
            return field, f"should be text, but is read as {given!r:.80}; put it in quotes"
        case kind if kind.startswith("date_"):
            wanted = "should be a day, written as 2024-12-31"
        case "recursion_loop":
            return field, "nested too deeply; flatten it"
        case _:
            wanted = re.sub(r"^(Input|String|Tuple|Dictionary) | after validation.*|, unable.*", "", detail["msg"])
    return (
        field,
        f"{wanted}, but is {'empty' if given is None else _tidy(repr(given))[:80]}; change it. {about}".rstrip(),
    )


def _follow(location: tuple[int | str, ...], root: dict[str, Any]) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """The field as the user wrote it, its parent's schema, and its own."""

    def resolve(schema: dict[str, Any]) -> dict[str, Any]:
        if "$ref" in schema:
            return {**root["$defs"][schema["$ref"].rpartition("/")[2]], **schema}
        options = [option for option in schema.get("anyOf", ()) if option.get("type") != "null"]
        return {**resolve(options[0]), **schema} if len(options) == 1 else schema

    field, parent, schema = "", root, root
    for step in location:
        if step in (tags := schema.get("discriminator", {}).get("mapping", {})):
            schema = resolve({"$ref": tags[step]})
            continue
        if step == "[key]" or not {"type", "oneOf"} & schema.keys():
            break  # Pydantic's own names for a key and for the members of a union.
        field += f"[{step}]" if isinstance(step, int) else f".{step}" if field else step
        others = schema.get("items") or schema.get("additionalProperties")
        inner = schema.get("properties", {}).get(step) or (others if isinstance(others, dict) else {})
        parent, schema = schema, resolve(inner)
    return field, parent, schema
