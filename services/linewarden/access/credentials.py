"""What a client shows to a server, and what it expects of one."""

import os
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from linewarden.access.addresses import stays_local
from linewarden.access.certificates import load_authority, load_pair
from linewarden.access.watched import read_file
from linewarden.contract.errors import InputError

_SWITCH = {"true": True, "1": True, "false": False, "0": False, "": None}


@dataclass(frozen=True)
class Credentials:
    """docs/security.md explains each."""

    token: str = field(default="", repr=False)
    ca: Path | None = None
    client_cert: Path | None = None
    client_key: Path | None = None
    server_name: str = ""
    tls: bool | None = None  # None: wherever it is called for

    def __post_init__(self) -> None:
        if not re.fullmatch("[!-~]*", self.token):
            raise InputError("a token is one word of visible ASCII characters, and this is not")
        if bool(self.client_cert) != bool(self.client_key):
            raise InputError("a client's certificate and its key go together: give both")

    @classmethod
    def from_environment(cls, token_file: Path | None = None, **given: Any) -> Self:
        """From LINEWARDEN_TOKEN and its kin, but for what is given."""
        token = _variable("TOKEN")
        if token_file := token_file or (None if token else _path("TOKEN_FILE")):
            token = read_secret(token_file)
        if (tls := _variable("TLS").lower()) not in _SWITCH:
            raise InputError("LINEWARDEN_TLS is true, false or empty")
        found: dict[str, Any] = {
            "token": token,
            "ca": _path("CA"),
            "client_cert": _path("CLIENT_CERT"),
            "client_key": _path("CLIENT_KEY"),
            "server_name": _variable("SERVER_NAME"),
            "tls": _SWITCH[tls],
        }
        return cls(**found | {name: value for name, value in given.items() if value is not None})

    @property
    def metadata(self) -> tuple[tuple[str, str], ...]:
        return (("authorization", f"Bearer {self.token}"),) if self.token else ()

    def uses_tls(self, address: str) -> bool:
        """A token leaves this machine in the clear only if `tls` is False."""
        if self.tls is not None:
            return self.tls
        asked = self.ca or self.client_cert or self.server_name
        return bool(asked or (self.token and not stays_local(address)))

    def check_files(self) -> None:
        """Of a wrong one, gRPC would say only that the server is unavailable."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if self.ca:
            load_authority(context, self.ca)
        if self.client_cert and self.client_key:
            load_pair(context, self.client_cert, self.client_key)


def read_secret(path: Path) -> str:
    """Without the newline or the byte order mark that an editor or a shell may have added."""
    content = read_file(path)
    encoding = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    if secret := content.decode(encoding, "replace").strip():
        return secret
    raise InputError(f"{path} is empty, and should hold a token")


def _variable(name: str) -> str:
    return os.environ.get(f"LINEWARDEN_{name}", "").strip()


def _path(name: str) -> Path | None:
    return Path(value) if (value := _variable(name)) else None
