"""How cost grows with pixels and with parts, and what a refusal costs: docs/inputs.md's tables.

    PYTHONPATH=tests python benchmarks/inputs.py [growth] [largest] [refusals]

Each figure is a whole command's: its CPU time over all threads, and its peak memory.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from linewarden.contract.frames import FrameLike
from linewarden.contract.v1.verdict_pb2 import OUTCOME_NOT_DECIDABLE
from linewarden.gateway.client import Client
from support.plates import HURRY, moving_plate, noisy
from support.toy import toy_recipe, toy_view

Cost = tuple[float, float]  # CPU seconds, and MB

SMALL = 440, 350
# (width and height, photos to train on, parts to judge)
LEAST = SMALL, 12, 1
JOBS = {
    "1.3 and 13 megapixels": [((1280, 1024), 12, 60), ((4048, 3238), 12, 60)],
    "40 and 400 photos, or 100 and 1,000 parts": [(SMALL, 40, 100), (SMALL, 400, 1000)],
}


# A child's rusage starts from its parent's peak memory, so the command reads its own as it ends.
_MEASURED = """
import atexit, pathlib, time
status = pathlib.Path("/proc/self/status")
peak = lambda: status.read_text().split("VmHWM:")[1].split()[0]
atexit.register(lambda: print(time.process_time(), peak()))
from linewarden.cli.main import main
main()
"""


def start(*arguments: object) -> subprocess.Popen[str]:
    command = [sys.executable, "-c", _MEASURED, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)


def finish(process: subprocess.Popen[str]) -> Cost:
    *_, seconds, kib = process.communicate()[0].split()
    assert process.returncode in (0, 1), process.args
    return float(seconds), int(kib) * 1024 / 1e6


def serve(recipe: Path, frames: Iterable[FrameLike]) -> Cost:
    with tempfile.TemporaryDirectory() as data:
        server = start("serve", recipe, "--data", data, "--listen", "127.0.0.1:0")
        try:
            announced = server.stdout.readline()
            assert announced.startswith("listening on 127.0.0.1:"), "`serve` did not start"
            with Client(announced.split()[-1], timeout=600) as client:
                for number, frame in enumerate(frames):
                    verdict = client.inspect(frame, str(number))
                    assert verdict.outcome != OUTCOME_NOT_DECIDABLE, verdict.reason
        finally:
            server.terminate()
            cost = finish(server)
    return cost


def photograph(folder: Path, size: tuple[int, int], count: int) -> list[Path]:
    """Brackets at any angle, so that each has to be located."""
    folder.mkdir(parents=True)
    paths = [folder / f"{number}.jpg" for number in range(count)]
    for seed, path in enumerate(paths):
        image = cv2.resize(moving_plate(seed), size, interpolation=cv2.INTER_CUBIC)
        cv2.imwrite(str(path), noisy(image, np.random.default_rng(seed)))
    return paths


def costs(size: tuple[int, int], photos: int, parts: int) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as scratch:
        recipe, learnt, judged = (Path(scratch, name) for name in ("recipe", "a/good", "b/good"))
        paths = photograph(learnt, size, photos)
        judged.mkdir(parents=True)
        for number in range(parts):
            (judged / f"{number}.jpg").hardlink_to(paths[number % photos])
        # At a fixed scale, so that the model's work grows with the frame too.
        options = "--minutes", HURRY, "--scale", 0.5, "--deadline-ms", 600_000
        return {
            "train": finish(start("train", learnt, "--out", recipe, *options)),
            "inspect": finish(start("inspect", recipe, judged, "--json")),
            "evaluate": finish(start("evaluate", recipe, judged, "--json")),
            "serve": serve(recipe, judged.iterdir()),
        }


def growth() -> None:
    costs(*LEAST)  # fills the caches of compiled code
    least = costs(*LEAST)
    print("\n| | command | least job | usual | ten times |")
    print("| --- | --- | --- | --- | --- |")
    for title, jobs in JOBS.items():
        usual, large = (costs(*job) for job in jobs)
        for name in least:
            each = least[name], usual[name], large[name]
            cells = " | ".join(f"{seconds:.1f} s, {mb:,.0f} MB" for seconds, mb in each)
            print(f"| {title} | `{name}` | {cells} |", flush=True)


def largest() -> None:
    """With a model that costs next to nothing, so that what shows is the handling of the frame."""
    view = toy_view()
    view["frame"] |= {"width": [128, 16_384], "height": [96, 8192], "color": "either"}
    shapes = [(96, 128), (7000, 9344), (7000, 9344, 3), (8192, 16_384)]
    print("\n| a raw reject through `serve` | frame | cost |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        recipe = toy_recipe(Path(scratch, "recipe"), views={"top": view}, deadline_ms=600_000)
        for shape in shapes:
            image = np.random.default_rng(0).integers(20, 80, shape, np.uint8)
            image[:16, :16] = 255
            seconds, mb = serve(recipe.folder, [image])
            name = f"{shape[1]}x{shape[0]} {'colour' if len(shape) == 3 else 'grey'}"
            print(f"| {name} | {image.nbytes / 1e6:.0f} MB | {seconds:.1f} s, {mb:,.0f} MB |")


def refusals() -> None:
    print("\n| refused | CPU ms |\n| --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        lines = subprocess.check_output([sys.executable, "-m", "support.bombs", scratch])
    for each in map(json.loads, lines.splitlines()):
        assert each["words"] in each["refusal"], each
        print(f"| {each['name']} | {1000 * each['seconds']:.1f} |")


if __name__ == "__main__":
    for table in (growth, largest, refusals):
        if table.__name__ in sys.argv or len(sys.argv) == 1:
            table()
