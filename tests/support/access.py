"""Certificates and tokens for servers under test."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from linewarden.access.callers import Caller, Role
from linewarden.access.tokens import add_token


def grant(path, name, *roles, lines=None):
    """Adds a token to the file, and returns its secret. Without `lines` it is for all."""
    scope = None if lines is None else frozenset(lines)
    return add_token(path, Caller(name, frozenset(map(Role, roles)), scope))


class Authority:
    """Keeps its own `certificate`, and those that it issues, in a folder."""

    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._key = folder, ec.generate_private_key(ec.SECP256R1())
        self._name = x509.Name.from_rfc4514_string(f"CN=authority {folder.name}")
        self.certificate = folder / "ca.crt"
        constraints = x509.BasicConstraints(ca=True, path_length=0)
        self.certificate.write_bytes(self._sign(self._name, self._key, constraints, days=30))

    def issue(self, name):
        """The files of a certificate and its key, for `name`, localhost and 127.0.0.1."""
        key = ec.generate_private_key(ec.SECP256R1())
        names = (
            x509.DNSName(name),
            x509.DNSName("localhost"),
            x509.IPAddress(ip_address("127.0.0.1")),
        )
        subject = x509.Name.from_rfc4514_string(f"CN={name}")
        files = self._folder / f"{name}.crt", self._folder / f"{name}.key"
        files[0].write_bytes(self._sign(subject, key, x509.SubjectAlternativeName(names), days=1))
        files[1].write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        return files

    def _sign(self, subject, key, extension, days):
        now = datetime.now(UTC)
        start, end = now - timedelta(hours=1), now + timedelta(days=days)
        serial = x509.random_serial_number()
        builder = x509.CertificateBuilder(self._name, subject, key.public_key(), serial, start, end)
        signed = builder.add_extension(extension, critical=False).sign(self._key, hashes.SHA256())
        return signed.public_bytes(Encoding.PEM)
