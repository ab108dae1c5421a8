"""The program inside an image: it calls the target on batches of inputs and reports bit-exact results.

This file runs under the image's own interpreter, so it uses the standard library alone and the syntax of Python 3.6.

The supervisor owns the channel (standard input and output) and never runs the user's code. It forks a caller before
anything is imported, watches it through counters in shared memory, and replaces it when an input crashes it, hangs it
or takes too much memory. On Linux a guard stands above the supervisor: if either is killed, the other ends every
process that the target started.

A frame is a JSON header and some buffers. The first frame in says what to load; each later one is a batch, which is
answered by parts in input order, the last of them marked.
"""

import importlib
import importlib.machinery
import importlib.util
import json
import marshal
import mmap
import os
import select
import signal
import struct
import sys
import time
from array import array
from itertools import accumulate, chain
from typing import IO, Any, Callable, Dict, Iterator, List, Optional, Sequence, Tuple, cast

Header = Dict[str, Any]

# These numbers are the channel's. reproof.core.results names them on the other side.
RETURNED, INVALID, RAISED, CRASHED, TIMED_OUT, OUT_OF_MEMORY, SKIPPED = range(7)
FLOAT64, FLOAT32, FLOAT16, COMPLEX, INT, EXACT, BOOL, TEXT, NONE = range(9)

MAX_RESULT_VALUES = 1 << 22
MAX_RESULT_DEPTH = 32
MAX_FRAME_BYTES = 1 << 30
# A crash loses the part in progress, and a part that finds the processor's caches cold costs a millisecond.
PART_SECONDS = 0.25
# How often the supervisor looks at a caller that is silent. Arbitrary.
WATCH_SECONDS = 0.05
PREFIX = struct.Struct("<4sIQ")
MAGIC = b"RPF1"
LINUX = sys.platform == "linux"
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
F_SETPIPE_SZ = 1031
# The caller's exit status when its pipes are gone. Arbitrary.
PIPES_CLOSED = 113


# Frames


def keep_freed_memory() -> None:
    """For a process that makes and drops the same large buffers for every batch.

    glibc gives such buffers back to the system, and each page then costs a fault when it is next used. It stops that
    for all sizes up to the largest that it has seen freed.
    """
    bytes(8 << 20)


def pack_frame(header: Header, buffers: Sequence[Any] = ()) -> bytes:
    sizes = [memoryview(buffer).nbytes for buffer in buffers]
    text = json.dumps([header, sizes]).encode("ascii")
    return b"".join([PREFIX.pack(MAGIC, len(text), sum(sizes)), text, *buffers])


def frame_size(prefix: bytes) -> int:
    """The size of the whole frame that starts with these bytes."""
    magic, text_size, body_size = PREFIX.unpack_from(prefix)
    if magic != MAGIC or text_size + body_size > MAX_FRAME_BYTES:
        raise ValueError("not a frame")
    return int(PREFIX.size + text_size + body_size)


def unpack_frame(frame: bytes) -> Tuple[Header, List[memoryview]]:
    start = PREFIX.size + PREFIX.unpack_from(frame)[1]
    try:
        header, sizes = json.loads(frame[PREFIX.size : start].decode("ascii"))
        edges, view = list(accumulate([start, *sizes])), memoryview(frame)
        if isinstance(header, dict) and edges[-1] == len(frame) and edges == sorted(edges):
            return header, [view[begin:end] for begin, end in zip(edges, edges[1:])]
    except (TypeError, OverflowError, RecursionError):
        pass
    raise ValueError("not a frame")


def read_frame(stream: IO[bytes]) -> bytes:
    prefix = stream.read(PREFIX.size)
    if len(prefix) < PREFIX.size:
        raise EOFError
    size = frame_size(prefix)
    frame = prefix + stream.read(size - PREFIX.size)
    if len(frame) < size:
        raise EOFError
    return frame


def write_frame(stream: IO[bytes], frame: bytes) -> None:
    stream.write(frame)
    stream.flush()


# Inputs


def split(items: Any, lengths: Any) -> List[Any]:
    ends = list(accumulate(lengths))
    return [items[begin:end] for begin, end in zip(chain([0], ends), ends)]


def decode(form: Header, buffers: Iterator[memoryview]) -> List[Any]:
    """One input's column as Python values."""
    kind = form["kind"]
    data: Any = next(buffers)
    if kind == "number":
        return cast(List[Any], data.cast(form["code"]).tolist())
    counts = data.cast("q").tolist()
    if kind == "choice":
        values = form["values"]
        if any(isinstance(value, (list, dict)) for value in values):
            return [json.loads(json.dumps(values[index])) for index in counts]
        return [values[index] for index in counts]
    if kind == "list":
        return split(decode(form["of"], buffers), counts)
    if kind == "text":
        return split(str(next(buffers), "utf-32-le", "surrogatepass"), counts)
    numpy = importlib.import_module("numpy")
    shapes = numpy.array(counts).reshape(-1, form["dimensions"])
    flat = numpy.frombuffer(next(buffers), form["dtype"])
    # A copy owns its memory, so its alignment does not depend on its place in the batch.
    if flat.size and (shapes == shapes[0]).all():
        return [piece.copy() for piece in flat.reshape(len(shapes), *shapes[0])]
    pieces = split(flat, shapes.prod(axis=1).tolist())
    return [piece.reshape(shape).copy() for piece, shape in zip(pieces, shapes.tolist())]


