"""An OTLP receiver on loopback."""

import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def attributes(item):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in item.attributes}


def eventually(find, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.received = f"http://127.0.0.1:{self.server_port}", []

    def _requests(self, path, kind):
        return [kind.FromString(body) for to, body in list(self.received) if to == path]

    def spans(self):
        """Each with the id of its process."""
        return [
            (attributes(group.resource)["process.pid"], span)
            for request in self._requests("/v1/traces", ExportTraceServiceRequest)
            for group in request.resource_spans
            for scope in group.scope_spans
            for span in scope.spans
        ]

    def metric(self, name, **wanted):
        """The latest value with these attributes."""
        values = [
            getattr(point, point.WhichOneof("value"))
            for request in self._requests("/v1/metrics", ExportMetricsServiceRequest)
            for group in request.resource_metrics
            for scope in group.scope_metrics
            for metric in scope.metrics
            for point in getattr(metric, metric.WhichOneof("data")).data_points
            if metric.name == name and wanted.items() <= attributes(point).items()
        ]
        return values[-1] if values else None

    def everything(self):
        return b"".join(body for _, body in list(self.received))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def collecting():
    with Collector() as collector:
        threading.Thread(target=collector.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield collector
        finally:
            collector.shutdown()
