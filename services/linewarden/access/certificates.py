"""Certificates and their keys, proven to belong together."""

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
    from cryptography import x509  # a server without TLS is spared its memory

    def context(authority: Path | None) -> ssl.SSLContext:
        made = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        load_pair(made, cert, key)
        if authority:
            load_authority(made, authority)
            made.verify_mode = ssl.CERT_REQUIRED
            # A resumed session would outlive the withdrawal of its authority.
            made.num_tickets = 0
            made.options |= ssl.OP_NO_TICKET
        return made

    def parse(chain: bytes, private: bytes, authority: bytes | None = None) -> Certificate:
        plain, mutual = context(None), context(client_ca)
        try:
            expiry = min(c.not_valid_after_utc for c in x509.load_pem_x509_certificates(chain))
        except ValueError as error:
            raise InputError(f"{cert} does not hold PEM certificates") from error
        return Certificate(chain, private, authority, expiry.timestamp(), plain, mutual)

    return Watched([cert, key, client_ca] if client_ca else [cert, key], parse)


def load_pair(context: ssl.SSLContext, cert: Path, key: Path) -> None:
    try:
        context.load_cert_chain(cert, key, password="")  # or OpenSSL would ask at the terminal
    except OSError as error:
        raise InputError(
            f"{cert} and {key} are not a PEM certificate and its key, with no password"
        ) from error


def load_authority(context: ssl.SSLContext, path: Path) -> None:
    try:
        context.load_verify_locations(path)
    except OSError as error:
        raise InputError(f"{path} does not hold PEM certificates") from error
