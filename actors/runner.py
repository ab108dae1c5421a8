"""The program inside an image: it calls the target on batches of inputs and reports bit-exact results.

This file runs under the image's own interpreter, so it uses the standard library alone and the syntax of Python 3.6.

It is two processes. The supervisor owns the channel (standard input and output) and never runs the user's code. It
forks a caller before anything is imported, watches it through a counter in shared memory, and replaces it when an
input crashes it, hangs it or takes too much memory.

A frame is a JSON header and some buffers. The first frame in says what to load; each later one is a batch, which is
answered by parts in input order, the last of them marked.
"""

import importlib
import importlib.util
import json
import mmap
import os
import select
import signal
import struct
import sys
import time
from array import array
from itertools import accumulate, chain
from typing import IO, Any, Callable, Dict, Iterator, List, Optional, Sequence, Tuple

Header = Dict[str, Any]

# These numbers are the channel's. reproof.core.results names them on the other side.
RETURNED, INVALID, RAISED, CRASHED, TIMED_OUT, OUT_OF_MEMORY, SKIPPED = range(7)
FLOAT64, FLOAT32, FLOAT16, COMPLEX, INT, EXACT, BOOL, TEXT, NONE = range(9)

MAX_RESULT_VALUES = 1 << 22
MAX_FRAME_BYTES = 1 << 30
# A crash loses the part in progress, and each part costs about 0.1 ms. The figure is otherwise arbitrary.
PART_SECONDS = 0.05
PREFIX = struct.Struct("<4sIQ")
MAGIC = b"RPF1"