def decode_vector(form: Header, buffers: Iterator[memoryview]) -> Any:
    """One input's column for a vectorised target: an array with a row for each input, where that is possible."""
    numpy = importlib.import_module("numpy")
    if form["kind"] == "number":
        return numpy.frombuffer(next(buffers), form["code"]).copy()
    values = decode(form, buffers)
    return numpy.array(values) if form["stack"] else values


# Results


def unwrap(value: Any) -> Any:
    """Strip one layer of library types, leaving None, a number, text, a list, a dict or a numeric array.

    Libraries are recognised by what their objects can do, so that none of them has to be imported. Equal values come
    out alike, whichever type a version of a library wraps them in.
    """
    if value is None or type(value) in (float, int, bool, str, complex, list, dict):
        return value
    if type(value) is tuple:
        return list(value)
    library = str(type(value).__module__).partition(".")[0]
    if library == "numpy" and hasattr(value, "dtype"):
        return from_numpy(value)
    if library != "builtins":
        for convert in (from_table, from_tensor, from_time):
            converted = convert(value, library)
            if converted is not None:
                return converted
    return from_python(value, library)


def from_numpy(value: Any) -> Any:
    code, wide = value.dtype.kind, value.dtype.char in "gG"
    if hasattr(type(value), "mask"):
        return unwrap(value.tolist())
    if code in "biufc" and not wide:
        return value
    if hasattr(value, "__array_finalize__"):
        return list(value.__array__()) if value.ndim else unwrap(value[()])
    if wide:
        return [value.real, value.imag] if code == "c" else exactly(value)
    if code not in "mM":
        return unwrap(value.item())
    if str(value) == "NaT":
        return float("nan")
    # The same time must read the same whatever its unit.
    if code == "M":
        coarse = value.astype("M8[us]")
        exact = coarse.astype(value.dtype) == value and hasattr(coarse.item(), "isoformat")
        return coarse.item().isoformat() if exact else str(value)
    unit, step = importlib.import_module("numpy").datetime_data(value.dtype)
    seconds = {"Y": 31556952, "M": 2629746, "W": 604800, "D": 86400, "h": 3600, "m": 60}.get(unit, 1)
    per_second = {"ms": 10**3, "us": 10**6, "ns": 10**9, "ps": 10**12, "fs": 10**15, "as": 10**18}.get(unit, 1)
    return importlib.import_module("fractions").Fraction(int(value.astype("i8")) * step * seconds, per_second)


def from_table(value: Any, library: str) -> Any:
    """Data frames, series and their parts. None for anything else."""

    def column(items: Any) -> Any:
        if type(items.dtype).__module__.startswith("numpy") and items.dtype.kind in "biufc":
            return items.values
        # Versions of pandas differ in how they mark a missing value.
        return [float("nan") if item is None else item for item in items]

    if hasattr(type(value), "iloc"):
        if value.ndim == 1:
            return {"index": column(value.index), "values": column(value)}
        table: Dict[Any, Any] = {"(columns)": list(value.columns), "(index)": column(value.index)}
        for position, name in enumerate(value.columns):
            table[(name, position) if name in table else name] = column(value.iloc[:, position])
        return table
    if library == "polars" and hasattr(value, "get_columns"):
        return dict({series.name: series.to_list() for series in value.get_columns()}, **{"(columns)": value.columns})
    if library == "polars" and hasattr(value, "to_list"):
        return value.to_list()
    if library == "pandas" and hasattr(value, "dtype") and hasattr(value, "__len__"):
        return column(value)
    if library == "pandas" and hasattr(value, "closed_left"):
        ends = key_text(value.left) + ", " + key_text(value.right)
        return ("[" if value.closed_left else "(") + ends + ("]" if value.closed_right else ")")
    return float("nan") if type(value).__name__ in ("NAType", "NaTType") else None


def from_tensor(value: Any, library: str) -> Any:
    """Tensors and sparse matrices. None for anything else."""
    if hasattr(type(value), "toarray"):
        return unwrap(value.toarray())
    if not (hasattr(type(value), "detach") and hasattr(type(value), "cpu")):
        return None
    tensor = value.detach().cpu()
    for step in ("to_dense", "resolve_conj", "resolve_neg"):
        if hasattr(tensor, step) and (step != "to_dense" or not str(tensor.layout).endswith("strided")):
            tensor = getattr(tensor, step)()
    # NumPy lacks these types, and float32 holds them exactly.
    narrow = "bfloat16" in str(tensor.dtype) or "float8" in str(tensor.dtype)
    return unwrap((tensor.float() if narrow else tensor).numpy())


