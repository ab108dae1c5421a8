"""Traces, sent by OTLP over HTTP where OpenTelemetry's own variables name a collector. Otherwise nothing is loaded.

The provider is private, not the process's global one: libraries that find a global provider record exception texts and
request data, which may hold tokens, source or inputs. Here a span holds what its caller gave, and an error's type.
"""

import atexit
import logging
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from importlib.util import find_spec
from queue import SimpleQueue
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from opentelemetry import trace
    from opentelemetry.sdk.resources import Resource

Attribute = str | int | float | bool | None

PATIENCE_SECONDS = 2
_LONGEST_ATTRIBUTE = 256
_log = logging.getLogger(__name__)
_starting = threading.Lock()


class Span:
    def __init__(self, recorded: "trace.Span | None" = None) -> None:
        self._recorded = recorded

    def set(self, **attributes: Attribute) -> None:
        """Add what was not known at the start. None is left out."""
        if self._recorded:
            self._recorded.set_attributes({name: value for name, value in attributes.items() if value is not None})

    def rename(self, name: str) -> None:
        if self._recorded:
            self._recorded.update_name(name)


_NO_SPAN = nullcontext(Span())


def span(name: str, parent: Mapping[str, str] | None = None, **attributes: Attribute) -> AbstractContextManager[Span]:
    """A span under the one that `parent` names, or else under the current one of this thread or task.

    `parent` is a `carrier()`, or a request's headers. Attributes are ids and counts: never tokens, source or inputs.
    """
    return tracing.span(name, parent, attributes) if (tracing := _tracing()) else _NO_SPAN


def carrier() -> dict[str, str]:
    """The current span, as the `parent` for another thread or process. Empty when tracing is off."""
    return tracing.carrier() if (tracing := _tracing()) else {}


def flush(seconds: float = PATIENCE_SECONDS) -> None:
    """Send the spans that have ended. A collector that is down holds the caller up for no more than `seconds`."""
    if tracing := _tracing():
        tracing.flush(seconds)


def configured(signal: Literal["TRACES", "METRICS"]) -> bool:
    """Whether this signal is to be exported. If it is asked for and cannot be, the log says why."""

    def setting(name: str) -> str | None:
        return os.environ.get(f"OTEL_EXPORTER_OTLP_{signal}_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}")

    disabled = os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true"
    exporters = (os.environ.get(f"OTEL_{signal}_EXPORTER") or "otlp").lower().replace(",", " ").split()
    if not setting("ENDPOINT") or disabled or "otlp" not in exporters:
        return False
    if setting("PROTOCOL") not in (None, "http/protobuf"):
        _log.warning("Reproof exports no %s: set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf", signal.lower())
        return False
    try:
        return bool(find_spec("opentelemetry.exporter.otlp.proto.http.trace_exporter"))
    except ModuleNotFoundError:
        _log.warning("Reproof exports no %s: install reproof[telemetry]", signal.lower())
        return False


def resource() -> "Resource":
    from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource

    return Resource.create({SERVICE_NAME: "reproof", "process.pid": os.getpid()}).merge(OTELResourceDetector().detect())


class _Tracing:
    def __init__(self) -> None:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import SpanLimits, TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        limits = SpanLimits(max_attribute_length=_LONGEST_ATTRIBUTE)
        # The SDK's own exit handler would wait half a minute for a collector that is down.
        self._provider = TracerProvider(resource=resource(), span_limits=limits, shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        # The SDK ignores the time limit that its flush takes, and no thread can be started while Python exits.
        self._flushes: SimpleQueue[threading.Event] = SimpleQueue()
        threading.Thread(target=self._send, name="telemetry-flush", daemon=True).start()
        atexit.register(self.flush, PATIENCE_SECONDS)
        self._tracer = self._provider.get_tracer("reproof")
        self._propagator = TraceContextTextMapPropagator()

    @contextmanager
    def span(self, name: str, parent: Mapping[str, str] | None, attributes: Mapping[str, Attribute]) -> Iterator[Span]:
        from opentelemetry.trace import StatusCode

        # `tracestate` and `baggage` are free text from whoever sent the request, so they are not taken along.
        named = parent and parent.get("traceparent")
        context = self._propagator.extract({"traceparent": named}) if named else None
        with self._tracer.start_as_current_span(
            name, context, record_exception=False, set_status_on_exception=False
        ) as recorded:
            (opened := Span(recorded)).set(**attributes)
            try:
                yield opened
            except Exception as error:
                recorded.set_attribute("error.type", type(error).__name__)
                recorded.set_status(StatusCode.ERROR)
                raise

    def carrier(self) -> dict[str, str]:
        headers: dict[str, str] = {}
        self._propagator.inject(headers)
        return headers

    def flush(self, seconds: float) -> None:
        self._flushes.put(sent := threading.Event())
        sent.wait(seconds)

    def _send(self) -> None:
        while sent := self._flushes.get():
            self._provider.force_flush()
            sent.set()


@cache
def _tracing() -> _Tracing | None:
    with _starting:  # `cache` alone lets threads that arrive together each start one.
        return _start()


@cache
def _start() -> _Tracing | None:
    return _Tracing() if configured("TRACES") else None
