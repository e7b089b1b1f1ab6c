"""The `neu-det` recipe beside YOLO11n. It is trained beforehand, as that takes long."""

from accuracy import evaluate, test_photos
from peers.models import export, race

from sections import Bench, Figures


def measure(bench: Bench) -> Figures:
    data, recipe, peers = bench.data / "neu-det", bench.recipe("neu-det"), {}
    yield "linewarden", evaluate(recipe, data)
    photos = test_photos(recipe, data, most=60)
    for name in ("YOLO11n at 640 px", "YOLO11n at 320 px"):
        peers[name] = export(name, photos[::8])
        yield name, peers[name].facts
    yield "cpu_ms", race(recipe, photos, peers, bench.count(21))
