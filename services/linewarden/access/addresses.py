"""Which addresses stay on this machine."""

from ipaddress import IPv4Address, IPv6Address, ip_address

from linewarden.contract.errors import InputError


def parse_listen(listen: str) -> tuple[str, int]:
    """The host, with brackets if it is IPv6, and the port."""
    host, _, port = listen.rpartition(":")
    if not (port.isascii() and port.isdigit() and len(port) <= 5 and int(port) < 2**16 and host):
        raise InputError(f"{listen!r} is not an address to listen on, such as 127.0.0.1:50051")
    if (ip := _ip(host)) is None:
        raise InputError(
            f"will not listen on {listen}: give an IP address, such as 127.0.0.1 for only "
            "loopback, or 0.0.0.0 for every interface"
        )
    return f"[{ip}]" if ip.version == 6 else str(ip), int(port)


def is_loopback(host: str) -> bool:
    """No name but localhost is, since what a name resolves to can change."""
    ip = _ip(host)
    return ip is not None and ip.is_loopback


def stays_local(target: str) -> bool:
    """Whether a gRPC target is sure to be on this machine."""
    if target.startswith(("ipv4:", "ipv6:")):
        addresses = target.partition(":")[2].split(",")
    else:
        addresses = [target.removeprefix("dns:///")]
    return all(is_loopback(address.rpartition(":")[0]) for address in addresses)


def _ip(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address("127.0.0.1" if host == "localhost" else host.strip("[]"))
    except ValueError:
        return None
