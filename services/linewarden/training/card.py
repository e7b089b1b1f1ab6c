"""Calibrating an exported model through the serving path, and writing its card."""

from dataclasses import dataclass
from itertools import compress

from linewarden.contract.geometry import Image
from linewarden.inference.anomaly import score_crop
from linewarden.inference.runtime import Model, OpenVinoModel
from linewarden.parallel import in_order
from linewarden.preprocess.decode import as_rgb, encode_png
from linewarden.recipe.card import ModelCard, Reference, card_path, onnx_path, triton_config_path
from linewarden.training.anomaly.tiles import TileSampler
from linewarden.training.anomaly.train import Trained
from linewarden.training.calibration import calibrate, outliers
from linewarden.training.export import ANOMALY_CONFIG
from linewarden.training.photos import Photo
from linewarden.training.split import Split

TOLERANCE = 0.03


@dataclass(frozen=True)
class Calibrated:
    files: dict[str, bytes]
    suspects: list[Photo]  # held-out photos that look defective, and so did not set the threshold


def calibrate_model(name: str, trained: Trained, split: Split, budget: float) -> Calibrated:
    model = OpenVinoModel(trained.onnx)

    def score(photo: Photo) -> float:
        return score_crop(model, photo.load(), photo.crop(trained.input))[0]

    held_out = split.calibrate + split.tune
    scores = list(in_order(score, held_out))
    suspect = outliers(scores)
    count = len(split.calibrate)
    independent = len({split.group[photo] for photo in split.calibrate})
    calibration = calibrate(scores[:count], suspect[:count], independent, budget)

    tiles = _reference_tiles(model, TileSampler(split.tune, trained.input, seed=0))
    references = {f"calibration/{name}/reference-{i}.png": pair for i, pair in enumerate(tiles)}
    region = split.fit[0].region
    card = ModelCard(
        format=1,
        family="anomaly",
        weights=trained.backbone.name,
        licence=trained.backbone.licence,
        precision=trained.backbone.precision,
        input=trained.input,
        region_size=(region.width, region.height) if region else None,
        calibration=calibration,
        references=tuple(Reference(file=file, score=s) for file, (s, _) in references.items()),
        tolerance=TOLERANCE,
    )
    files = {file: encode_png(tile) for file, (_, tile) in references.items()} | {
        card_path(name): card.model_dump_json(indent=2).encode(),
        onnx_path(name): trained.onnx,
        triton_config_path(name): ANOMALY_CONFIG.encode(),
    }
    return Calibrated(files, list(compress(held_out, suspect)))


def _reference_tiles(model: Model, sampler: TileSampler) -> list[tuple[float, Image]]:
    """Two good tiles and two painted ones, each with its score.

    They are those farthest from any threshold, so a drift within the tolerance flips no outcome.
    """
    tiles = [tile for i in range(6) for tile in (sampler.tile(i), sampler.painted_tile(i)[0])]
    scored = [(float(model(as_rgb(tile))["score"]), tile) for tile in tiles]
    scored.sort(key=lambda pair: pair[0])
    return scored[:2] + scored[-2:]
