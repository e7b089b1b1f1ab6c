"""Parts for the toy recipes, whose truth is known by construction. No two frames are alike."""

from dataclasses import replace
from itertools import count

from chaos.evidence import Part
from linewarden.contract.v1.frame_pb2 import PIXEL_FORMAT_MONO8, Frame, RawPixels, View
from support.toy import HEIGHT, WIDTH, bad_image, bad_png, good_image, good_png, toy_recipe

DEADLINE_S = 2.0
VIEWS = {"single": ("top",), "pair": ("top", "side")}  # by recipe

_TRUTHS = {"good": 70, "bad": 18, "broken": 6, "incomplete": 6}  # weights
_seeds = count()


def make_recipe(folder, name, files=None):
    deadline_ms = round(1000 * DEADLINE_S)
    return toy_recipe(folder, name=name, views=VIEWS[name], deadline_ms=deadline_ms, files=files)


def make_part(name, recipe, random):
    """Whatever is wrong with it is wrong in one view."""
    (truth,) = random.choices(list(_TRUTHS), list(_TRUTHS.values()))
    views, raw = VIEWS[recipe], random.random() < 0.5
    if truth == "incomplete" and len(views) == 1:
        truth = "good"
    frames, flawed = {view: _pixels("good", raw) for view in views}, random.choice(views)
    if truth == "incomplete":
        del frames[flawed]
    else:
        frames[flawed] = _pixels(truth, raw)
    return Part(name, recipe, truth, frames, raw)


def make_impostor(part, random):
    """Another part under the same name. It differs in one view only, which is hardest to see."""
    views, truth = VIEWS[part.recipe], random.choice(["good", "bad"])
    frames = {view: _pixels("good", part.raw) for view in views}
    if part.truth == "good":
        frames |= part.frames
    frames[random.choice(views)] = _pixels(truth, part.raw)
    return replace(part, truth=truth, frames=frames)


def view_message(part, view):
    data = part.frames[view]
    raw = RawPixels(format=PIXEL_FORMAT_MONO8, width=WIDTH, height=HEIGHT, data=data)
    return View(name=view, frame=Frame(raw=raw) if part.raw else Frame(encoded=data))


def _pixels(truth, raw):
    image, png = (bad_image, bad_png) if truth == "bad" else (good_image, good_png)
    data = image(next(_seeds)).tobytes() if raw else png(next(_seeds))
    return data[: len(data) // 2] if truth == "broken" else data
