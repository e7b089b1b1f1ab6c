"""What plants bring gets through every hop, and what is past the limits takes no memory."""

import json
import os
import re
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from pydantic import ValidationError

from linewarden.contract import limits
from linewarden.contract.errors import Undecidable
from linewarden.contract.frames import as_frame, require_size
from linewarden.contract.geometry import scaling
from linewarden.contract.v1 import verdict_pb2 as v
from linewarden.datasets import open_for_evaluation
from linewarden.preprocess.crop import warp
from support import bombs
from support.in_process import run_here
from support.servers import archived, running, serve_process
from support.toy import bad_png, good_image, good_png, toy_recipe, toy_view

ROOT = Path(__file__).parents[2]


def test_files_past_the_limits_are_refused_by_name_under_a_memory_cap(tmp_path):
    command = [sys.executable, "-m", "support.bombs", tmp_path]
    paths = os.pathsep.join(sys.path)
    lines = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": paths}).splitlines()
    tried = list(map(json.loads, lines))
    assert len(tried) > len(bombs.IMAGES)
    assert [each for each in tried if each["words"] not in each["refusal"]] == []


def test_so_are_frames_by_a_server_which_then_goes_on(recipe, tmp_path, connect):
    with serve_process(recipe, tmp_path) as (process, address):
        client = connect(address)
        archived(tmp_path, client.inspect(bad_png(), "which starts its threads"))
        bombs.cap_memory(process.pid)
        for name, (frame, words) in (bombs.IMAGES | {"raw": (bombs.RAW, "length")}).items():
            verdict = client.inspect(frame, name)
            assert (verdict.cause, words in verdict.reason) == (v.CAUSE_UNREADABLE_FRAME, True)
        assert archived(tmp_path, verdict)[1] == {"top": bombs.RAW}
        assert client.inspect(good_png(), "next").outcome == v.OUTCOME_OK


def test_a_16k_strip_may_have_8192_lines():
    require_size(16_384, 8192)
    with pytest.raises(Undecidable, match="16384x8193, past the limit"):
        require_size(16_384, 8193)


@pytest.mark.parametrize(("width", "height"), [(9344, 7000), (16_384, 1024)])
def test_a_large_frame_is_judged_to_its_last_corner_and_archived(width, height, tmp_path, connect):
    view = toy_view()
    view["frame"] |= {"width": [128, width], "height": [96, height]}
    recipe = toy_recipe(tmp_path / "recipe", views={"top": view}, deadline_ms=600_000)
    image = np.tile(good_image(), (-(-height // 96), width // 128))[:height]
    image[-16:, -16:] = 255

    with running([recipe], tmp_path / "data") as address:
        verdict = connect(address, timeout=600).inspect(image, "A7")
        assert archived(tmp_path / "data", verdict)[1] == {"top": as_frame(image)}

    (finding,) = verdict.views[0].checks[0].findings
    box = finding.box
    assert (box.x + box.width, box.y + box.height) == (width, height)


def test_a_part_may_have_32_views_and_no_more(tmp_path, connect):
    views = [f"相机 {number}" for number in range(32)]
    recipe = toy_recipe(tmp_path / "recipe", views=views, deadline_ms=60_000)
    frames = {view: good_png(n) for n, view in enumerate(views)} | {views[-1]: bad_png()}
    (tmp_path / "A7").mkdir()
    for view, frame in frames.items():
        (tmp_path / "A7" / f"{view}.png").write_bytes(frame)

    with running([recipe], tmp_path / "data") as address:
        verdict = connect(address).inspect(frames, "A7")
        assert archived(tmp_path / "data", verdict)[1].keys() == frames.keys()
    here = json.loads(run_here("inspect", recipe.folder, tmp_path / "A7", "--json").stdout)
    assert (verdict.outcome, here["reason"]) == (v.OUTCOME_NOT_OK, verdict.reason)
    with pytest.raises(ValidationError, match="at most 32"):
        toy_recipe(tmp_path / "more", views=[*views, "one more"])


def test_squashing_a_strip_takes_memory_in_step_with_it_and_skips_no_hairline():
    strip = np.zeros((128, 32_000), np.uint8)
    strip[:, 777] = 255
    tracemalloc.start()
    try:
        square = warp(strip, scaling(500, 2), 64, 64)
        assert tracemalloc.get_traced_memory()[1] < strip.nbytes
    finally:
        tracemalloc.stop()
    assert square[:, 1].all()


@pytest.mark.parametrize("layout", ["SN{}/top.png", "lot{}/NG/top.png"])
def test_no_folder_is_listed_again_for_each_part(tmp_path, monkeypatch, layout):
    for number in range(1000, 1050):
        (tmp_path / "set" / layout.format(number)).parent.mkdir(parents=True)
        (tmp_path / "set" / layout.format(number)).touch()
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(Path(path)) or scandir(path))
    assert len(open_for_evaluation(tmp_path / "set").photos) == 50
    assert 0 < listed.count(tmp_path / "set") < 15


def test_the_docs_state_the_limits_that_hold():
    page = (ROOT / "docs/inputs.md").read_text().split("## Limits")[1].split("\n## ")[0]
    stated = set(re.findall(r"\d[\d,]*\d(?: [KM]iB| megapixels)?|\d [KM]iB", page))
    sizes = [
        *(limits.MAX_FRAME_BYTES, limits.MAX_MESSAGE_BYTES, limits.MAX_BYTES_IN_FLIGHT),
        *(*limits.MAX_LABEL_BYTES.values(), limits.MAX_SPLIT_LIST_BYTES, limits.MAX_CHECKSUM_BYTES),
    ]
    assert stated >= {
        f"{limits.MAX_PIXELS // 10**6} megapixels",
        *(f"{n:,}" for n in (limits.MAX_SIDE, limits.MAX_VIEWS, limits.MAX_LABEL_NODES)),
        *(f"{size // 2**20:,} MiB" for size in sizes),
        *(f"{n // 2**10} KiB" for n in (limits.MAX_RECIPE_YAML_BYTES, limits.MAX_CLASS_LIST_BYTES)),
    }
