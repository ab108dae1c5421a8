"""The cache of locks and images.

A cache hit starts no process and imports neither the resolver nor the installer.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from reproof.actors.images import entries
from reproof.actors.images.bounds import Bounds
from reproof.actors.images.children import Children
from reproof.actors.images.credentials import Credentials, ProjectCredentials
from reproof.actors.images.errors import cause_of, failure
from reproof.actors.images.image import Image
from reproof.actors.images.inputs import Inputs
from reproof.actors.images.keys import Keys
from reproof.actors.images.reader import read_inputs
from reproof.core.blobs import Blobs
from reproof.core.errors import Outage, StageError
from reproof.core.home import home
from reproof.core.locks import Lock
from reproof.core.specs import EnvironmentSpec

if TYPE_CHECKING:
    from reproof.actors.images.workshop import Workshop

_NO_CONTAINERS = "`image` needs the Docker or pod holder; use `packages` or `lock`, or ask for REPROOF_HOLDER to be set"


class Images:
    """Any number of threads and processes may share `folder`, and several folders may share `downloads`.

    Credentials that `resolve` meets are kept in this object for `build`. Failures are `StageError("build", cause)`.

    With `shared`, the folder for what all of a server's projects have in common, specs and locks are not trusted and
    all work is done in sandboxes. A project's credentials are then kept in `logins`, if that is given.
    """

    def __init__(
        self,
        folder: Path,
        blobs: Blobs,
        *,
        downloads: Path | None = None,
        shared: Path | None = None,
        logins: dict[str, str] | None = None,
    ) -> None:
        self._shared = shared and shared.resolve()
        self._folder = folder.resolve()
        self._downloads = (downloads or folder / "downloads").resolve()
        self._blobs = blobs
        self._own_folders = {self._folder, self._downloads, blobs.folder.resolve(), home().resolve()}
        self._children = Children()
        self._credentials = ProjectCredentials(logins) if shared else Credentials()

    def resolve(self, spec: EnvironmentSpec, folder: Path, *, root: Path | None = None, refresh: bool = False) -> Lock:
        """The lock of a spec whose paths are relative to `folder`. With `refresh`, the indexes are asked again.

        No path may lead outside `root`. For a spec that is not trusted, that is `folder` unless it is given.
        """
        if spec.image is not None:
            raise failure(_NO_CONTAINERS)
        root = root or (folder if self._shared else None)
        bounds = Bounds(root and root.resolve())
        with self._reported(bounds.root):
            folder = bounds.path(folder.resolve(), ".") if root else folder
            inputs = read_inputs(spec, folder, self._credentials, bounds)
            return self._lock(self._key(spec, inputs), lambda: self._resolved(spec, inputs, folder, refresh), refresh)

    def _key(self, spec: EnvironmentSpec, inputs: Inputs) -> str:
        return Keys(self._folder / "stamps", self._own_folders, inputs.bounds).of(spec, inputs)

    def _lock(self, key: str, resolve: Callable[[], Lock], refresh: bool) -> Lock:
        entry = self._folder / "locks" / f"{key}.json"

        def find() -> Lock | None:
            if refresh or (stored := entries.read(entry)) is None:
                return None
            lock = Lock.model_validate(stored)
            return lock if all(blob in self._blobs for blob in lock.blobs) else None

        def make() -> Lock:
            entries.write(entry, (lock := resolve()).model_dump(mode="json"))
            return lock

        return entries.once(entry, find, make)

    def _resolved(self, spec: EnvironmentSpec, inputs: Inputs, folder: Path, refresh: bool) -> Lock:
        from reproof.actors.images.resolver import Resolver

        with self._workshop() as tools:
            return Resolver(spec, inputs, tools, self._own_folders, refresh=refresh).lock(folder)

    def build(self, lock: Lock) -> Image:
        if lock.image:
            raise failure(_NO_CONTAINERS)
        # Half of the digest, because the path goes into `#!` lines, whose length is limited.
        prefix = entries.Prefix(self._folder / "environments" / lock.digest[:32], lock.python)

        def find() -> Image | None:
            if (facts := prefix.finished()) is None:
                return None
            is_machines_own = not (lock.interpreter or lock.conda)
            if is_machines_own and prefix.python.stat().st_ctime_ns > prefix.folder.stat().st_mtime_ns:
                return None  # The interpreter was upgraded in place, and may no longer be the locked version.
            paths = {name: tuple(map(Path, facts[name])) for name in ("path", "roots")}
            image = Image(**{**facts, **paths, "python": prefix.python})
            shared = () if is_machines_own else image.roots[1:]
            return image if all(entries.Prefix(root, lock.python).finished() for root in shared) else None

        def make() -> Image:
            from reproof.actors.images.installer import install

            prefix.clear()
            with self._workshop() as tools:
                image = install(lock, prefix, tools)
            paths = {"path": list(map(str, image.path)), "roots": list(map(str, image.roots))}
            prefix.finish({**asdict(image), **paths, "python": str(image.python)})
            return image

        with self._reported():
            return entries.once(prefix.folder, find, make)

    def cancel(self) -> None:
        """From any thread, fail this object's running and later resolutions and builds, and kill their processes."""
        self._children.cancel()

    def _workshop(self) -> AbstractContextManager["Workshop"]:
        if self._shared:
            from reproof.actors.images.isolation import isolated_workshop

            return isolated_workshop(
                self._folder, self._downloads, self._shared, self._blobs, self._children, self._credentials
            )
        from reproof.actors.images.workshop import workshop

        return workshop(self._folder, self._downloads, self._blobs, self._children, self._credentials)

    @contextmanager
    def _reported(self, root: Path | None = None) -> Iterator[None]:
        """Every failure leaves through here, without credentials and without a chained error that might hold some."""
        try:
            yield
        except Outage as error:
            raise error.reworded(self._credentials.redact(error.cause)) from None
        except (StageError, OSError, ValueError) as error:
            cause = cause_of(error)
        else:
            return
        if root:
            cause = cause.replace(f"{root}/", "").replace(str(root), "the top of the source")
        raise failure(self._credentials.redact(cause)) from None
