"""Find values in what a run wrote. The files are untrusted, and so are the patterns. Nothing is unpickled."""

import csv
import itertools
import json
import math
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from tokenize import TokenError
from typing import Any, NamedTuple, Protocol

import re2

from reproof.core.documents import Problem, suggest
from reproof.core.parsers import unique_keys
from reproof.papers.extracts import Extract, Format
from reproof.papers.fields import PLACEHOLDER, fill
from reproof.papers.streams import BLOCK, MAX_LINE, Guarded, Unmeasured, blocks, lines

MAX_VALUES = 1_000_000
MAX_PROGRAM = 2000
"""RE2's time for each byte grows, at worst, with the size of the compiled pattern."""
_HEAD_BYTES = 8 << 10
_NUMERIC = re.compile(r"\s*[-+]?\.?\d[-+\d.,eE]*[%\s]*")


class Found(NamedTuple):
    content: object
    """It need be a number only if it is used: a `nan` in the first epoch does not spoil the last."""
    place: str


class Cut(str):
    """A number of which a pattern took only a part."""


class Extractor(Protocol):
    @property
    def options(self) -> Mapping[str, bool]:
        """The keys of `extract` that it reads, and whether each is required."""

    def find(self, file: Guarded, extract: Extract) -> Iterator[Found]:
        """Every value, in the file's order. Raises Unmeasured if the file is not as `extract` expects."""


