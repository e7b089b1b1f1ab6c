"""Where a server may listen, and when a client encrypts. Nothing here opens a socket."""

from pathlib import Path

import pytest

from linewarden.access.credentials import Credentials
from linewarden.access.door import Door
from linewarden.access.security import Security
from linewarden.contract.errors import InputError
from support.access import grant

FILE = Path("file")
TLS = {"tls_cert": FILE, "tls_key": FILE}


@pytest.mark.parametrize("host", ["0.0.0.0", "[::]", "192.0.2.1"])
def test_beyond_loopback_takes_tokens_and_tls(host):
    for without_tokens in {}, TLS, TLS | {"tls_client_ca": FILE}, {"allow_plaintext": True}:
        with pytest.raises(InputError, match="no authentication"):
            Security(**without_tokens).address(f"{host}:1")
    with pytest.raises(InputError, match="in the clear"):
        Security(FILE).address(f"{host}:1")

    assert Security(FILE, **TLS).address(f"{host}:1") == (host, 1)


def test_plaintext_beyond_loopback_is_never_silent(tokens, caplog):
    grant(tokens, "mes", "read")
    door = Door(Security(tokens, allow_plaintext=True))

    assert door.address("localhost:1") == ("127.0.0.1", 1)
    assert not caplog.text
    assert door.address("0.0.0.0:1") == ("0.0.0.0", 1)
    assert "in the clear" in caplog.text


@pytest.mark.parametrize(
    "address", ["127.0.0.1:1", "[::1]:1", "dns:///localhost:1", "ipv4:127.0.0.1:1,127.0.0.2:1"]
)
def test_a_token_needs_no_tls_on_loopback(address):
    assert not Credentials("secret").uses_tls(address)
    assert Credentials("secret", ca=FILE).uses_tls(address)


@pytest.mark.parametrize(
    "address",
    [
        "gateway:1",
        "gateway",
        "192.0.2.1:1",
        "localhost.example:1",
        "127.0.0.1.example:1",
        "dns://192.0.2.1/localhost:1",
        "ipv4:127.0.0.1:1,192.0.2.1:1",
    ],
)
def test_a_token_leaves_the_machine_only_under_tls_unless_told(address):
    assert Credentials("secret").uses_tls(address)
    assert not Credentials("secret", tls=False).uses_tls(address)


@pytest.mark.parametrize("encoding", ["ascii", "utf-8-sig", "utf-16"])
def test_a_secret_is_read_as_shells_and_editors_save_it(encoding, tmp_path, monkeypatch):
    (file := tmp_path / "token").write_text("lw_123\r\n", encoding)
    monkeypatch.setenv("LINEWARDEN_TOKEN_FILE", str(file))
    monkeypatch.setenv("LINEWARDEN_TLS", "False")

    credentials = Credentials.from_environment()

    assert credentials == Credentials("lw_123", tls=False)
    assert "lw_123" not in repr(credentials)


def test_options_overrule_the_environment(tmp_path, monkeypatch):
    (file := tmp_path / "token").write_text("given")
    for name in "TOKEN", "CA", "SERVER_NAME":
        monkeypatch.setenv(f"LINEWARDEN_{name}", "found")

    credentials = Credentials.from_environment(file, ca=FILE, server_name=None)

    assert credentials == Credentials("given", FILE, server_name="found")
