"""What changing recipes and running a candidate cost a real `serve`, in CPU time and memory.

python benchmarks/shadow.py RECIPE FOLDER

The candidate is the same recipe under another version. Parts go one at a time, with no console.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from itertools import count, cycle, islice
from pathlib import Path

import psutil

from linewarden.archive.store import FolderStore
from linewarden.gateway.admin import RecipeAdmin
from linewarden.gateway.client import Client
from linewarden.quality.shadow_report import shadow_report

ROUNDS, PARTS = 4, 50  # in a round, which fits in the backlog
CHANGES = 4


def edited(recipe: Path, folder: Path) -> Path:
    shutil.copytree(recipe, folder)
    with (folder / "recipe.yaml").open("a") as spec:
        spec.write(f"# {folder.name}\n")
    return folder


def cpu_ms(process: psutil.Process) -> float:
    return 1000 * sum(process.cpu_times()[:2])


def memory(process: psutil.Process) -> str:
    info = process.memory_full_info()
    return f"{info.rss / 1e6:.0f} MB resident, {info.uss / 1e6:.0f} of them its own"


def main(recipe: Path, photos: Path, scratch: Path) -> None:
    frames, ids = [path.read_bytes() for path in sorted(photos.iterdir())[:PARTS]], count()
    options = "--data", scratch / "data", "--listen", "127.0.0.1:0", "--console", "off"
    command = sys.executable, "-m", "linewarden", "serve", recipe, *options
    server = psutil.Popen(command, stdout=subprocess.PIPE, text=True)
    try:
        address = server.stdout.readline().split()[-1]
        with Client(address) as client, RecipeAdmin(address) as admin:

            def send() -> None:
                for frame in islice(cycle(frames), PARTS):
                    client.inspect(frame, str(next(ids)))

            def measure(what: str, after_round=lambda sent: None) -> None:
                start = cpu_ms(server)
                for number in range(ROUNDS):
                    send()
                    after_round((number + 1) * PARTS)
                each = (cpu_ms(server) - start) / (ROUNDS * PARTS)
                print(f"serve, {what}: {each:.1f} CPU ms a part, {memory(server)}", flush=True)

            def compared(sent: int) -> None:
                while shadow_report(store, version).compared < sent:
                    time.sleep(0.5)

            send()
            measure("alone")
            store = FolderStore(scratch / "data" / "archive")
            admin.start_shadow(version := admin.push(edited(recipe, scratch / "candidate")))
            (child,) = server.children()
            loaded = cpu_ms(child)
            measure("with a candidate", compared)
            each = (cpu_ms(child) - loaded) / (ROUNDS * PARTS)
            print(f"candidate: {loaded:.0f} CPU ms to load, {each:.1f} a part, {memory(child)}")
            admin.promote()
            measure("after its promotion")
            for number in range(CHANGES):
                admin.activate(admin.push(edited(recipe, scratch / str(number))))
                send()
            measure(f"after {CHANGES} more changes")
    finally:
        server.terminate()
        server.wait()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(sys.argv[2]), Path(folder))
