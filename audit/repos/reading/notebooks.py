"""A Jupyter notebook as two texts, its Python and its shell commands."""

import json
import re
from dataclasses import dataclass
from typing import Any

MAX_BYTES = 32 << 20
_PYTHON_CELLS = ("%%time", "%%capture", "%%prun")
_MAGIC = re.compile(
    r"([ \t]*)(?:\w+[ \t]*=[ \t]*(?=!))?(?:!(?!=)|%(?=[a-z%]))(.*)|(?=(?:pip|conda) install |cd [\w./])()(.*)"
)


@dataclass(frozen=True)
class Notebook:
    python: str
    shell: str
    """Both have a line for each line of code, which is empty or `pass` where it belongs to the other."""
    lines: list[int]
    """Where each of those lines is in the file."""
    notes: str
    """Its Markdown."""


def _cells(document: Any, kind: str) -> list[list[str]]:
    if document.get("metadata", {}).get("kernelspec", {}).get("language", "python").lower() != "python":
        return []
    cells = document.get("cells") or [cell for sheet in document.get("worksheets", ()) for cell in sheet["cells"]]
    sources = (cell.get("source") or cell.get("input") or "" for cell in cells if cell["cell_type"] == kind)
    return ["".join(source).removesuffix("\n").replace("\r", "").split("\n") for source in sources]


def read_notebook(text: str) -> Notebook | None:
    """None if the text is no notebook."""
    try:
        cells, notes = _cells(document := json.loads(text), "code"), _cells(document, "markdown")
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return None
    starts = re.finditer(r'"cell_type": *"code"', text)
    python, shell, lines = [], [], []
    at, number = 0, 1
    for cell in cells:
        # Jupyter writes a cell's type before its source, and each line of the source on a line of the file.
        start, first, step = next(starts, None), number, 0
        if start and (source := re.compile(r'"(?:source|input)": *(\[\n)?').search(text, max(at, start.end()))):
            number += text.count("\n", at, source.end())
            at, first, step = source.end(), number, int(bool(source[1]))
        other = cell[0].startswith("%%") and not cell[0].startswith(_PYTHON_CELLS)
        is_shell, continued = other and cell[0].startswith(("%%bash", "%%sh")), False
        for index, line in enumerate(cell):
            code, command = line, ""
            if other or continued:
                code, command = "", line if continued or (is_shell and index) else ""
            elif magic := _MAGIC.fullmatch(line):
                code, command = f"{magic[1] or ''}pass", re.sub("^run ", "python ", magic[2] or magic[4] or "")
            continued = command.endswith("\\")
            python.append(code)
            shell.append(command)
            lines.append(first + index * step)
    return Notebook(
        "\n".join(python), "\n".join(shell), lines, "\n".join(line[:2000] for cell in notes for line in cell)
    )
