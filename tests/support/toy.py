"""A recipe that needs no training, for testing everything around the model.

Its model is a real ONNX graph whose heat is the mean brightness of each cell, from 0 to 10.
Good parts are dark, and a defect is a bright spot.
"""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from linewarden.preprocess.decode import as_rgb, encode_png
from linewarden.recipe.card import ModelCard, card_path, onnx_path
from linewarden.recipe.save import save_recipe
from linewarden.recipe.schema import RecipeSpec

WIDTH, HEIGHT = 128, 96
THRESHOLD = 5.0
SPOT = (64, 32, 16, 16)  # x, y, width, height


def good_image(seed=0):
    return np.random.default_rng(seed).integers(20, 80, (HEIGHT, WIDTH), np.uint8)


def bad_image(seed=0):
    image = good_image(seed)
    x, y, width, height = SPOT
    image[y : y + height, x : x + width] = 255
    return image


def good_png(seed=0):
    return encode_png(good_image(seed))


def bad_png(seed=0):
    return encode_png(bad_image(seed))


def toy_onnx(gain=10 / 255):
    node = helper.make_node
    nodes = [
        node("Cast", ["image"], ["float"], to=TensorProto.FLOAT),
        node("Transpose", ["float"], ["planes"], perm=[0, 3, 1, 2]),
        node("AveragePool", ["planes"], ["cells"], kernel_shape=[8, 8], strides=[8, 8]),
        node("ReduceMean", ["cells"], ["grey"], axes=[1], keepdims=0),
        node("Mul", ["grey", "gain"], ["heat"]),
        node("ReduceMax", ["heat"], ["score"], axes=[1, 2], keepdims=0),
    ]
    tensor = helper.make_tensor_value_info
    graph = helper.make_graph(
        nodes,
        "toy",
        [tensor("image", TensorProto.UINT8, ["n", "height", "width", 3])],
        [tensor("heat", TensorProto.FLOAT, None), tensor("score", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.float32(gain), "gain")],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()


def toy_files(model="toy", *, gain=10 / 255, region_size=None):
    reference = f"calibration/{model}/0.png"
    card = ModelCard(
        format=1,
        family="toy",
        weights="none",
        licence="Apache-2.0",
        precision="float",
        input={"scale": 1, "max_side": 512},
        region_size=region_size,
        calibration={
            "good_scores": [2.2] * 5,
            "independent_parts": 5,
            "thresholds": [(1e-4, THRESHOLD + 2), (0.01, THRESHOLD), (0.25, 3)],
        },
        references=[{"file": reference, "score": 10}],
        tolerance=0.02,
    )
    return {
        onnx_path(model): toy_onnx(gain),
        card_path(model): card.model_dump_json().encode(),
        reference: encode_png(as_rgb(bad_image())),
    }


def toy_view(**checks):
    return {
        "frame": {"width": WIDTH, "height": HEIGHT, "color": "mono", "min_contrast": 4},
        "checks": checks or {"surface": {"kind": "anomaly", "model": "toy"}},
    }


def toy_recipe(folder, *, name="toy", views=("top",), deadline_ms=5000, files=None):
    """`views` is a list of names, or the `views` of recipe.yaml."""
    views = views if isinstance(views, dict) else {view: toy_view() for view in views}
    spec = RecipeSpec(format=1, name=name, deadline_ms=deadline_ms, views=views)
    return save_recipe(folder, spec, files or toy_files())
