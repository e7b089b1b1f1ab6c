"""Large frames and many views. The part is a bracket at any angle, which has to be located."""

from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from large.timing import PATIENCE_S, Rows, Table, call, command, kept, scratch_in, serving
from linewarden.contract.v1.verdict_pb2 import OUTCOME_NOT_OK, OUTCOME_OK
from linewarden.gateway.client import Client
from linewarden.recipe.load import load_recipe
from linewarden.recipe.save import save_recipe
from support.plates import HURRY, moving_plate, plate
from support.waiting import eventually

USUAL, LARGE = (1280, 1018), (5016, 3990)  # width and height, of the same shape

_PHOTOS, _GOOD_PARTS, _BAD_PARTS = 12, 8, 2


def trained(folder: Path, size: tuple[int, int]) -> tuple[Path, str]:
    """A folder with photos and their recipe, and what `train` cost."""

    def save(path: Path, image: Any) -> None:
        noise = cv2.randn(np.empty(size[::-1], np.int8), 0, 1.5)
        large = cv2.resize(image, size, interpolation=cv2.INTER_CUBIC)
        cv2.imwrite(str(path), cv2.add(large, noise, dtype=cv2.CV_8U))

    def make(home: Path) -> str:
        (home / "good").mkdir()
        for seed in range(_PHOTOS):
            save(home / f"good/{seed}.jpg", moving_plate(seed))
        save(home / "bad.jpg", bad := moving_plate(0, defect=True))
        mask = np.uint8(255) * (cv2.absdiff(bad, moving_plate(0)) > 50)
        cv2.imwrite(str(home / "mask.png"), cv2.resize(mask, size))
        zoom = size[0] / bad.shape[1]
        cv2.imwrite(str(home / "template.png"), cv2.resize(plate(0), None, fx=zoom, fy=zoom))
        # At a fixed scale, so that the model's work grows with the frame too.
        options = "--minutes", HURRY, "--scale", 0.5, "--deadline-ms", 1000 * PATIENCE_S
        return command("train", home / "good", "--out", home / "recipe", *options)

    home = folder / "frames-{}x{}".format(*size)
    return home, kept(home, make)


def variant(source: Path, out: Path, view: str = "top", **fields: object) -> Path:
    """The same model, under another view's name or with other fields of recipe.yaml."""
    recipe = load_recipe(source)
    (only,) = recipe.spec.views.values()
    spec = recipe.spec.model_copy(update={"views": {view: only}, **fields})
    return save_recipe(out, spec, {name: recipe.read(name) for name in recipe.checksums}).folder


def link(source: Path, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.hardlink_to(source)


def _column(size: tuple[int, int], view_count: int, folder: Path) -> Rows:
    home, training = trained(folder, size)
    views = [f"view{number}" for number in range(view_count)]
    if view_count == 1:
        yield f"`train`, {_PHOTOS} photos", training
        yield "`locate`", command("locate", home / "template.png", home / "good/0.jpg")
    with scratch_in(folder) as scratch:
        recipe, data, served = scratch / "recipe", scratch / "set", scratch / "served"
        each = [variant(home / "recipe", scratch / view, view) for view in views]
        yield "`combine`", command("combine", *each, "--out", recipe)
        for view in views:
            for part in range(_GOOD_PARTS):
                link(home / f"good/{part}.jpg", data / f"test/good/{part}/{view}.jpg")
            for part in range(_BAD_PARTS):
                link(home / "bad.jpg", data / f"test/crack/{part}/{view}.jpg")
                link(home / "mask.png", data / f"ground_truth/crack/{part}/{view}_mask.png")
        parts, report = _GOOD_PARTS + _BAD_PARTS, ("--report", scratch / "report.html")
        yield "`inspect`, one part", command("inspect", recipe, data / "test/good/0")
        yield f"`inspect`, {parts} parts", command("inspect", recipe, data / "test", "--json")
        yield f"`evaluate`, {parts} parts with masks", command("evaluate", recipe, data)
        yield "the same with `--report`", command("evaluate", recipe, data, *report)
        yield "`paste`, 4 photos", command("paste", data, "--out", scratch / "pasted", "--count", 4)
        yield from _calls(home, recipe, views, served)
        yield "`replay` of its 5 rejects", command("replay", recipe, served)
        yield "`archive export` of them", command("archive", "export", served, "--out", data / "x")


def _calls(home: Path, recipe: Path, views: list[str], data: Path) -> Rows:
    good, bad, ids = home / "good/0.jpg", home / "bad.jpg", map(str, count())
    with serving(data, recipe) as server, Client(server.address, timeout=PATIENCE_S) as client:

        def inspect(photo: Path, outcome: int) -> None:
            verdict = client.inspect(dict.fromkeys(views, photo), next(ids))
            assert verdict.outcome == outcome, verdict.reason

        def stream() -> None:
            part = next(ids)
            (answer,) = client.inspect_views(client.view(view, good, part) for view in views)
            assert answer.verdict.outcome == OUTCOME_OK, answer

        yield "`Inspect`, an OK", call(partial(inspect, good, OUTCOME_OK))
        yield "`InspectViews`, an OK", call(stream)
        yield "`Inspect`, a reject", call(partial(inspect, bad, OUTCOME_NOT_OK))
        eventually(lambda: len([*data.glob("archive/receipts/*/*/*/*/*")]) == 5)
        eventually(lambda: server.get("/api/parts").json()["parts"])
        part = server.get("/api/parts").json()["parts"][0]["id"]
        for kind in ("thumbnail", "frame", "heat", "original"):
            yield f"the console's {kind}", server.page(f"/api/parts/{part}/views/0/{kind}")
        yield "`serve`, through all those calls", server.cost()


TABLE: Table = {
    "1.3 megapixels": partial(_column, USUAL, 1),
    "20 megapixels": partial(_column, LARGE, 1),
    "8 views of 1.3": partial(_column, USUAL, 8),
}
