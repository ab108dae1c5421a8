"""Requests to the model, within a budget of tokens and of time."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from anyio.from_thread import BlockingPortal, start_blocking_portal
from pydantic_ai import ToolDefinition, exceptions
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings

from reproof.cluster.assistant.providers import open_model
from reproof.cluster.assistant.settings import PREFIX, AssistantSettings
from reproof.core.errors import StageError
from reproof.core.keys import assistant_key
from reproof.workflows.assistant.discretion import hidden, masked
from reproof.workflows.assistant.journals import Journal

Charge = Callable[[int, bool], None]
"""Tokens, and whether they are still to be spent. Then it raises StageError if there are too few."""

# These are arbitrary. The last two stand for what a provider adds around a request, and around each part of it.
ATTEMPTS, FIRST_PAUSE, _LONGEST_PAUSE, _TICK, _FRAME_TOKENS, _PART_TOKENS = 3, 1.0, 30, 0.2, 1000, 30


class Meter:
    """A token is at least a byte. So a request's bytes and its longest reply are charged first, and settled after."""

    def __init__(
        self, portal: BlockingPortal, model: Model, settings: AssistantSettings, journal: Journal, charge: Charge
    ) -> None:
        self._portal, self._model, self._settings = portal, model, settings
        self._journal, self._charge = journal, charge

    def __call__(self, messages: Sequence[ModelMessage], tools: Sequence[ToolDefinition]) -> ModelResponse:
        most, attempt = _size(messages, tools) + self._settings.reply_tokens, 0
        while True:
            self._reserve(most)
            try:
                response = self._request(messages, tools)
            except _Failure as failure:
                self._spend(0 if failure.billed else -most)
                if (attempt := attempt + 1) == ATTEMPTS or failure.pause is None or failure.pause > _LONGEST_PAUSE:
                    raise StageError("assistant", failure.cause) from None
                deadline = time.monotonic() + max(failure.pause, FIRST_PAUSE * 4 ** (attempt - 1))
                while time.monotonic() < deadline:
                    self._journal.pulse()
                    time.sleep(_TICK / 4)
            else:
                # An endpoint that reports nothing is charged the most.
                self._spend(response.usage.total_tokens - most if response.usage.total_tokens > 0 else 0)
                return _cleaned(response)

    def _reserve(self, tokens: int) -> None:
        self._journal.pulse()
        if tokens > (left := max(0, self._journal.note.budget - self._journal.note.tokens)):
            cause = f"the next request could take {tokens:,} tokens, and the note has {left:,} left"
            raise StageError("assistant", f"{cause}; raise `tokens` or {PREFIX}TOKENS")
        self._spend(tokens, ahead=True)

    def _spend(self, tokens: int, ahead: bool = False) -> None:
        self._charge(tokens, ahead)
        self._journal.update(tokens=self._journal.note.tokens + tokens)

    def _request(self, messages: Sequence[ModelMessage], tools: Sequence[ToolDefinition]) -> ModelResponse:
        request = partial(
            model_request,
            self._model,
            list(messages),
            model_settings=ModelSettings(max_tokens=self._settings.reply_tokens),
            model_request_parameters=ModelRequestParameters(function_tools=list(tools)),
            instrument=False,
        )
        future, deadline = self._portal.start_task_soon(request), time.monotonic() + self._settings.seconds
        try:
            while wait([future], _TICK).not_done:
                self._journal.pulse()
                if time.monotonic() > deadline:
                    raise _Failure(f"the model did not answer within {self._settings.seconds:g} s", 0, billed=True)
        finally:
            future.cancel()
        if error := future.exception():
            raise _failure(error)
        return future.result()


@contextmanager
def metered(settings: AssistantSettings, journal: Journal, charge: Charge) -> Iterator[Meter]:
    """The event loop has a thread of its own, so that this works in a notebook too."""
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(open_model(settings)) as model:
        yield Meter(portal, model, settings, journal, charge)


class _Failure(Exception):
    """`pause` is how long to wait before another attempt, or None if none would help."""

    def __init__(self, cause: str, pause: float | None, *, billed: bool = False) -> None:
        self.cause, self.pause, self.billed = cause, pause, billed


def _failure(error: BaseException) -> _Failure:
    if isinstance(error, exceptions.ModelHTTPError):
        # A refusal of a key often quotes a part of it.
        if (status := error.status_code) in (401, 403):
            return _Failure(f"the provider refused the credentials ({status}); check them", None)
        said = masked(json.dumps(error.body, default=str), [assistant_key()])[:300]
        again = status in (408, 429) or status >= 500
        return _Failure(f"the provider answered {status}: {said}", (error.retry_after or 0) if again else None)
    if isinstance(error, exceptions.ModelConnectionError):
        sent = error.phase not in ("connect", "pool")
        return _Failure(f"the provider could not be reached, or hung up; check {PREFIX}URL", 0, billed=sent)
    if isinstance(error, exceptions.ModelAuthenticationError):
        return _Failure(f"Google gave no access token; check {PREFIX}CREDENTIALS", None)
    if (status := getattr(error.__cause__, "status_code", getattr(error.__cause__, "code", 0))) in range(300, 400):
        return _Failure(f"the provider answered {status}, and redirects are not followed; change {PREFIX}URL", None)
    # Each client library fails in its own ways on a reply that breaks the protocol.
    cause = f"the provider's reply could not be read ({type(error).__name__}); check {PREFIX}URL"
    return _Failure(cause, 0, billed=True)


def _size(messages: Sequence[ModelMessage], tools: Sequence[ToolDefinition]) -> int:
    texts = [json.dumps([tool.name, tool.description, tool.parameters_json_schema], indent=1) for tool in tools]
    for part in (part for message in messages for part in message.parts):
        texts.append(
            f"{part.tool_name}{part.args}" if isinstance(part, ToolCallPart) else str(vars(part).get("content"))
        )
    # A model's reasoning comes back to it as an opaque signature, and counts as input again.
    reasoning = sum(
        each.usage.details.get("thoughts_tokens", 0) for each in messages if isinstance(each, ModelResponse)
    )
    return _FRAME_TOKENS + reasoning + sum(len(text.encode(errors="replace")) + _PART_TOKENS for text in texts)


def _cleaned(response: ModelResponse) -> ModelResponse:
    """An endpoint could echo the key, and could send text that cannot be stored."""
    key, parts = [assistant_key()], list(response.parts)
    for at, part in enumerate(parts):
        if isinstance(part, TextPart):
            parts[at] = replace(part, content=hidden(part.content, key))
        elif isinstance(part, ToolCallPart):
            parts[at] = replace(part, tool_name=hidden(part.tool_name, key), args=hidden(part.args, key))
    return replace(response, parts=parts)
