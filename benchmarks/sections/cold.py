"""`inspect` on one image, from the start of its process to the end."""

import compileall
from importlib.resources import files
from statistics import median
from tempfile import TemporaryDirectory

from timing import linewarden

from linewarden.datasets import find_images
from sections import Bench, Figures


def measure(bench: Bench) -> Figures:
    def seconds(name: str, **environment: str) -> float:
        photo = find_images(bench.traffic(name))[0]
        return linewarden(
            "inspect", bench.recipe(name), photo, worst_status=1, **environment
        ).seconds

    compileall.compile_dir(str(files("linewarden")), quiet=1)  # as pip does when it installs
    for name in ("mvtec-screw", "demo"):
        yield name, median(seconds(name) for _ in range(bench.count(9)))
    with TemporaryDirectory() as empty:
        yield "first_ever", seconds("mvtec-screw", NUMBA_CACHE_DIR=empty, XDG_CACHE_HOME=empty)
