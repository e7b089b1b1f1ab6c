"""Small rendered parts, for tests that train a real model in a few seconds."""

import cv2
import numpy as np

from linewarden.preprocess.decode import encode_png
from linewarden.training.options import TrainOptions
from linewarden.training.train import train

HURRY = 0.001  # minutes: the time is up at once, so the least effort is made on any machine
DEFECT = (84, 60)  # x and y on the plate


def plate(seed, *, defect=False):
    """A bracket with two holes and a mottled surface, 192x128, that fills most of the frame."""
    rng = np.random.default_rng(seed)
    mottle = cv2.resize(rng.normal(0, 5, (16, 24)), (192, 128), interpolation=cv2.INTER_CUBIC)
    shape = np.zeros((128, 192), np.uint8)
    outline = np.array([[14, 14], [178, 14], [178, 84], [130, 114], [14, 114]])
    cv2.fillPoly(shape, [outline], 255, cv2.LINE_AA)
    for centre, radius in (((40, 40), 12), ((150, 44), 8)):
        cv2.circle(shape, centre, radius, 0, -1, cv2.LINE_AA)
    image = 40 + shape / 255 * (120 + mottle)
    if defect:
        x, y = DEFECT
        image[y - 9 : y + 9, x - 2 : x + 2] = image[y - 2 : y + 2, x - 9 : x + 9] = 50
    return noisy(image, rng)


def moving_plate(seed, *, defect=False):
    rng = np.random.default_rng(seed)
    to_frame = cv2.getRotationMatrix2D((95.5, 63.5), rng.uniform(-180, 180), 1)
    to_frame[:, 2] += rng.uniform(50, 190), rng.uniform(85, 135)
    return noisy(
        cv2.warpAffine(plate(seed, defect=defect), to_frame, (440, 350), borderValue=40), rng
    )


def noisy(image, rng):
    return np.clip(image + rng.normal(0, 1.5, image.shape), 0, 255).astype(np.uint8)


def save_photos(folder, images):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{number}.png" for number in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        path.write_bytes(encode_png(image))
    return paths


def quick_train(folder, images, **options):
    paths = save_photos(folder / "good", images)
    return train(paths, folder / "recipe", TrainOptions(minutes=HURRY, **options))
