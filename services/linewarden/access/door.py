"""The tokens and the certificate in force, which all of a process's listeners share."""

import logging
import threading
import time
from collections import Counter
from pathlib import Path
from typing import Self

from linewarden.access.addresses import is_loopback
from linewarden.access.callers import ANYONE, Caller, Denied, Unauthenticated
from linewarden.access.certificates import watch_certificate
from linewarden.access.security import Security
from linewarden.access.tokens import digest, parse_tokens
from linewarden.access.watched import Watched

log = logging.getLogger(__name__)

REFRESH_S = 1.0
_LOG_EVERY_S = 10.0  # strangers must not be able to fill the log


class Door:
    """Any thread may use it. Within `with`, it follows its files on a thread of its own."""

    def __init__(self, security: Security | None = None) -> None:
        self.security = security = security or Security()
        self.denials = Counter(unauthenticated=0, forbidden=0)
        self._callers = _watch_callers(security.tokens) if security.tokens else None
        self.certificate = (
            watch_certificate(security.tls_cert, security.tls_key, security.tls_client_ca)
            if security.tls_cert and security.tls_key
            else None
        )
        self._watched = [each for each in (self._callers, self.certificate) if each]
        self._closed, self._next_log = threading.Event(), 0.0

    def __enter__(self) -> Self:
        if self._watched:
            threading.Thread(target=self._follow, name="door", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()

    @property
    def guarded(self) -> bool:
        return self._callers is not None

    def address(self, listen: str) -> tuple[str, int]:
        """The host and port for a listener that is about to open."""
        host, port = self.security.address(listen)
        if not (self.certificate or is_loopback(host)):
            log.warning("%s has no TLS: tokens and frames reach it in the clear", listen)
        return host, port

    def admit(self, authorization: str | None) -> Caller:
        """The caller behind an `authorization` header, or `Unauthenticated`."""
        scheme, _, secret = (authorization or "").partition(" ")
        return self.identify(secret if scheme.lower() == "bearer" else "")

    def identify(self, secret: str) -> Caller:
        if self._callers is None:
            return ANYONE
        if not (secret := secret.strip()):
            raise Unauthenticated("a token is required, as `authorization: Bearer TOKEN`")
        # How long the look-up of a hash takes tells nothing about any secret.
        if caller := self._callers.value.get(digest(secret)):
            return caller
        raise Unauthenticated("the token is wrong, or was revoked")

    def note(self, denied: Denied, peer: str) -> None:
        self.denials[type(denied).__name__.lower()] += 1
        if (now := time.monotonic()) >= self._next_log:
            self._next_log = now + _LOG_EVERY_S
            log.warning("denied %s: %s (%d denials in all)", peer, denied, self.denials.total())

    def faults(self) -> list[str]:
        """Why what is in force is not what the files now say."""
        return [each.fault for each in self._watched if each.fault]

    def certificate_expiry(self) -> float | None:
        return self.certificate.value.expiry if self.certificate else None

    def _follow(self) -> None:
        while not self._closed.wait(REFRESH_S):
            for each in self._watched:
                each.refresh()


def _watch_callers(path: Path) -> Watched[dict[str, Caller]]:
    return Watched([path], lambda text: {t.digest: t.caller for t in parse_tokens(path, text)})
