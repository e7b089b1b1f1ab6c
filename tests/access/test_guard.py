"""Tokens on a running server."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

import grpc
import psutil
from grpc import StatusCode

from linewarden.access.credentials import Credentials
from linewarden.access.security import Security
from linewarden.access.tokens import revoke_token
from linewarden.contract.v1.inspection_pb2 import InspectRequest
from linewarden.contract.v1.verdict_pb2 import OUTCOME_OK
from linewarden.gateway import service
from linewarden.gateway.channel import open_channel
from linewarden.gateway.client import AsyncClient
from linewarden.gateway.guard import current_caller
from linewarden.gateway.listener import SERVICE_NAME
from linewarden.gateway.permissions import RULES
from linewarden.gateway.server import serving
from support.access import grant
from support.servers import refused, serve_process
from support.toy import good_png
from support.waiting import eventually

INSPECT = f"/{SERVICE_NAME}/Inspect"


def works(client):
    with suppress(grpc.RpcError):
        return bool(client.recipes())
    return False


def test_a_call_without_a_rule_is_refused_to_everyone(start, connect, recipe, tokens, monkeypatch):
    credentials = Credentials(grant(tokens, "root", "inspect", "read", "administer"))
    client = connect(start(recipe, tokens=tokens), credentials=credentials)
    monkeypatch.delitem(RULES, INSPECT)

    with refused(StatusCode.PERMISSION_DENIED):
        client.inspect(good_png(), "A7")


def test_each_view_of_a_stream_is_held_to_the_tokens_lines(start, connect, recipe, tokens):
    credentials = Credentials(grant(tokens, "mes", "inspect", lines=["a"]))
    root = Credentials(grant(tokens, "root", "read"))
    address = start(recipe, tokens=tokens)
    mine, theirs = (connect(address, line=line, credentials=credentials) for line in "ab")
    views = [client.view("", good_png(), str(n)) for n, client in enumerate([mine, theirs, mine])]

    answers = list(mine.inspect_views(views))

    assert {a.verdict.part_id for a in answers if a.verdict.outcome == OUTCOME_OK} == {"0", "2"}
    (refusal,) = (answer.refusal for answer in answers if answer.HasField("refusal"))
    assert (refusal.line, refusal.code) == ("b", StatusCode.PERMISSION_DENIED.value[0])
    with refused(StatusCode.NOT_FOUND):
        connect(address, line="b", credentials=root).get_verdict("1")


def test_revoking_a_token_ends_its_streams_and_no_others(
    start, connect, open_stream, recipe, tokens
):
    secrets = [grant(tokens, name, "inspect", "read") for name in ("gone", "kept")]
    address = start(recipe, tokens=tokens)
    gone, kept = (connect(address, credentials=Credentials(secret)) for secret in secrets)
    watches, streams = (gone.watch(), kept.watch()), (open_stream(gone), open_stream(kept))
    for stream in streams:
        stream.flush()

    revoke_token(tokens, "gone")

    for ended in watches[0], streams[0].answers:
        with refused(StatusCode.UNAUTHENTICATED, "revoked"):
            next(ended)
    assert not works(gone)
    streams[1].send("", good_png(), "A7")
    assert streams[1].receive().verdict == next(watches[1]).verdict


def test_narrowing_a_token_ends_its_streams(start, connect, recipe, tokens):
    credentials = Credentials(grant(tokens, "mes", "read", lines=["one", "other"]))
    client = connect(start(recipe, tokens=tokens), line="other", credentials=credentials)
    watch = client.watch()

    tokens.write_text(tokens.read_text().replace("[one, other]", "[one]"))

    with refused(StatusCode.UNAVAILABLE, "allows less"):
        next(watch)
    with refused(StatusCode.PERMISSION_DENIED):
        next(client.watch())


def test_a_request_held_back_until_after_revocation_is_refused(start, connect, recipe, tokens):
    credentials = Credentials(grant(tokens, "mes", "inspect"))
    address, requests = start(recipe, tokens=tokens), SimpleQueue()
    client = connect(address, credentials=credentials)
    with open_channel(address, credentials) as channel:
        channel.unary_unary(f"/{SERVICE_NAME}/ListRecipes")(b"")
        call = channel.stream_stream(INSPECT)(iter(requests.get, None))
        channel.unary_unary(f"/{SERVICE_NAME}/ListRecipes")(b"")  # so its headers have come
        revoke_token(tokens, "mes")
        eventually(lambda: not works(client))

        requests.put(InspectRequest(part_id="A7").SerializeToString())
        requests.put(None)

        with refused(StatusCode.UNAUTHENTICATED):
            next(call)


def test_handlers_know_their_own_caller(start, connect, recipe, tokens, monkeypatch):
    describe = service._describe

    def signed(recipe):
        info = describe(recipe)
        info.name = current_caller().name
        return info

    monkeypatch.setattr(service, "_describe", signed)
    secrets = {name: grant(tokens, name, "read") for name in ("ann", "bo")}
    address = start(recipe, tokens=tokens)
    clients = [connect(address, credentials=Credentials(secret)) for secret in secrets.values()]

    with ThreadPoolExecutor(4) as pool:
        names = list(pool.map(lambda client: client.recipes()[0].name, clients * 10))

    assert names == ["ann", "bo"] * 10


def test_every_call_of_the_async_client_carries_the_token(recipe, tokens, tmp_path, monkeypatch):
    monkeypatch.setenv("LINEWARDEN_TOKEN", grant(tokens, "mes", "inspect", "read"))
    server = serving([recipe], tmp_path / "data", security=Security(tokens))

    async def call():
        async with server as address, AsyncClient(address) as client:
            assert await client.recipes()
            verdict = await client.inspect(good_png(), "A7")
            (answer,) = [a async for a in client.inspect_views([client.view("", good_png(), "A7")])]
            seen = await anext(await client.watch())
            assert verdict == answer.verdict == seen.verdict == await client.get_verdict("A7")

    asyncio.run(call())


def test_a_stranger_cannot_make_the_server_hold_a_message(recipe, tokens, tmp_path, monkeypatch):
    grant(tokens, "mes", "inspect")
    monkeypatch.setenv("LINEWARDEN_TOKENS", str(tokens))
    with serve_process(recipe, tmp_path / "data") as (process, address):
        status = Path(f"/proc/{process.pid}/status")
        Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # resets the peak
        before = psutil.Process(process.pid).memory_info().rss

        with open_channel(address) as channel, refused(StatusCode.UNAUTHENTICATED):
            channel.unary_unary(INSPECT)(bytes(200 * 2**20))

        peak = int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024
    assert peak - before < 50 * 2**20
