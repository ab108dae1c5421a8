"""A form: its fields, the request that they make, and each fault beside the field that caused it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel
from starlette.datastructures import ImmutableMultiDict, UploadFile

from reproof.cluster.faults import Fault, Invalid, within
from reproof.cluster.ledger import Conflict, OverBudget
from reproof.core.documents import validate
from reproof.core.errors import InputError

M = TypeVar("M", bound=BaseModel)
Widget = Literal[
    "text",
    "password",
    "secret",
    "hidden",
    "integer",
    "number",
    "code",
    "select",
    "several",
    "flag",
    "boolean",
    "list",
    "words",
    "pairs",
    "file",
    "files",
]


@dataclass(frozen=True)
class Field:
    name: str
    """Its place in the request, with dots."""
    label: str
    widget: Widget = "text"
    help: str = ""
    placeholder: str = ""
    default: str = ""
    required: bool = False
    choices: Mapping[str, str] = field(default_factory=dict)
    """The label of each value."""


def amount_fields(prefix: str = "", placeholder: str = "") -> tuple[Field, ...]:
    return (
        Field(f"{prefix}evaluations", "Evaluations", "integer", placeholder=placeholder),
        Field(f"{prefix}cpu_seconds", "CPU-seconds", "number", placeholder=placeholder),
        Field(f"{prefix}gpu_seconds", "GPU-seconds", "number", placeholder=placeholder),
    )


class Form:
    """`sent` is what a browser sent, and `preset` fills a new form. `id` tells apart the forms of one page."""

    def __init__(
        self,
        fields: Sequence[Field],
        sent: ImmutableMultiDict[str, Any] | None = None,
        preset: Mapping[str, object] | None = None,
        id: str = "field",
    ) -> None:
        self.fields, self.id, self._sent = fields, id, sent
        self.errors: defaultdict[str, list[str]] = defaultdict(list)
        """By field. Those under "" are about the whole form."""
        self.values = {each.name: each.default for each in fields}
        if sent is None:
            self.values |= {name: str(value) for name, value in (preset or {}).items() if value is not None}
        else:
            for name in self.values:
                texts = (each for each in sent.getlist(name) if isinstance(each, str))
                # A browser sends every line break as CRLF.
                self.values[name] = ",".join(texts).replace("\r\n", "\n")

    @classmethod
    def of(cls, fields: Sequence[Field], document: Mapping[str, Any]) -> Self:
        """A form that holds what the document has."""

        def text(field: Field) -> str:
            value: Any = document
            for part in field.name.split("."):
                value = value.get(part) if isinstance(value, Mapping) else None
            if isinstance(value, bool):
                return "on" * value if field.widget == "flag" else str(value).lower()
            return "" if value is None else f"{value:.15g}" if isinstance(value, float) else str(value)

        return cls(fields, None, {each.name: text(each) for each in fields})

    def __getitem__(self, name: str) -> Field:
        return {each.name: each for each in self.fields}[name]

    @property
    def status(self) -> int:
        return 422 if self.errors else 200

    def touches(self, fields: Iterable[Field]) -> bool:
        """Whether any of these is wrong, or was changed."""
        return any(
            each.name in self.errors or self.values[each.name] not in ("", self._at_first(each)) for each in fields
        )

    @staticmethod
    def _at_first(field: Field) -> str:
        return field.default or next(iter(field.choices), "")

    def uploads(self, name: str) -> list[UploadFile]:
        parts = self._sent.getlist(name) if self._sent else ()
        return [part for part in parts if isinstance(part, UploadFile) and part.filename]

    def value(self, name: str) -> Any:
        """None if it was left empty. Raises `Invalid`."""
        with within(name):
            return _parsed(self[name].widget, self.values[name]) if self.values[name].strip() else None

    def document(self, fields: Iterable[Field] | None = None, **document: Any) -> dict[str, Any]:
        """With these fields added to it. What is left empty is left out. Raises `Invalid`."""
        faults = []
        for each in self.fields if fields is None else fields:
            text = self.values[each.name]
            if text.strip():
                *outer, last = each.name.split(".")
                place = document
                for part in outer:
                    place = place.setdefault(part, {})
                try:
                    place[last] = _parsed(each.widget, text)
                except InputError as error:
                    faults.append(Fault(each.name, str(error)))
            elif each.required and not self.uploads(each.name):
                faults.append(Fault(each.name, "this is needed"))
        if faults:
            raise Invalid(faults)
        return document

    def model(self, model: type[M], **more: object) -> M:
        return self.validated(model, self.document(None, **more))

    @staticmethod
    def validated(model: type[M], document: object) -> M:
        with within(""):
            return validate(model, document, "")

    def refuse(self, name: str, message: str) -> None:
        self.errors[name].append(message)

    @contextmanager
    def checking(self, instead: Mapping[str, str] | None = None, otherwise: str = "") -> Iterator[None]:
        """What the block refuses is noted. `instead` names the field for other places, and `otherwise` for none."""
        try:
            yield
        except Invalid as invalid:
            places = {each.name: each.name for each in self.fields} | dict(instead or {})
            for fault in invalid.faults:
                fitting = [place for place in places if f"{fault.field}.".startswith(f"{place}.")]
                place = max(fitting, key=len, default="")
                detail = Fault(fault.field.removeprefix(place).lstrip("."), fault.message, fault.job)
                self.refuse(places.get(place, ""), str(detail))
        except (InputError, Conflict, OverBudget) as error:
            name, _, message = str(error).partition(": ")
            self.refuse(*((name, message) if name in self.values else (otherwise, str(error))))


def _parsed(widget: Widget, text: str) -> object:
    match widget:
        case "integer" | "number":
            try:
                return int(text) if widget == "integer" else float(text)
            except ValueError:
                raise InputError(f"write a {'whole ' * (widget == 'integer')}number, in digits") from None
        case "flag" | "boolean":
            return text != "false"
        case "words":
            return text.split()
        case "list" | "several":
            return [item for part in text.split(",") if (item := part.strip())]
        case "pairs":
            pairs = [part.partition("=") for part in re.split(r"[,\s]+(?=[\w.-]+=)", text.strip())]
            if not all(equals for _, equals, _ in pairs):
                raise InputError("write NAME=VALUE, with commas between several")
            return {name: value for name, _, value in pairs}
    return text if widget == "code" else text.strip()
