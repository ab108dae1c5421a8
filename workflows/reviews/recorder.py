"""Run a project's pytest suite, and record what its own functions are given and give back.

This is one standard-library file, run as a script in the image: `recorder.py ORDER.json`.

A function is watched by swapping its code for a stub with the same signature, and no wrapper takes its place. So it
stays the object that was imported, registered or pickled, and once enough of its calls are recorded it gets its own
code back and costs nothing more.
"""

import base64
import builtins
import collections
import contextlib
import csv
import datetime
import glob
import importlib
import importlib.machinery
import importlib.util
import inspect
import json
import numbers
import os
import random
import re
import shutil
import sys
import threading
import types
import zlib
from typing import Any, Dict, Iterator, List, Optional, Set, Tuple

# All of these are arbitrary. They bound the time and the memory that recording takes.
SAMPLE = 256  # Elements kept of one array or list.
LEAVES = 48  # Arrays, numbers and texts kept of one call's arguments, and of its result.
DEPTH = 4
TEXT = 200
CALLS = 16  # Of one function in one test. A call by another recorded function counts as INNER calls.
INNER = 8
FAMILIAR = 64  # After so many recorded calls of a function, each test adds FEW.
FEW = 2
BYTES_READ = 64 << 20  # In one test, of arrays larger than the sample. Further ones are only sampled.
BYTES_WRITTEN = 64 << 20
CHUNK = 1 << 16

_HOOK = "_reproof_call_"
_TESTS = re.compile(r"(^|/)(tests?|testing)/|(^|/)(conftest|setup|test_[^/]*|[^/]*_test)\.py$")
_LAZY = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_NUMBERS = {bool: "bool", int: "int64", float: "float64", complex: "complex128"}
_MOMENTS = (datetime.date, datetime.time)

Leaves = Dict[str, List[Any]]
"""For each path within a value: its form, dtype, shape and values, and for a large array what sums it up."""


