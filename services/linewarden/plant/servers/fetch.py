"""Programs at pinned versions, fetched once for each user."""

import fcntl
import logging
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from linewarden.contract.errors import InputError

log = logging.getLogger(__name__)

REDIS = "8.8.0"
MINIO = "2025.01.20.14.49.07"
PYTRITON = "0.7.0"  # it holds Triton 2.51, with the Python backend alone
TRITON_PYTHON = "3.11"
TRITON_NUMPY = "1.26.4"  # under numpy 2, Triton reports ready and returns empty tensors
TRITON_GLIBC = (2, 35)

_CONDA = (sys.executable, "-m", "linewarden.plant.servers.conda")


def tools_folder() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("LINEWARDEN_TOOLS") or Path(cache, "linewarden")).absolute()


def fetch_all() -> None:
    fetch_triton()  # first, since it runs on the fewest machines
    fetch_redis()
    fetch_minio()


def fetch_redis() -> Path:
    return fetch_package("redis-server", REDIS) / "redis-server"


def fetch_minio() -> Path:
    return fetch_package("minio-server", MINIO) / "minio"


def fetch_package(name: str, pinned: str) -> Path:
    """The folder of a conda-forge package's programs."""
    prefix = tools_folder() / f"{name}-{pinned}"
    _once(prefix, [*_CONDA, prefix, f"{name} =={pinned}"])
    return prefix / "bin"


def fetch_triton() -> Path:
    """Triton's own Python environment, with the OpenVINO that scores in this one."""
    _require_triton_runs()
    openvino = version("openvino")
    prefix = tools_folder() / f"triton-{PYTRITON}-openvino-{openvino}"
    wheels = [f"nvidia-pytriton=={PYTRITON}", f"numpy=={TRITON_NUMPY}", f"openvino=={openvino}"]
    home = triton_home(prefix)
    stub = home / "python_backend_stubs" / TRITON_PYTHON / "triton_python_backend_stub"
    _once(
        prefix,
        [*_CONDA, prefix, f"python {TRITON_PYTHON}.*", "pip"],
        [prefix / "bin" / "python", "-I", "-m", "pip", "install", "--no-deps", *wheels],
        ["cp", stub, home / "backends" / "python"],
    )
    return prefix


def triton_home(prefix: Path) -> Path:
    return prefix / f"lib/python{TRITON_PYTHON}/site-packages/pytriton/tritonserver"


def _require_triton_runs() -> None:
    library, release = platform.libc_ver()
    if library != "glibc" or tuple(map(int, release.split(".")[:2])) < TRITON_GLIBC:
        raise InputError(
            "Triton needs Linux with glibc {}.{} or later, ".format(*TRITON_GLIBC)
            + "such as Ubuntu 22.04 or Debian 12. `linewarden serve` runs anywhere."
        )


def _once(prefix: Path, *commands: Sequence[str | Path]) -> None:
    """A package has its own path written into it, so it is built in place and marked when whole."""
    whole = prefix / ".whole"
    if whole.exists():
        return
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with prefix.with_name(f"{prefix.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if whole.exists():
                return
            log.info("Fetching %s into %s", prefix.name, prefix.parent)
            shutil.rmtree(prefix, ignore_errors=True)
            for command in commands:
                # It shares the lock, since it may outlive a fetcher that is killed.
                done = subprocess.run(command, capture_output=True, pass_fds=[lock.fileno()])
                if done.returncode:
                    raise OSError(done.stderr.decode(errors="replace").strip())
            whole.touch()
    except OSError as error:
        raise InputError(
            f"could not fetch {prefix.name} into {prefix.parent}: {error}\n"
            "It takes the network once, and a folder that can be written: see LINEWARDEN_TOOLS."
        ) from error
