"""One folder of files as plants have them, through `inspect`, gRPC, `evaluate` and `train`."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from google.protobuf.json_format import Parse

from linewarden.contract.v1 import frame_pb2
from linewarden.contract.v1 import verdict_pb2 as v
from linewarden.contract.v1.frame_pb2 import Frame, RawPixels
from linewarden.datasets import open_data_set, open_for_evaluation
from linewarden.datasets.files import as_text
from linewarden.evaluation.measure import measure
from linewarden.evaluation.truth import group_samples
from linewarden.inspector import Inspector
from linewarden.recipe.load import Recipe
from support.in_process import run_here
from support.servers import running
from support.specimens import from_sensor, picture, saved, specimens
from support.toy import HEIGHT, WIDTH, toy_recipe, toy_view

CLUTTER = {
    "Thumbs.db": b"\xd0\xcf\x11\xe0",
    ".DS_Store": b"\0\0\0\1Bud1",
    "._plain.png": b"\0\5\x16\7",
    "desktop.ini": b"[.ShellClassInfo]",
    "__MACOSX/._plain.png": b"\0\5\x16\7",
    "#recycle/old.png": saved(picture(0), "PNG"),
}


@dataclass(frozen=True)
class Plant:
    bits: int | None
    recipe: Recipe
    folder: Path
    files: dict  # each specimen by its path

    def assert_judged_rightly(self, verdicts):
        """By part id: as the picture's plain pixels are, or else refused by name."""
        assert verdicts.keys() == set(map(as_text, self.files))
        inspector = Inspector(self.recipe)
        for path, specimen in self.files.items():
            verdict = verdicts[as_text(path)]
            if specimen.refusal:
                assert verdict.outcome == v.OUTCOME_NOT_DECIDABLE, path
                assert specimen.refusal in verdict.reason, path
            else:
                assert gist(verdict) == gist(inspector.inspect(specimen.shows)), path
        assert len({verdict.outcome for verdict in verdicts.values()}) == 3


def gist(verdict):
    (check,) = verdict.views[0].checks
    return verdict.outcome, verdict.reason, check.score


@pytest.fixture(scope="module", params=[None, 12], ids=["bits undeclared", "12 bits"])
def plant(request, tmp_path_factory):
    root, view = tmp_path_factory.mktemp("plant"), toy_view()
    view["frame"]["bits"] = request.param
    folder = root / "照片 d'été" / "OK"
    files = {folder / each.name: each for each in specimens(request.param)}
    for name, data in (CLUTTER | {each.name: each.data for each in files.values()}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    (folder / "round").symlink_to("round")
    (folder / "back").symlink_to(folder.parent)
    recipe = toy_recipe(root / "配方", views={"top": view}, deadline_ms=60_000)
    return Plant(request.param, recipe, folder, files)


@pytest.fixture(scope="module")
def address(plant, tmp_path_factory):
    with running([plant.recipe], tmp_path_factory.mktemp("data")) as address:
        yield address


def test_inspect(plant):
    lines = run_here("inspect", plant.recipe.folder, plant.folder, "--json").stdout.splitlines()
    verdicts = (Parse(line, v.Verdict()) for line in lines)
    plant.assert_judged_rightly({verdict.part_id: verdict for verdict in verdicts})


def test_grpc(plant, address, connect):
    client = connect(address)
    plant.assert_judged_rightly({as_text(x): client.inspect(x, as_text(x)) for x in plant.files})


def test_grpc_with_a_camera_s_buffer(plant, address, connect):
    client, image = connect(address), picture(1)
    opaque = np.dstack([image] * 3 + [np.full_like(image, 255)])

    def send(part_id, name, pixels, padding=0, **fields):
        rows = np.pad(pixels.reshape(HEIGHT, -1), ((0, 0), (0, padding)), constant_values=255)
        layout = {"width": WIDTH, "height": HEIGHT, "stride": rows[0].nbytes} | fields
        pixel_format = frame_pb2.PixelFormat.Value(f"PIXEL_FORMAT_{name}")
        raw = RawPixels(format=pixel_format, data=rows.tobytes(), **layout)
        return client.inspect(Frame(raw=raw), part_id)

    for verdict in (
        send("padded", "MONO8", image, padding=3),
        send("3 channels", "BGR8", opaque[..., :3], padding=1),
        send("alpha", "RGBA8", opaque),
        send("bitmap", "BGRA8", opaque * np.uint8([1, 1, 1, 0]), padding=4),
        send("10 bits", "MONO16", from_sensor(image, 10), padding=2, significant_bits=10),
    ):
        assert gist(verdict) == gist(Inspector(plant.recipe).inspect(image)), verdict.part_id
    for words, verdict in {
        "length": send("unsaid padding", "MONO8", image, padding=3, stride=0),
        "no known format": send("no format", "UNSPECIFIED", image),
    }.items():
        assert (verdict.cause, words in verdict.reason) == (v.CAUSE_UNREADABLE_FRAME, True)


def test_evaluate(plant):
    photos = open_for_evaluation(plant.folder.parent, bits=plant.bits).photos
    cases = measure(plant.recipe, group_samples(photos, plant.recipe)).cases
    plant.assert_judged_rightly({case.sample.part.id: case.verdict for case in cases})

    result = run_here("evaluate", plant.recipe.folder, plant.folder.parent, "--json")
    figures = json.loads(result.stdout)
    assert figures["false_reject_ids"] == [each.sample.part.id for each in cases if each.rejected]
    assert figures["not_decidable"] == sum(bool(each.refusal) for each in plant.files.values())


@pytest.mark.slow
def test_train(plant, tmp_path):
    from linewarden.training.options import TrainOptions
    from linewarden.training.train import train
    from support.plates import HURRY

    options = TrainOptions(minutes=HURRY, bits=plant.bits, locate=False, scale=1)
    training = train(open_data_set(plant.folder.parent).good, tmp_path / "recipe", options)

    learnt = {photo.path: photo.load() for photo in training.learnt.split.group}
    assert learnt.keys() | training.left_out.keys() == plant.files.keys()
    for path, specimen in plant.files.items():
        if specimen.refusal:
            assert specimen.refusal in training.left_out[path]
        else:
            np.testing.assert_array_equal(learnt[path], specimen.shows, as_text(path))
    assert training.recipe.spec.views["top"].frame.bits == plant.bits
