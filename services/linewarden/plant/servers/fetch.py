"""Programs at pinned versions, fetched once for each user."""

import asyncio
import fcntl
import logging
import os
import platform
import shutil
import subprocess
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import rattler

from linewarden.contract.errors import InputError

log = logging.getLogger(__name__)

REDIS = "8.8.0"
MINIO = "2025.01.20.14.49.07"
PYTRITON = "0.7.0"  # it holds Triton 2.51, with the Python backend alone
TRITON_PYTHON = "3.11"
TRITON_NUMPY = "1.26.4"  # under numpy 2, Triton reports ready and returns empty tensors
TRITON_GLIBC = (2, 35)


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
    return _once(f"{name}-{pinned}", lambda prefix: _conda(prefix, f"{name} =={pinned}")) / "bin"


def fetch_triton() -> Path:
    """Triton's own Python environment, with the OpenVINO that scores in this one."""
    _require_triton_runs()
    openvino = version("openvino")
    wheels = [f"nvidia-pytriton=={PYTRITON}", f"numpy=={TRITON_NUMPY}", f"openvino=={openvino}"]

    def install(prefix: Path) -> None:
        _conda(prefix, f"python {TRITON_PYTHON}.*", "pip")
        pip = [prefix / "bin" / "python", "-I", "-m", "pip", "install", "--no-deps", "--no-compile"]
        if (done := subprocess.run([*pip, *wheels], capture_output=True, text=True)).returncode:
            raise OSError(done.stderr.strip())
        home = triton_home(prefix)
        stub = home / "python_backend_stubs" / TRITON_PYTHON / "triton_python_backend_stub"
        shutil.copy(stub, home / "backends" / "python")

    return _once(f"triton-{PYTRITON}-openvino-{openvino}", install)


def triton_home(prefix: Path) -> Path:
    return prefix / f"lib/python{TRITON_PYTHON}/site-packages/pytriton/tritonserver"


def _require_triton_runs() -> None:
    library, release = platform.libc_ver()
    if library != "glibc" or tuple(map(int, release.split(".")[:2])) < TRITON_GLIBC:
        raise InputError(
            "Triton needs Linux with glibc {}.{} or later, ".format(*TRITON_GLIBC)
            + "such as Ubuntu 22.04 or Debian 12. `linewarden serve` runs anywhere."
        )


def _once(name: str, install: Callable[[Path], None]) -> Path:
    """A package has its own path written into it, so it is built in place and marked when whole."""
    prefix = tools_folder() / name
    whole = prefix / ".whole"
    if whole.exists():
        return prefix
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with (prefix.parent / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not whole.exists():
                log.info("Fetching %s into %s", name, prefix.parent)
                shutil.rmtree(prefix, ignore_errors=True)
                install(prefix)
                whole.touch()
    except Exception as error:  # rattler's errors have no common base
        raise InputError(
            f"could not fetch {name} into {prefix.parent}: {error}\n"
            "It takes the network once, and a folder that can be written: see LINEWARDEN_TOOLS."
        ) from error
    return prefix


def _conda(prefix: Path, *specs: str) -> None:
    async def install() -> None:
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], specs, virtual_packages=machine)
        await rattler.install(records, prefix, show_progress=False)

    asyncio.run(install())
