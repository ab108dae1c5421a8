"""A server's settings. Each is read from the variable REPROOF_ and its name in capitals."""

import json
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ByteSize, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from reproof.cluster.ledger import Rate, limits
from reproof.core.documents import refuse
from reproof.core.errors import InputError

S = TypeVar("S", bound=BaseSettings)
Size = Annotated[ByteSize, Field(ge=1)]
Seconds = Annotated[float, Field(gt=0, le=86_400)]


class TooLarge(InputError):
    """The input is past one of the server's limits."""


class NodeGroup(BaseModel, frozen=True, extra="forbid"):
    count: Annotated[int, Field(ge=0, le=10_000)]
    resources: dict[str, float]
    """Of each node, as Ray names them."""


def _decoded(value: object) -> object:
    """The library's own decoding fails with an error that has no field."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError as error:
        raise ValueError(f"it is not valid JSON ({error})") from None


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="REPROOF_", env_ignore_empty=True, frozen=True)

    redis_url: SecretStr | None = None
    ray_address: str | None = None
    ray_nodes: Annotated[list[NodeGroup], NoDecode, BeforeValidator(_decoded)] = []
    """The nodes that this Ray can come to have. A job that would fit one waits for it, at no cost in attempts."""
    store_url: str | None = None
    admin_token: SecretStr | None = None
    lease_seconds: Seconds = 15
    sql_isolation: Literal["sandbox", "landlock"] = "sandbox"

    git_hosts: str = ""
    """The only hosts to fetch from, as HOST or HOST:PORT with commas between. If empty, any with a public address."""
    git_seconds: Seconds = 60
    data_hosts: str = ""
    """The hosts that a plan's `prepare` may name, as HOST or HOST:PORT with commas between."""
    volumes: Annotated[dict[str, Path], NoDecode, BeforeValidator(_decoded)] = {}
    """Folders of data that every node has, by NAME for all projects or by PROJECT/NAME for one."""

    max_body_bytes: Size = ByteSize(16 << 20)
    max_archive_bytes: Size = ByteSize(128 << 20)
    max_unpacked_bytes: Size = ByteSize(512 << 20)
    max_files: Annotated[int, Field(ge=1)] = 20_000
    max_jobs: Annotated[int, Field(ge=1, le=limits.MAX_JOBS)] = 20_000
    # These four bound how long a job can hold its worker beyond what it reserved.
    max_call_seconds: Seconds = 120
    max_load_seconds: Seconds = 600
    max_repeats: Annotated[int, Field(ge=1)] = 10_000
    max_reduction: Annotated[int, Field(ge=0)] = 100_000
    max_suite_bytes: Size = ByteSize(4 << 30)
    """The memory for one run of a reviewed project's tests."""
    max_watchers: Annotated[int, Field(ge=1)] = 500
    """Waiting calls and event streams of one project, in one process."""
    rate_per_second: Annotated[float, Field(ge=0.001, le=10**6)] = 500
    rate_burst: Annotated[int, Field(ge=1, le=10**9)] = 10_000

    def volume(self, project: str, name: str) -> str | None:
        folder = self.volumes.get(f"{project}/{name}") or self.volumes.get(name)
        return str(folder.absolute()) if folder else None

    @property
    def rate(self) -> Rate:
        return Rate(self.rate_per_second, self.rate_burst)


def read_settings() -> Settings:
    return from_variables(Settings)


def from_variables(kind: type[S]) -> S:
    """Raises InputError, which names each variable that is wrong."""
    try:
        return kind()
    except ValidationError as error:
        prefix = kind.model_config["env_prefix"]
        causes = ((each["loc"][0], each["msg"].removeprefix("Value error, ")) for each in error.errors())
        refuse("", ((f"{prefix}{name}".upper(), f"{cause}; change it") for name, cause in causes))
        raise
