"""What linewarden must reach, what it aims at, and whether a run did."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from report import SERVED, Figures, number

LEAST_AUROC = 0.99


@dataclass(frozen=True)
class Reading:
    value: float
    text: str
    sound: bool = True  # whether the accuracy that the target asks for came with it
    at_least: bool = False  # the true value is higher, by how much was not measured


@dataclass(frozen=True)
class Target:
    measure: str
    read: Callable[[Figures], Reading]
    must: float | None
    goal: float | None
    form: str = "{:g}x"
    lower_is_better: bool = False

    def reading(self, figures: Figures) -> Reading | None:
        try:
            return self.read(figures)
        except KeyError:
            return None

    def reaches(self, figures: Figures, bar: float) -> bool:
        if (reading := self.reading(figures)) is None or not reading.sound:
            return False
        return reading.value <= bar if self.lower_is_better else reading.value >= bar


def speed_up(section: Figures, peer: str, precision: str = "float") -> float:
    return section["cpu_ms"][peer][precision] / section["cpu_ms"]["linewarden"]


def locate_ms(figures: Figures) -> tuple[float, float]:
    """Ours and matchTemplate's, as means over the rows."""
    rows = figures["locate"]["rotations"].values()
    ours, theirs = (sum(row[key] for row in rows) for key in ("cpu_ms", "match_template_ms"))
    return ours / len(rows), theirs / len(rows)


def _anomaly(peer: str, figures: Figures) -> Reading:
    ratio = speed_up(figures["anomaly"], peer)
    auroc = figures["training"]["mvtec-screw"]["image_auroc"]
    return Reading(ratio, f"{number(ratio)}x, at {auroc:.4f}", auroc >= LEAST_AUROC)


def _training(figures: Figures) -> Reading:
    ours = figures["training"]["mvtec-screw"]["seconds"]
    theirs = figures["anomaly"]["PatchCore"]["training"]
    ratio = theirs["seconds"] / ours
    if theirs["done"] == 1:
        return Reading(ratio, f"{number(ratio)}x")
    text = f"over {int(ratio)}x (projected: {theirs['projected_s'] / ours:.0f}x)"
    return Reading(ratio, text, at_least=True)


def _detector(peer: str, least_map: float, figures: Figures) -> Reading:
    ratio, map50 = speed_up(figures["detector"], peer), figures["detector"]["linewarden"]["map50"]
    return Reading(ratio, f"{number(ratio)}x, at {map50:.3f}", map50 >= least_map)


def _locate(figures: Figures) -> Reading:
    ours, theirs = locate_ms(figures)
    rows = figures["locate"]["rotations"].values()
    worst = min(row["match_template_ms"] / row["cpu_ms"] for row in rows)
    return Reading(theirs / ours, f"{number(theirs / ours)}x (worst row: {number(worst)}x)")


def _share(figures: Figures) -> Reading:
    runs = [figures["embedded"][name] for name in SERVED]
    share = min(run["calls"]["share"] for run in runs)
    return _if_alike(share, f"{share:.1%}", all(run["judged_alike"] for run in runs))


def _plant(figures: Figures) -> Reading:
    bare, plant, stock = (figures["plant"][name] for name in ("bare", "plant", "stock"))
    ratio = stock["cpu_ms"] / plant["cpu_ms"]
    alike = plant["outcomes"] == stock["outcomes"] == bare["outcomes"]
    return _if_alike(ratio, f"{number(ratio)}x", alike)


def _if_alike(value: float, text: str, alike: bool) -> Reading:
    return Reading(value, text if alike else f"{text}, but outcomes unlike the bare loop's", alike)


def _lines(section: str, figures: Figures) -> Reading:
    held = figures[section]["lines"]["held"]
    return Reading(held, str(held))


def _cold(figures: Figures) -> Reading:
    seconds = max(figures["cold"][name] for name in SERVED)
    return Reading(seconds, f"{seconds:.2f} s")


def _memory(figures: Figures) -> Reading:
    megabytes = max(figures["embedded"][name]["loaded_mb"] for name in SERVED)
    return Reading(megabytes, f"{megabytes:.0f} MB")


TARGETS = (
    *(
        Target(
            f"[anomaly check](#the-anomaly-check) against {peer}, at AUROC {LEAST_AUROC}",
            partial(_anomaly, peer),
            must,
            goal,
        )
        for peer, must, goal in (("EfficientAD-S", 20, 40), ("PaDiM", 4, 8), ("PatchCore", 40, 100))
    ),
    Target("[time to train it](#the-anomaly-check), against PatchCore", _training, 20, 100),
    *(
        Target(
            f"[detector](#the-detector) against {peer}, at mAP50 {least_map}",
            partial(_detector, peer, least_map),
            must,
            goal,
        )
        for peer, least_map, must, goal in (
            ("YOLO11n at 640 px", 0.75, 4, None),
            ("YOLO11n at 320 px", 0.77, None, 2),
        )
    ),
    Target("[locate](#locate) at any rotation, against one `matchTemplate`", _locate, 3, 5),
    Target("[`serve`](#embedded), as a share of the bare loop", _share, 0.75, 0.9, "{:.0%}"),
    Target("[the plant](#the-plant), against a stock Ray Serve chain", _plant, 2.5, 4),
    Target("[lines](#lines) that `serve` holds", partial(_lines, "embedded"), 4, 8, "{}"),
    Target("[lines](#lines) that the plant holds", partial(_lines, "plant"), 2, 4, "{}"),
    Target("[`inspect` from a cold process](#cold-start)", _cold, 1.5, 0.7, "{} s", True),
    Target("[memory of `serve`](#embedded)", _memory, 400, 250, "{} MB", True),
)
