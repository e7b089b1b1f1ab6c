"""The programs that these tests run, from conda-forge."""

import subprocess
from pathlib import Path

from linewarden.plant.servers.fetch import fetch_package

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm" / "linewarden"

PACKAGES = {
    "bwrap": ("bubblewrap", "0.11.1"),
    "docker-compose": ("docker-compose", "5.5.1"),
    "etcd": ("etcd", "3.4.16"),
    "helm": ("kubernetes-helm", "4.2.0"),
    "kube-apiserver": ("kubernetes-server", "1.34.3"),
    "kubectl": ("kubernetes-client", "1.34.3"),
}


def program(name):
    return str(fetch_package(*PACKAGES[name]) / name)


class Failed(Exception):
    """A command's output, as it did not exit with 0."""


def output(*command, stdin=b"", **options):
    """Its standard output, as bytes."""
    done = subprocess.run(list(map(str, command)), input=stdin, capture_output=True, **options)
    if done.returncode:
        raise Failed((done.stdout + done.stderr)[-6000:].decode(errors="replace"))
    return done.stdout
