"""The costs as bars, in an SVG picture. Each group has a scale of its own."""

from collections.abc import Iterator
from contextlib import suppress

from report import ANOMALY_PEERS, DETECTOR_PEERS, Figures, number
from report.targets import locate_ms

Group = tuple[str, list[tuple[str, float]]]  # a title, and bars of which the first is ours

WIDTH, LABELS, LONGEST, ROW = 760, 230, 400, 22  # pixels
OURS, THEIRS, INK, FAINT = "#0b6bcb", "#a9b2bd", "#1f2328", "#59636e"


def chart(figures: Figures) -> str:
    shapes, y = (
        [_text(16, 28, "CPU milliseconds a part: shorter is better", size=16, bold=True)],
        36,
    )
    for title, bars in _groups(figures):
        y += 30
        shapes.append(_text(16, y, title, bold=True))
        ours, longest = bars[0][1], max(cost for _, cost in bars)
        for index, (label, cost) in enumerate(bars):
            y += ROW
            length = max(2, round(LONGEST * cost / longest))
            colour, ink = (THEIRS, FAINT) if index else (OURS, OURS)
            value = number(cost) + f" ({number(cost / ours)}x)" * (index > 0)
            shapes += [
                _text(LABELS - 10, y, label, ink, anchor="end", bold=not index),
                f'<rect x="{LABELS}" y="{y - 12}" width="{length}" height="15" fill="{colour}"/>',
                _text(LABELS + length + 6, y, value, ink, bold=not index),
            ]
    size = f'width="{WIDTH}" height="{y + 20}" viewBox="0 0 {WIDTH} {y + 20}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="Arial, sans-serif">'
    return "\n".join([head, '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"])


def _groups(figures: Figures) -> Iterator[Group]:
    for section, title, peers in (
        ("anomaly", "Anomaly check on screws", ANOMALY_PEERS),
        ("detector", "Detector on steel", DETECTOR_PEERS[::-1]),
    ):
        with suppress(KeyError):
            costs = figures[section]["cpu_ms"]
            bars = [("linewarden, file to verdict", costs["linewarden"])]
            for peer in peers:
                bars += [(peer, costs[peer]["float"]), (f"{peer}, int8", costs[peer]["int8"])]
            yield f"{title}, beside the peers' models alone", bars
    with suppress(KeyError):
        labels = "linewarden, any rotation", "matchTemplate, upright"
        yield "Locating a part in 1280x1024", list(zip(labels, locate_ms(figures), strict=True))
    with suppress(KeyError):
        ways = {
            "plant": "linewarden's plant",
            "optimised": "Ray Serve chain, optimised",
            "stock": "Ray Serve chain, stock",
        }
        bars = [(label, figures["plant"][way]["cpu_ms"]) for way, label in ways.items()]
        yield "A screw through every process of a plant", bars


def _text(
    x: int, y: int, words: str, ink: str = INK, *, size: int = 13, anchor: str = "start", bold: bool
) -> str:
    style = f'font-size="{size}" font-weight="{700 if bold else 400}" text-anchor="{anchor}"'
    return f'<text x="{x}" y="{y}" fill="{ink}" {style}>{words}</text>'
