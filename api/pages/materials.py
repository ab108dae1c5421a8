"""What a job runs on, as a part of its form: an example, text, uploads, a repository or a bundle."""

import shutil
import unicodedata
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NoReturn

from starlette.datastructures import UploadFile

from reproof.api.callers import Caller
from reproof.api.pages.examples import Example
from reproof.api.pages.forms import Field, Form
from reproof.cluster.faults import Fault, Invalid, within
from reproof.cluster.jobs import Tree
from reproof.core.scratch import scratch_folder

_ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".xz", ".bz2")
_DOCUMENTS = (".toml", ".yaml", ".yml", ".json")
_ADDRESS = "Of a git repository. A private one takes its login: https://USER:TOKEN@HOST/PATH."
_SEVERAL = "Or several, with commas."


class Material:
    template = ""
    """The macro of `materials.html.tmpl` that shows it."""

    def fields(self) -> Sequence[Field]:
        return ()

    def request(self, caller: Caller, form: Form) -> dict[str, Any]:
        """Its part of the request. An upload is kept and its digest put into the form, so that it is sent only once."""
        return {}

    def places(self, form: Form) -> Mapping[str, str]:
        """The field beside which a fault in each part of that is shown."""
        return {}


class Bundle(Material):
    template = "bundle"

    def fields(self) -> Sequence[Field]:
        return (
            Field("bundle", "Digest", help="Of a search's evidence in this project. A result's page fills it in."),
            Field("bundle_file", "Or upload one", "file", "The ZIP file that reproof run wrote."),
        )

    def request(self, caller: Caller, form: Form) -> dict[str, Any]:
        for upload in form.uploads("bundle_file")[:1]:
            with within("bundle_file"), scratch_folder() as scratch:
                file = _saved(upload, scratch / "bundle")
                form.values["bundle"] = caller.service.uploads.add_bundle(caller.project, file, None)[0]
        return {"bundle": form.value("bundle") or _missing("bundle", "give a digest, or upload a bundle")}


class Source(Material):
    """Files, which come in one of several ways. Each way has a pane of fields."""

    template = "source"

    def __init__(self, title: str, *examples: Example) -> None:
        self.title, self.examples = title, examples
        self.panes = {
            "example": [Field("example", "Example", default=examples[0].folder)],
            "upload": [
                Field("files", "Files", "files", "One ZIP or tar archive, or several loose files."),
                Field("source.archive", "Uploaded", "hidden"),
            ],
            "repository": [
                Field("source.git", "Address", help=_ADDRESS, placeholder="https://"),
                Field("source.revision", "Revision", help="A commit, a branch or a tag.", placeholder="HEAD"),
            ],
        }

    def fields(self) -> Sequence[Field]:
        return [Field("way", "Source", default="example"), *(each for pane in self.panes.values() for each in pane)]

    def request(self, caller: Caller, form: Form) -> dict[str, Any]:
        return {"source": self._source(caller, form), "name": self._name(form)}

    def places(self, form: Form) -> Mapping[str, str]:
        return {"source": self.panes.get(form.values["way"], self.panes["example"])[0].name}

    def _example(self, form: Form) -> Example:
        chosen = [each for each in self.examples if each.folder == form.values["example"]]
        return chosen[0] if chosen else _missing("example", "choose one")

    def _name(self, form: Form) -> str:
        if form.values["way"] == "repository":
            return PurePosixPath(form.value("source.git")).name.removesuffix(".git")[:200] or "repository"
        return "upload" if form.values["way"] == "upload" else self._example(form).title

    def _source(self, caller: Caller, form: Form) -> dict[str, Any]:
        if form.values["way"] == "repository":
            address = form.value("source.git") or _missing("source.git", "give the repository's address")
            return {"git": address, "revision": form.value("source.revision")}
        if form.values["way"] != "upload":
            return {"files": self._example(form).files}
        if uploads := form.uploads("files"):
            form.values["source.archive"] = _kept(caller, uploads)
        if not caller.service.uploads.has_source(caller.project, form.values["source.archive"]):
            _missing("files", "choose at least one file")
        return {"archive": form.values["source.archive"]}


