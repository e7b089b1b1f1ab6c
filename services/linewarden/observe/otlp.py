"""The OpenTelemetry SDK, which takes all of its settings from the OTEL_* variables."""

import atexit
import threading
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

_W3C = TraceContextTextMapPropagator()
_FLUSH_S = 2.0
_MAX_TRACEPARENT = 128  # characters. It is a caller's text, and is matched on the event loop.


class Recorder:
    """Sends from a thread. While the collector is away, spans wait in a bounded queue."""

    def __init__(self, service: str) -> None:
        ours = {"service.name": f"linewarden-{service}", "service.version": version("linewarden")}
        resource = Resource.create(ours).merge(OTELResourceDetector().detect())
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("linewarden")
        atexit.register(self.flush)

    def begin(
        self, name: str, parent: str, attributes: Mapping[str, object], *, serves_caller: bool
    ) -> "Span | None":
        """None if it is not sampled. A parent that is no traceparent counts as none."""
        context = _W3C.extract({"traceparent": parent[:_MAX_TRACEPARENT]}, Context())
        kind = trace.SpanKind.SERVER if serves_caller else trace.SpanKind.CONSUMER
        span = self._tracer.start_span(name, context, kind, _prefixed(attributes))
        return Span(self._tracer, span, context) if span.is_recording() else None

    def flush(self) -> None:
        """The SDK would wait out every retry of a collector that is away."""
        sending = threading.Thread(target=self._provider.force_flush, daemon=True)
        sending.start()
        sending.join(_FLUSH_S)


class Span:
    def __init__(self, tracer: trace.Tracer, span: trace.Span, parent: Context) -> None:
        self._tracer, self._span, self._parent = tracer, span, parent
        self._context = trace.set_span_in_context(span, parent)
        carrier: dict[str, str] = {}
        _W3C.inject(carrier, self._context)
        self.traceparent = carrier["traceparent"]

    def note(self, attributes: Mapping[str, object]) -> None:
        self._span.set_attributes(_prefixed(attributes))

    def add_past(self, name: str, start_ns: int, end_ns: int, *, beside: bool) -> None:
        """A span that is over: within this one, or else beside it."""
        parent = self._parent if beside else self._context
        self._tracer.start_span(name, parent, start_time=start_ns).end(end_ns)

    def fail(self, reason: str) -> None:
        self._span.set_status(trace.StatusCode.ERROR, reason)

    def end(self) -> None:
        self._span.end()


def _prefixed(attributes: Mapping[str, object]) -> dict[str, Any]:
    return {f"linewarden.{name}": value for name, value in attributes.items()}
