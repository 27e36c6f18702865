"""GET /metrics: the status, and the time that each route takes, for Prometheus."""

import time
from collections.abc import Callable, Collection, Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sluice.engine.storage.status import Status

MEDIA_TYPE = "text/plain; version=0.0.4"
_BUCKETS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10)

# Each is the metric's name, its key in the status, and its meaning.
_COUNTERS = (
    ("answered", "answered", "Requests answered, from HTTP and every source"),
    ("skipped", "skipped", "Messages that a replica skipped"),
    ("rejected", "rejected", "Messages set aside"),
    ("rebuilds", "rebuilds", "Rebuilds swapped in"),
    ("drifts", "drifts", "Rises in the running error rate"),
)
_GAUGES = (
    ("version", "version", "The last change that the model has applied"),
    ("examples", "examples", "Held examples"),
    ("accuracy_ratio", "accuracy", "Recent examples answered rightly before they were learnt"),
    ("rebuilding", "rebuilding", "1 while a rebuild runs"),
    ("rebuild_seconds", "rebuild_seconds", "The last rebuild's time"),
    ("crf_version", "crf_version", "The last change that the CRF covers"),
    ("crf_built_timestamp_seconds", "crf_built_at", "When the CRF was swapped in"),
    ("relearn_pending", "relearn_pending", "1 while something retracted still has weight"),
)


class Metrics(Collector):
    def __init__(self, status: Callable[[], Status]) -> None:
        self._status = status
        self._registry = registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        seconds = Histogram(
            "sluice_http_request_seconds",
            "From a request's headers to the end of its response",
            ("path", "code"),
            buckets=_BUCKETS,
            registry=registry,
        )
        self.seconds_of = cache(seconds.labels)

    async def metrics(self, http: Request) -> Response:
        """Metrics in Prometheus's text format."""
        return Response(generate_latest(self._registry), media_type=MEDIA_TYPE)

    def collect(self) -> Iterator[Metric]:
        status = self._status()
        for family, rows in ((CounterMetricFamily, _COUNTERS), (GaugeMetricFamily, _GAUGES)):
            for name, key, meaning in rows:
                if (value := getattr(status, key)) is not None:
                    yield family(f"sluice_{name}", meaning, float(value))
        failing = status.rebuild_error is not None
        yield GaugeMetricFamily("sluice_rebuild_failing", "1 if the last attempt failed", failing)
        lag = GaugeMetricFamily("sluice_lag_records", "Records still unread", labels=["stream"])
        for stream, records in status.lag.items():
            lag.add_metric([stream], records)
        yield lag


class Timer:
    """Times each request. Unknown paths share one label, or callers could add labels at will."""

    def __init__(self, app: ASGIApp, metrics: Metrics, paths: Collection[str]) -> None:
        self._app, self._metrics, self._paths = app, metrics, paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, code = time.perf_counter(), 500

        async def send_noted(message: Message) -> None:
            nonlocal code
            code = message.get("status", code)
            await send(message)

        try:
            await self._app(scope, receive, send_noted)
        finally:
            path = scope["path"] if scope["path"] in self._paths else "other"
            self._metrics.seconds_of(path, code).observe(time.perf_counter() - start)