def _compiled(expression: str) -> Any:
    """RE2 does not backtrack, so no pattern takes exponential time."""
    options = re2.Options()
    options.never_nl, options.log_errors, options.max_mem = True, False, 2 << 20
    try:
        pattern = re2.compile(f"(?m){expression}".encode(), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace").replace("(?m)", "")
        raise ValueError(f"{cause}; write it in RE2's syntax, which has no lookaround or back-references") from None
    if pattern.programsize > MAX_PROGRAM:
        raise ValueError("the pattern is too large once its repeats are written out; use * or + in place of {n}")
    if pattern.groups != 1 and b"value" not in pattern.groupindex:
        raise ValueError(
            f"it has {pattern.groups} groups; put one (group) around the number, or name it (?P<value>...)"
        )
    return pattern


class Patterns:
    options: Mapping[str, bool] = {"expression": True}
    _BEFORE = re.compile(rb"(?:\d|\d\.|\d[eE][-+])\Z")
    _SIGN = re.compile(rb"(?:\A|[\s:=(\[])(?:-|\xe2\x88\x92)\Z")
    _AFTER = re.compile(rb"\.?\d|[eE][-+]?\d")
    _COMMA = re.compile(rb",\d")

    def find(self, file: Guarded, extract: Extract) -> Iterator[Found]:
        try:
            pattern = _compiled(extract.expression or "")
        except ValueError as error:
            raise Unmeasured("other", f"with its placeholders filled in, the pattern fails: {error}", "plan") from None
        group, line = pattern.groupindex.get(b"value", 1), 1
        for block in blocks(file):
            counted = 0
            for match in pattern.finditer(block):
                file.allowance.check()
                start, end = match.span(group)
                if start < end:
                    line += block.count(b"\n", counted, start)
                    counted = start
                    text = block[start:end].decode(errors="replace")
                    yield Found(Cut(text) if self._cut(block, match, start, end) else text, f"line {line}")
            line += block.count(b"\n", counted)

    def _cut(self, block: bytes, match: Any, start: int, end: int) -> bool:
        """`([0-9.]+)` reads -0.5 as 0.5, and 1.5e-05 as 1.5. What follows the group in the pattern is meant."""
        before = block[max(0, start - 4) : start]
        if block[start : start + 1].isdigit() and self._BEFORE.search(before):
            return True
        if self._SIGN.search(before):
            return True
        grouped = block[start:end].isdigit() and self._COMMA.match(block, end)
        return end == match.end() and bool(self._AFTER.match(block, end) or grouped)


def _parsed(text: str | bytes, line: int | None = None) -> Any:
    try:
        return json.loads(text, object_pairs_hook=unique_keys)
    except (ValueError, RecursionError) as error:
        # The parser counts lines within what it was given.
        cause = f"{error.msg}: column {error.colno}" if isinstance(error, json.JSONDecodeError) and line else error
        where = f"line {line}" if line else "it"
        raise Unmeasured("unreadable_output", f"{where} is not valid JSON: {cause}") from None


def _follow(item: Any, steps: list[str], place: str) -> Iterator[Found]:
    """Raises LookupError, with advice, where the path ends early."""
    if not steps:
        if isinstance(item, list):
            yield from (Found(each, f"{place}.{number}".lstrip(".")) for number, each in enumerate(item))
        else:
            yield Found(item, place.lstrip("."))
    elif steps[0] == "*" and isinstance(item, dict | list):
        for name, each in item.items() if isinstance(item, dict) else enumerate(item):
            yield from _follow(each, steps[1:], f"{place}.{name}")
    elif isinstance(item, dict):
        # A key may hold dots of its own, as "lr=0.1" does.
        for taken in range(len(steps), 0, -1):
            if (name := ".".join(steps[:taken])) in item:
                yield from _follow(item[name], steps[taken:], f"{place}.{name}")
                return
        raise _Absent(steps[0], item)
    elif isinstance(item, list) and re.fullmatch("-?[0-9]{1,18}", steps[0]) and -len(item) <= int(steps[0]) < len(item):
        yield from _follow(item[int(steps[0])], steps[1:], f"{place}.{steps[0]}")
    else:
        raise _Absent(steps[0], ())


class _Absent(LookupError):
    """A step of a path that is not there, and the keys that are."""


def _steps(extract: Extract) -> list[str]:
    return extract.key.split(".") if extract.key else []


def _choices(word: str, names: Iterable[str]) -> str:
    few = [name[:100] for name, _ in zip(names, range(200), strict=False)]
    return suggest(word, few)[:300] if few else "correct it"


class Json:
    options: Mapping[str, bool] = {"key": False}

    def find(self, file: Guarded, extract: Extract) -> Iterator[Found]:
        try:
            yield from _follow(_parsed(file.read()), _steps(extract), "")
        except _Absent as absent:
            raise Unmeasured("no_output", f"it has no key {absent.args[0]!r}; {_choices(*absent.args)}") from None


def _equal(found: object, wanted: str) -> bool:
    """As text, or as numbers, so that 0.10 finds 0.1."""
    if isinstance(found, dict | list):
        return False
    text = found.strip() if isinstance(found, str) else json.dumps(found)
    try:
        return text == wanted or float(text) == float(wanted)
    except ValueError:
        return False


class JsonLines:
    options: Mapping[str, bool] = {"key": False, "where": False}

    def find(self, file: Guarded, extract: Extract) -> Iterator[Found]:
        steps = _steps(extract)
        for number, line in enumerate(lines(file), 1):
            if line.isspace():
                continue
            row = _parsed(line.rstrip(), number)
            if all(isinstance(row, dict) and k in row and _equal(row[k], v) for k, v in extract.where.items()):
                try:
                    yield from [Found(each.content, f"line {number}") for each in _follow(row, steps, "")]
                except _Absent:
                    continue  # Logs mix lines of several kinds.


class Csv:
    options: Mapping[str, bool] = {"column": True, "where": False, "delimiter": False, "header": False}

    def find(self, file: Guarded, extract: Extract) -> Iterator[Found]:
        headings: list[str] | None = None
        for number, row in self._table(lines(file), extract):
            if headings is None:
                headings = [each.strip() for each in row] if extract.header else list(map(str, range(len(row))))
                # NumPy writes the headings as a comment.
                headings = headings[1:] if extract.delimiter == " " and headings[0] == "#" else headings
                column = self._column(headings, extract.column or "")
                filters = [(self._column(headings, name), wanted) for name, wanted in extract.where.items()]
                if extract.header:
                    continue
            if len(row) != len(headings):
                if row[0].startswith("# "):
                    continue
                cause = f"line {number} has {len(row)} fields, and the first row has {len(headings)}"
                raise Unmeasured("unreadable_output", cause)
            # Loggers leave a cell empty in the steps at which its metric was not computed.
            if row[column].strip() and all(_equal(row[at], wanted) for at, wanted in filters):
                yield Found(row[column], f"line {number}")

    def _table(self, text: Iterator[str], extract: Extract) -> Iterator[tuple[int, list[str]]]:
        """The rows from the headings on. Those are known by the column's name, which also shows the delimiter."""
        usual = extract.delimiter or ("\t" if (extract.file or "").lower().endswith(".tsv") else ",")
        head, size = [], 0
        while extract.header and size < _HEAD_BYTES and (line := next(text, None)):
            head.append(line)
            size += len(line)
        wanted, starts = _loosely(extract.column or ""), []
        for delimiter in dict.fromkeys(extract.delimiter or f"{usual},;\t"):
            with suppress(Unmeasured):
                for count, (number, row) in enumerate(self._rows(head, delimiter)):
                    # Further down, a row with a number in it is data that happens to hold the name.
                    if wanted in map(_loosely, row) and not (count and any(map(_NUMERIC.fullmatch, row))):
                        starts.append((number, delimiter))
                        break
        start, delimiter = min(starts, key=lambda each: each[0], default=(0, usual))
        return (each for each in self._rows(itertools.chain(head, text), delimiter) if each[0] >= start)

    def _rows(self, text: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
        held = 0

        def bounded() -> Iterator[str]:
            nonlocal held
            for line in text:
                if (held := held + len(line)) > MAX_LINE:
                    raise csv.Error(f"a row is longer than {MAX_LINE >> 20} MiB")
                yield line

        reader = csv.reader(bounded(), delimiter=delimiter, skipinitialspace=True)
        try:
            for row in reader:
                held = 0
                if any(each.strip() for each in row):
                    yield reader.line_num, row
        except csv.Error as error:
            raise Unmeasured("unreadable_output", f"line {reader.line_num} is not valid CSV: {error}") from None

    def _column(self, headings: list[str], name: str) -> int:
        found = [at for at, each in enumerate(headings) if each == name]
        found = found or [at for at, each in enumerate(headings) if _loosely(each) == _loosely(name)]
        if len(found) > 1:
            raise Unmeasured("unreadable_output", f"several columns are headed {name!r}")
        if not found:
            fix = _choices(name, filter(None, headings))
            if len(headings) == 1:
                fix = f"its first row is the one field {headings[0][:80]!r}, so check `delimiter`"
            raise Unmeasured("no_output", f"it has no column {name!r}; {fix}")
        return found[0]


def _loosely(heading: str) -> str:
    return heading.strip().removeprefix("# ").casefold()


class Npy:
    options: Mapping[str, bool] = {"index": False}

    def find(self, file: Guarded, extract: Extract) -> Iterator[Found]:
        import numpy as np

        shape, fortran, dtype = self._header(file)
        if len(extract.index) > len(shape):
            raise Unmeasured("no_output", f"the array's shape is {shape}, and `index` has more axes")
        axes = []
        for at, length in zip([*extract.index, *[None] * len(shape)], shape, strict=False):
            if at is not None and not -length <= at < length:
                raise Unmeasured("no_output", f"the array's shape is {shape}, so it has no position {at}")
            axes.append(range(length) if at is None else range(at % length, at % length + 1))
        if (size := math.prod(map(len, axes))) > MAX_VALUES:
            raise Unmeasured("unreadable_output", f"{size:,} values are selected; narrow `index`", "plan")
        if not size:
            return
        grid = np.ix_(*(np.arange(axis.start, axis.stop) for axis in axes))
        offsets = np.ravel(np.ravel_multi_index(grid, shape, order="F" if fortran else "C") if shape else 0)
        order = np.argsort(offsets)
        wanted, values, total = offsets[order], np.empty(size, dtype), math.prod(shape)
        # Read to the end, so that an array that was cut short is never taken for a whole one.
        for start in range(0, total, BLOCK):
            count = min(BLOCK, total - start)
            if len(data := file.read(count * dtype.itemsize)) < count * dtype.itemsize:
                raise Unmeasured("unreadable_output", f"it ends before its array of shape {shape} does")
            low, high = np.searchsorted(wanted, [start, start + count])
            values[order[low:high]] = np.frombuffer(data, dtype)[wanted[low:high] - start]
        for value, place in zip(values.astype(float).tolist(), itertools.product(*axes), strict=True):
            yield Found(value, str(list(place)))

    def _header(self, file: Any) -> tuple[tuple[int, ...], bool, Any]:
        from numpy.lib import format as npy

        try:
            read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            shape, fortran, dtype = read(file)
        except (ValueError, TypeError, LookupError, SyntaxError, TokenError, RecursionError, MemoryError) as error:
            raise Unmeasured("unreadable_output", f"it is not an npy array: {str(error)[:200]}") from None
        if dtype.kind not in "biuf":
            raise Unmeasured(
                "unreadable_output", f"the array holds {dtype}; only real numbers are read, never a pickle"
            )
        if len(shape) > 32 or not all(0 <= each < 1 << 48 for each in (*shape, math.prod(shape))):
            raise Unmeasured("unreadable_output", "no array has the shape that its header states")
        return shape, fortran, dtype


class Npz:
    options: Mapping[str, bool] = {"key": True, "index": False}

    def find(self, file: Guarded, extract: Extract) -> Iterator[Found]:
        try:
            with zipfile.ZipFile(file) as archive:
                names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
                if (key := extract.key or "") not in names:
                    raise Unmeasured("no_output", f"it has no array {key!r}; {_choices(key, names)}")
                # Python unpacks the other methods without a bound on memory, and NumPy writes neither.
                if archive.getinfo(f"{key}.npy").compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise zipfile.BadZipFile("it is compressed in another way than NumPy's")
                with archive.open(f"{key}.npy") as member:
                    for each in Npy().find(Guarded(member, file.allowance), extract):
                        yield Found(each.content, key + each.place)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError) as error:
            raise Unmeasured("unreadable_output", f"it is not an npz archive: {str(error)[:200]}") from None


EXTRACTORS: dict[Format, Extractor] = {
    "pattern": Patterns(), "json": Json(), "jsonl": JsonLines(), "csv": Csv(), "npy": Npy(), "npz": Npz(),
}  # fmt: skip


def extract_problems(extract: Extract) -> Iterator[Problem]:
    if (name := extract.extractor) is None:
        yield "format", f"the file's name does not tell; give a `pattern`, or one of: {', '.join(EXTRACTORS)}"
        return
    options = EXTRACTORS[name].options
    given = {*extract.model_dump(exclude_defaults=True), *(["expression"] if extract.expression else [])}
    written = {"expression": next((key for key in ("stdout", "stderr") if key in given), "pattern")}
    for key in sorted({key for each in EXTRACTORS.values() for key in each.options}):
        if key in given and key not in options:
            yield written.get(key, key), f"the format {name} has no use for it; remove it, or set `format`"
        elif key not in given and options.get(key):
            yield written.get(key, key), f"missing; the format {name} needs it"
    if len(_steps(extract)) > 64:
        yield "key", "the path has more than 64 steps; shorten it"
    try:
        if extract.expression:
            _compiled(extract.expression)
    except ValueError as error:
        yield written["expression"], str(error)


def filled(extract: Extract, values: Mapping[str, str]) -> Extract:
    """In a pattern, what is filled in stands for itself."""
    changes: dict[str, Any] = {"where": {name: fill(text, values) for name, text in extract.where.items()}}
    for key in ("file", "key", "column", "stdout", "stderr", "pattern"):
        if (text := getattr(extract, key)) and PLACEHOLDER.search(text):
            literal = key in ("stdout", "stderr", "pattern")
            changes[key] = fill(text, {name: re2.escape(each) for name, each in values.items()} if literal else values)
    return extract.model_copy(update=changes)