def _spread(length: int) -> range:
    return range(0, length, -(-length // SAMPLE) or 1)


def _is_fraction(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral)


def _key(value: Any) -> Optional[str]:
    """As text that no release of a package words otherwise. None for what has no such text."""
    if isinstance(value, str):
        return str(value) or "''"
    if isinstance(value, tuple):
        return ", ".join(str(_key(each)) for each in value)
    if _is_fraction(value):
        return f"{float(value):.6g}"
    is_numpys = type(value).__module__ == "numpy" and getattr(value, "ndim", None) == 0
    return str(value) if value is None or is_numpys or isinstance(value, (int, *_MOMENTS)) else None


def _cells(series: Any) -> Any:
    """For a dtype of pandas's own, `values` may drop the time zone, and warn within the user's test."""
    return series.values if type(series.dtype).__module__.startswith("numpy") else series.array


def _attributes(value: Any) -> Iterator[Tuple[str, Any]]:
    """Without running any property."""
    yield from list(getattr(value, "__dict__", {}).items())
    for name, slot in (pair for kind in type(value).__mro__ for pair in vars(kind).items()):
        if type(slot) is types.MemberDescriptorType and not name.startswith("__"):
            with contextlib.suppress(AttributeError):
                yield name, slot.__get__(value)


class Describer:
    def __init__(self, root: str) -> None:
        self.root = root
        self.own: Set[str] = set()
        self.bytes_read = 0

    def leaves(self, named: Dict[str, Any]) -> Leaves:
        found: Leaves = {}
        for name, value in named.items():
            self._add(value, name, found, DEPTH)
        return found

    def _add(self, value: Any, path: str, found: Leaves, depth: int) -> None:
        try:
            if len(found) < LEAVES:
                self._describe(value, path, found, depth)
        except Exception:  # Whatever a value does when it is looked at, the test must go on.
            found[path] = ["other", type(value).__name__]

    def _describe(self, value: Any, path: str, found: Leaves, depth: int) -> None:
        kind, numpy = type(value), sys.modules.get("numpy")
        if kind in _NUMBERS:
            found[path] = ["number", _NUMBERS[kind], [], self._plain([value], kind)]
        elif value is None:
            found[path] = ["none", "None"]
        elif isinstance(value, str):
            text = self._placeless(value)
            rest = zlib.crc32(text[TEXT : 1 << 20].encode(errors="replace"))
            found[path] = ["text", "str", [], [text[:TEXT]], rest]
        elif numpy and isinstance(value, (numpy.ndarray, numpy.generic)) and not value.dtype.names:
            self._array(numpy, value, path, found)
        elif isinstance(value, (list, tuple)) and value and self._flat(value, path, found):
            return
        else:
            parts = self._parts(value, path, found) if depth else None
            if parts is None:
                found[path] = ["other", kind.__name__]
            for suffix, part in parts or ():
                self._add(part, path + suffix, found, depth - 1)

    def _placeless(self, text: str) -> str:
        """Each run has a folder of its own, and each side an image of its own."""
        return text.replace(self.root, "~").replace(sys.prefix, "~python")

    def _plain(self, values: List[Any], kind: type) -> List[Any]:
        if kind is complex:
            return [[each.real, each.imag] for each in values]
        # Python refuses to print a very long integer.
        return [each if each.bit_length() < 1000 else hash(each) for each in values] if kind is int else values

    def _flat(self, value: Any, path: str, found: Leaves) -> bool:
        """A list of numbers of one type is one leaf."""
        picked = list(value[:: _spread(len(value)).step])
        kinds, numpy = set(map(type, picked)), sys.modules.get("numpy")
        kind = float if kinds == {int, float} else kinds.pop() if len(kinds) == 1 else object
        if kind in _NUMBERS:
            found[path] = ["list", _NUMBERS[kind], [len(value)], self._plain(picked, kind)]
        elif numpy and issubclass(kind, (numpy.integer, numpy.floating)) and len(value) > 8:
            found[path] = ["list", picked[0].dtype.name, [len(value)], [float(each) for each in picked]]
        return path in found

    def _parts(self, value: Any, path: str, found: Leaves) -> Optional[List[Tuple[str, Any]]]:
        kind = type(value)
        package = kind.__module__.partition(".")[0]
        if isinstance(value, (list, tuple)):
            found[path] = ["items", "list", [len(value)]]
            return [(f"[{at}]", item) for at, item in enumerate(value[:LEAVES])]
        if isinstance(value, dict):
            found[path] = ["items", "dict", [len(value)]]
            items = [(_key(key), item) for (key, item), _ in zip(value.items(), range(LEAVES))]
            return [(f"[{self._placeless(key)!r}]", item) for key, item in items if key is not None]
        if isinstance(value, (set, frozenset, collections.deque)) and len(value) <= CHUNK:
            return [("", list(value) if isinstance(value, collections.deque) else sorted(value))]
        if isinstance(value, datetime.timedelta):
            return [("", value.total_seconds())]
        if isinstance(value, _MOMENTS) or (package == "pandas" and kind.__name__ in ("Period", "NAType")):
            return [("", str(value))]
        if package == "numpy" and getattr(value, "dtype", None) is not None and value.dtype.names:
            return [(f"[{name!r}]", value[name]) for name in value.dtype.names]
        if package == "polars" and kind.__name__ == "DataFrame":
            found[path] = ["items", "DataFrame", list(value.shape)]
            return [(f"[{each.name!r}]", each) for each in value.get_columns()]
        if package == "polars" and kind.__name__ == "Series":
            return [("", value[:: _spread(len(value)).step].to_numpy())]
        if package == "pandas" and kind.__name__ == "DataFrame":
            found[path] = ["items", "DataFrame", list(value.shape)]
            columns = [pair for pair, _ in zip(value.items(), range(LEAVES - 2))]
            return [(".index", value.index)] + [(f"[{str(name)!r}]", _cells(each)) for name, each in columns]
        if package == "pandas" and kind.__name__ == "Series":
            return [("", _cells(value)), (".index", value.index)]
        if package == "pandas" and hasattr(value, "to_numpy"):
            # Only the sample is converted, since an index may be lazy and an array need not be NumPy's.
            return [("", value[:: _spread(len(value)).step].to_numpy())]
        if package == "scipy" and getattr(value, "format", None) in ("csr", "csc", "coo"):
            found[path] = ["items", "sparse", list(value.shape)]
            return [(".data", value.data)]
        if package == "torch" and kind.__name__ in ("Tensor", "Parameter") and value.device.type == "cpu":
            return [("", value.detach().numpy())]
        if package == "xarray" and kind.__name__ == "DataArray":
            return [("", value.data)]
        if package in ("decimal", "fractions"):
            return [("", float(value))]
        # What another package keeps inside its objects changes between releases, and is nobody's result.
        if kind.__module__ in self.own:
            found[path] = ["other", kind.__name__]
            return [("." + name, item) for (name, item), _ in zip(_attributes(value), range(LEAVES))]
        return None

    def _array(self, numpy: Any, value: Any, path: str, found: Leaves) -> None:
        form, shape = "array" if isinstance(value, numpy.ndarray) else "number", list(value.shape)
        array = numpy.asarray(value)
        whole = array.size <= SAMPLE
        sample = array.ravel() if whole else array.flat[:: _spread(array.size).step]
        mask = getattr(value, "mask", None) if type(value).__name__ == "MaskedArray" else None
        if mask is not None and mask.shape:
            self._array(numpy, mask, path + ".mask", found)
            sample = numpy.where(mask.flat[:: _spread(array.size).step], numpy.zeros((), array.dtype), sample)
        if array.dtype.kind in "biufc":
            # The padding of a long double holds whatever was in memory.
            kept = sample.astype({"g": "d", "G": "D"}[sample.dtype.char]) if sample.dtype.char in "gG" else sample
            cells = [kept.dtype.str, base64.b64encode(kept.tobytes()).decode()]
            found[path] = [form, array.dtype.name, shape, {"cells": cells}]
            if not whole and mask is None and self.bytes_read + array.nbytes <= BYTES_READ:
                self.bytes_read += array.nbytes
                found[path].append(self._totals(numpy, array))
        else:
            items = sample.astype(str).tolist() if array.dtype.kind in "mM" else sample.tolist()
            # Fractions among other objects are set apart, so that they too have a tolerance.
            fractions = [float(each) if _is_fraction(each) else float("nan") for each in items]
            texts = [
                "a number" if fraction == fraction else _key(each) or type(each).__name__
                for each, fraction in zip(items, fractions)
            ]
            dtype = array.dtype.name if array.dtype.kind in "mM" else "object"
            found[path] = ["text", dtype, shape, [self._placeless(text)[:TEXT] for text in texts], 0]
            if any(each == each for each in fractions):
                found[path + ".values"] = ["list", "float64", shape, fractions]

    def _totals(self, numpy: Any, array: Any) -> List[Any]:
        """The count of NaN and infinities, and the sum, least and greatest of the rest. No copy of it is made."""
        rest, total, least, greatest = 0, 0.0, float("inf"), float("-inf")
        flags = ["external_loop", "buffered"]
        with numpy.errstate(all="ignore"):
            for chunk in numpy.nditer(array, flags, buffersize=CHUNK, order="K"):
                chunk = numpy.abs(chunk) if chunk.dtype.kind == "c" else chunk
                part = float(chunk.sum(dtype="d"))
                if part - part != 0:
                    finite = chunk[numpy.isfinite(chunk)]
                    rest, chunk, part = rest + chunk.size - finite.size, finite, float(finite.sum(dtype="d"))
                if chunk.size:
                    total, least, greatest = (
                        total + part,
                        min(least, float(chunk.min())),
                        max(greatest, float(chunk.max())),
                    )
        return [rest, total, least, greatest]


class Watched:
    def __init__(self, function: Any, index: int, path: str) -> None:
        code = self.code = function.__code__
        self.function, self.path = function, path
        self.name = function.__module__ + ":" + function.__qualname__
        self.plain = types.FunctionType(code, function.__globals__, function.__name__, None, function.__closure__)
        self.spent = self.recorded = 0
        self.positional = code.co_varnames[: code.co_argcount]
        self.defaults = dict(zip(self.positional[::-1], (function.__defaults__ or ())[::-1]))
        self.defaults.update(function.__kwdefaults__ or {})
        rest = iter(code.co_varnames[code.co_argcount :])
        keywords = [next(rest) for _ in range(code.co_kwonlyargcount)]
        self.star = next(rest) if code.co_flags & inspect.CO_VARARGS else ""
        stars = ["**" + next(rest)] if code.co_flags & inspect.CO_VARKEYWORDS else []
        self.by_position = getattr(code, "co_posonlyargcount", 0)
        signature = list(self.positional)
        signature[self.by_position : self.by_position] = ["/"] * bool(self.by_position)
        signature += ["*" + self.star] * bool(self.star or keywords) + keywords + stars
        given = "".join(name + ", " for name in self.positional + ("*" + self.star,) * bool(self.star))
        named = ", ".join([f"{name!r}: {name}" for name in keywords] + stars)
        # The stub must have as many free variables as the function's closure has cells.
        free = ", ".join(code.co_freevars)
        body = f"nonlocal {free}; " * bool(free) + f"return {_HOOK}({index}, ({given}), {{{named}}})"
        source = f"def outer({free}):\n def stub({', '.join(signature)}): {body}"
        stub: Any = compile(source, code.co_filename, "exec")
        for _ in range(2):
            stub = next(each for each in stub.co_consts if isinstance(each, types.CodeType))
        # A wrong call names the code, and `inspect` finds the source by its first line.
        names = {"co_" + key: getattr(code, "co_" + key, None) for key in ("name", "qualname", "firstlineno")}
        self.stub = stub.replace(**{k: v for k, v in names.items() if v}) if hasattr(stub, "replace") else stub
        function.__code__ = self.stub


class Recorder:
    """A pytest plug-in, and a finder of the project's modules."""

    def __init__(self, order: Dict[str, Any], installed: Dict[str, str]) -> None:
        self._folder, self._installed, self._only = os.getcwd() + os.sep, installed, order["tests"]
        self._file = open(order["output"], "w", encoding="ascii")  # noqa: SIM115
        self._describer = Describer(os.path.dirname(os.path.abspath(order["output"])))
        self._watched: List[Watched] = []
        self._seen: Set[Any] = set()
        self._used: List[Watched] = []
        self._test: Optional[str] = None
        self._depth = self._written = 0
        self._thread, self._process = threading.get_ident(), os.getpid()

    def _write(self, *record: Any) -> None:
        self._written += self._file.write(json.dumps(record) + "\n")
        self._file.flush()  # A crash must lose nothing, and a fork must not write it again.

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec = importlib.machinery.PathFinder.find_spec(name, path, target)
        if spec is None or type(spec.loader) is not importlib.machinery.SourceFileLoader or not spec.origin:
            return None
        origin = os.path.realpath(spec.origin)
        inside = origin[len(self._folder) :] if origin.startswith(self._folder) else self._installed.get(origin)
        if not inside or _TESTS.search(inside):
            return None
        recorder = self

        class Loader(importlib.machinery.SourceFileLoader):
            def exec_module(self, module: types.ModuleType) -> None:
                super().exec_module(module)
                recorder.watch(module, self.path, inside or "")

        spec.loader = Loader(name, spec.origin)
        return spec

    def _functions(self, namespace: Any, module: str, depth: int = 2) -> Iterator[Any]:
        for value in list(namespace.values()):
            kind = type(value)
            if issubclass(kind, type):
                if depth and getattr(value, "__module__", None) == module:
                    yield from self._functions(vars(value), module, depth - 1)
            elif kind in (staticmethod, classmethod):
                yield from self._functions({"": value.__func__}, module)
            elif kind is types.FunctionType or kind.__module__ == "functools":
                yield inspect.unwrap(value)
            elif kind.__module__.startswith("numba") and hasattr(value, "py_func"):
                self._seen.add(value.py_func)  # Numba compiles its code later, and must find the real one.

    def watch(self, module: types.ModuleType, file: str, path: str) -> None:
        self._describer.own.add(module.__name__)
        for function in list(self._functions(vars(module), module.__name__)):
            if type(function) is not types.FunctionType or function in self._seen:
                continue
            code = function.__code__
            is_special = code.co_name.startswith("__") and code.co_name not in ("__init__", "__call__")
            if code.co_filename == file and not code.co_flags & _LAZY and not is_special:
                self._seen.add(function)
                self._watched.append(Watched(function, len(self._watched), path))

    def call(self, index: int, given: Tuple[Any, ...], named: Dict[str, Any]) -> Any:
        __tracebackhide__ = True
        watched = self._watched[index]
        if threading.get_ident() != self._thread or os.getpid() != self._process:
            return watched.plain(*given, **named)
        watched.function.__code__ = watched.code  # So its recursion is neither recorded nor made deeper.
        self._used.append(watched)
        if self._test is None or self._written > BYTES_WRITTEN:
            return watched.plain(*given, **named)
        values = dict(zip(watched.positional, given), **named)
        if given[len(watched.positional) :]:
            values["*" + watched.star] = given[len(watched.positional) :]
        test, outermost, arguments = self._test, not self._depth, self._describer.leaves(values)
        defaults = [name for name, default in watched.defaults.items() if values.get(name) is default]
        self._depth += 1
        try:
            result = watched.plain(*given, **named)
        except Exception as error:
            leaves: Optional[Leaves] = {"": ["raised", type(error).__name__]}
            raise
        except BaseException:
            leaves = None
            raise
        else:
            # What gives nothing back has mostly changed its first argument.
            in_place = result is None and watched.positional
            shown = {f"({watched.positional[0]} afterwards)": given[0]} if in_place else {"": result}
            leaves = self._describer.leaves(shown)
            return result
        finally:
            self._depth -= 1
            if leaves is not None and os.getpid() == self._process:
                if not watched.recorded:
                    by_keyword = not watched.by_position and "." not in watched.function.__qualname__
                    self._write("function", watched.name, watched.path, watched.code.co_firstlineno, by_keyword)
                self._write("call", test, watched.name, outermost, arguments, leaves, defaults)
            watched.recorded += 1
            watched.spent += 1 if outermost else INNER
            if watched.spent < (CALLS if watched.recorded < FAMILIAR else FEW):
                watched.function.__code__ = watched.stub

    def pytest_collection(self) -> None:
        """Unseeded draws then repeat from run to run, and so their calls can be compared."""
        random.seed(0)
        if importlib.util.find_spec("numpy"):
            importlib.import_module("numpy.random").seed(0)

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._write("test", report.nodeid, report.outcome, _last_error(report))

    def pytest_collection_modifyitems(self, items: List[Any]) -> None:
        if self._only is not None:
            wanted = set(self._only)
            items[:] = [item for item in items if item.nodeid in wanted]

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._write("start", nodeid)
        for watched in self._used:
            watched.function.__code__, watched.spent = watched.stub, 0
        self._test, self._used, self._describer.bytes_read = nodeid, [], 0

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when == "call" or not report.passed:
            self._write("test", report.nodeid, report.outcome, "" if report.passed else _last_error(report))

    def pytest_runtest_logfinish(self) -> None:
        self._test = None

    def finish(self, status: int) -> None:
        self._write("end", status, self._written > BYTES_WRITTEN)


def _last_error(report: Any) -> str:
    if isinstance(report.longrepr, tuple):  # Where a test was skipped, and why.
        return str(report.longrepr[-1])[:500]
    crash = getattr(report.longrepr, "reprcrash", None)
    errors = re.findall(r"(?m)^E\s+(.*)", report.longreprtext)
    return str(crash.message if crash else errors[-1] if errors else report.longreprtext).strip()[:500]


def lay_over(project: str) -> Dict[str, str]:
    """Copy what the project's build made, such as extensions, into its source, which the tests would import first.

    Returns where each installed file lies in the source, by its path.
    """
    installed = {}
    for record in (found for site in sys.path for found in glob.glob(glob.escape(site) + "/*.dist-info/RECORD")):
        site, folder = os.path.split(os.path.dirname(record))
        if re.sub(r"[-_.]+", "-", folder.partition("-")[0]).lower() != project:
            continue
        with open(record, newline="", encoding="utf-8") as file:
            names = [row[0] for row in csv.reader(file) if row and not row[0].startswith(("..", folder))]
        for name in (name for name in names if not name.endswith(".pyc")):
            installed[os.path.realpath(os.path.join(site, name))] = "src/" * os.path.isfile("src/" + name) + name
            for root in (
                root for root in (".", "src") if "/" in name and os.path.isdir(root + "/" + name.split("/")[0])
            ):
                if not os.path.exists(os.path.join(root, name)):
                    os.makedirs(os.path.dirname(os.path.join(root, name)), exist_ok=True)
                    shutil.copy(os.path.join(site, name), os.path.join(root, name))
    return installed


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        order = json.load(file)
    installed = lay_over(order["project"]) if order["project"] else {}
    # As `python -m pytest` has it. A project that is not installed may also keep its modules in src.
    sys.path[:1] = [os.getcwd()] + [os.path.abspath("src")] * (not order["project"] and os.path.isdir("src"))
    recorder = Recorder(order, installed)
    setattr(builtins, _HOOK, recorder.call)
    finders: List[Any] = sys.meta_path
    finders.insert(finders.index(importlib.machinery.PathFinder), recorder)
    options = ["-q", "--tb=short", "--maxfail=0", "--continue-on-collection-errors", "-p", "no:randomly"]
    # One process, in one order, and with the same draws each time.
    for plugin, option in (("xdist", "-n0"), ("pytest_cov", "--no-cov"), ("hypothesis", "--hypothesis-seed=0")):
        if importlib.util.find_spec(plugin) and not os.environ.get("PYTEST_DISABLE_PLUGIN_AUTOLOAD"):
            options.append(option)
    sys.argv[1:] = options + order["arguments"]
    recorder.finish(int(importlib.import_module("pytest").main(sys.argv[1:], [recorder])))


if __name__ == "__main__":
    main()
