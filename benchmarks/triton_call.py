"""What Triton adds to a model's call: CPU time, beside the same model in this process.

    python benchmarks/triton_call.py RECIPE

It starts a Triton of its own, and calls the recipe's first model on its first reference tile.
"""

import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import psutil
import typer

from linewarden.inference.parity import load_proven
from linewarden.inference.triton import Triton
from linewarden.plant.servers.server import HOST
from linewarden.plant.servers.triton import triton_server
from linewarden.preprocess.decode import as_rgb, read_image
from linewarden.recipe.load import load_recipe

ROUNDS, CALLS, THREADS = 5, 200, 3
IDLE_SECONDS = 10


@contextmanager
def running_triton() -> Iterator[str]:
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        server = triton_server(Path(folder), port)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(
            server.argv, env=server.environment, cwd=folder, process_group=0, **quiet
        ) as process:
            try:
                while process.poll() is None and not server.ready():
                    time.sleep(0.1)
                yield server.url
            finally:
                os.killpg(process.pid, signal.SIGKILL)
        server.sweep()


def cpu_ms() -> float:
    """Of this process and Triton's."""
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return 1000 * sum(sum(process.cpu_times()[:2]) for process in processes)


def main(folder: Path) -> None:
    recipe = load_recipe(folder)
    name, card = next(iter(recipe.cards.items()))
    tile = as_rgb(read_image(recipe.folder / card.references[0].file))
    with (
        running_triton() as address,
        closing(Triton(address)) as near,
        closing(Triton(f"ipv4:{address}")) as far,  # an address that does not count as this node's
        ThreadPoolExecutor(THREADS) as pool,
    ):
        models = {
            "in process": load_proven(recipe, name),
            "Triton, shared memory": near.load(recipe, name),
            "Triton, gRPC alone": far.load(recipe, name),
        }
        spent = dict.fromkeys(models, 0.0)
        for _ in range(ROUNDS):  # in turn, so that all meet the same machine
            for way, model in models.items():
                start = cpu_ms()
                list(pool.map(model, [tile] * CALLS))
                spent[way] += cpu_ms() - start
        for way, total in spent.items():
            print(f"{way}: {total / (ROUNDS * CALLS):.2f} CPU ms a call on {tile.shape}")

        start = cpu_ms()
        for _ in range(5 * IDLE_SECONDS):
            near.heal()
            time.sleep(0.2)
        print(f"idle, with `heal`: {(cpu_ms() - start) / IDLE_SECONDS:.0f} CPU ms a second")


if __name__ == "__main__":
    typer.run(main)
