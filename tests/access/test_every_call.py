"""Each call that any descriptor names, against each kind of token, in both sizes."""

import importlib
import pkgutil
from dataclasses import dataclass

import pytest
from google.protobuf.message_factory import GetMessageClass
from grpc import RpcError, StatusCode
from grpc_health.v1 import health_pb2
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from linewarden.access.callers import Role
from linewarden.access.credentials import Credentials
from linewarden.access.security import Security
from linewarden.access.tokens import digest
from linewarden.contract import v1
from linewarden.contract.v1.inspection_pb2 import InspectViewsResponse
from linewarden.gateway.channel import open_channel
from linewarden.gateway.permissions import RULES
from linewarden.plant import gateway
from support.access import grant
from support.servers import on_own_loop, running

OURS = [
    importlib.import_module(f"{v1.__name__}.{module.name}")
    for module in pkgutil.iter_modules(v1.__path__)
    if module.name.endswith("_pb2")
]
SERVICES = [
    service
    for module in (*OURS, health_pb2, reflection_pb2)
    for service in module.DESCRIPTOR.services_by_name.values()
]
METHODS = {f"/{s.full_name}/{m.name}": m for s in SERVICES for m in s.methods}

# Written apart from the rules. Any other call is for administrators, and for the whole plant
# unless it names a line.
EVERYONE = ("ListRecipes", "Check", "List", "Watch", "ServerReflectionInfo")
ALLOWED = {
    "inspect": {*EVERYONE, "Inspect", "InspectViews", "GetVerdict"},
    "read": {*EVERYONE, "GetVerdict", "WatchVerdicts", "ListVersions", "ListChanges", "GetStatus"},
}
NOT_FOR_ADMINISTRATORS = {"Inspect", "InspectViews", "GetVerdict", "WatchVerdicts", "GetStatus"}
NEED_NO_LINE = {*EVERYONE[1:], "ListVersions", "ListChanges"}


@dataclass
class Server:
    address: str
    secrets: dict[str, str]

    def codes(self, authorization, line="mine"):
        """How each call ends, or OK once it has given an answer."""
        metadata = [("authorization", authorization)] if authorization else []
        with open_channel(self.address, Credentials()) as channel:
            return {
                method.name: code_of(channel, path, line, metadata)
                for path, method in METHODS.items()
            }

    def let_in(self, token, line="mine"):
        codes = self.codes(f"Bearer {self.secrets[token]}", line)
        assert not {StatusCode.UNAUTHENTICATED, StatusCode.DEADLINE_EXCEEDED} & {*codes.values()}
        return {name for name, code in codes.items() if code != StatusCode.PERMISSION_DENIED}


def has_line(method):
    return "line" in method.input_type.fields_by_name


def code_of(channel, path, line, metadata):
    method = METHODS[path]
    request = GetMessageClass(method.input_type)(**({"line": line} if has_line(method) else {}))
    if method.name == "WatchVerdicts":
        request.cursor = "none"  # so that it ends at once
    call = channel.stream_stream(path)(iter([request.SerializeToString()]), 30, metadata)
    try:
        answer = next(call)
    except RpcError as error:
        return error.code()
    call.cancel()
    if method.name == "InspectViews":
        number = InspectViewsResponse.FromString(answer).refusal.code
        return next(code for code in StatusCode if code.value[0] == number)
    return StatusCode.OK


@pytest.fixture(params=["embedded", "plant"])
def server(request, recipe, tokens, tmp_path):
    secrets = {role: grant(tokens, role, role) for role in ("inspect", "read", "administer")}
    secrets["one line"] = grant(tokens, "one-line", *Role, lines=["mine"])
    if request.param == "embedded":
        started = running([recipe], tmp_path / "data", security=Security(tokens))
    else:
        own = {"tokens": tokens, "listen": "127.0.0.1:0"}
        settings = request.getfixturevalue("real_settings").model_copy(update=own)
        started = on_own_loop(gateway.serving(settings))
    with started as address:
        yield Server(address, secrets)


def test_each_call_has_a_rule_and_each_rule_a_call():
    assert RULES.keys() == METHODS.keys()
    assert len({method.name for method in METHODS.values()}) == len(METHODS)


def test_a_missing_wrong_or_out_of_scope_token_is_refused_on_every_call(server):
    everything, good = {method.name for method in METHODS.values()}, server.secrets["read"]
    lined = {method.name for method in METHODS.values() if has_line(method)}
    with open_channel(server.address, Credentials(good)) as channel:
        ask = reflection_pb2_grpc.ServerReflectionStub(channel).ServerReflectionInfo
        (answer,) = ask(iter([reflection_pb2.ServerReflectionRequest(list_services="")]))
    served = {service.name for service in answer.list_services_response.service}
    assert served == {service.full_name for service in SERVICES}

    wrong = None, "Bearer", f"Bearer {good}x", f"Bearer {digest(good)}", f"Basic {good}", good
    for authorization in wrong:
        assert set(server.codes(authorization).values()) == {StatusCode.UNAUTHENTICATED}

    assert server.let_in("inspect") == ALLOWED["inspect"] & everything
    assert server.let_in("read") == ALLOWED["read"] & everything
    assert server.let_in("administer") == everything - NOT_FOR_ADMINISTRATORS

    assert server.let_in("one line", "mine") == (lined | NEED_NO_LINE) & everything
    assert server.let_in("one line", "theirs") == (NEED_NO_LINE - lined) & everything
    assert server.let_in("one line", "") == NEED_NO_LINE & everything
