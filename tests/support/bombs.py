"""Files past the limits, and small ones that would take gigabytes if they were believed.

Run with a folder, it tries each under a memory cap, and prints how it was refused as JSON.
"""

import json
import os
import resource
import struct
import sys
import time
import zlib
from pathlib import Path

import numpy as np
import psutil

from linewarden.contract import limits
from linewarden.contract.errors import InputError
from linewarden.contract.v1.frame_pb2 import PIXEL_FORMAT_RGB8, Frame, RawPixels
from linewarden.datasets import open_data_set
from linewarden.preprocess.decode import read_image
from linewarden.recipe.load import load_recipe
from support.specimens import saved, tiff

SPARE_BYTES = 128 * 2**20

_PIXELS = np.zeros((16, 16, 3), np.uint8)


def cap_memory(pid):
    """From now on the process can take little more than it has, even if it never touches it."""
    cap = psutil.Process(pid).memory_info().data + SPARE_BYTES
    resource.prlimit(pid, resource.RLIMIT_DATA, (cap, cap))


def _patched(data, at, layout, *values):
    return data[:at] + struct.pack(layout, *values) + data[at + struct.calcsize(layout) :]


def _png(width, height):
    data = _patched(saved(_PIXELS, "PNG"), 16, ">II", width, height)
    return _patched(data, 29, ">I", zlib.crc32(data[12:29]))


def _jpeg(side):
    data = saved(_PIXELS, "JPEG")
    return _patched(data, data.index(b"\xff\xc0") + 5, ">HH", side, side)


def _webp(side):
    return _patched(saved(_PIXELS, "WEBP", lossless=True), 21, "<I", (side - 1) * (1 + 2**14))


# name: (the file, words of its refusal)
IMAGES = {
    "60,000 px a side.png": (_png(60_000, 60_000), "134 megapixels"),
    "60,000 px a side.jpg": (_jpeg(60_000), "134 megapixels"),
    "60,000 px a side.tif": (tiff(60_000, 60_000, b"\0", {}), "134 megapixels"),
    "16,383 px a side.webp": (_webp(16_383), "134 megapixels"),
    "12,000 px a side.bmp": (
        _patched(saved(_PIXELS, "BMP"), 18, "<ii", 12_000, -12_000),
        "134 megapixels",
    ),
    "40,000 px wide.png": (_png(40_000, 2000), "32000 pixels a side"),
    "11,000 px a side.png": (_png(11_000, 11_000), "pixels in only"),
    "11,000 px a side.jpg": (_jpeg(11_000) + bytes(100_000), "pixels in only"),
    "a tile of 30,000 px.tif": (
        tiff(16, 16, b"\0", {259: 5, 322: 30_000, 323: 30_000}),
        "134 megapixels",
    ),
}
RAW = Frame(raw=RawPixels(format=PIXEL_FORMAT_RGB8, width=11_000, height=11_000, data=b"\0"))

_ALIASES = "a0: &a0 [ha]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9))
_ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
_LONG = "x" * 50_000


def _recipes():
    """(what, file, its text or only its length, words of its refusal)"""
    full = limits.MAX_RECIPE_YAML_BYTES // 2 - 20
    yield "aliases", "recipe.yaml", _ALIASES, "aliases"
    yield "an alias at the very end", "recipe.yaml", f"a: &a [{'1,' * full}*a]", "aliases"
    yield "nesting", "recipe.yaml", "[" * full, "nest"
    yield "a number in base 60", "recipe.yaml", f"deadline_ms: {'1:' * full}1", "deadline_ms"
    yield "1 GiB", "recipe.yaml", 2**30, "limit of 256 KiB"
    yield "nesting", "checksums.json", "[" * 100_000, "checksums.json is damaged"
    yield "1 GiB", "checksums.json", 2**30, "limit of 4 MiB"


def _labels():
    entities = f'<!DOCTYPE a [<!ENTITY e0 "ha">{_ENTITIES}]><annotation>&e9;</annotation>'
    defaults = f'<!DOCTYPE a [<!ATTLIST a b CDATA "{_LONG}">]><annotation>{"<a/>" * 50_000}'
    tags = "".join(f"<a{n}/>" for n in range(50_000))
    flood = limits.MAX_LABEL_NODES
    yield "entities", "labels/1.xml", entities, "DOCTYPE"
    yield "default attributes", "labels/1.xml", defaults, "DOCTYPE"
    yield "a long namespace", "labels/1.xml", f'<annotation xmlns="{_LONG}">{tags}', "damaged"
    yield "nesting", "labels/1.xml", "<annotation>" + "<a>" * flood, "5,000,000 tags"
    yield "1 GiB", "labels/1.xml", 2**30, "limit of 64 MiB"
    yield "nesting", "labels/1.json", "[" * 100_000, "nested too deeply"
    yield "empty lists", "labels/1.json", "[" + "[]," * flood, "5,000,000 tags or lists"
    yield "a long number", "labels/1.json", "9" * 10**6, "digits"
    yield "1 GiB", "labels/1.json", 2**30, "limit of 512 MiB"
    yield "1 GiB", "labels/1.txt", 2**30, "limit of 8 MiB"
    yield "aliases", "data.yaml", _ALIASES + "names: *a9", "aliases"
    yield "1 GiB", "classes.txt", 2**30, "limit of 64 KiB"
    yield "1 GiB", "val.txt", 2**30, "limit of 64 MiB"


def _write(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, int):
        file.touch()
        os.truncate(file, content)  # it takes no room on the disk
    else:
        file.write_bytes(content.encode() if isinstance(content, str) else content)
    return file


def _lay_out(root):
    """(name, what opens it, its path, words of its refusal)"""
    for name, (content, words) in (IMAGES | {"1 GiB.bmp": (2**30, "limit of 256 MiB")}).items():
        yield name, read_image, _write(root / name, content), words
    spec = Path(__file__).parents[1] / "recipe/format-1/recipe.yaml"
    for what, file, content, words in _recipes():
        folder = root / f"{file}, {what}"
        _write(folder / spec.name, spec.read_bytes())
        _write(folder / file, content)
        yield folder.name, load_recipe, folder, words
    for what, file, content, words in _labels():
        folder = root / f"{Path(file).name}, {what}"
        _write(folder / "images/1.png", saved(_PIXELS, "PNG"))
        if not file.startswith("labels"):
            _write(folder / "labels/1.txt", "0 0.5 0.5 0.1 0.1")
        _write(folder / file, content)
        yield folder.name, open_data_set, folder, words


def _try_all(root):
    bombs = list(_lay_out(root))
    cap_memory(os.getpid())
    for name, open_it, path, words in bombs:
        start, refusal = time.process_time(), ""
        try:
            open_it(path)
        except InputError as error:
            refusal = str(error).replace(str(root), "")
        seconds = time.process_time() - start
        print(json.dumps({"name": name, "words": words, "refusal": refusal, "seconds": seconds}))


if __name__ == "__main__":
    _try_all(Path(sys.argv[1]))
