"""All that is read from a repository. Each part is read when it is first asked for."""

import re
from collections import defaultdict
from functools import cached_property
from operator import methodcaller
from pathlib import Path

from reproof.audit.repos.reading import manifests, notebooks, statements
from reproof.audit.repos.reading.commands import Command, read_commands
from reproof.audit.repos.reading.distributions import NEEDS, WELL_KNOWN, distribution_of
from reproof.audit.repos.reading.documents import Document, read_document
from reproof.audit.repos.reading.manifests import Declared, Manifest
from reproof.audit.repos.reading.modules import Import, Module, read_module
from reproof.audit.repos.reading.origins import Origins
from reproof.audit.repos.reading.tree import Tree, joined

_DOCUMENTS = r"(?:^|/)(?:readme[^/]*\.txt|readme|install(?:\.txt)?|[^/]+\.(?:md|rst|markdown))$"
_NO_INSTRUCTIONS = re.compile(
    r"(?i)(?:^|/)(?:\.github/|change|history|news|release|licen[sc]e|code.of.conduct|contribut)"
)
_SCRIPTS = r"\.(?:sh|bash|slurm|sbatch|pbs)$|(?:^|/)Dockerfile[^/]*$"


class Repository:
    def __init__(self, folder: Path) -> None:
        self.tree = Tree(folder)
        self.origins = Origins(self.tree)

    @cached_property
    def _notebooks(self) -> dict[str, notebooks.Notebook]:
        found = {}
        for path in self.tree.matching(r"(?<!-checkpoint)\.ipynb$"):
            if notebook := notebooks.read_notebook(self.tree.read(path, notebooks.MAX_BYTES)):
                found[path] = notebook
            else:
                self.tree.unread.setdefault(path, "it is no notebook")
        return found

    @property
    def notes(self) -> list[str]:
        return [each.notes for each in self._notebooks.values()]

    @cached_property
    def modules(self) -> dict[str, Module]:
        """Python files and notebooks."""
        found = {path: read_module(path, self.tree.text(path)) for path in self.tree.files if path.endswith(".py")}
        return found | {path: read_module(path, each.python, each.lines) for path, each in self._notebooks.items()}

    @cached_property
    def other_code(self) -> list[str]:
        """R, MATLAB, Julia and Stata, which are read only as text."""
        return [path for path in self.tree.files if path.endswith((".R", ".r", ".m", ".jl", ".do"))]

    @cached_property
    def documents(self) -> list[Document]:
        """The main README comes first."""
        paths = [path for path in self.tree.matching(_DOCUMENTS) if not _NO_INSTRUCTIONS.search(path)]
        paths.sort(key=lambda path: (path.count("/"), "readme" not in path.lower(), len(path)))
        return [read_document(path, self.tree.text(path)) for path in paths]

    @cached_property
    def scripts(self) -> dict[str, list[Command]]:
        """The commands of shell scripts, Dockerfiles and notebooks."""
        found = {}
        for path in self.tree.matching(_SCRIPTS):
            lines = re.sub(r"(?m)^RUN ", "", self.tree.text(path)).split("\n")
            found[path] = list(read_commands(path, enumerate(lines, 1)))
        for path, each in self._notebooks.items():
            found[path] = list(read_commands(path, zip(each.lines, each.shell.split("\n"), strict=False)))
        return found

    @cached_property
    def commands(self) -> list[Command]:
        """Those of the documents, and then those of the scripts."""
        lists = (*(document.commands for document in self.documents), *self.scripts.values())
        return [command for each in lists for command in each]

    @cached_property
    def manifests(self) -> list[Manifest]:
        """Those nearest the root come first. Conda's exports and what a command or `-r` names may have any name."""
        paths = set(self.tree.matching(manifests.NAMES))
        paths.update(path for path in self.tree.matching(r"\.ya?ml$") if "\nchannels:" in self.tree.text(path))
        for command in self.commands:
            for value in command.listings:
                paths.update(path for path in self.tree.ending(joined("", value)) if path in self.tree.files)
        found: dict[str, Manifest | None] = {}
        while paths:
            path = paths.pop()
            if path not in found and (manifest := found.setdefault(path, self.read_manifest(path))):
                paths.update(filter(self.tree.files.__contains__, manifest.includes))
        return sorted(filter(None, found.values()), key=lambda each: (each.path.count("/"), each.path))

    def read_manifest(self, path: str) -> Manifest | None:
        return manifests.read_manifest(path, self.tree.text(path))

    @cached_property
    def declared(self) -> list[Declared]:
        """By manifests. The interpreter is among them, as `python`."""
        return [each for manifest in self.manifests for each in manifest.declared]

    @cached_property
    def installed(self) -> list[Declared]:
        """By the `pip install` and `conda install` commands of documents, scripts and notebooks."""
        return [each for command in self.commands for each in statements.in_command(command)]

    @cached_property
    def stated(self) -> list[Declared]:
        """Versions that only prose or an assertion gives."""
        names = WELL_KNOWN | self.outside.keys()
        found = [each for document in self.documents for each in statements.in_prose(document, names)]
        checking = (module for module in self.modules.values() if "__version__" in module.text and not module.places)
        return found + [each for module in checking for each in statements.in_assertions(module.path, module.text)]

    @cached_property
    def outside(self) -> dict[str, list[tuple[Module, Import]]]:
        """The imports of what is neither here nor in the standard library, by their usual distribution."""
        found = defaultdict(list)
        for module in self.modules.values():
            for each in module.imports:
                if self.origins.is_outside(module, each):
                    name = f"google.{each.names[0]}" if each.module == "google" and each.names else each.module
                    found[distribution_of(name)].append((module, each))
            for name in filter(methodcaller("startswith", tuple(NEEDS)), module.uses):
                needed = next(needed for part, needed in NEEDS.items() if name.startswith(part))
                found[distribution_of(needed)].append((module, Import(needed, (), 0, *module.uses[name][0])))
        return dict(found)

    def locate(self, command: Command, path: str) -> str | None:
        """The file or folder that a command means. Documents often leave out the `cd` that would lead to it."""
        here = command.path.rpartition("/")[0]
        for start in (joined(here, command.folder), command.folder, here, ""):
            if self.tree.has(whole := joined(start, path)):
                return whole
        tail = re.sub(r"^(?:\.\./)+", "", joined("", path))
        return min(self.tree.ending(tail), key=lambda each: (not each.startswith(here), len(each)), default=None)

    def target(self, command: Command) -> str | None:
        """The repository's file that a command runs."""
        if command.module:
            stem = command.module.replace(".", "/")
            roots = self.origins.roots(command.folder, stem.partition("/")[0])
            paths = (joined(root, stem + ending) for root in roots for ending in (".py", "/__main__.py"))
            return next((path for path in paths if path in self.tree.files), None)
        return self.locate(command, command.script) if command.script else None
