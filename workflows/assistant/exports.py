"""A note as files: itself, its patches, and its entries for a plan or an artifact. Each says which model wrote it."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from reproof.core.text import printable
from reproof.workflows.assistant.notes import Note

NOTE, ENTRIES = "note.json", "entries.yaml"
_KEYS = {"claim": "claims", "patch": "patches", "ambiguity": "ambiguities"}


def export(note: Note, folder: Path) -> Note:
    """The note with its `files`. A repair that the checks did not support is in the note alone."""
    label = f"# {printable(note.label, one_line=True)}\n"
    texts, entries = {NOTE: note.to_json() + "\n"}, dict[str, list[dict[str, Any]]]()
    for number, each in enumerate(note.proposals, 1):
        file = {}
        if each.patch and each.status in ("supported", "applies"):
            file = {"file": f"{note.id}-{number}.patch"}
            texts[file["file"]] = label + each.patch
        if each.entry:
            entries.setdefault(_KEYS[each.kind], []).append(file | each.entry)
    if entries:
        (writer := YAML(pure=True)).width = 116
        writer.dump({"by": "model", **entries} if note.task == "unblock" else entries, written := io.StringIO())
        texts[ENTRIES] = label + written.getvalue()
    (folder / ENTRIES).unlink(missing_ok=True)
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8", newline="")
    return note.model_copy(update={"files": {name: str(folder / name) for name in texts}})
