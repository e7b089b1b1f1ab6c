"""What plants bring gets through every hop, and what is past the limits takes no memory."""

import json
import os
import re
import subprocess
import sys
import tracemalloc
from contextlib import closing
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pytest
from pydantic import ValidationError

from linewarden.archive.layout import locations, read_part
from linewarden.archive.store import FolderStore
from linewarden.contract import limits
from linewarden.contract.errors import Undecidable
from linewarden.contract.frames import as_frame, require_size
from linewarden.contract.geometry import scaling
from linewarden.contract.v1 import verdict_pb2 as v
from linewarden.datasets import open_for_evaluation
from linewarden.plant.settings import open_bucket
from linewarden.preprocess.crop import warp
from support import bombs
from support.in_process import run_here
from support.servers import archived, running, serve_process
from support.stages import Stages
from support.toy import bad_png, good_image, good_png, toy_recipe, toy_view
from support.waiting import eventually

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


@pytest.fixture(params=["embedded", "plant"])
def serve(request, stack, tmp_path):
    """Starts either size on some recipes, and returns its address and its archive."""

    def embedded(*recipes):
        address = stack.enter_context(running(recipes, tmp_path / "data"))
        return address, FolderStore(tmp_path / "data" / "archive")

    def plant(*recipes):
        address = stages.serve(*recipes, triton_address=triton.url)
        stages.start("archiver")
        return address, open_bucket(stages.settings)

    if request.param == "embedded":
        yield embedded
        return
    settings, triton = map(request.getfixturevalue, ("real_settings", "real_triton"))
    with closing(Stages(settings)) as stages:
        yield plant


@pytest.mark.slow
def test_the_largest_parts_are_judged_to_their_last_corner_and_archived(serve, tmp_path, connect):
    view = toy_view()
    view["frame"] |= {"width": [128, 16_384], "height": [96, 7000]}
    views = {f"相机 {number}": view for number in range(limits.MAX_VIEWS)}
    recipe = toy_recipe(tmp_path / "recipe", views=views, deadline_ms=600_000)
    frames = {}
    for name, size in zip_longest(views, [(9344, 7000), (16_384, 1024)], fillvalue=(128, 96)):
        image = np.tile(good_image(), (-(-size[1] // 96), size[0] // 128))[: size[1]]
        image[-16:, -16:] = 255
        frames[name] = as_frame(image)

    address, archive = serve(recipe)
    verdict = connect(address, timeout=600).inspect(frames, "A7")

    assert (verdict.outcome, len(verdict.views)) == (v.OUTCOME_NOT_OK, 32), verdict.reason
    for result in verdict.views:
        (finding,), raw = result.checks[0].findings, frames[result.name].raw
        box = finding.box
        assert (box.x + box.width, box.y + box.height) == (raw.width, raw.height)
    eventually(lambda: locations(archive))
    assert read_part(archive, verdict.archive_location)[1] == frames


def test_a_folder_may_hold_32_views_and_a_recipe_no_more(tmp_path):
    views = [f"相机 {number}" for number in range(32)]
    recipe = toy_recipe(tmp_path / "recipe", views=views)
    (tmp_path / "A7").mkdir()
    for view in views:
        (tmp_path / "A7" / f"{view}.png").write_bytes(good_png())
    assert run_here("inspect", recipe.folder, tmp_path / "A7").exit_code == 0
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