def from_time(value: Any, library: str) -> Any:
    """A duration as exact seconds, and a date or time as ISO 8601 text. None for anything else."""
    if hasattr(type(value), "to_timedelta64"):
        return unwrap(value.to_timedelta64())
    if hasattr(type(value), "total_seconds"):
        microseconds = (value.days * 86400 + value.seconds) * 10**6 + value.microseconds
        return importlib.import_module("fractions").Fraction(microseconds, 10**6)
    return value.isoformat() if hasattr(type(value), "isoformat") else None


def from_python(value: Any, library: str) -> Any:
    kind = type(value)
    if hasattr(kind, "__members__"):
        # Versions of Python differ in what they call a combination of flags.
        return value.name if value.name in kind.__members__ else unwrap(value.value)
    base: Any
    for base in (dict, list, float, int, complex, str):
        if isinstance(value, base):
            return base(value)
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=key_text)
    if isinstance(value, (bytes, bytearray)):
        return repr(bytes(value))
    if library in ("decimal", "fractions"):
        return exactly(value)
    if library == "mpmath" and hasattr(value, "_mpf_"):
        sign, mantissa, exponent, _ = value._mpf_
        # NaN and the infinities have no mantissa. Beyond this exponent, the fraction itself would be huge.
        if not mantissa or abs(exponent) > 1 << 16:
            return float(value)
        return (-1) ** sign * int(mantissa) * importlib.import_module("fractions").Fraction(2) ** int(exponent)
    named = library in ("numpy", "pandas") and ("dtype" in kind.__name__.lower() or kind.__name__ == "Period")
    if named or library in ("pathlib", "uuid"):
        return str(value)
    if hasattr(kind, "__array__"):
        return unwrap(importlib.import_module("numpy").asarray(value))
    if hasattr(kind, "__dataclass_fields__"):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    if hasattr(kind, "keys") and hasattr(kind, "values"):
        return dict(value)
    views = library in ("array", "collections") or kind.__name__.startswith(("dict_", "odict_"))
    if isinstance(value, (tuple, range)) or hasattr(kind, "__next__") or views:
        return list(value)
    raise TypeError(
        "a result of type " + kind.__name__ + " cannot be compared; return numbers, text, lists, dicts or arrays"
    )


def exactly(number: Any) -> Any:
    """A number that a float might round, as a fraction. NaN and the infinities become floats."""
    if hasattr(number, "denominator"):
        return number
    try:
        return importlib.import_module("fractions").Fraction(*number.as_integer_ratio())
    except OverflowError:
        return float(number)
    except ValueError:
        return float("nan")


def key_text(key: Any) -> str:
    """A dict's key as text that does not depend on how a library prints its types. Equal numbers read alike."""
    key = unwrap(key)
    key = key.tolist() if hasattr(key, "tolist") else key
    if isinstance(key, (list, dict)):
        return "(" + ", ".join(map(key_text, key.items() if isinstance(key, dict) else key)) + ")"
    return str(int(key) if isinstance(key, float) and key.is_integer() else key)


def rows_of(result: Any, count: int) -> Any:
    """What a vectorised function returned, as a list or an array with one result for each input."""
    table, result = hasattr(type(result), "iloc") or hasattr(type(result), "get_columns"), unwrap(result)
    if table:
        # A table's index would only say where an input stood in its batch.
        labels = ("(columns)", "(index)")
        result = {k: v for k, v in result.items() if k not in labels} if labels[0] in result else result["values"]
    if isinstance(result, dict):
        return [dict(zip(result, row)) for row in zip(*[rows_of(column, count) for column in result.values()])]
    if not (isinstance(result, list) or getattr(result, "shape", None)) or len(result) != count:
        raise TypeError("a vectorised function must return one result for each input")
    return result


FLOAT_KINDS = {8: FLOAT64, 4: FLOAT32, 2: FLOAT16}
# Immutable types, which can wait in a list and be packed together. NumPy's join them when they are first seen.
SCALAR_KINDS: Dict[type, int] = {float: FLOAT64, int: INT, bool: BOOL, str: TEXT}


