"""The evidence store in an S3 bucket. AWS's own variables give the endpoint, the region and the keys."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import IO

from obstore.exceptions import BaseError
from obstore.store import S3Store

from reproof.cluster.stores import StoredFile, StoreUnavailable, object_name, opened
from reproof.core.blobs import CHUNK_BYTES
from reproof.core.digests import PATTERN
from reproof.core.errors import InputError
from reproof.core.scratch import scratch_folder
from reproof.core.switches import is_on

_MACHINE_ROLE = "REPROOF_S3_MACHINE_ROLE"


class BucketStore:
    def __init__(self, location: str, purpose: str = "evidence store") -> None:
        """`location` is `bucket` or `bucket/prefix`. `purpose` is what errors call it."""
        bucket, _, prefix = location.partition("/")
        if not re.fullmatch(r"[\w.-]+", bucket):
            raise InputError(f"{purpose}: write s3://bucket/prefix, and put any keys in AWS's variables")
        self._name = f"{purpose} s3://{location}"
        # Without keys, the library would ask the cloud's metadata address for some.
        has_keys = os.environ.get("AWS_ACCESS_KEY_ID") and os.environ.get("AWS_SECRET_ACCESS_KEY")
        if not has_keys and not is_on(_MACHINE_ROLE):
            raise InputError(
                f"{self._name}: no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or set "
                f"{_MACHINE_ROLE}=true to ask the cloud's metadata service for this machine's or container's role"
            )
        endpoints = (os.environ.get(name, "") for name in ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"))
        try:
            self._bucket = S3Store(
                bucket,
                prefix=prefix.strip("/") or None,
                client_options={
                    "allow_http": any(endpoint.startswith("http://") for endpoint in endpoints),
                    # By default a whole transfer has 30 seconds, however large. It is silence that should end one.
                    "timeout": timedelta(hours=1),
                    "read_timeout": timedelta(seconds=60),
                },
                # A short outage is ridden out here. After a longer one, the caller tries again.
                retry_config={"max_retries": 4, "retry_timeout": timedelta(seconds=15)},
            )
        except (BaseError, ValueError) as error:
            raise InputError(f"{self._name}: {_cause(error)}") from None

    def put(self, project: str, digest: str, file: Path | IO[bytes]) -> None:
        name = object_name(project, digest)
        with opened(file) as content, self._reaching(missing=StoreUnavailable):
            self._bucket.put(name, content, chunk_size=CHUNK_BYTES, max_concurrency=2)

    @contextmanager
    def local(self, project: str, digest: str) -> Iterator[Path]:
        with self.copy(object_name(project, digest)) as path:
            yield path

    @contextmanager
    def copy(self, name: str) -> Iterator[Path]:
        """Any object, as a file that lasts as long as the context."""
        with scratch_folder() as scratch:
            path = Path(scratch, Path(name).name)
            with path.open("wb") as copy, self._reaching(missing=FileNotFoundError):
                copy.writelines(self._bucket.get(name).stream(1 << 20))
            yield path

    def has(self, project: str, digest: str) -> bool:
        with suppress(FileNotFoundError), self._reaching(missing=FileNotFoundError):
            return bool(self._bucket.head(object_name(project, digest)))
        return False

    def digests(self, project: str) -> list[str]:
        folder = object_name(project, "0" * 64).partition("/")[0]
        with self._reaching(missing=StoreUnavailable):
            return [Path(found["path"]).stem for page in self._bucket.list(folder) for found in page]

    def inventory(self) -> Iterator[StoredFile]:
        with self._reaching(missing=StoreUnavailable):
            for found in (found for page in self._bucket.list() for found in page):
                if name := re.fullmatch(rf"([^/]+)/({PATTERN})\.zip", found["path"]):
                    yield StoredFile(name[1], name[2], found["size"], found["last_modified"].timestamp())

    def stamp(self, project: str) -> None:
        """A bucket keeps no time for a prefix."""

    def discard(self, project: str, digest: str) -> None:
        with suppress(FileNotFoundError), self._reaching(missing=FileNotFoundError):
            self._bucket.delete(object_name(project, digest))

    @contextmanager
    def _reaching(self, missing: type[OSError]) -> Iterator[None]:
        try:
            yield
        except (BaseError, FileNotFoundError) as error:
            absent = isinstance(error, FileNotFoundError) and "NoSuchBucket" not in str(error)
            raise (missing if absent else StoreUnavailable)(f"{self._name}: {_cause(error)}") from None


def _cause(error: Exception) -> str:
    """The library follows its sentence with a dump of its own structures."""
    return str(error).partition("\n\nDebug source")[0]
