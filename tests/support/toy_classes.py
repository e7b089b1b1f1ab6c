"""A detector and a classifier that need no training. Their classes are red, green and blue.

The detector's ONNX graph proposes a 16 px square at every fourth pixel, scored by how well one
colour fills it. `blob_model` stands in for it where boxes must have other sizes. The classifier
takes each colour's share of the light as its probability.
"""

import cv2
import numpy as np
from onnx import TensorProto, helper, numpy_helper

from linewarden.inference.parity import observe
from linewarden.inference.runtime import OpenVinoModel
from linewarden.preprocess.decode import encode_png
from linewarden.recipe.card import ModelCard, Suppression, card_path, onnx_path
from support.toy import toy_recipe

CLASSES = {"detect": ("scratch", "stain", "bolt"), "classify": ("crack", "stain", "good")}
THRESHOLD = 0.5
RED, GREEN, BLUE = range(3)


def scene(*things, size=(128, 96)):
    """A black frame with a rectangle for each (colour, x, y, width, height[, strength])."""
    image = np.zeros((size[1], size[0], 3), np.uint8)
    for colour, x, y, width, height, *strength in things:
        image[y : y + height, x : x + width, colour] = round(255 * (strength or [1])[0])
    return image


def tinted(*shares):
    """A frame to which the classifier gives these probabilities."""
    return np.full((96, 128, 3), np.multiply(shares, 200), np.uint8)


def blob_model(k=50, copies=1):
    """Proposes each patch of one colour, with its strength as the score."""

    def model(tile):
        rows = []
        for colour in range(3):
            plane = np.ascontiguousarray(tile[..., colour])
            for x, y, width, height, _ in cv2.connectedComponentsWithStats(plane)[2][1:]:
                score = plane[y : y + height, x : x + width].max() / 255
                rows += [(x, y, x + width, y + height, score, colour)] * copies
        rows = sorted(rows, key=lambda row: -row[4]) + [(0,) * 6] * k
        table = np.array(rows[:k], np.float32)
        return {"boxes": table[:, :4], "scores": table[:, 4], "labels": table[:, 5]}

    return model


def toy_class_recipe(folder, kind, *, input=None, view=None, suppression="nms", **check):
    """`check` holds the check's rules, and `view` more keys of its view, as in recipe.yaml."""
    onnx = detector_onnx() if kind == "detect" else classifier_onnx()
    if kind == "classify":
        check["classes"] = {"good": {"good": True}} | check.get("classes", {})
    tile = scene((RED, 16, 16, 16, 16), (BLUE, 64, 32, 16, 16), (GREEN, 0, 64, 128, 32, 0.1))
    file, suppression = "calibration/toy/0.png", Suppression(method=suppression, iou=0.3)
    region = check.get("region")
    card = ModelCard(
        format=1,
        kind=kind,
        family="toy",
        weights="none",
        licence="Apache-2.0",
        precision="int8",  # so that it runs in f32 on any CPU
        input=input or ({"max_side": 512} if kind == "detect" else {"size": (32, 32)}),
        classes=CLASSES[kind],
        suppression=suppression,
        region_size=region and (region["width"], region["height"]),
        calibration={"good_scores": [], "independent_parts": 0, "thresholds": [(1, THRESHOLD)]},
        references=[observe(file, OpenVinoModel(onnx)(tile), 3, suppression)],
        tolerance=0.05,
    )
    files = {
        onnx_path("toy"): onnx,
        card_path("toy"): card.model_dump_json().encode(),
        file: encode_png(tile),
    }
    frame = {"width": [16, 4096], "height": [16, 4096], "color": "either", "min_contrast": 0}
    top = {"frame": frame, "checks": {"surface": {"kind": kind, "model": "toy", **check}}}
    return toy_recipe(folder, views={"top": top | (view or {})}, files=files)


def detector_onnx():
    node = helper.make_node
    nodes = [
        node("AveragePool", ["planes"], ["fill"], kernel_shape=[16, 16], strides=[4, 4]),
        node("Pow", ["fill", "power"], ["sharp"]),
        node("Flatten", ["sharp"], ["flat"]),
        node("TopK", ["flat", "k"], ["scores", "index"]),
        node("Shape", ["fill"], ["rows"], start=2, end=3),
        node("Shape", ["fill"], ["columns"], start=3),
        node("Mod", ["index", "columns"], ["column"]),
        node("Div", ["index", "columns"], ["line"]),
        node("Mod", ["line", "rows"], ["row"]),
        node("Div", ["line", "rows"], ["label"]),
        node("Cast", ["label"], ["labels"], to=TensorProto.FLOAT),
        node("Unsqueeze", ["column", "last"], ["x"]),
        node("Unsqueeze", ["row", "last"], ["y"]),
        node("Concat", ["x", "y", "x", "y"], ["cell"], axis=2),
        node("Add", ["cell", "span"], ["edges"]),
        node("Cast", ["edges"], ["real"], to=TensorProto.FLOAT),
        node("Mul", ["real", "stride"], ["boxes"]),
    ]
    constants = {"power": np.float32(4), "stride": np.float32(4), "k": [64], "last": [2]}
    return _graph(nodes, ["boxes", "scores", "labels"], constants | {"span": [0, 0, 4, 4]})


def classifier_onnx():
    nodes = [
        helper.make_node("ReduceMean", ["planes"], ["light"], axes=[2, 3], keepdims=0),
        helper.make_node("ReduceSum", ["light", "axis"], ["total"]),
        helper.make_node("Div", ["light", "total"], ["probabilities"]),
    ]
    return _graph(nodes, ["probabilities"], {"axis": [1]})


def _graph(nodes, outputs, constants):
    tensor = helper.make_tensor_value_info
    to_planes = [
        helper.make_node("Cast", ["image"], ["float"], to=TensorProto.FLOAT),
        helper.make_node("Div", ["float", "white"], ["unit"]),
        helper.make_node("Transpose", ["unit"], ["planes"], perm=[0, 3, 1, 2]),
    ]
    constants = constants | {"white": np.float32(255)}
    graph = helper.make_graph(
        to_planes + nodes,
        "toy",
        [tensor("image", TensorProto.UINT8, ["n", "height", "width", 3])],
        [tensor(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()
