"""Triton on the CPU, with OpenVINO standing in for the onnxruntime backend that its wheel lacks."""

import shutil
from pathlib import Path

from linewarden.inference.triton_client import Client
from linewarden.plant.servers.fetch import fetch_triton, triton_home
from linewarden.plant.servers.server import HOST, Server, private_folder

# Triton passes paths through a shell, unquoted, so it is never told the name of its folder.
_HERE = Path("/proc/self/cwd")


def triton_server(
    folder: Path, port: int, repository: Path | None = None, host: str = HOST
) -> Server:
    """It starts with no model loaded. Clients send their own, or name one in `repository`.

    With a `host` of unix:PATH it listens on the socket PATH:PORT, and on no TCP port.
    """
    folder, prefix = private_folder(folder), fetch_triton()
    home = triton_home(prefix)
    backends = private_folder(folder / "backends")
    (backends / "python").unlink(missing_ok=True)
    (backends / "python").symlink_to(home / "backends" / "python")
    stand_in = private_folder(backends / "onnxruntime") / "model.py"
    shutil.copyfile(Path(__file__).with_name("triton_backend.py"), stand_in)
    copies = private_folder(folder / "copies")  # the stand-in notes them here
    private_folder(folder / "models")
    regions = f"linewarden-triton-{port}-"
    argv = (
        str(home / "bin" / "tritonserver"),
        f"--model-repository={repository.absolute() if repository else _HERE / 'models'}",
        "--model-control-mode=explicit",
        "--disable-auto-complete-config",
        f"--backend-directory={_HERE / backends.name}",
        f"--backend-config=python,shm-region-prefix-name={regions}",
        f"--grpc-address={host}",
        f"--grpc-port={port}",
        "--allow-http=false",
        "--allow-metrics=false",
        "--exit-timeout-secs=5",
    )
    environment = {
        "PATH": f"{prefix / 'bin'}:/usr/bin:/bin",  # the backend finds its Python by this alone
        "LD_LIBRARY_PATH": str(prefix / "lib"),
        "LANG": "C.UTF-8",
        "HOME": str(folder),
        "OPENBLAS_NUM_THREADS": "1",
        "OPENVINO_TELEMETRY_OPTOUT": "1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }

    def sweep() -> None:
        for region in Path("/dev/shm").glob(f"{regions}*"):
            region.unlink(missing_ok=True)
        for note in copies.iterdir():
            shutil.rmtree(Path("/tmp", note.name), ignore_errors=True)
            note.unlink()

    address = f"{host}:{port}"
    return Server("triton", argv, environment, folder, address, lambda: _answers(address), sweep)


def _answers(address: str) -> bool:
    try:
        with Client(address) as client:
            client.require_live()
    except OSError:
        return False
    return True
