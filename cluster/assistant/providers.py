"""The two protocols. Each gets its address and credentials from the settings alone, and looks for no others."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

import httpx2
from pydantic_ai.models import Model

from reproof.cluster.assistant.settings import MACHINE, PREFIX, AssistantSettings
from reproof.core.errors import InputError
from reproof.core.keys import assistant_key

_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
_TOKEN_SECONDS = 20


@asynccontextmanager
async def open_model(settings: AssistantSettings) -> AsyncIterator[Model]:
    # A proxy that the machine's variables name could read a plain HTTP request. A redirect could lead anywhere.
    encrypted = (settings.url or "https:").startswith("https:")
    async with httpx2.AsyncClient(timeout=settings.seconds + 1, trust_env=encrypted, follow_redirects=False) as http:
        yield (_vertex if settings.provider == "vertex" else _openai)(settings.model or "", settings, http)


def _openai(name: str, settings: AssistantSettings, http: httpx2.AsyncClient) -> Model:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    # The client wants some key, and would otherwise take OPENAI_API_KEY and its like to this other address.
    client = AsyncOpenAI(base_url=settings.url, api_key=assistant_key() or "none", http_client=http, max_retries=0)
    client.organization, client.project, client._custom_headers = None, None, {}
    # Other servers may pass over OpenAI's newer name for the limit of a reply, and then the budget would not hold.
    profile = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=client.base_url.host == "api.openai.com")
    return OpenAIChatModel(name, provider=OpenAICompatibleProvider("assistant", openai_client=client, profile=profile))


def _vertex(name: str, settings: AssistantSettings, http: httpx2.AsyncClient) -> Model:
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google_cloud import GoogleCloudProvider

    provider = GoogleCloudProvider(
        credentials=google_credentials(settings.credentials or "", min(settings.seconds, _TOKEN_SECONDS)),
        project=settings.project,
        location=settings.location,
        base_url=settings.url,
        http_client=http,
    )
    return GoogleModel(name, provider=provider)


def google_credentials(setting: str, seconds: float) -> Any:
    """Never `google.auth.default`, which ends by asking a cloud metadata address."""
    from google.auth import compute_engine
    from google.oauth2 import credentials, service_account

    readers: dict[str, Any] = {
        "service_account": service_account.Credentials.from_service_account_info,
        "authorized_user": credentials.Credentials.from_authorized_user_info,
    }
    if setting == MACHINE:
        return compute_engine.Credentials(scopes=_SCOPES)  # type: ignore[no-untyped-call]
    try:
        info = json.loads(Path(setting).expanduser().read_bytes())
        read = readers[info["type"]](info, scopes=_SCOPES)
    except (OSError, ValueError, KeyError, TypeError) as error:
        # The setting itself is not shown, since people paste a key where its path belongs.
        cause = error.strerror if isinstance(error, OSError) else "it is no key file"
        fix = (
            "give the path of a service account's JSON key, or of the file that `gcloud auth application-default` wrote"
        )
        raise InputError(f"{PREFIX}CREDENTIALS: {cause}; {fix}") from None
    # The token is fetched on a thread that cannot be cancelled, and that a note's end waits for.
    refresh = read.refresh
    read.refresh = lambda request: refresh(partial(request, timeout=seconds))
    return read
