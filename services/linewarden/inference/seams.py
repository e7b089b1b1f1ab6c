"""One box for each thing, from tiles that overlap.

A thing on a seam is seen by several tiles. Their boxes are matched on the strip that two tiles
share, where both saw the same pixels, and two of one tile are never joined, so neighbours stay
apart. Most such things are whole in one tile, and then their cut copies have no say.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from linewarden.inference.boxes import Boxes, Detections, clip, concatenate, iou

_NEAR = 1 / 8  # of the overlap: a box so near to a seam may have been cut by it
_SAME = 0.4  # IoU within the shared strip
_OUTWARD = np.array([-1, -1, 1, 1])


def seen_better_elsewhere(boxes: Boxes, index: int, tiles: Boxes) -> NDArray[np.bool_]:
    """Which boxes of this tile reach a seam, and begin well inside the tile beyond it."""
    tile, dropped = tiles[index] * _OUTWARD, np.zeros(len(boxes), bool)
    for edge, outward in enumerate(_OUTWARD):
        beyond = tiles[tiles[:, edge] * outward > tile[edge]]
        if len(beyond):
            opposite = (edge + 2) % 4
            start = (beyond[:, opposite] * outward).min()  # of the next tile
            near = _NEAR * (tile[edge] - start)
            # Twice as far in, so that two tiles never each leave a thing to the other.
            dropped |= (boxes[:, edge] * outward > tile[edge] - near) & (
                boxes[:, opposite] * outward > start + 2 * near
            )
    return dropped


def merge_tiles(found: Sequence[Detections], tiles: Boxes, overlap: int) -> Detections:
    """Each tile's boxes after suppression, in the crop's pixels, as one list, the best first."""
    if len(found) == 1:
        return found[0]
    every = concatenate(found)
    tile_of = np.repeat(np.arange(len(found)), [len(own) for own in found])
    heard = ~np.concatenate(
        [seen_better_elsewhere(own.boxes, index, tiles) for index, own in enumerate(found)]
    )
    is_cut = (tiles[tile_of] - every.boxes) * _OUTWARD < _NEAR * overlap
    boxes, leads = every.boxes.copy(), heard.copy()
    for members in _groups(found, tiles, tile_of):
        if len(group := members[heard[members]]) > 1:
            best = group[every.scores[group].argmax()]
            leads[group], leads[best] = False, True
            reach = (every.boxes[group] * _OUTWARD).max(axis=0) * _OUTWARD
            # A piece says nothing of how wide the rest is, so only a whole box keeps its edges.
            if (is_cut[best] & (reach != boxes[best])).any():
                boxes[best] = reach
    return Detections(boxes, every.scores, every.labels)[leads].best_first()


def _groups(
    found: Sequence[Detections], tiles: Boxes, tile_of: NDArray[np.intp]
) -> list[NDArray[np.intp]]:
    """The indices of the boxes of each thing that several tiles saw. The likest join first."""
    group_of: dict[int, tuple[int, ...]] = {}
    for _, first, second in sorted(_matches(found, tiles), reverse=True):
        joined = group_of.get(first, (first,)) + group_of.get(second, (second,))
        if len({tile_of[index] for index in joined}) == len(joined):
            group_of |= dict.fromkeys(joined, joined)
    return [np.array(group) for group in set(group_of.values())]


def _matches(found: Sequence[Detections], tiles: Boxes) -> Iterator[tuple[float, int, int]]:
    """Likeness, and the two indices among all boxes, of each pair that may show one thing."""
    starts = np.cumsum([0, *map(len, found)])
    busy = np.flatnonzero([len(own) for own in found])
    for a, b in busy[np.argwhere(np.triu(iou(tiles[busy], tiles[busy]), 1))]:
        strip = clip(tiles[a : a + 1], tiles[b])[0]
        ours, theirs = clip(found[a].boxes, strip), clip(found[b].boxes, strip)
        rows, columns = (np.flatnonzero((x[:, 2:] > x[:, :2]).all(axis=1)) for x in (ours, theirs))
        likeness = iou(ours[rows], theirs[columns])
        likeness *= found[a].labels[rows, None] == found[b].labels[columns]
        for row, column in np.argwhere(likeness > _SAME):
            yield likeness[row, column], starts[a] + rows[row], starts[b] + columns[column]
