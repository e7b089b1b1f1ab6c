"""Accuracy of the default detector on public data, and its cost beside YOLO11n's.

    python -m venv PEERS && PEERS/bin/pip install ultralytics onnx
    LINEWARDEN_DATA=... python benchmarks/detect.py FOLDER PEERS/bin/python

It prints Markdown tables, and leaves each recipe in FOLDER. Ultralytics is AGPL, so it has an
environment of its own, and only exports a graph. Its weights are random, which costs the same.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import cost
import cv2
import onnx

from linewarden.datasets import find_images
from linewarden.preprocess.decode import as_rgb, read_image

EXPORT_YOLO = """
import sys, torch, ultralytics
from ultralytics.nn.tasks import DetectionModel
ultralytics.settings.update(sync=False)
side, network = int(sys.argv[1]), DetectionModel("yolo11n.yaml", nc=6, verbose=False)
network = network.eval().fuse(verbose=False)
network.model[-1].export, network.model[-1].format = True, "onnx"
torch.onnx.export(
    network, torch.zeros(1, 3, side, side), sys.argv[2], input_names=["image"], dynamo=False
)
"""


def yolo(python: str, side: int) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "Ultralytics").mkdir()
        Path(folder, "Ultralytics", "Arial.ttf").touch()  # or it is fetched
        offline = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": folder}
        command = [python, "-W", "ignore", "-c", EXPORT_YOLO, str(side), f"{folder}/yolo.onnx"]
        subprocess.run(command, env=os.environ | offline, stdout=subprocess.DEVNULL, check=True)
        return onnx.load(command[-1])


def main(folder: str, python: str) -> None:
    data = Path(os.environ["LINEWARDEN_DATA"])
    print(f"| data set | mAP50 | mAP50-95 | F1 | model | training |\n|{' --- |' * 6}")
    for name in ("neu-det", "fasteners"):
        figures, model = cost.train_and_evaluate(data / name, Path(folder, name))
        row = (f"{figures['detection'][key]:.3f}" for key in ("map50", "map50_95", "f1"))
        print(f"| {name} | {' | '.join(row)} | {model} |", flush=True)

    photos = find_images(data / "neu-det" / "JPEGImages")[::75]
    contenders = cost.ours(Path(folder, "neu-det"), photos)
    for side in (640, 320):
        resized = (cv2.resize(as_rgb(read_image(photo)), (side, side)) for photo in photos[::4])
        tiles = [image.transpose(2, 0, 1).astype("float32", order="C") / 255 for image in resized]
        contenders |= cost.peer(f"YOLO11n at {side} px", yolo(python, side), tiles)
    contenders |= cost.ours(Path(folder, "fasteners"), find_images(data / "fasteners" / "test")[:2])
    cost.print_costs(contenders)


if __name__ == "__main__":
    main(*sys.argv[1:])
