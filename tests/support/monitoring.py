"""Watching a server from outside: its status, its metrics and its traces."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from typing import NamedTuple

import grpc
import httpx
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

from linewarden.contract.v1 import inspection_pb2, status_pb2
from linewarden.contract.v1.inspection_pb2_grpc import InspectionServiceStub
from linewarden.contract.v1.status_pb2_grpc import StatusServiceStub
from linewarden.gateway.channel import open_channel
from linewarden.plant.replica import Replica
from support.servers import PATIENCE_S, on_own_loop
from support.waiting import eventually

TRACE_ID, CALLER_ID = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
TRACEPARENT = f"00-{TRACE_ID}-{CALLER_ID}-01"


def components(address):
    with open_channel(address) as channel:
        status = StatusServiceStub(channel).GetStatus(status_pb2.GetStatusRequest(), PATIENCE_S)
    assert status.well == all(each.health == status_pb2.HEALTH_WELL for each in status.components)
    return {each.name: each for each in status.components}


def once_status(address, *, unwell=(), saying="", hindered=None):
    """Waits until just these are unwell, and say this. Returns every component."""
    seen = {}

    def having(health):
        return {name for name, each in seen.items() if each.health == health}

    def holds():
        seen.update(components(address))
        return (
            having(status_pb2.HEALTH_UNWELL) == set(unwell)
            and all(saying in seen[name].reason for name in unwell)
            and (hindered is None or having(status_pb2.HEALTH_HINDERED) == set(hindered))
        )

    try:
        eventually(holds)
    except AssertionError as error:
        raise AssertionError("\n".join(map(str, seen.values()))) from error
    return seen


def get(url, token=None, verify=False):
    headers = {"authorization": f"Bearer {token}"} if token else {}
    return httpx.get(url, headers=headers, verify=verify, timeout=PATIENCE_S, trust_env=False)


class Scrape:
    def __init__(self, url, token=None):
        text = get(f"{url}/metrics", token).raise_for_status().text
        self.text = text
        self.samples = [
            s for family in text_string_to_metric_families(text) for s in family.samples
        ]

    def values(self, name, **labels):
        named = (each for each in self.samples if each.name == f"linewarden_{name}")
        return [each.value for each in named if labels.items() <= each.labels.items()]

    def total(self, name, **labels):
        values = self.values(name, **labels)
        assert values, f"there is no {name} with {labels}"
        return sum(values)


def running_replica(name, settings):
    """A stage with its heartbeat, on a thread of its own."""

    @asynccontextmanager
    async def replica():
        running = Replica(name, settings)
        await running.ready()
        try:
            yield
        finally:
            running.drain()
            await running.task

    return on_own_loop(replica())


def inspect_traced(address, png, part_id, traceparent=TRACEPARENT):
    view = {"frame": {"encoded": png}}
    request = inspection_pb2.InspectRequest(line="filler", part_id=part_id, views=[view])
    with open_channel(address) as channel:
        call, metadata = InspectionServiceStub(channel).Inspect, [("traceparent", traceparent)]
        return call(request, PATIENCE_S, metadata=metadata).verdict


class Span(NamedTuple):
    service: str
    name: str
    trace: str
    id: str
    parent: str
    start_ns: int
    failed: bool
    attributes: dict


class Collector(trace_service_pb2_grpc.TraceServiceServicer):
    def __init__(self):
        self.spans, self.environment = [], {}

    def Export(self, request, context):
        for batch in request.resource_spans:
            service = _plain(batch.resource.attributes)["service.name"]
            for span in (span for scope in batch.scope_spans for span in scope.spans):
                ids = (each.hex() for each in (span.trace_id, span.span_id, span.parent_span_id))
                start = span.start_time_unix_nano
                failed = span.status.code == span.status.STATUS_CODE_ERROR
                attributes = _plain(span.attributes)
                self.spans.append(Span(service, span.name, *ids, start, failed, attributes))
        return trace_service_pb2.ExportTraceServiceResponse()

    def trace(self, trace_id, *names):
        """Its spans by name, once they are just these."""

        def spans():
            found = {span.name: span for span in self.spans if span.trace == trace_id}
            return found.keys() == set(names) and found

        return eventually(spans)


@contextmanager
def collecting():
    """An OTLP receiver on loopback. Its `environment` points a process at it."""
    collector, server = Collector(), grpc.server(ThreadPoolExecutor(1))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(collector, server)
    endpoint = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    collector.environment = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint,
        "OTEL_BSP_SCHEDULE_DELAY": "200",
    }
    server.start()
    try:
        yield collector
    finally:
        server.stop(None)


def _plain(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}
