"""grpcurl from conda-forge."""

from linewarden.plant.servers.fetch import fetch_package


def fetch_grpcurl():
    return fetch_package("grpcurl", "1.9.3") / "grpcurl"
