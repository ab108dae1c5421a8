"""What the rules share: which code the instructions reach, and what the repository says of its environment."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache, cached_property

from reproof.audit.repos.reading.commands import Command
from reproof.audit.repos.reading.distributions import WELL_KNOWN, on_index
from reproof.audit.repos.reading.manifests import Declared
from reproof.audit.repos.reading.modules import Module, Within
from reproof.audit.repos.reading.options import Option, options_of
from reproof.audit.repos.reading.papers import Paper
from reproof.audit.repos.reading.repository import Repository

CONFIGURATION = r"\.(?:ya?ml|toml|cfg|ini|conf|gin|jsonnet)$|(?:conf|param|setting|option|arg|exps?/).*\.json$"
_ASIDE = re.compile(
    r"(?i)(?:^|/)(?:\.\w[^/]*|tests|testing|docs?|third.?party|3rdparty|vendor\w*|extern\w*|deprecated|legacy|old|archived?"
    r"|unused|backup|build|wandb|site-packages)/|(?:^|/)(?:conftest|\w+_test|versioneer)\.py$|(?:^|/)test/test_"
    r"|\{\{|appveyor|azure-pipelines|mkdocs|(?:^|/)\.\w[^/]*\.ya?ml$"
)
# These only order findings, and the numbers are arbitrary.
ENTRY, REACHED, UNNAMED, UNREACHED, ASIDE = 1.0, 0.95, 0.8, 0.55, 0.2
_SETUP = re.compile(
    r"install|require(?!d)|required (?:pack|lib)|dependenc|prerequisite|conda|set.?up|tested|built (?:up)?on"
)


def _words_of(text: str) -> set[str]:
    words = set(re.findall(r"[\w.-]+", text))
    parts = {word.strip("._-") for word in words} | set(re.findall(r"\w+", " ".join(words)))
    return {part.replace("_", "-") for part in parts}


def clone_name(address: str) -> str:
    return address.rstrip("/").removesuffix(".git").rpartition("/")[2]


class Survey:
    def __init__(self, repository: Repository, name: str, paper: Paper | None = None) -> None:
        self.name = clone_name(name)
        self.repository, self.paper = repository, paper
        self.tree, self.modules = repository.tree, repository.modules
        self.weight, self.loads = cache(self._weight), cache(self._loads)
        self.options = cache(self._options)

    def _options(self, path: str) -> list[Option]:
        return list(options_of(self.modules[path]))

    @cached_property
    def all_options(self) -> list[Option]:
        return [option for module in self.code for option in self.options(module.path)]

    @cached_property
    def code(self) -> list[Module]:
        """Without tests, documentation and other people's code, unless the instructions reach them."""
        return [module for module in self.modules.values() if self.weight(module.path) > ASIDE]

    @cached_property
    def configuration(self) -> list[str]:
        manifests = {manifest.path for manifest in self.repository.manifests}
        return [path for path in self.tree.matching(CONFIGURATION) if path not in manifests and not _ASIDE.search(path)]

    @cached_property
    def prose(self) -> str:
        """Every document and the text of every notebook, in lower case."""
        texts = [each.text for each in self.repository.documents if not _ASIDE.search(each.path)]
        return "\n".join([*texts, *self.repository.notes]).lower()

    @cached_property
    def _words(self) -> set[str]:
        return _words_of(self.prose)

    @cached_property
    def _setup_words(self) -> set[str]:
        """Those of the paragraphs that speak of setting up, or follow a heading or a lead-in that does."""
        found, is_led = [], False
        for text in re.split(r"\n\s*\n", self.prose):
            if is_led or _SETUP.search(text):
                found.append(text)
            if re.match(r"\s*#|.*\n[=~-]{3}", text):
                is_led = bool(_SETUP.search(text.strip().partition("\n")[0]))
            is_led |= text.rstrip().endswith(":") and bool(_SETUP.search(text))
        return _words_of(" ".join(found))

    @cached_property
    def first_words(self) -> set[str]:
        """Those with which several of the repository's module names begin, as in `train_a.py` and `train_b.py`."""
        names = {path.rpartition("/")[2].lower() for path in self.modules}
        counts = Counter(name.partition("_")[0] for name in names if "_" in name)
        return {word for word, count in counts.items() if count > 1 and on_index(word) not in WELL_KNOWN}

    @cached_property
    def own_names(self) -> set[str]:
        """What a clone's folder may be called: the folder's own name, and what the main README clones first."""
        commands = (command for document in self.repository.documents[:1] for command in document.commands)
        cloned = [word for each in commands if each.words[:2] == ("git", "clone") for word in each.words if "/" in word]
        names = [clone_name(word) for word in cloned[:1]]
        title = re.sub(r"[\W_]", "", re.sub(r"git clone.*", "", self.prose[:600]) + self.name).lower()
        return {self.name, *(name for name in names if re.sub(r"[\W_]", "", name).lower() in title)}

    @cached_property
    def builders(self) -> list[Module]:
        """The modules that may compile extensions."""
        named = (module for path, module in self.modules.items() if re.search(r"(setup|build)\w*\.py$", path))
        return [module for module in named if "Extension" in module.text or "ffi" in module.text]

    @cached_property
    def writers(self) -> list[Module]:
        """The modules that may write text files."""
        return [module for module in self.code if re.search(r"""["'][wa]\+?["']|write_text""", module.text)]

    def mentions(self, word: str) -> bool:
        return word.lower().replace("_", "-") in self._words

    def asks_for(self, word: str) -> bool:
        """Whether a document names it as something to install, and not only in passing."""
        return word.lower().replace("_", "-") in self._setup_words

    @cached_property
    def runs(self) -> list[tuple[Command, str]]:
        """Each command that runs a file of the repository, with that file."""
        return [(command, path) for command in self.repository.commands if (path := self.repository.target(command))]

    @cached_property
    def entries(self) -> set[str]:
        """The files that the nearest documents name, installed commands, and what the scripts among them run."""
        documents = [each for each in self.repository.documents if not _ASIDE.search(each.path)]
        sources = {each.path for each in documents if each.path.count("/") <= documents[0].path.count("/") + 1}
        named = {
            found[0]
            for path in sources
            for word in set(re.findall(r"(?<![\w./-])[\w./-]+\.(?:py|sh|ipynb)\b", self.tree.text(path)))
            if len(found := self.tree.ending(word.lstrip("./"))) == 1
        }
        for manifest in self.repository.manifests:
            for name in re.findall(r"= *[\"']?([\w.]+):\w", self.tree.text(manifest.path)):
                named.update(self.tree.ending(f"{name.replace('.', '/')}.py")[:1])
        if not named:
            sources |= self.repository.scripts.keys()
        for _ in range(3):
            named |= {path for command, path in self.runs if command.path in sources or command.path in named}
        return {path for path in named if not path.endswith("setup.py")}

    def _loads(self, path: str) -> list[str]:
        module, origins = self.modules[path], self.repository.origins
        return [file for each in module.imports for file in origins.files(module, each) if file in self.modules]

    def closure(self, paths: Iterable[str]) -> set[str]:
        """These modules, and all of the repository's that they import."""
        found = {path for path in paths if path in self.modules}
        waiting = list(found)
        while waiting:
            waiting += (new := set(self.loads(waiting.pop())) - found)
            found |= new
        return found

    @cached_property
    def _reached(self) -> set[str]:
        return self.closure(self.entries)

    def is_trial(self, module: Module, within: int) -> bool:
        """Code under `__main__` in a module that others import, and nothing runs, is its author's scratch pad."""
        return bool(within & Within.MAIN) and module.path in self._only_imported

    @cached_property
    def _imported(self) -> set[str]:
        return {file for path in self.modules for file in self.loads(path)}

    @cached_property
    def _only_imported(self) -> set[str]:
        return self._imported - self.entries - {path for _, path in self.runs}

    def _is_stray(self, module: Module) -> bool:
        """A copy of another package's file, kept for reference: it cannot be run, and nothing imports it."""
        relative = [each for each in module.imports if each.level]
        lost = sum(not self.repository.origins.files(module, each) for each in relative)
        return lost > 2 and not module.has_main and module.path not in self._imported

    def _weight(self, path: str) -> float:
        """How surely someone who follows the instructions meets this file."""
        if path in self.entries:
            return ENTRY
        if path in self._reached:
            return REACHED
        if _ASIDE.search(path) or (path in self.modules and {"pytest", "unittest"} & self.modules[path].uses.keys()):
            return ASIDE
        if path in self.modules and self._is_stray(self.modules[path]):
            return ASIDE
        if path in self.modules or path in self.repository.scripts:
            return UNREACHED if self._reached else UNNAMED
        return max(UNREACHED, ENTRY - 0.15 * path.count("/"))

    @cached_property
    def requirements(self) -> dict[str, list[Declared]]:
        """What manifests and install commands ask for, by distribution. A notebook's commands serve it alone."""
        found = defaultdict(list)
        for each in (*self.repository.declared, *self.repository.installed):
            if not _ASIDE.search(each.path) and not each.path.endswith(".ipynb"):
                found[on_index(each.name)].append(each)
        return dict(found)

    def stated(self, name: str) -> list[Declared]:
        return [each for each in self.repository.stated if each.name == name and not _ASIDE.search(each.path)]
