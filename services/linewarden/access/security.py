"""How a server is secured, and so where it may listen."""

from dataclasses import dataclass
from pathlib import Path

from linewarden.access.addresses import is_loopback, parse_listen
from linewarden.contract.errors import InputError


@dataclass(frozen=True)
class Security:
    """docs/security.md explains each."""

    tokens: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_client_ca: Path | None = None
    allow_plaintext: bool = False

    def __post_init__(self) -> None:
        if bool(self.tls_cert) != bool(self.tls_key):
            raise InputError(f"TLS needs both {_named('tls-cert')} and {_named('tls-key')}")
        if self.tls_client_ca and not self.tls_cert:
            raise InputError(f"{_named('tls-client-ca')} needs {_named('tls-cert')} and its key")

    def address(self, listen: str) -> tuple[str, int]:
        """The host and port, unless it is unsafe to listen there."""
        host, port = parse_listen(listen)
        if is_loopback(host):
            return host, port
        if not self.tokens:
            raise InputError(
                f"will not listen on {listen}: there is no authentication, so only loopback is "
                f"allowed (127.0.0.1, [::1] or localhost). Make a token with `linewarden tokens "
                f"add`, and name its file in {_named('tokens')}."
            )
        if not (self.tls_cert or self.allow_plaintext):
            raise InputError(
                f"will not listen on {listen}: tokens would cross the network in the clear. Give "
                f"{_named('tls-cert')} and {_named('tls-key')}, or {_named('allow-plaintext')} if "
                "something else encrypts the way here."
            )
        return host, port


def _named(option: str) -> str:
    return f"--{option} (LINEWARDEN_{option.upper().replace('-', '_')})"
