"""Two versions of a toy recipe that disagree both ways, and the processes of candidates."""

from contextlib import suppress

import psutil

from linewarden.gateway.shadow import candidate
from linewarden.preprocess.decode import encode_png
from support.toy import SPOT, good_image, toy_recipe, toy_view

CLEAN, STRICTER_REJECTS, LAXER_PASSES, BOTH_REJECT = (0, 0), (0, 100), (150, 0), (255, 0)


def version_with(folder, top, side, name="toy", **options):
    """With these thresholds. A spot of brightness 255 scores 10."""
    views = {
        view: toy_view(surface={"kind": "anomaly", "model": "toy", "threshold": threshold})
        for view, threshold in (("top", top), ("side", side))
    }
    return toy_recipe(folder, name=name, views=views, deadline_ms=30_000, **options)


def part(spots=CLEAN):
    """Frames with spots this bright on top and on the side."""
    x, y, width, height = SPOT
    frames = {}
    for view, brightness in zip(("top", "side"), spots, strict=True):
        image = good_image()
        image[y : y + height, x : x + width] = brightness
        frames[view] = encode_png(image)
    return frames


def candidate_processes():
    """Those that this process's servers started."""
    found = []
    for child in psutil.Process().children():
        with suppress(psutil.NoSuchProcess):
            if candidate.__name__ in child.cmdline():
                found.append(child)
    return found
