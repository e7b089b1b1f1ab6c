"""CPU time that metrics, logs and traces add: `python benchmarks/observe.py`.

It makes the calls that `serve` makes for a part with one view, on a made-up verdict. Traces go to a
receiver in a process of its own, whose time is not counted.
"""

import asyncio
import logging
import multiprocessing
import os
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

from linewarden.contract.v1 import verdict_pb2 as pb
from linewarden.gateway.deadline import Deadline
from linewarden.gateway.meter import Meter
from linewarden.observe.labels import MAX_LINES
from linewarden.observe.logs import JsonFormatter, UnblockingHandler
from linewarden.observe.monitor import Monitor
from linewarden.observe.traces import Step, flush_traces, following, start_tracing

PARTS, BURST, SCRAPES = 2000, 200, 10


class Receiver(trace_service_pb2_grpc.TraceServiceServicer):
    def Export(self, request, context):
        return trace_service_pb2.ExportTraceServiceResponse()


def receive(ports):
    server = grpc.server(ThreadPoolExecutor(1))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(Receiver(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    ports.put(port)
    server.wait_for_termination()


def made_up(line, outcome=pb.OUTCOME_OK, cause=pb.CAUSE_UNSPECIFIED):
    timings = pb.StageTimings(queue_ms=1, decode_ms=1, locate_ms=2, checks_ms=7)
    views = [pb.ViewResult(name="top", outcome=outcome, cause=cause, timings=timings)]
    return pb.Verdict(line=line, part_id="A7", outcome=outcome, cause=cause, views=views)


def microseconds_a_part(verdict, handler):
    meter, name = Meter(), (verdict.line, verdict.part_id, 0)
    start = time.process_time()
    for _ in range(PARTS // BURST):
        for _ in range(BURST):
            step = Step("inspect", name, "", first=True)
            with following("preprocess", name, step.trace) as view:
                view.examined(verdict.views[0])
            meter.answered(verdict, Deadline.after(time.monotonic(), 1000), repeat=False)
            step.decided(verdict)
            step.end()
        flush_traces()  # so that no span or record is dropped, and all are paid for
        handler.flush()
    return (time.process_time() - start) / PARTS * 1e6


async def milliseconds_a_scrape(lines):
    meter, monitor = Meter(), Monitor()
    monitor.registry.register(meter.registry)
    for line in range(lines):
        meter.answered(made_up(str(line)), Deadline.after(time.monotonic(), 1000), repeat=False)
    async with monitor.watching():
        start = time.process_time()
        for _ in range(SCRAPES):
            await monitor.metrics()
        return (time.process_time() - start) / SCRAPES * 1e3


def main():
    handler = UnblockingHandler(os.open(os.devnull, os.O_WRONLY))
    handler.setFormatter(JsonFormatter("serve"))
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    good, bad = made_up("filler"), made_up("filler", pb.OUTCOME_NOT_OK, pb.CAUSE_DEFECT)
    print(f"an OK: {microseconds_a_part(good, handler):.0f} µs")
    print(f"a reject, with its line of the log: {microseconds_a_part(bad, handler):.0f} µs")
    for lines in (20, MAX_LINES):
        print(f"a scrape of {lines} lines: {asyncio.run(milliseconds_a_scrape(lines)):.0f} ms")

    spawning = multiprocessing.get_context("spawn")
    ports = spawning.Queue()
    spawning.Process(target=receive, args=[ports], daemon=True).start()
    os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{ports.get()}"
    start_tracing("serve")
    print(f"an OK that is traced: {microseconds_a_part(good, handler):.0f} µs")


if __name__ == "__main__":
    main()
