"""Accuracy of the default classifier on public data, and its cost beside ResNet-18's.

    LINEWARDEN_DATA=... python benchmarks/classify.py FOLDER

It prints Markdown tables, and leaves the recipe in FOLDER.
"""

import os
import sys
from pathlib import Path

import cost
import cv2
import torch

from linewarden.datasets import find_images
from linewarden.preprocess.decode import as_rgb, read_image
from linewarden.training.export import to_onnx
from linewarden.training.pretrained import Normalise, load_pretrained

SIDE = 224  # ResNet-18's usual input


def main(folder: str) -> None:
    data = Path(os.environ["LINEWARDEN_DATA"], "magnetic-tile")
    recipe = Path(folder, f"{data.name}-classes")
    figures, model = cost.train_and_evaluate(data, recipe)
    columns = "accuracy | balanced accuracy | image AUROC | escapes | false rejects"
    print(f"| {columns} | model | training |\n|{' --- |' * 7}")
    row = [
        *(f"{figures['classification'][key]:.3f}" for key in ("accuracy", "balanced_accuracy")),
        f"{figures['image_auroc']:.3f}",
        f"{figures['escapes']} of {figures['bad_parts']}",
        f"{figures['false_rejects']} of {figures['good_parts']}",
    ]
    print(f"| {' | '.join(row)} | {model} |", flush=True)

    pretrained = load_pretrained("timm/resnet18.tv_in1k")
    resnet = torch.nn.Sequential(Normalise(pretrained), pretrained.create(num_classes=6))
    graph = to_onnx(resnet, {"image": torch.zeros(1, SIDE, SIDE, 3).byte()}, ["logits"])
    for axis in (1, 2):  # a fixed size, which is its fastest
        graph.graph.input[0].type.tensor_type.shape.dim[axis].dim_value = SIDE
    photos = find_images(data / "test")[::17]
    tiles = [cv2.resize(as_rgb(read_image(photo)), (SIDE, SIDE)) for photo in photos]
    peer = cost.peer(f"ResNet-18 at {SIDE} px", graph, tiles)
    cost.print_costs(cost.ours(recipe, photos) | peer)


if __name__ == "__main__":
    main(*sys.argv[1:])
