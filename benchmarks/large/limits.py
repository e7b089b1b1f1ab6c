"""The largest frames that are taken, and files that are refused."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

from large.timing import PATIENCE_S, Rows, Table, scratch_in, serving
from linewarden.contract.v1.verdict_pb2 import OUTCOME_NOT_OK
from linewarden.gateway.client import Client
from support.toy import toy_recipe, toy_view
from support.waiting import eventually


def _largest(shape: tuple[int, ...], folder: Path) -> Rows:
    """With a model that costs next to nothing, so that what shows is the handling of the frame."""
    view = toy_view()
    view["frame"] |= {"width": [128, 16_384], "height": [96, 8192], "color": "either"}
    image = np.random.default_rng(0).integers(20, 80, shape, np.uint8)
    image[:16, :16] = 255
    yield "its size", f"{image.nbytes / 1e6:.3g} MB"
    with scratch_in(folder) as scratch:
        recipe = toy_recipe(scratch / "recipe", views={"top": view}, deadline_ms=1000 * PATIENCE_S)
        with (
            serving(scratch / "data", recipe.folder) as server,
            Client(server.address, timeout=PATIENCE_S) as client,
        ):
            assert client.inspect(image, "part").outcome == OUTCOME_NOT_OK
            eventually(lambda: [*scratch.glob("data/archive/receipts/*/*/*/*/*")])
            yield "`serve`, with one raw reject", server.cost()


def _refusals(folder: Path) -> Rows:
    with scratch_in(folder) as scratch:
        lines = subprocess.check_output([sys.executable, "-m", "support.bombs", scratch])
    for each in map(json.loads, lines.splitlines()):
        assert each["words"] in each["refusal"], each
        yield each["name"], f"{1000 * each['seconds']:.1f}"


LARGEST: Table = {
    "128 x 96 grey": partial(_largest, (96, 128)),
    "9,344 x 7,000 grey": partial(_largest, (7000, 9344)),
    "16,384 x 8,192 grey": partial(_largest, (8192, 16_384)),
    "9,344 x 7,000 colour": partial(_largest, (7000, 9344, 3)),
}
REFUSALS: Table = {"CPU ms": _refusals}
