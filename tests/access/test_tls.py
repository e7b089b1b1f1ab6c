"""TLS on gRPC and on HTTP, which follow the same files."""

import shutil
import ssl
import urllib.request
from contextlib import suppress

import grpc
import pytest
from grpc import StatusCode

from linewarden.access.credentials import Credentials
from linewarden.access.door import Door
from linewarden.access.http import serving_http
from linewarden.access.security import Security
from linewarden.contract.errors import InputError
from linewarden.gateway.client import Client
from support.access import Authority, grant
from support.servers import on_own_loop, refused
from support.waiting import eventually


async def hello(scope, receive, send):
    if scope["type"] == "http":
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": b"hello"})


def grpc_answers(address, ca=None, pair=(None, None)):
    with suppress(grpc.RpcError), Client(address, credentials=Credentials("", ca, *pair)) as client:
        return bool(client.recipes())
    return False


def http_answers(address, ca=None, pair=None):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if ca:
        context.load_verify_locations(ca)
    if pair:
        context.load_cert_chain(*pair)
    handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
    url = f"{'https' if ca else 'http'}://{address}"
    with suppress(OSError), urllib.request.build_opener(*handlers).open(url, timeout=30) as page:
        return page.read() == b"hello"
    return False


@pytest.fixture
def start_http(stack):
    def start_http(mutual=True, **security):
        door = stack.enter_context(Door(Security(**security)))
        server = serving_http(hello, "127.0.0.1:0", door, mutual=mutual)
        return stack.enter_context(on_own_loop(server)).partition("://")[2]

    return start_http


@pytest.fixture(params=["grpc", "http"])
def listen(request, start, start_http, recipe):
    """Starts a listener, and returns a test of whether it answers a new connection."""

    def listen(**security):
        if request.param == "grpc":
            address, answers = start(recipe, **security), grpc_answers
        else:
            address, answers = start_http(**security), http_answers
        return lambda *client: answers(address, *client)

    return listen


def mount(folder, generation, **files):
    """As the kubelet does: each name links through `..data`, which is swapped at once."""
    (folder / generation).mkdir(parents=True)
    for name, file in files.items():
        shutil.copy(file, folder / generation / name)
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(f"..data/{name}")
    (folder / "..next").symlink_to(generation)
    (folder / "..next").replace(folder / "..data")
    return {name: folder / name for name in files}


def test_mutual_tls_and_its_renewal_by_a_swapped_link(listen, authority, tmp_path):
    def files(signer):
        cert, key = signer.issue("gateway")
        return {"tls_cert": cert, "tls_key": key, "tls_client_ca": signer.certificate}

    old, new = authority, Authority(tmp_path / "new")
    old_client, new_client = old.issue("mes"), new.issue("mes")
    answers = listen(**mount(tmp_path / "mount", "1", **files(old)))
    assert answers(old.certificate, old_client)
    assert not answers()
    assert not answers(old.certificate)
    assert not answers(old.certificate, new_client)

    mount(tmp_path / "mount", "2", **files(new))

    eventually(lambda: answers(new.certificate, new_client))
    assert not answers(new.certificate, old_client)
    assert not answers(new.certificate)
    assert not answers(old.certificate, new_client)


def test_a_half_written_pair_leaves_the_old_one_serving(listen, authority, tmp_path, caplog):
    cert, key = authority.issue("gateway")
    new = Authority(tmp_path / "new")
    new_cert, new_key = new.issue("gateway")
    answers = listen(tls_cert=cert, tls_key=key)

    shutil.copy(new_cert, cert)
    eventually(lambda: "stays in force" in caplog.text)
    assert answers(authority.certificate)
    key.unlink()
    eventually(lambda: "cannot be read" in caplog.text)
    assert answers(authority.certificate)

    shutil.copy(new_key, key)
    eventually(lambda: answers(new.certificate))


def test_a_connection_outlasts_a_renewal(start, connect, recipe, authority, tokens, tmp_path):
    cert, key = authority.issue("gateway.plant.example")
    secret = grant(tokens, "mes", "read")
    address = start(recipe, tls_cert=cert, tls_key=key, tokens=tokens)

    def trusting(signer, name):
        credentials = Credentials(secret, signer.certificate, server_name=name)
        return connect(address, credentials=credentials)

    client = trusting(authority, "gateway.plant.example")
    assert client.recipes()
    with refused(StatusCode.UNAVAILABLE):
        trusting(authority, "other.plant.example").recipes()

    new = Authority(tmp_path / "new")
    for source, target in zip(new.issue("gateway"), (cert, key), strict=True):
        shutil.copy(source, target)

    eventually(lambda: not authority_trusted(address, authority))
    assert trusting(new, "gateway").recipes() == client.recipes()


def authority_trusted(address, authority):
    with Client(address, credentials=Credentials(ca=authority.certificate)) as client:
        with pytest.raises(grpc.RpcError) as caught:
            client.recipes()
        return caught.value.code() == StatusCode.UNAUTHENTICATED


def test_a_port_for_probes_asks_for_no_certificate(start_http, authority):
    cert, key = authority.issue("gateway")
    files = {"tls_cert": cert, "tls_key": key, "tls_client_ca": authority.certificate}

    assert http_answers(start_http(mutual=False, **files), authority.certificate)


def test_files_that_do_not_fit_stop_the_start(authority):
    (cert, key), (_, other_key) = authority.issue("one"), authority.issue("other")
    for files, reason in [
        ((cert, other_key), "not a PEM certificate and its key"),
        ((key, cert), "not a PEM certificate and its key"),
        ((cert, key, key), "does not hold PEM certificates"),
        ((cert, key.with_name("none")), "cannot be read"),
        ((cert,), "needs both"),
        ((None, None, cert), "needs --tls-cert"),
    ]:
        with pytest.raises(InputError, match=reason):
            Door(Security(None, *files))


def test_a_client_names_a_file_of_its_own_that_does_not_fit(authority):
    (cert, key), (_, other_key) = authority.issue("one"), authority.issue("other")
    for files, reason in [((key,), "does not hold"), ((None, cert, other_key), "and its key")]:
        with pytest.raises(InputError, match=reason):
            Client("127.0.0.1:0", credentials=Credentials("", *files))


def test_a_taken_http_port_is_refused(start_http):
    server = serving_http(hello, start_http(), Door())

    with pytest.raises(InputError, match="the port is taken"), on_own_loop(server):
        pass
