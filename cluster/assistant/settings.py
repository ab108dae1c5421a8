"""Which model answers. Each setting is read from the variable REPROOF_ASSISTANT_ and its name in capitals."""

import re
from importlib.util import find_spec
from typing import Annotated, Literal

import httpx
from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from reproof.cluster.settings import from_variables
from reproof.core import keys
from reproof.core.addresses import refuse_plain_http
from reproof.core.errors import InputError

PREFIX = "REPROOF_ASSISTANT_"
MACHINE = "machine"
_Word = Annotated[str, Field(pattern=r"^[\w.:-]+$")]


class Off(InputError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"the assistant is off: {cause}")


class AssistantSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True, str_strip_whitespace=True)

    model: Annotated[str, Field(max_length=200)] | None = None
    provider: Literal["openai", "vertex"] = "openai"
    url: str | None = None
    project: _Word | None = None
    location: _Word = "global"
    credentials: str | None = None
    """For Vertex AI: a key file, or `machine` for the account that the cloud's metadata service gives."""

    tokens: Annotated[int, Field(ge=1, le=10**9)] = 200_000
    """For one note."""
    reply_tokens: Annotated[int, Field(ge=16, le=10**6)] = 4096
    project_tokens: Annotated[int, Field(ge=0, le=10**15)] = 2_000_000
    """The grant of a server's project, until an administrator sets its own."""
    seconds: Annotated[float, Field(gt=0, le=3600)] = 120
    """For one request."""


def read_assistant() -> AssistantSettings:
    """Raises `Off` if no model is named or the extra is missing, and InputError if a setting is wrong."""
    key = keys.assistant_key()
    settings = from_variables(AssistantSettings)
    if not settings.model:
        raise Off(f"no model is configured; set {PREFIX}MODEL and {PREFIX}URL")
    if not find_spec("pydantic_ai"):
        raise Off("it needs an extra package; install reproof[assistant]")
    vertex = settings.provider == "vertex"
    if (settings.url or not vertex) and not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", settings.url or ""):
        raise InputError(f"{PREFIX}URL: give the endpoint alone, such as http://127.0.0.1:8080/v1")
    if settings.url:
        try:
            url = httpx.URL(settings.url)
        except httpx.InvalidURL as error:
            raise InputError(f"{PREFIX}URL: {error}; correct it") from None
        refuse_plain_http(f"{PREFIX}URL", url.scheme, url.host, "the key and what the model is shown")
    if not re.fullmatch("[!-~]*", key):
        raise InputError(f"{keys.VARIABLE}: it holds a blank or a character that no key has; copy it again")
    if vertex and not settings.project:
        raise InputError(f"{PREFIX}PROJECT: Vertex AI needs a Google Cloud project; name it")
    if vertex and not settings.credentials:
        fix = f"give a key file, or `{MACHINE}` to ask this machine's metadata service"
        raise InputError(f"{PREFIX}CREDENTIALS: Vertex AI needs them; {fix}")
    return settings
