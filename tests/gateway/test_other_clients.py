"""Callers that have none of our Python get the verdicts of `Inspector.inspect`."""

import base64
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from google.protobuf.json_format import Parse

from linewarden.contract.v1.verdict_pb2 import Verdict
from linewarden.gateway.listener import SERVICE_NAME
from linewarden.inspector import Inspector
from support.grpcurl import fetch_grpcurl
from support.toy import bad_png, good_png

PROTO = Path(__file__).parents[2] / "proto"
FRAMES = {"good": good_png(), "bad": bad_png(), "cut": good_png()[:500]}
NO_PROXY = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}

GENERATED_CLIENT = """
import sys
import grpc
from google.protobuf.json_format import MessageToJson
from linewarden.v1 import inspection_pb2, inspection_pb2_grpc

address, part_id = sys.argv[1:]
request = inspection_pb2.InspectRequest(part_id=part_id)
request.views.add().frame.encoded = sys.stdin.buffer.read()
with grpc.insecure_channel(address) as channel:
    print(MessageToJson(inspection_pb2_grpc.InspectionServiceStub(channel).Inspect(request)))
assert "linewarden.contract" not in sys.modules
"""


@pytest.fixture(scope="session")
def grpcurl():
    program = fetch_grpcurl()

    def run(*arguments, request=""):
        command = [program, "-plaintext", "-d", "@", *arguments]
        return subprocess.check_output(command, input=request, text=True, env=NO_PROXY)

    return run


def judgement(verdict):
    """All but the names, times and locations that a server adds."""
    for field in ("line", "decide_time", "elapsed_ms", "archive_location"):
        verdict.ClearField(field)
    for view in verdict.views:
        view.ClearField("timings")
        view.ClearField("frame")
    return verdict


def assert_same_verdicts(recipe, ask):
    inspector = Inspector(recipe)
    for part_id, frame in FRAMES.items():
        verdict = Parse(json.dumps(json.loads(ask(part_id, frame))["verdict"]), Verdict())
        assert judgement(verdict) == judgement(inspector.inspect(frame, part_id))


@pytest.mark.parametrize("method", ["Inspect", "InspectViews"])
def test_grpcurl_needs_only_reflection(start, recipe, grpcurl, method):
    address = start(recipe)

    def ask(part_id, frame):
        view = {"frame": {"encoded": base64.b64encode(frame).decode()}}
        views = {"views": [view]} if method == "Inspect" else {"view": view}
        request = json.dumps({"part_id": part_id, **views})
        return grpcurl(address, f"{SERVICE_NAME}/{method}", request=request)

    assert_same_verdicts(recipe, ask)
    assert SERVICE_NAME in grpcurl(address, "list").split()
    assert "SERVING" in grpcurl(address, "grpc.health.v1.Health/Check").split('"')


def test_a_client_generated_from_proto_alone_agrees(start, recipe, tmp_path):
    outputs = [f"--python_out={tmp_path}", f"--grpc_python_out={tmp_path}"]
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{PROTO}", *outputs]
    subprocess.check_call([*protoc, *PROTO.rglob("*.proto")])
    (tmp_path / "linewarden" / "__init__.py").touch()  # so that it hides the installed package
    address = start(recipe)

    def ask(part_id, frame):
        command = [sys.executable, "-c", GENERATED_CLIENT, address, part_id]
        return subprocess.check_output(command, input=frame, cwd=tmp_path, env=NO_PROXY)

    assert_same_verdicts(recipe, ask)
