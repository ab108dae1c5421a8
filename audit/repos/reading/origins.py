"""Where an import leads: to the standard library, to a file of the repository, or outside."""

from functools import cache, cached_property

from reproof.audit.repos.reading.distributions import STANDARD, WELL_KNOWN, distribution_of
from reproof.audit.repos.reading.modules import Import, Module
from reproof.audit.repos.reading.tree import Tree, above, joined

_SOURCES = (".py", ".pyx", ".pyi", ".so", ".pyd", ".pyc")


class Origins:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self.roots = cache(self._roots)

    @cached_property
    def _importable(self) -> dict[str, str]:
        """For a path without its ending, the file. For a package, its `__init__.py` or else its folder."""
        found: dict[str, str] = {}
        for path in self._tree.files:
            if path.endswith(_SOURCES):
                folder, _, name = path.rpartition("/")
                found.setdefault(joined(folder, name.partition(".")[0]), path)
                for each in above(path):
                    if each in found and not found[each].startswith(f"{each}."):
                        break
                    found[each] = (
                        f"{each}/__init__.py" if f"{each}/__init__.py" in self._tree.files else found.get(each, each)
                    )
        return found | {path: path for path in (*self._tree.submodules, *self._tree.lost_submodules, *self._tree.links)}

    @cached_property
    def _holders(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for stem in self._importable:
            folder, _, name = stem.rpartition("/")
            found.setdefault(name, []).append(folder)
        return found

    def _roots(self, folder: str, top: str) -> list[str]:
        """The folders in which code in `folder` may find `top`, likeliest first. Scripts change `sys.path` freely."""
        holders = self._holders.get(top, [])
        near = [each for each in (folder, *above(folder)) if each in holders]
        if top in STANDARD or distribution_of(top) in WELL_KNOWN:
            # A package's own `torch.py` does not hide the real one, and neither does a mere folder.
            return [
                each
                for each in near
                if each in (folder, "")
                and joined(each, "__init__.py") not in self._tree.files
                and self._importable[joined(each, top)].endswith(".py")
            ] or [each for each in holders if top == "datasets" and each in near]
        return near + [each for each in holders if each not in near]

    def file(self, root: str, name: str) -> str | None:
        return self._importable.get(joined(root, name.replace(".", "/")))

    def bases(self, module: Module, found: Import) -> list[str]:
        """The folders that its dotted name starts from. There are none for an import from outside."""
        if found.level:
            return [joined(module.folder, "../" * (found.level - 1))]
        return self.roots(module.folder, found.module.partition(".")[0])

    def files(self, module: Module, found: Import) -> list[str]:
        """Those of the repository that it loads."""
        for base in self.bases(module, found):
            if self.file(base, found.module):
                parts = found.module.split(".")
                names = [".".join(parts[: end + 1]) for end in range(len(parts))]
                names += [f"{found.module}.{name}".lstrip(".") for name in found.names]
                return [path for name in names if (path := self.file(base, name))]
        return []

    def is_outside(self, module: Module, found: Import) -> bool:
        return found.module.partition(".")[0] not in STANDARD and not self.bases(module, found)
