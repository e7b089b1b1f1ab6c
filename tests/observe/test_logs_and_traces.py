"""What a real `serve` writes to standard error and sends to a collector."""

import json
import logging
import os
import pty
import subprocess
import sys

import pytest

from linewarden.contract.v1.verdict_pb2 import OUTCOME_OK
from linewarden.gateway.client import Client
from linewarden.observe.logs import JsonFormatter, UnblockingHandler
from support.monitoring import CALLER_ID, TRACE_ID, TRACEPARENT, collecting, inspect_traced
from support.real import free_port
from support.servers import PATIENCE_S, serve_process
from support.toy import bad_png, good_png

ODD_ID = 'A7"\n{"level": "critical"} %s \x1b[2J\x7f\x9b\u2028\u202e é'
STAGES = "inspect", "queue", "preprocess", "decode", "checks"

SPEAK = f"""
import logging, sys
from linewarden.observe.logs import start_logging
from linewarden.observe.traces import following, start_tracing
start_logging("test")
start_tracing("test")
with following("preprocess", ("filler", {ODD_ID!r}, 2), {TRACEPARENT!r}):
    try:
        raise ValueError({ODD_ID!r})
    except ValueError:
        logging.getLogger("linewarden.toy").exception("part %s fails", {ODD_ID!r})
print("opentelemetry" in sys.modules)
"""


def speak(stderr=subprocess.PIPE, **environment):
    command, environment = [sys.executable, "-c", SPEAK], os.environ | environment
    options = {"stdout": subprocess.PIPE, "stderr": stderr, "timeout": PATIENCE_S}
    return subprocess.run(command, env=environment, **options)


def test_a_part_id_stays_text_in_json_and_tracing_is_not_even_imported():
    done = speak()
    (line,) = done.stderr.decode("ascii").splitlines()
    record = json.loads(line)
    assert line.isprintable()
    assert (record["line"], record["part_id"], record["attempt"]) == ("filler", ODD_ID, 2)
    assert (record["level"], record["message"]) == ("error", f"part {ODD_ID} fails")
    assert record["exception"].endswith(f"ValueError: {ODD_ID}")
    assert "trace_id" not in record
    assert done.stdout == b"False\n"


def test_a_terminal_gets_text_that_no_part_id_can_steer():
    screen, terminal = pty.openpty()
    speak(stderr=terminal)
    os.close(terminal)
    first, *others = os.read(screen, 65536).decode().removesuffix("\r\n").split("\r\n")
    os.close(screen)
    assert " ERROR test[" in first and "line='filler'" in first and "é" in first
    assert all(line.isprintable() for line in (first, *others))
    assert others and all(line.startswith("  ") for line in others)


@pytest.mark.parametrize(
    "switch",
    [{"OTEL_SDK_DISABLED": "true"}, {"OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf"}],
    ids=["disabled", "another protocol"],
)
def test_an_endpoint_is_not_used_against_the_other_variables(switch):
    done = speak(OTEL_EXPORTER_OTLP_ENDPOINT=f"http://127.0.0.1:{free_port()}", **switch)
    assert done.stdout == b"False\n"


def test_a_wrong_log_setting_is_named():
    assert b"LINEWARDEN_LOG_LEVEL must be one of" in speak(LINEWARDEN_LOG_LEVEL="loud").stderr


def test_a_reader_that_has_stopped_costs_records_and_holds_up_nobody():
    reader, writer = os.pipe()
    handler = UnblockingHandler(writer)
    handler.setFormatter(JsonFormatter("test"))
    sent = 4000
    for number in range(sent):
        handler.handle(logging.makeLogRecord({"msg": str(number), "levelno": logging.INFO}))
    numbers = []
    with os.fdopen(reader) as lines:
        for line in lines:
            if not (message := json.loads(line)["message"]).isdigit():
                if message == "last":
                    break
                sent -= int(message.split()[0])  # "N records were dropped"
                continue
            numbers.append(int(message))
            if len(numbers) == 1500:
                handler.handle(logging.makeLogRecord({"msg": "last", "levelno": logging.INFO}))
    os.close(writer)
    assert numbers == sorted(numbers)
    assert len(numbers) == sent < 4000


@pytest.mark.slow
def test_serve_logs_rejects_and_follows_the_callers_trace(recipe, tmp_path, monkeypatch):
    with collecting() as collector:
        for name, value in collector.environment.items():
            monkeypatch.setenv(name, value)
        with serve_process(recipe, tmp_path) as (process, address), Client(address) as client:
            unsampled = inspect_traced(address, good_png(), "1", TRACEPARENT[:-1] + "0")
            rootless = inspect_traced(address, good_png(), "2", "no traceparent")
            view = client.view("top", b"broken", "3")
            view.traceparent = TRACEPARENT.replace(TRACE_ID, "1" * 32)
            (streamed,) = client.inspect_views([view])
            reject = inspect_traced(address, bad_png(), ODD_ID)
            process.terminate()
            log = [json.loads(line) for line in process.communicate()[1].splitlines()]

        spans = collector.trace(TRACE_ID, *STAGES, "archive")
        assert spans["inspect"].parent == CALLER_ID
        assert spans["inspect"].attributes["linewarden.part_id"] == ODD_ID
        assert reject.traceparent == f"00-{TRACE_ID}-{spans['inspect'].id}-01"
        assert not any(span.failed for span in spans.values())
        assert (unsampled.outcome, unsampled.HasField("traceparent")) == (OUTCOME_OK, False)
        assert not any(span.attributes.get("linewarden.part_id") == "1" for span in collector.spans)
        roots = [span for span in collector.spans if not span.parent]
        assert [span.trace for span in roots] == [rootless.traceparent.split("-")[1]]
        broken = collector.trace("1" * 32, *STAGES[:-1], "archive")["inspect"]
        assert (broken.failed, broken.attributes["linewarden.cause"]) == (True, "UNREADABLE_FRAME")

    of_parts = [
        (r["part_id"], r["outcome"], r["trace_id"], r["message"]) for r in log if "part_id" in r
    ]
    assert of_parts == [
        ("3", "NOT_DECIDABLE", "1" * 32, streamed.verdict.reason),
        (ODD_ID, "NOT_OK", TRACE_ID, reject.reason),
    ]
