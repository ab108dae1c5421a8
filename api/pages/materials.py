"""What a job runs on, as a part of its form: an example, text, uploads, a repository or a bundle."""

import shutil
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar, Protocol

from starlette.datastructures import UploadFile

from reproof.api.callers import Caller
from reproof.api.pages.examples import Example
from reproof.api.pages.forms import Field, Form
from reproof.cluster.faults import Fault, Invalid, within
from reproof.cluster.jobs import Tree
from reproof.core.scratch import scratch_folder

_ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".xz", ".bz2")
_DOCUMENTS = (".toml", ".yaml", ".yml", ".json")


class Material(Protocol):
    template: ClassVar[str]
    """The macro of `materials.html.tmpl` that shows it."""

    @property
    def fields(self) -> Sequence[Field]: ...

    def request(self, caller: Caller, form: Form) -> dict[str, Any]:
        """Its part of the request. An upload is kept and its digest put into the form, so that it is sent only once."""

    def places(self, form: Form) -> Mapping[str, str]:
        """The field beside which a fault in each part of that is shown."""


class Nothing:
    template: ClassVar[str] = ""
    fields: Sequence[Field] = ()

    def request(self, caller: Caller, form: Form) -> dict[str, Any]:
        return {}

    def places(self, form: Form) -> Mapping[str, str]:
        return {}


class Bundle(Nothing):
    template = "bundle"
    fields = (
        Field("bundle", "Digest", help="Of a search's evidence in this project. A result's page fills it in."),
        Field("bundle_file", "Or upload one", "file", "The ZIP file that reproof run wrote."),
    )

    def request(self, caller: Caller, form: Form) -> dict[str, Any]:
        for upload in form.uploads("bundle_file")[:1]:
            with within("bundle_file"), scratch_folder() as scratch:
                file = _saved(upload, scratch / "bundle")
                form.values["bundle"] = caller.service.uploads.add_bundle(caller.project, file, None)[0]
        return form.document(self.fields[:1]) or _missing("bundle", "give a digest, or upload a bundle")


@dataclass(frozen=True)
class Documents:
    """Contracts or plans, with the files that they name."""

    template: ClassVar[str] = "documents"
    noun: str
    examples: Sequence[Example]
    start: Example | None = None
    """If a document can be written in the form, what it holds at first."""

    @property
    def ways(self) -> dict[str, str]:
        written = {"text": "Write"} if self.start else {}
        return {"example": "Example", **written, "upload": "Upload", "repository": "Repository"}

    @property
    def fields(self) -> Sequence[Field]:
        noun, start, first = self.noun, self.start.files if self.start else {}, self.examples[0]
        return (
            Field("way", "Source", default="example"),
            Field("example", "Example", default=first.folder),
            Field("text", "Contract", "code", "In TOML.", default=start.get("contract.toml", "")),
            Field("code", "target.py", "code", "The function under test.", default=start.get("target.py", "")),
            Field("files", "Files", "files", f"A ZIP or tar archive, or the {noun} with the files that it names."),
            Field("source.archive", "Uploaded", "hidden"),
            Field(
                "uploaded_paths", f"Path of the {noun}", "list", "Or several, with commas.", "Every one that is found"
            ),
            Field("source.git", "Repository", help="Its http or https address.", placeholder="https://"),
            Field("source.revision", "Revision", help="A commit, a branch or a tag.", placeholder="HEAD"),
            Field("paths", f"Path of the {noun}", "list", "Or several, with commas.", first.names[0]),
        )

    def request(self, caller: Caller, form: Form) -> dict[str, Any]:
        def given(*names: str) -> dict[str, Any]:
            return form.document(map(form.__getitem__, names))

        match form.values["way"]:
            case "text" if self.start:
                files = {"target.py": form.values["code"]}
                return {f"{self.noun}_text": form.values["text"], "source": {"files": files}}
            case "upload":
                if uploads := form.uploads("files"):
                    form.values["source.archive"] = _kept(caller, uploads)
                if not caller.service.uploads.has_source(caller.project, archive := form.values["source.archive"]):
                    _missing("files", "choose at least one file")
                source = {"archive": archive}
                paths = given("uploaded_paths").get("uploaded_paths") or self._found(caller, archive)
            case "repository":
                source = given("source.git", "source.revision").get("source", {})
                if "git" not in source:
                    _missing("source.git", "give the repository's address")
                paths = given("paths").get("paths") or self.examples[0].names[:1]
            case _:
                chosen = [each for each in self.examples if each.folder == form.values["example"]]
                example = chosen[0] if chosen else _missing("example", "choose one")
                source, paths = {"files": example.files}, example.names[:1]
        jobs = [{f"{self.noun}_path": path} for path in paths]
        return {"source": source, **(jobs[0] if len(jobs) == 1 else {"jobs": jobs})}

    def places(self, form: Form) -> Mapping[str, str]:
        document, source = {
            "text": ("text", "code"),
            "upload": ("uploaded_paths" if form.values["uploaded_paths"] else "files", "files"),
            "repository": ("paths", "source.git"),
        }.get(form.values["way"], ("example", "example"))
        return {"source": source, **{self.noun + suffix: document for suffix in ("", "_text", "_path")}}

    def _found(self, caller: Caller, archive: str) -> list[str]:
        root = caller.service.intake.trees.root(caller.project, Tree(archive=archive))
        paths = sorted(path.relative_to(root) for path in root.rglob("*") if path.suffix.lower() in _DOCUMENTS)
        named = [path for path in paths if path.stem.lower() == self.noun] or paths[: len(paths) == 1]
        if not named:
            _missing("uploaded_paths", f"no file is named like {self.examples[0].names[0]}; give its path")
        return [path.as_posix() for path in named]


def _missing(name: str, message: str) -> Any:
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
                for upload in uploads:
                    with packed.open(upload.filename or "", "w") as member:
                        shutil.copyfileobj(upload.file, member)
        return caller.service.uploads.add_archive(caller.project, archive)[0]
