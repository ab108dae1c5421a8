"""Tracing sets itself up once in a process, so each test has its own."""

import os
import signal
import socket
import subprocess
import sys

import pytest

from tests.collectors import attributes, collecting

PRELUDE = "import os, sys\nfrom reproof.core.telemetry import carrier, flush, span\n"


def python(code, **variables):
    own = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
    command = [sys.executable, "-P", "-c", PRELUDE + code]
    return subprocess.run(command, env=own | variables, capture_output=True, text=True, timeout=30)


@pytest.mark.parametrize(
    "switch",
    [
        {"OTEL_EXPORTER_OTLP_ENDPOINT": ""},
        {"OTEL_SDK_DISABLED": "true"},
        {"OTEL_TRACES_EXPORTER": "none"},
        {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"},
    ],
)
def test_unless_it_is_configured_nothing_is_imported_or_sent(switch):
    code = "with span('a', n=1) as s: s.set(m=2); print(carrier())\nflush(); print('opentelemetry' in sys.modules)"
    with collecting() as collector:
        done = python(code, **{"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url} | switch)
    assert (done.stdout, collector.received) == ("{}\nFalse\n", [])
    assert ("http/protobuf" in done.stderr) == ("grpc" in switch.values())


def test_a_trace_crosses_processes_survives_a_kill_after_flush_and_holds_no_error_text():
    with collecting() as collector:
        on = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}
        first = python("with span('request', jobs=2, none=None): print(carrier())", **on)
        code = (
            f"try:\n with span('batch', {first.stdout.strip()} | {{'tracestate': 'a=private'}}): int('private')\n"
            "except ValueError: flush(20); os.kill(os.getpid(), 9)"
        )
        assert python(code, **on).returncode == -signal.SIGKILL
    (_, request), (_, batch) = collector.spans()
    assert (batch.trace_id, batch.parent_span_id) == (request.trace_id, request.span_id)
    assert (attributes(request), attributes(batch)) == ({"jobs": 2}, {"error.type": "ValueError"})
    assert b"private" not in collector.everything()


def test_a_collector_that_never_answers_does_not_keep_a_process_from_ending():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        done = python("with span('a'): pass", OTEL_EXPORTER_OTLP_ENDPOINT=url, OTEL_EXPORTER_OTLP_TIMEOUT="600")
    assert done.returncode == 0