# Frames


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
    header, sizes = json.loads(frame[PREFIX.size : start].decode("ascii"))
    edges = list(accumulate([start, *sizes]))
    if not isinstance(header, dict) or edges[-1] != len(frame) or edges != sorted(edges):
        raise ValueError("not a frame")
    view = memoryview(frame)
    return header, [view[begin:end] for begin, end in zip(edges, edges[1:])]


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
        return list(data.cast(form["code"]))
    counts = data.cast("q").tolist()
    if kind == "choice":
        values = form["values"]
        if any(isinstance(value, (list, dict)) for value in values):
            return [json.loads(json.dumps(values[index])) for index in counts]
        return [values[index] for index in counts]
    if kind == "list":
        return split(decode(form["of"], buffers), counts)
    if kind == "text":
        return split(str(next(buffers), "utf-32-le"), counts)
    numpy = importlib.import_module("numpy")
    shapes = numpy.array(counts).reshape(-1, form["dimensions"])
    flat = numpy.frombuffer(next(buffers), form["dtype"])
    pieces = split(flat, shapes.prod(axis=1).tolist())
    # A copy owns its memory, so its alignment does not depend on its place in the batch.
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

    Libraries are recognised by what their objects can do, so that none of them has to be imported.
    """
    kind = type(value)
    if value is None or kind in (float, int, bool, str, complex, list):
        return value
    library = kind.__module__.partition(".")[0]
    if isinstance(value, (dict, tuple, list, range)):
        return dict(value) if isinstance(value, dict) else list(value)
    if kind.__name__ in ("NAType", "NaTType"):
        return float("nan")
    if library == "numpy" and hasattr(value, "dtype"):
        code = value.dtype.kind
        if hasattr(value, "mask"):
            return unwrap(value.tolist())
        if code in "biufc" and value.dtype.char not in "gG":
            return value
        if value.ndim:
            return list(value)
        if kind.__name__ == "ndarray":
            return unwrap(value[()])
        if code in "mM" and str(value) == "NaT":
            return float("nan")
        if code == "m":
            nanoseconds = int(value.astype("m8[ns]").astype("i8"))
            exact = value.astype("m8[ns]").astype(value.dtype) == value
            return importlib.import_module("fractions").Fraction(nanoseconds, 10**9) if exact else unwrap(value.item())
        if code == "M":
            # The same instant must read the same whatever its unit.
            coarse = value.astype("M8[us]")
            return unwrap(coarse.item()) if coarse == value else str(value)
        return value if code == "f" else [value.real, value.imag] if code == "c" else unwrap(value.item())
    if hasattr(value, "iloc") and hasattr(value, "index"):

        def column(series: Any) -> Any:
            if type(series.dtype).__module__.startswith("numpy") and series.dtype.kind in "biufc":
                return series.values
            return [float("nan") if item is None else item for item in series.tolist()]

        if value.ndim == 1:
            return {"index": column(value.index), "values": column(value)}
        table: Dict[Any, Any] = {"(columns)": list(value.columns), "(index)": column(value.index)}
        for position, name in enumerate(value.columns):
            table[(name, position) if name in table else name] = column(value.iloc[:, position])
        return table
    if library == "polars" and hasattr(value, "get_columns"):
        return dict({series.name: series.to_list() for series in value.get_columns()}, **{"(columns)": value.columns})
    if hasattr(value, "detach") and hasattr(value, "cpu"):
        tensor = value.detach().cpu()
        tensor = tensor.to_dense() if tensor.is_sparse else tensor
        tensor = tensor.resolve_conj() if tensor.is_complex() else tensor
        return unwrap((tensor.float() if str(tensor.dtype).endswith("bfloat16") else tensor).numpy())
    if hasattr(kind, "__members__"):
        return value.name
    base: Any
    for base in (float, int, complex, str):
        if isinstance(value, base):
            return base(value)
    if hasattr(value, "toarray"):
        return unwrap(value.toarray())
    if library in ("pandas", "polars") and hasattr(value, "to_list"):
        return value.to_list()
    if hasattr(value, "to_timedelta64"):
        return unwrap(value.to_timedelta64())
    if hasattr(value, "total_seconds"):
        microseconds = (value.days * 86400 + value.seconds) * 10**6 + value.microseconds
        return importlib.import_module("fractions").Fraction(microseconds, 10**6)
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if library in ("decimal", "fractions"):
        return value
    if hasattr(value, "__array__"):
        return unwrap(importlib.import_module("numpy").asarray(value))
    if hasattr(value, "__dataclass_fields__"):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=key_text)
    if isinstance(value, (bytes, bytearray)):
        return repr(bytes(value))
    if library in ("pandas", "pathlib", "uuid"):
        return str(value)
    if hasattr(value, "keys") and hasattr(value, "values"):
        return dict(value)
    if hasattr(value, "__next__") or library in ("array", "collections") or kind.__name__.startswith("dict_"):
        return list(value)
    raise TypeError(
        "a result of type " + kind.__name__ + " cannot be compared; return numbers, text, lists, dicts or arrays"
    )


def key_text(key: Any) -> str:
    """A dict's key as text that does not depend on how a library prints its types."""
    key = unwrap(key)
    if isinstance(key, list):
        return "(" + ", ".join(map(key_text, key)) + ")"
    return str(key.tolist() if hasattr(key, "tolist") else key)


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
        return pack_frame(header, [self.statuses, self.layout_ids, self.kinds, self.cells, self.imaginary])

    def check_size(self, count: int) -> None:
        if count > MAX_RESULT_VALUES:
            raise ValueError(f"a result may hold {MAX_RESULT_VALUES:,} values, and this one holds {count:,}")

    def flatten(self, value: Any) -> Any:
        """Append the value's cells and return its layout. A list of equal shapes has the layout of an array."""
        if type(value) in SCALAR_KINDS:
            self.add_scalar(value)
            return ()
        value = unwrap(value)
        if isinstance(value, dict):
            items = sorted(((k if type(k) is str else key_text(k), v) for k, v in value.items()), key=lambda kv: kv[0])
            return ("dict", tuple([key for key, _ in items]), tuple([self.flatten(item) for _, item in items]))
        if isinstance(value, list):
            if SCALAR_KINDS.keys() >= set(map(type, value)):
                self.add_scalars(value)
                return (len(value),)
            children = [self.flatten(item) for item in value]
            if len(set(children)) == 1 and all(isinstance(size, int) for size in children[0]):
                return (len(children), *children[0])
            return ("list", (), tuple(children))
        if hasattr(value, "dtype") and value.dtype.char != "g":
            self.check_size(value.size)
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
            self.add_scalars(values.ravel().tolist())
            return
        if code == "c":
            self.imaginary += values.imag.astype("f8").tobytes()
            values = values.real
        kind = {"c": COMPLEX, "b": BOOL, "f": FLOAT_KINDS.get(values.itemsize, 0)}.get(code, INT)
        self.kinds += bytes([kind]) * values.size
        self.cells += values.astype("f8" if kind <= COMPLEX else "i8").tobytes()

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
            try:
                rational = hasattr(value, "denominator")
                ratio = (int(value.numerator), int(value.denominator)) if rational else value.as_integer_ratio()
                # Hexadecimal, because Python limits the length of decimal integers.
                kind, value = EXACT, "{:x}/{:x}".format(*ratio)
            except (OverflowError, ValueError):
                kind = FLOAT64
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
        self.names = list(program["inputs"])
        self.modules: Dict[str, Any] = {}
        self.part_size = 1

    def load(self) -> None:
        folders = [os.path.join(self.root, folder) for folder in self.program["path"]]
        sys.path[:] = sys.path[1:] + folders if self.program["installed_first"] else folders + sys.path[1:]
        os.makedirs(self.program["folder"], exist_ok=True)
        os.chdir(self.program["folder"])
        target = self.find(self.program["target"])
        extras: Any = {}
        if self.program["setup"]:
            paths = {name: os.path.join(self.root, path) for name, path in self.program["data"].items()}
            setup = self.find(self.program["setup"])
            extras = setup(**accepted(setup, paths))
            if extras is not None and not isinstance(extras, dict):
                raise TypeError("setup must return None, or a dict of further keyword arguments for the target")
        self.target = self.bind(target, extras)
        self.valid = self.bind(self.find(self.program["valid"]), extras) if self.program["valid"] else None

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
        where, trace = "", error.__traceback__
        while trace is not None:
            file = trace.tb_frame.f_code.co_filename
            if file.startswith(self.root):
                where = f" ({os.path.relpath(file, self.root)}:{trace.tb_lineno})"
            trace = trace.tb_next
        try:
            message = str(error).replace(self.root, "")[:1000]
        except Exception:
            message = ""
        return type(error).__name__ + ": " + message + where

    def answer(self, batch: bytes, start: int, stop: int, final: bool) -> Iterator[bytes]:
        vectorised = self.program["vectorised"]
        buffers = unpack_frame(batch)[1]

        def columns() -> List[Any]:
            rest = iter(buffers)
            return [(decode_vector if vectorised else decode)(form, rest) for form in self.program["inputs"].values()]

        # `valid` gets its own copy, so that what it does to its arguments cannot reach the target.
        arguments, checked = columns(), columns() if self.valid else []
        while start < stop:
            end, began, part = min(stop, start + self.part_size), time.monotonic(), Part()
            if vectorised:
                self.call_vector(part, start, end, arguments, checked)
            else:
                self.call_each(part, start, end, arguments, checked)
            rate = (end - start) / max(time.monotonic() - began, 1e-6)
            self.part_size = max(1, min(int(rate * PART_SECONDS), max(self.part_size, 16 * (end - start))))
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
        self.progress[0] += 1

        def call(function: Any, columns: List[Any], rows: Any) -> Any:
            # Copies, since a call that fails is made again on each half of its rows.
            picked = [c[rows] if hasattr(c, "dtype") else copy.deepcopy([c[row] for row in rows]) for c in columns]
            result = unwrap(function(*picked))
            for column in result.values() if isinstance(result, dict) else [result]:
                if not (isinstance(column, list) or getattr(column, "shape", None)) or len(column) != len(rows):
                    raise TypeError("a vectorised function must return one result for each input")
            if isinstance(result, dict):
                return [dict(zip(result, row)) for row in zip(*result.values())]
            return result

        rows, status = numpy.arange(start, end), INVALID
        try:
            keep = numpy.array(call(self.valid, checked, rows) if self.valid else numpy.ones(len(rows)), bool)
            status = RAISED
            results = call(self.target, arguments, rows[keep]) if keep.any() else []
        except BaseException as error:
            if end - start == 1:
                part.add(self.describe(error), status)
            else:
                self.call_vector(part, start, (start + end) // 2, arguments, checked)
                self.call_vector(part, (start + end) // 2, end, arguments, checked)
            return
        if keep.all() and not isinstance(results, list):
            part.add_rows(results)
            return
        remaining = iter(results)
        for kept in keep.tolist():
            try:
                part.add(next(remaining) if kept else "", RETURNED if kept else INVALID)
            except Exception as error:
                part.add(self.describe(error), RAISED)


def accepted(function: Callable[..., Any], offered: Header) -> Header:
    """Those of the offered keyword arguments that the function takes."""
    parameters = importlib.import_module("inspect").signature(function).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return offered
    return {name: value for name, value in offered.items() if name in parameters}


def numeric_libraries() -> List[str]:
    """The BLAS, LAPACK and OpenMP libraries that are loaded in this process."""
    if sys.platform != "linux":
        return []
    with open("/proc/self/maps", errors="replace") as maps:
        names = {line.rstrip().rpartition("/")[2] for line in maps if "/lib" in line}
    return sorted(n for n in names if n.startswith("lib") and any(w in n for w in ("blas", "lapack", "mkl", "omp")))


def serve(program: Header, progress: Any, requests: IO[bytes], answers: IO[bytes]) -> None:
    """The caller's whole life."""
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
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
        for frame in caller.answer(bytes(batch), order["start"], order["stop"], order["final"]):
            write_frame(answers, frame)


# The supervisor


class Lost(Exception):
    """The caller is gone. Its arguments are a status and a message."""


class Supervisor:
    def __init__(self, program: Header) -> None:
        self.program = program
        self.progress: Any = memoryview(mmap.mmap(-1, 8)).cast("q")
        self.pid = 0
        self.received = bytearray()
        self.loaded: Header = {"error": None}

    def start(self) -> None:
        (request_out, request_in), (answer_out, answer_in) = os.pipe(), os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                os.setpgid(0, 0)
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
                if sys.platform == "linux":
                    # PR_SET_PDEATHSIG: a hung caller must not outlive a supervisor that was killed.
                    importlib.import_module("ctypes").CDLL(None).prctl(1, signal.SIGKILL)
                os.close(request_in)
                os.close(answer_out)
                serve(self.program, self.progress, os.fdopen(request_out, "rb"), os.fdopen(answer_in, "wb"))
            finally:
                os._exit(1)
        os.close(request_out)
        os.close(answer_in)
        self.requests, self.answers = request_in, answer_out
        del self.received[:]
        try:
            self.loaded = unpack_frame(self.receive(self.program["load_seconds"], float("inf")))[0]
        except Lost as lost:
            self.loaded = {"error": lost.args[1]}
        if self.loaded["error"]:
            self.stop()

    def stop(self) -> int:
        """Kill the caller and whatever it started, and return its wait status."""
        pid, self.pid = self.pid, 0
        if not pid:
            return 0
        for kill in (os.killpg, os.kill):
            try:  # noqa: SIM105
                kill(pid, signal.SIGKILL)
            except OSError:
                pass
        os.close(self.requests)
        os.close(self.answers)
        return os.waitpid(pid, 0)[1]

    def lose(self, status: int, message: str = "") -> Lost:
        ended = self.stop()
        if not message and os.WIFSIGNALED(ended):
            names = {int(known): known.name for known in signal.Signals}
            message = "killed by " + names.get(os.WTERMSIG(ended), "a signal")
        return Lost(status, message or f"exited with status {os.WEXITSTATUS(ended)}")

    def receive(self, call_seconds: float, deadline: float) -> bytes:
        """The caller's next frame. While waiting for it, enforce the limits."""
        call, began = self.progress[0], time.monotonic()
        while True:
            if len(self.received) >= PREFIX.size:
                try:
                    size = frame_size(bytes(self.received[: PREFIX.size]))
                except ValueError:
                    raise self.lose(CRASHED, "wrote to a file descriptor that it does not own") from None
                if len(self.received) >= size:
                    frame = bytes(self.received[:size])
                    del self.received[:size]
                    return frame
            ready = select.select([self.answers, 0], [], [], min(0.05, call_seconds / 4))[0]
            if 0 in ready:
                raise EOFError  # Nothing is sent during a batch, so the other end has gone.
            if ready:
                data = os.read(self.answers, 1 << 20)
                if not data:
                    raise self.lose(CRASHED)
                self.received += data
                continue
            now = time.monotonic()
            if self.progress[0] != call:
                call, began = self.progress[0], now
                if now > deadline + 1:
                    raise self.lose(SKIPPED, "out of time")
            elif now - began > call_seconds:
                raise self.lose(TIMED_OUT, f"no answer in {call_seconds:g} s")
            if sys.platform == "linux":
                with open(f"/proc/{self.pid}/statm") as statm:
                    pages = int(statm.read().split()[1])
                if pages * mmap.PAGESIZE > self.program["memory"]:
                    raise self.lose(OUT_OF_MEMORY, f"used more than {self.program['memory'] >> 20:,} MiB of memory")
                # The pipe stays open after a crash if the target has started processes of its own.
                if os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                    raise self.lose(CRASHED)

    def send(self, frame: bytes) -> None:
        rest = memoryview(frame)
        try:
            while rest:
                rest = rest[os.write(self.requests, rest) :]
        except BrokenPipeError:
            raise self.lose(CRASHED) from None

    def answer(self, batch: bytes) -> Iterator[bytes]:
        header = unpack_frame(batch)[0]
        count, deadline = header["count"], time.monotonic() + header["seconds"]
        # What is still to do, the next last: a range of inputs, and its status and message if those are known.
        todo: List[Tuple[int, int, Any]] = [(0, count, None)]
        while todo:
            start, stop, known = todo.pop()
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
                self.send(pack_frame({"start": start, "stop": stop, "final": stop == count}, [batch]))
                while start < stop:
                    frame = self.receive(self.program["call_seconds"], deadline)
                    start += len(unpack_frame(frame)[1][0])
                    yield frame
                    if start < stop and time.monotonic() > deadline:
                        raise self.lose(SKIPPED, "out of time")
            except Lost as lost:
                if self.program["vectorised"] and stop - start > 1:
                    middle = (start + stop) // 2
                    todo += [(middle, stop, None), (start, middle, None)]
                else:
                    culprit = min(max(self.progress[0], start), stop - 1)
                    todo += [(culprit + 1, stop, None), (culprit, culprit + 1, lost.args), (start, culprit, None)]


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    # Not sys.stdin and sys.stdout, which the caller inherits and the target may use.
    requests, answers = os.fdopen(0, "rb", closefd=False), os.fdopen(1, "wb", closefd=False)
    supervisor = Supervisor(unpack_frame(read_frame(requests))[0])
    try:
        supervisor.start()
        write_frame(answers, pack_frame(supervisor.loaded))
        while True:
            for frame in supervisor.answer(read_frame(requests)):
                write_frame(answers, frame)
    except (EOFError, BrokenPipeError):
        pass
    finally:
        supervisor.stop()
        os._exit(0)


if __name__ == "__main__":
    main()