class Part:
    """The results of consecutive inputs. Each is a layout (its shape and keys) and a run of typed 8-byte cells."""

    def __init__(self) -> None:
        self.waiting: List[Any] = []
        self.statuses = bytearray()
        self.layout_ids = array("q")
        self.layouts: Dict[Any, int] = {(): 0}
        self.kinds = bytearray()
        self.cells = bytearray()
        self.imaginary = bytearray()
        self.texts: Dict[str, int] = {}

    def add(self, value: Any, status: int = RETURNED) -> None:
        """Flatten a result at once, since the target may reuse what it returned."""
        if self.waiting:
            self.flush()
        marks = len(self.kinds), len(self.imaginary)
        try:
            layout = self.flatten(value)
            self.check_size(len(self.kinds) - marks[0])
        except BaseException:
            del self.kinds[marks[0] :], self.cells[8 * marks[0] :], self.imaginary[marks[1] :]
            raise
        self.statuses.append(status)
        self.layout_ids.append(self.layouts.setdefault(layout, len(self.layouts)))

    def add_rows(self, rows: Any) -> None:
        """Add one result for each row of a numeric array."""
        self.flush()
        self.check_size(rows[0].size)
        self.add_array(rows)
        self.mark(len(rows), rows.shape[1:])

    def flush(self) -> None:
        self.add_scalars(self.waiting)
        self.mark(len(self.waiting), ())
        del self.waiting[:]

    def mark(self, count: int, layout: Any) -> None:
        self.statuses.extend(bytes(count))
        self.layout_ids.extend(array("q", [self.layouts.setdefault(layout, len(self.layouts))]) * count)

    def frame(self, last: bool) -> bytes:
        self.flush()
        header = {"last": last, "layouts": [json.dumps(layout) for layout in self.layouts], "texts": list(self.texts)}
        layout_ids = self.layout_ids if len(self.layouts) > 1 else b""
        return pack_frame(header, [self.statuses, layout_ids, self.kinds, self.cells, self.imaginary])

    def check_size(self, count: int) -> None:
        if count > MAX_RESULT_VALUES:
            raise ValueError(f"a result may hold {MAX_RESULT_VALUES:,} values, and this one holds {count:,}")

    def flatten(self, value: Any, depth: int = 0) -> Any:
        """Append the value's cells and return its layout. A list of equal shapes has the layout of an array."""
        if type(value) in SCALAR_KINDS:
            self.add_scalar(value)
            return ()
        if depth > MAX_RESULT_DEPTH:
            raise ValueError(f"a result may be nested {MAX_RESULT_DEPTH} deep")
        value, depth = unwrap(value), depth + 1
        if isinstance(value, dict):
            items = sorted(((k if type(k) is str else key_text(k), v) for k, v in value.items()), key=lambda kv: kv[0])
            keys = tuple([key for key, _ in items])
            if len(set(keys)) < len(keys):
                raise ValueError("two keys of a dict read the same as text, as 1 and '1' do")
            return ("dict", keys, tuple([self.flatten(item, depth) for _, item in items]))
        if isinstance(value, list):
            if SCALAR_KINDS.keys() >= set(map(type, value)):
                self.add_scalars(value)
                return (len(value),)
            children = [self.flatten(item, depth) for item in value]
            if len(set(children)) == 1 and all(isinstance(size, int) for size in children[0]):
                return (len(children), *children[0])
            return ("list", (), tuple(children))
        if hasattr(value, "dtype"):
            self.check_size(value.size or max(accumulate(value.shape, lambda rows, size: rows * size)))
            self.add_array(value)
            if not hasattr(value, "__len__") and value.dtype.kind != "c":
                SCALAR_KINDS[type(value)] = {"f": FLOAT_KINDS.get(value.itemsize, 0), "b": BOOL}.get(
                    value.dtype.kind, INT
                )
            return value.shape
        self.add_scalar(value)
        return ()

    def add_array(self, values: Any) -> None:
        code = values.dtype.kind
        if code == "u" and values.size and int(values.max()) >= 1 << 63:
            self.add_scalars(values.__array__().ravel().tolist())
            return
        if code == "c":
            self.imaginary += values.imag.astype("f8").tobytes()
            values = values.real
        kind = {"c": COMPLEX, "b": BOOL, "f": FLOAT_KINDS.get(values.itemsize, 0)}.get(code, INT)
        self.kinds += bytes([kind]) * values.size
        self.cells += values.astype("f8" if kind <= COMPLEX else "i8", copy=False).tobytes()

    def add_scalars(self, values: List[Any]) -> None:
        kinds = {SCALAR_KINDS[kind] for kind in set(map(type, values))}
        if len(kinds) == 1:
            kind = kinds.pop()
            try:
                if kind == TEXT:
                    cells: Any = array("q", [self.texts.setdefault(text, len(self.texts)) for text in values])
                else:
                    cells = array("d", values) if kind < COMPLEX else array("q", list(map(int, values)))
            except OverflowError:
                pass
            else:
                self.kinds += bytes([kind]) * len(values)
                self.cells += cells
                return
        for value in values:
            self.add_scalar(value)

    def add_scalar(self, value: Any) -> None:
        kind = SCALAR_KINDS.get(type(value), EXACT)
        if value is None:
            kind, value = NONE, 0
        elif isinstance(value, complex):
            self.imaginary += struct.pack("d", value.imag)
            kind, value = COMPLEX, value.real
        elif kind == EXACT or (kind == INT and not -(1 << 63) <= int(value) < 1 << 63):
            # Hexadecimal, because Python limits the length of decimal integers.
            kind, value = EXACT, f"{int(value.numerator):x}/{int(value.denominator):x}"
        if kind in (TEXT, EXACT):
            value = self.texts.setdefault(value, len(self.texts))
        self.cells += struct.pack("d", value) if kind <= COMPLEX else struct.pack("q", int(value))
        self.kinds.append(kind)


def failure_frame(count: int, status: int, message: str, last: bool) -> bytes:
    part = Part()
    for _ in range(count):
        part.add(message, status)
    return part.frame(last)


# The caller


