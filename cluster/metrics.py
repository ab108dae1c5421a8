"""Queue depth, evaluations and budget as OpenTelemetry metrics, read from the ledger so that restarts lose none."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, suppress
from typing import TYPE_CHECKING

from reproof.cluster.ledger import Ledger
from reproof.cluster.ledger.errors import Unavailable
from reproof.cluster.ledger.models import SHARED
from reproof.core import telemetry

if TYPE_CHECKING:
    from opentelemetry.metrics import CallbackOptions, CallbackT, Observation

_Points = Iterator[tuple[float, dict[str, str]]]
_UNITS = (("evaluations", 1), ("cpu_seconds", 1000), ("gpu_seconds", 1000))


def observe_ledger(ledger: Ledger) -> AbstractContextManager[object]:
    """Export the ledger's figures from now on, if a collector is configured.

    Leave the returned context before the ledger closes: that sends the last figures, and stops.
    """
    stack = ExitStack()
    if not telemetry.configured("METRICS"):
        return stack

    from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
    from opentelemetry.metrics import Observation
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader

    def reading(points: Callable[[Ledger], _Points]) -> "list[CallbackT]":
        def observe(_: "CallbackOptions") -> "list[Observation]":
            with suppress(Unavailable):  # While Redis is away there is a gap, which is truer than old figures.
                if ledger.ready():
                    return [Observation(*point) for point in points(ledger)]
            return []

        return [observe]

    reader = PeriodicExportingMetricReader(OTLPMetricExporter())
    provider = MeterProvider([reader], telemetry.resource(), shutdown_on_exit=False)
    stack.callback(provider.shutdown, telemetry.PATIENCE_SECONDS * 1000)
    meter = provider.get_meter("reproof")
    meter.create_observable_gauge("reproof.queue.depth", reading(_depths), "{job}", "Jobs that are queued or running")
    meter.create_observable_counter("reproof.evaluations", reading(_evaluations), "{evaluation}", "Charged so far")
    meter.create_observable_gauge("reproof.budget", reading(_budgets), description="Granted, reserved and spent")
    return stack


def _depths(ledger: Ledger) -> _Points:
    # An empty queue reads as zero, and the queues of local commands, each with a name of its own, as one.
    jobs = Counter({(each.name, SHARED, state): 0 for each in ledger.projects() for state in ("queued", "running")})
    for depth in ledger.depths():
        queue = SHARED if depth.queue == SHARED else "private"
        jobs[depth.project, queue, "queued"] += depth.queued
        jobs[depth.project, queue, "running"] += depth.running
    for (project, queue, state), count in jobs.items():
        yield count, {"project": project, "queue": queue, "state": state}


def _evaluations(ledger: Ledger) -> _Points:
    for project in ledger.projects():
        yield project.spent.evaluations, {"project": project.name}


def _budgets(ledger: Ledger) -> _Points:
    for project in ledger.projects():
        for state, amounts in (("granted", project.grant), ("reserved", project.reserved), ("spent", project.spent)):
            for (unit, scale), amount in zip(_UNITS, amounts, strict=True):
                if amount is not None:
                    yield amount / scale, {"project": project.name, "state": state, "unit": unit}