class Documents(Source):
    """Contracts or plans, with the files that they name. With `start`, one can be written, beginning from that."""

    def __init__(self, noun: str, *examples: Example, start: Example | None = None) -> None:
        super().__init__(f"{noun.capitalize()} and code", *examples)
        self._noun, self._usual = noun, examples[0].names[0]
        self.panes["upload"].append(Field("paths", f"Path of the {noun}", "list", _SEVERAL, "Every one that is found"))
        self.panes["repository"].append(Field("git_paths", f"Path of the {noun}", "list", _SEVERAL, self._usual))
        if start:
            self.panes["write"] = [
                Field("text", "Contract", "code", "In TOML.", default=start.files["contract.toml"]),
                Field("code", "target.py", "code", "The function under test.", default=start.files["target.py"]),
            ]

    def request(self, caller: Caller, form: Form) -> dict[str, Any]:
        if (way := form.values["way"]) == "write" and way in self.panes:
            return {"contract_text": form.values["text"], "source": {"files": {"target.py": form.values["code"]}}}
        source = self._source(caller, form)
        if way == "upload":
            paths = form.value("paths") or self._found(caller, source["archive"])
        else:
            paths = (way == "repository" and form.value("git_paths")) or [self._usual]
        jobs = [{f"{self._noun}_path": path} for path in paths]
        return {"source": source, **(jobs[0] if len(jobs) == 1 else {"jobs": jobs})}

    def places(self, form: Form) -> Mapping[str, str]:
        places = dict(super().places(form))
        own = {"upload": form.values["paths"] and "paths", "repository": "git_paths"}.get(form.values["way"])
        return places | {self._noun + suffix: own or places["source"] for suffix in ("", "_text", "_path")}

    def _found(self, caller: Caller, archive: str) -> list[str]:
        root = caller.service.intake.trees.root(caller.project, Tree(archive=archive))
        paths = sorted(path.relative_to(root) for path in root.rglob("*") if path.suffix.lower() in _DOCUMENTS)
        named = [path for path in paths if path.stem.lower() == self._noun] or paths[: len(paths) == 1]
        if not named:
            _missing("paths", f"no file is named like {self._usual}; give its path")
        return [path.as_posix() for path in named]


class Change(Source):
    """A project, and either releases to try on it or a second revision."""

    def __init__(self, example: Example, preset: Mapping[str, str]) -> None:
        """`preset` is what the example needs in the form's other fields."""
        super().__init__("Project", example)
        self._preset = preset
        self.panes["repository"].append(
            Field("head", "Changed revision", help="It is reviewed against the one above. Or name upgrades below.")
        )

    def request(self, caller: Caller, form: Form) -> dict[str, Any]:
        review: dict[str, Any] = {"base": (base := self._source(caller, form))}
        if "git" in base and (head := form.value("head")):
            review["head"] = base | {"revision": head}
        elif not ("files" in base or form.value("review.upgrade")):
            _missing("review.upgrade", "name a release to try" + ", or a changed revision" * ("git" in base))
        if "files" in base:
            form.values |= {name: value for name, value in self._preset.items() if not form.values[name]}
        return {"review": review, "name": self._name(form)}

    def places(self, form: Form) -> Mapping[str, str]:
        return {"review.base": super().places(form)["source"], "review.head": "head", "review": "review.upgrade"}


def _missing(name: str, message: str) -> NoReturn:
    raise Invalid([Fault(name, message)])


def _saved(upload: UploadFile, path: Path) -> Path:
    with path.open("wb") as copy:
        shutil.copyfileobj(upload.file, copy)
    return path


def _kept(caller: Caller, uploads: Sequence[UploadFile]) -> str:
    """One archive is taken as it is, and anything else is packed into one."""
    with within("files"), scratch_folder() as scratch:
        archive = scratch / "upload"
        if len(uploads) == 1 and PurePosixPath(uploads[0].filename or "").suffix.lower() in _ARCHIVES:
            _saved(uploads[0], archive)
        else:
            with zipfile.ZipFile(archive, "w") as packed:
                for upload in uploads:  # macOS may send an accent apart from its letter.
                    with packed.open(unicodedata.normalize("NFC", upload.filename or ""), "w") as member:
                        shutil.copyfileobj(upload.file, member)
        return caller.service.uploads.add_archive(caller.project, archive)[0]