class Caller:
    """Loads the user's functions and calls them."""

    def __init__(self, program: Header, progress: Any) -> None:
        self.program = program
        self.progress = progress
        self.root = os.path.join(os.getcwd(), "")
        self.folders = [(self.root, ""), (os.path.expanduser("~"), "~"), (sys.prefix, "<image>")]
        self.folders.append((sys.base_prefix, "<python>"))
        self.names = list(program["inputs"])
        self.modules: Dict[str, Any] = {}
        self.part_size = 1
        # The time limit of a call, however it is shortened, must leave room for a vectorised call on a whole part.
        self.part_seconds = WATCH_SECONDS if program["vectorised"] else PART_SECONDS
        self.pid = os.getpid()

    def load(self) -> None:
        folders = [os.path.join(self.root, folder) for folder in self.program["path"]]
        sys.path[:] = sys.path[1:] + folders if self.program["installed_first"] else folders + sys.path[1:]
        os.makedirs(self.program["folder"], exist_ok=True)
        os.chdir(self.program["folder"])
        wrapper = self.program["wrapper"]
        wrap = wrapper and self.find(wrapper)(self.root, unwrap, **self.program["wrapper_settings"])
        target = self.find(self.program["target"])
        extras: Any = {}
        if self.program["setup"]:
            paths = {name: os.path.join(self.root, path) for name, path in self.program["data"].items()}
            setup = self.find(self.program["setup"])
            extras = setup(**accepted(setup, paths))
            if extras is not None and not isinstance(extras, dict):
                raise TypeError("setup must return None, or a dict of further keyword arguments for the target")
        self.target = wrap(self.bind(target, extras)) if wrap else self.bind(target, extras)
        self.valid = self.bind(self.find(self.program["valid"]), extras) if self.program["valid"] else None
        if self.program["vectorised"] or '"kind": "array"' in json.dumps(self.program["inputs"]):
            try:
                importlib.import_module("numpy")
            except ImportError:
                raise ImportError("array inputs and vectorised targets need NumPy; add it to `packages`") from None

    def find(self, reference: Header) -> Any:
        file, name = reference["file"], reference["module"]
        if file is None:
            found: Any = importlib.import_module(name)
        elif file in self.modules:
            found = self.modules[file]
        else:
            path = os.path.join(self.root, file)
            found = sys.modules.get(name)
            if getattr(found, "__file__", None) != path:
                spec: Any = importlib.util.spec_from_file_location(name, path)
                found = importlib.util.module_from_spec(spec)
                sys.modules.setdefault(name, found)
                spec.loader.exec_module(found)
            self.modules[file] = found
        for attribute in reference["function"].split("."):
            found = getattr(found, attribute)
        return found

    def bind(self, function: Any, extras: Optional[Header]) -> Any:
        """The function, taking the inputs by position: that is the same call, and much cheaper than keywords."""
        names = self.names
        extras = accepted(function, extras) if extras else {}
        if not extras and type(function) is type(accepted):
            code = function.__code__
            if list(code.co_varnames[: code.co_argcount][: len(names)]) == names:
                return function
        return lambda *values: function(**dict(zip(names, values)), **extras)

    def describe(self, error: BaseException) -> str:
        if os.getpid() != self.pid:
            # A process that the target forked is ending, as it would in a script.
            code = error.code or 0 if isinstance(error, SystemExit) else 1
            os._exit(code if isinstance(code, int) else 1)
        where, trace = "", error.__traceback__
        while trace is not None:
            file = trace.tb_frame.f_code.co_filename
            if file.startswith(self.root) and file != self.describe.__code__.co_filename:
                where = f" ({os.path.relpath(file, self.root)}:{trace.tb_lineno})"
            trace = trace.tb_next
        try:
            message = str(error)
        except BaseException:
            message = ""
        # Messages go into bundles, which name no folder of this machine.
        for folder, name in self.folders:
            message = message.replace(folder, name)
        return type(error).__name__ + (": " + message[:1000] if message else ":") + where

    def answer(self, batch: bytes, start: int, stop: int, final: bool, singly: bool, seconds: float) -> Iterator[bytes]:
        """With `singly`, each input is a part of its own. A part is cut short to end when the `seconds` are up."""
        vectorised, deadline = self.program["vectorised"], time.monotonic() + seconds
        buffers = unpack_frame(batch)[1]

        def columns() -> List[Any]:
            rest = iter(buffers)
            return [(decode_vector if vectorised else decode)(form, rest) for form in self.program["inputs"].values()]

        # `valid` gets its own copy, so that what it does to its arguments cannot reach the target.
        arguments, checked = columns(), columns() if self.valid else []
        while start < stop:
            began, part = time.monotonic(), Part()
            size = int(self.part_size * min(1.0, (deadline - began) / self.part_seconds)) + 1
            end = min(stop, start + (1 if singly else max(1, min(size, self.part_size))))
            self.progress[1] += 1
            if vectorised:
                self.progress[0] = end - 1
                self.call_vector(part, start, end, arguments, checked)
            else:
                self.call_each(part, start, end, arguments, checked)
            if os.getpid() != self.pid:
                os._exit(0)
            self.progress[1] += 1
            if reopen_streams() and end - start > 1:
                # The inputs after the one that closed them may have failed for it.
                singly, arguments, checked = True, columns(), columns() if self.valid else []
                continue
            rate = (end - start) / max(time.monotonic() - began, 1e-6)
            self.part_size = max(1, min(int(rate * self.part_seconds), max(self.part_size, 16 * (end - start))))
            start = end
            yield part.frame(final and start == stop)

    def call_each(self, part: Part, start: int, end: int, arguments: List[Any], checked: List[Any]) -> None:
        target, valid, progress, wait, scalars = (
            self.target,
            self.valid,
            self.progress,
            part.waiting.append,
            SCALAR_KINDS,
        )
        checks = zip(*[column[start:end] for column in checked])
        for progress[0], values in enumerate(zip(*[column[start:end] for column in arguments]), start):
            if valid is not None:
                try:
                    if not valid(*next(checks)):
                        part.add("", INVALID)
                        continue
                except BaseException as error:
                    part.add(self.describe(error), INVALID)
                    continue
            try:
                result = target(*values)
                if type(result) in scalars:
                    wait(result)
                else:
                    part.add(result)
            except BaseException as error:
                part.add(self.describe(error), RAISED)

    def call_vector(self, part: Part, start: int, end: int, arguments: List[Any], checked: List[Any]) -> None:
        numpy, copy = importlib.import_module("numpy"), importlib.import_module("copy")
        self.progress[1] += 2

        def call(function: Any, columns: List[Any], rows: Any) -> Any:
            # Copies, since a call that fails is made again on each half of its rows.
            picked = [c[rows] if hasattr(c, "dtype") else copy.deepcopy([c[row] for row in rows]) for c in columns]
            return rows_of(function(*picked), len(rows))

        rows, status = numpy.arange(start, end), INVALID
        try:
            keep = numpy.array(call(self.valid, checked, rows), bool) if self.valid else numpy.ones(len(rows), bool)
            status = RAISED
            results = call(self.target, arguments, rows[keep] if self.valid else rows) if keep.any() else []
            if keep.all() and not isinstance(results, list):
                part.add_rows(results)
                return
        except BaseException as error:
            message = self.describe(error)
            if end - start == 1:
                part.add(message, status)
            else:
                self.call_vector(part, start, (start + end) // 2, arguments, checked)
                self.call_vector(part, (start + end) // 2, end, arguments, checked)
            return
        remaining = iter(results)
        for kept in keep.tolist():
            try:
                part.add(next(remaining) if kept else "", RETURNED if kept else INVALID)
            except BaseException as error:
                part.add(self.describe(error), RAISED)


def reopen_streams() -> bool:
    """Give back any standard stream that the target has closed, and say whether there was one."""
    closed = False
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        try:
            os.fstat(number)
        except OSError:
            closed = True
            os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)  # It gets the lowest free number.
        if getattr(getattr(sys, name), "closed", False):
            closed = True
            setattr(sys, name, os.fdopen(number, "w" if number else "r", encoding="utf-8", closefd=False))
    return closed


def accepted(function: Callable[..., Any], offered: Header) -> Header:
    """Those of the offered keyword arguments that the function takes."""
    parameters = importlib.import_module("inspect").signature(function).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return offered
    return {name: value for name, value in offered.items() if name in parameters}


def numeric_libraries() -> List[str]:
    """The BLAS, LAPACK and OpenMP libraries that are loaded in this process."""
    if not LINUX:
        return []
    with open("/proc/self/maps", errors="replace") as maps:
        names = {line.rstrip().rpartition("/")[2] for line in maps if "/lib" in line}
    return sorted(n for n in names if n.startswith("lib") and any(w in n for w in ("blas", "lapack", "mkl", "omp")))


def pass_over_damaged_bytecode() -> None:
    """Python leaves half of a .pyc on a full disk. The import would then fail on one side, and pass for a break."""
    loader: Any = importlib.machinery.SourceFileLoader
    usual = loader.get_code

    def get_code(self: Any, name: str) -> Any:
        try:
            return usual(self, name)
        except (EOFError, ValueError, TypeError, SystemError):
            path = self.get_filename(name)
            return self.source_to_code(self.get_data(path), path)

    loader.get_code = get_code


def serve(program: Header, progress: Any, requests: IO[bytes], answers: IO[bytes]) -> None:
    """The caller's whole life."""
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    pass_over_damaged_bytecode()
    caller = Caller(program, progress)
    try:
        caller.load()
    except BaseException as error:
        write_frame(answers, pack_frame({"error": caller.describe(error)}))
        return
    os.dup2(nothing, 2)
    write_frame(answers, pack_frame({"error": None, "libraries": numeric_libraries()}))
    while True:
        order, (batch,) = unpack_frame(read_frame(requests))
        for frame in caller.answer(bytes(batch), **order):
            write_frame(answers, frame)


# The supervisor


def prctl(option: int, value: int) -> None:
    if LINUX:
        importlib.import_module("ctypes").CDLL(None).prctl(option, value, 0, 0, 0)


def widen(pipe: int) -> None:
    """Let a large batch through in few steps, if the user's share of the kernel's memory allows."""
    if LINUX:
        try:  # noqa: SIM105
            importlib.import_module("fcntl").fcntl(pipe, F_SETPIPE_SZ, 1 << 19)
        except OSError:
            pass


def reap() -> Dict[int, int]:
    """The wait status of each child that has ended. The key 0 is there if any child is still running."""
    ended: Dict[int, int] = {}
    try:
        while 0 not in ended:
            pid, ended[pid] = os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        pass
    return ended


def kill_orphans() -> None:
    """Kill all that descends from this process. As each child dies, this process adopts that child's own."""
    while LINUX and 0 in reap():
        for pid in filter(str.isdigit, os.listdir("/proc")):
            try:
                with open(f"/proc/{pid}/stat", "rb") as stat:
                    if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                        os.kill(int(pid), signal.SIGKILL)
            except (OSError, IndexError):
                pass
        time.sleep(0.001)


class Lost(Exception):
    """The caller is gone."""

    def __init__(self, status: int, message: str, in_call: bool) -> None:
        self.status, self.message = status, message
        self.in_call = in_call
        """Whether the call that was in progress is to blame."""


class Supervisor:
    def __init__(self, program: Header) -> None:
        self.program = program
        # The last input that the caller has begun, and a count that is odd while it is calling the target.
        self.progress: Any = memoryview(mmap.mmap(-1, 16)).cast("q")
        self.pid = 0
        self.ended: Optional[int] = None
        self.checked = 0.0
        self.hung, self.slowest = False, 0.0
        self.received, self.unsent = bytearray(), memoryview(b"")
        self.loaded: Header = {"error": None}

    def start(self) -> None:
        (request_out, request_in), (answer_out, answer_in) = os.pipe(), os.pipe()
        if self.program["vectorised"]:
            widen(request_in)
            widen(answer_in)
        self.progress[1], self.ended = 0, None
        self.pid = os.fork()
        if self.pid == 0:
            try:
                os.setpgid(0, 0)
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
                prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
                os.close(request_in)
                os.close(answer_out)
                serve(self.program, self.progress, os.fdopen(request_out, "rb"), os.fdopen(answer_in, "wb"))
            except (OSError, EOFError):
                os._exit(PIPES_CLOSED)
            finally:
                os._exit(1)
        os.close(request_out)
        os.close(answer_in)
        os.set_blocking(request_in, False)
        self.requests, self.answers = request_in, answer_out
        self.received, self.unsent = bytearray(), memoryview(b"")
        try:
            self.loaded = unpack_frame(self.receive(lambda: self.program["load_seconds"], float("inf")))[0]
        except Lost as lost:
            self.loaded = {"error": lost.message}
        if self.loaded["error"]:
            self.stop()

    def stop(self) -> None:
        """Kill the caller and whatever it started."""
        pid, self.pid = self.pid, 0
        if not pid:
            return
        for kill in (os.killpg, os.kill) if self.ended is None else (os.killpg,):
            try:  # noqa: SIM105
                kill(pid, signal.SIGKILL)
            except OSError:
                pass
        if self.ended is None:
            os.waitpid(pid, 0)
        kill_orphans()
        os.close(self.requests)
        os.close(self.answers)

    def lose(self, status: int, message: str, at_once: bool = True) -> Lost:
        """`at_once` says that such a loss shows during the call that causes it."""
        self.stop()
        return Lost(status, message, at_once and self.progress[1] % 2 == 1)

    def receive(self, limit: Callable[[], float], deadline: float) -> bytes:
        """Send what is unsent, and return the caller's next frame. While waiting for it, enforce the limits."""
        call, began = self.progress.tolist(), time.monotonic()
        watched, pause = [0, self.answers], min(WATCH_SECONDS, limit() / 4)
        while True:
            if len(self.received) >= PREFIX.size:
                try:
                    size = frame_size(bytes(self.received[: PREFIX.size]))
                except ValueError:
                    raise self.lose(CRASHED, "wrote to a file descriptor that it does not own", False) from None
                if len(self.received) >= size:
                    frame, self.received = self.received, self.received[size:]
                    del frame[size:]
                    return cast(bytes, frame)
            ready, writable, _ = select.select(watched, [self.requests] if self.unsent else [], [], pause)
            if 0 in ready:
                raise EOFError  # Nothing is sent during a batch, so the other end has gone.
            if writable:
                self.send(self.unsent)
            if ready:
                data = os.read(self.answers, 1 << 20)
                self.received += data
                if not data:
                    watched, pause = [0], 0.0005  # It is ending, and its wait status will say how.
            now, idle = time.monotonic(), not (ready or writable)
            if self.progress.tolist() != call or not idle:
                self.slowest = max(self.slowest, (now - began) * (call[1] % 2))
                call, began = self.progress.tolist(), now
                if idle and now > deadline + 1:
                    raise self.lose(SKIPPED, "out of time")
            elif now - began > limit():
                shortened = self.hung and limit() < self.program["call_seconds"]
                raise self.lose(TIMED_OUT, f"no answer in {limit():g} s" + ", the limit after a hang" * shortened)
            if idle or now > self.checked + WATCH_SECONDS:
                self.checked = now
                self.check(idle)

    def call_seconds(self) -> float:
        """Once one call has had the whole limit in vain, the others get less, or a few more would end the search."""
        whole = float(self.program["call_seconds"])
        return min(whole, round(max(0.5, whole / 20, 10 * self.slowest), 1)) if self.hung else whole

    def check(self, idle: bool) -> None:
        """Raise Lost if the caller has ended or is too large. Its pipe cannot tell: its own children may hold that."""
        if self.ended is None:
            self.ended = reap().get(self.pid)
        if self.ended is None and LINUX:
            with open(f"/proc/{self.pid}/statm", "rb", 0) as statm:
                pages = int(statm.read(256).split()[1])
            if pages * mmap.PAGESIZE > self.program["memory"]:
                raise self.lose(OUT_OF_MEMORY, f"used more than {self.program['memory'] >> 20:,} MiB of memory")
        if self.ended is None or not idle:
            return
        if os.WIFSIGNALED(self.ended):
            names = {int(known): known.name for known in signal.Signals}
            raise self.lose(CRASHED, "killed by " + names.get(os.WTERMSIG(self.ended), "a signal"))
        if os.WEXITSTATUS(self.ended) == PIPES_CLOSED and self.progress[1] % 2 == 0:
            raise self.lose(CRASHED, "closed a file descriptor that it does not own")
        raise self.lose(CRASHED, f"exited with status {os.WEXITSTATUS(self.ended)}")

    def send(self, data: memoryview) -> None:
        """Write what fits. `receive` writes the rest, so that a caller that does not read cannot block this process."""
        try:
            self.unsent = data[os.write(self.requests, data) :]
        except BlockingIOError:
            self.unsent = data
        except BrokenPipeError:
            self.unsent = memoryview(b"")

    def answer(self, batch: bytes) -> Iterator[bytes]:
        header = unpack_frame(batch)[0]
        count, deadline = header["count"], time.monotonic() + header["seconds"]
        # What is still to do, the next last: a range of inputs, whether to call them singly, and their status and
        # message if those are known.
        todo: List[Tuple[int, int, bool, Any]] = [(0, count, False, None)]
        while todo:
            start, stop, singly, known = todo.pop()
            if start == stop:
                continue
            if not known and time.monotonic() > deadline:
                known = SKIPPED, "out of time"
            if not known and not self.pid and not self.loaded["error"]:
                self.start()
            if not known and self.loaded["error"]:
                known = RAISED, self.loaded["error"]
            if known:
                yield failure_frame(stop - start, known[0], known[1], stop == count)
                continue
            try:
                self.progress[0] = start
                order = {"start": start, "stop": stop, "final": stop == count, "singly": singly}
                order["seconds"] = deadline - time.monotonic()
                self.send(memoryview(pack_frame(order, [batch])))
                while start < stop:
                    frame = self.receive(self.call_seconds, deadline)
                    start += len(unpack_frame(frame)[1][0])
                    yield frame
                    if start < stop and time.monotonic() > deadline:
                        raise self.lose(SKIPPED, "out of time")
            except Lost as lost:
                last = start if singly else min(max(self.progress[0], start), stop - 1)
                todo.append((last + 1, stop, singly, None))
                if singly or (lost.in_call and (last == start or not self.program["vectorised"])):
                    self.hung |= lost.status == TIMED_OUT
                    todo += [(last, last + 1, False, (lost.status, lost.message)), (start, last, False, None)]
                else:
                    todo.append((start, last + 1, True, None))  # Any of these may be to blame.


def guard() -> None:
    """Fork, and return in the child. The parent waits for it, and then kills whatever it has left behind."""
    prctl(PR_SET_CHILD_SUBREAPER, 1)
    pid = os.fork()
    if pid == 0:
        os.setpgid(0, 0)
        prctl(PR_SET_CHILD_SUBREAPER, 1)
        prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
        return
    signal.signal(signal.SIGTERM, lambda *_: os.kill(pid, signal.SIGTERM))
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    kill_orphans()
    os._exit(0)


def bytecode(code: Any) -> bytes:
    """This file as a .pyc, from which a later process starts without compiling it. Such a start reads no time stamp."""
    stamp = bytes(8 if sys.version_info < (3, 7) else 12)
    return importlib.util.MAGIC_NUMBER + stamp + marshal.dumps(code)


def main(code: Any) -> None:
    keep_freed_memory()
    if LINUX:
        guard()
    # Not sys.stdin and sys.stdout, which the caller inherits and the target may use.
    requests, answers = os.fdopen(0, "rb", closefd=False), os.fdopen(1, "wb", closefd=False)
    supervisor = Supervisor(unpack_frame(read_frame(requests))[0])

    def leave(*_: Any) -> None:
        try:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            supervisor.stop()
        finally:
            kill_orphans()
            os._exit(0)

    signal.signal(signal.SIGTERM, leave)
    try:
        if supervisor.program.get("bytecode"):
            write_frame(answers, pack_frame({}, [bytecode(code)]))
        supervisor.start()
        write_frame(answers, pack_frame(supervisor.loaded))
        while True:
            for frame in supervisor.answer(read_frame(requests)):
                write_frame(answers, frame)
    except (EOFError, BrokenPipeError):
        pass
    except Exception:
        sys.excepthook(*sys.exc_info())
    leave()


if __name__ == "__main__":
    main(sys._getframe().f_code)
