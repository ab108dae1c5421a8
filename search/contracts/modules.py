"""Follow Python modules and their imports, by reading them and never running them."""

import ast
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

_LARGEST_PARSED_BYTES = 2 << 20


def absolute(path: Path) -> Path:
    # Links are not resolved: a linked file belongs where the contract sees it.
    return Path(os.path.abspath(path))


def parse_python(path: Path) -> ast.Module:
    """An empty module if the file does not parse here: it may be meant for another version of Python.

    So is a file of several megabytes, which is data, and whose syntax tree would take a hundred times its size.
    """
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings(action="ignore"):
        if path.stat().st_size <= _LARGEST_PARSED_BYTES:
            return ast.parse(path.read_bytes())
    return ast.Module([], [])


def imported(module: ast.Module) -> Iterator[tuple[int, str, list[str]]]:
    """For each import: the number of its leading dots, the module, and the names taken from it."""
    for node in ast.walk(module):
        match node:
            case ast.Import(names):
                yield from ((0, alias.name, []) for alias in names)
            case ast.ImportFrom(name, names, level):
                yield level, name or "", [alias.name for alias in names]
            case ast.Call(ast.Name("import_module") | ast.Attribute(_, "import_module"), [ast.Constant(str(name))]):
                if all(part.isidentifier() for part in name.split(".")):
                    yield 0, name, []


def import_route(file: Path, folder: Path, root: Path | None = None) -> tuple[list[Path], str | None]:
    """The folders that a file's imports need when it is used from `folder`, and its dotted name if it needs one."""
    top = file.parent
    while top != root and (top / "__init__.py").is_file() and top.name.isidentifier():
        top = top.parent
    if top == file.parent:
        return [top], None
    imports, parts = list(imported(parse_python(file))), file.relative_to(top).with_suffix("").parts
    if any(level for level, _, _ in imports):
        # Its relative imports work only if it is imported as a part of its package.
        return [top], ".".join(parts)
    if file.parent != folder:
        return [top], None
    return [folder, *[top] * any(module.partition(".")[0] == parts[0] for _, module, _ in imports)], None


def find_module(name: str, folders: Sequence[Path]) -> Path | None:
    for folder in folders:
        base = folder.joinpath(*name.split("."))
        for file in (base / "__init__.py", *([base.with_name(base.name + ".py")] if name else [])):
            if file.is_file():
                return file
    return None


def follow(start: Path, search_path: Sequence[Path], root: Path | None = None) -> set[Path]:
    """A file, the packages it lies in, and every local module that those import from within `root`."""
    found, waiting = set(), [start]
    for file in waiting:
        if file in found:
            continue
        found.add(file)
        inside = (parent for parent in file.parents if any(top in parent.parents for top in search_path))
        waiting += [init for package in inside if (init := package / "__init__.py").is_file()]
        for level, module, names in imported(parse_python(file)):
            folders = file.parents[level - 1 : level] if level else search_path
            folders = [folder for folder in folders if root is None or folder.is_relative_to(root)]
            waiting += filter(None, (find_module(f"{module}.{name}".strip("."), folders) for name in ("", *names)))
    return found
