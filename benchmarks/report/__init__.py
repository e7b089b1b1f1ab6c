"""From the figures that `measure.py` wrote to tables and a chart."""

from collections.abc import Iterable, Sequence
from typing import Any

Figures = dict[str, Any]
"""By section. What was not measured is absent, so reading it raises `KeyError`."""

ANOMALY_PEERS = "PaDiM", "EfficientAD-S", "PatchCore"
DETECTOR_PEERS = "YOLO11n at 640 px", "YOLO11n at 320 px"
SERVED = {"mvtec-screw": "screws, 512x512", "demo": "demo, 1280x1024"}


def number(value: float) -> str:
    """To about three digits."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.1f}" if value >= 2 else f"{value:.2f}"


def table(headings: str, rows: Iterable[Sequence[object]]) -> str:
    rule = " | ".join("---" for _ in headings.split("|"))
    lines = [headings, rule, *(" | ".join(map(str, row)) for row in rows)]
    return "\n".join(f"| {line} |" for line in lines)
