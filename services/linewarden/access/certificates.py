"""A server's certificate and key, proven to belong together."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path

from linewarden.access.watched import Watched
from linewarden.contract.errors import InputError


@dataclass(frozen=True, eq=False)
class Certificate:
    """As PEM for gRPC, and as contexts for HTTP."""

    chain: bytes
    key: bytes = field(repr=False)
    client_ca: bytes | None
    expiry: float  # seconds since 1970
    context: ssl.SSLContext
    mutual_context: ssl.SSLContext  # demands a client's certificate, if there is a `client_ca`


def watch_certificate(cert: Path, key: Path, client_ca: Path | None) -> Watched[Certificate]:
    from cryptography import x509  # 10 MB that a server without TLS is spared

    def context(authority: Path | None) -> ssl.SSLContext:
        made = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        made.load_cert_chain(cert, key, password="")  # or OpenSSL would ask at the terminal
        if authority:
            made.load_verify_locations(authority)
            made.verify_mode = ssl.CERT_REQUIRED
            # A resumed session would outlive the withdrawal of its authority.
            made.num_tickets = 0
            made.options |= ssl.OP_NO_TICKET
        return made

    def parse(chain: bytes, private: bytes, authority: bytes | None = None) -> Certificate:
        try:
            expiry = min(c.not_valid_after_utc for c in x509.load_pem_x509_certificates(chain))
            plain = context(None)
        except (OSError, ValueError) as error:
            raise InputError(
                f"{cert} and {key} are not a PEM certificate and its key, with no password"
            ) from error
        try:
            mutual = context(client_ca)
        except OSError as error:
            raise InputError(f"{client_ca} does not hold PEM certificates") from error
        return Certificate(chain, private, authority, expiry.timestamp(), plain, mutual)

    return Watched([cert, key, client_ca] if client_ca else [cert, key], parse)
