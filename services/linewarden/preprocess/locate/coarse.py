"""Try every position, angle and scale on a small copy of the scene.

The scene becomes one plane of bytes for each of 16 directions, saying how well each pixel agrees
with it. A posed model's scores at all positions are then a sum of shifted planes, which the CPU
adds a whole vector at a time. Edges are a few pixels wide, so every second position is enough:
planes are split by the parity of x and y to keep those positions side by side in memory.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from linewarden.contract.geometry import Image
from linewarden.preprocess.locate.jit import inlined, kernel
from linewarden.preprocess.locate.poses import Floats

DIRECTIONS = 16
FULL = 5  # a point's highest response
POINTS = 48  # POINTS * FULL fits a byte
STEP = 2.2  # pixels that the outer points move from one angle or scale to the next
SECTOR = math.radians(90)
BAND = 8192  # positions whose planes are made at a time, at least, to stay in the cache
BLOCK = 2048  # and summed at a time
_NEIGHBOURS = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Stencils:
    """A model at each angle and scale."""

    poses: Floats  # (m, 2): angle and scale
    taps: NDArray[np.int64]  # (m, POINTS, 3): plane, row and column
    reach: int  # the furthest row or column of any tap
    sectors: NDArray[np.int64]  # (m,): a place may give one candidate for each sector of angle


def make_stencils(
    points: Floats, factor: float, max_angle: float, scale: tuple[float, float]
) -> Stencils:
    points = points[np.arange(POINTS) * len(points) // POINTS]
    radius = float(np.quantile(np.hypot(points[:, 0], points[:, 1]), 0.9)) * factor
    angles = _centres(-max_angle, max_angle, min(STEP / (radius * scale[1]), math.radians(12)))
    scales = _centres(*scale, STEP / radius)
    poses = np.stack(np.meshgrid(angles, scales), -1).reshape(-1, 2)
    turn = np.exp(-1j * poses[:, :1])
    places = (points[:, 0] + 1j * points[:, 1]) * turn * poses[:, 1:] * factor
    normals = np.angle((points[:, 2] + 1j * points[:, 3]) * turn)
    x, y = np.rint(places.real).astype(np.int64), np.rint(places.imag).astype(np.int64)
    direction = np.rint(normals / math.tau * DIRECTIONS).astype(np.int64) % DIRECTIONS
    taps = np.stack([direction * 4 + y % 2 * 2 + x % 2, y // 2, x // 2], -1)
    sectors = ((poses[:, 0] + max_angle) // SECTOR).astype(np.int64)
    return Stencils(poses, taps, int(np.abs(taps[..., 1:]).max()), sectors)


def _centres(low: float, high: float, step: float) -> Floats:
    count = max(1, math.ceil((high - low) / step))
    return low + (np.arange(count) + 0.5) * (high - low) / count


def search(
    image: Image, factor: float, floor: float, stencils: Stencils, min_score: float, count: int
) -> Floats:
    """The best `count` poses of those that beat their neighbours and `min_score`."""
    height, width = image.shape[0] // 2, image.shape[1] // 2
    size = height * width
    # A tap beyond the scene's side reads the other side. The fit that follows is not fooled.
    margin = stencils.reach * (width + 1)
    gradients = np.zeros((2, 4, size + 2 * margin), np.uint8)
    dx, dy = cv2.spatialGradient(image)
    _measure(np.asarray(dx), np.asarray(dy), 8 * floor, gradients)

    band = min(size, max(BAND, 2 * margin))
    planes = np.empty((4 * DIRECTIONS, band + 2 * margin), np.uint8)
    starts = np.empty(stencils.taps.shape[:2], np.uint64)
    shape = stencils.sectors[-1] + 1, size
    best, which = np.zeros(shape, np.uint8), np.zeros(shape, np.uint16)
    total = np.empty(BLOCK, np.uint8)
    _score(gradients, width, stencils.taps, stencils.sectors, planes, starts, total, best, which)

    sums = best.ravel()
    around = cv2.dilate(sums.reshape(-1, width), _NEIGHBOURS).ravel()
    peaks = np.flatnonzero((sums == around) & (sums > int(min_score * FULL * POINTS)))
    peaks = peaks[np.argsort(~sums[peaks], kind="stable")[:count]]
    poses = np.empty((len(peaks), 4))
    poses[:, 1], poses[:, 0] = np.divmod(peaks % size, width)
    poses[:, :2] *= 2 / factor
    poses[:, 2:] = stencils.poses[which.ravel()[peaks]]
    return poses


@kernel
def _measure(dx: NDArray[np.int16], dy: NDArray[np.int16], floor: float, gradients: Image) -> None:
    """Each pixel's angle and the most that it may respond, by parity and between the margins."""
    height, width = dx.shape[0] // 2, dx.shape[1] // 2
    margin = (gradients.shape[2] - height * width) // 2
    f32 = np.float32
    for y in range(2 * height):
        for parity in range(2):
            angles, limits = gradients[0, y % 2 * 2 + parity], gradients[1, y % 2 * 2 + parity]
            for x in range(width):
                column, at = np.uint64(2 * x + parity), np.uint64(margin + y // 2 * width + x)
                gx, gy = f32(dx[y, column]), f32(dy[y, column])
                length = abs(gx) + abs(gy) + f32(1e-3)
                # The angle in 256ths of a turn, to within 4 degrees.
                angle = f32(64) - f32(64) * gx / length
                angles[at] = np.int32((angle if gy >= 0 else -angle) + f32(256.5))
                limit = length * f32(FULL / (1.25 * floor)) - f32(FULL)
                limits[at] = np.int32(min(max(limit, f32(0)), f32(FULL)))


@kernel
def _score(
    gradients: Image,
    width: float,
    taps: NDArray[np.int64],
    sectors: NDArray[np.int64],
    planes: Image,
    starts: NDArray[np.uint64],
    total: Image,
    best: Image,
    which: NDArray[np.uint16],
) -> None:
    """For each sector and position, the best sum of responses and the stencil that gave it."""
    size, length = best.shape[1], planes.shape[1]
    margin = (gradients.shape[2] - size) // 2
    for stencil in range(len(taps)):
        for k in range(POINTS):
            tap = taps[stencil, k]
            starts[stencil, k] = tap[0] * length + margin + tap[1] * int(width) + tap[2]
    band = 0
    while band < size:
        end = min(band + length - 2 * margin, size)
        _respond(gradients, band, end + 2 * margin, planes)
        for first in range(band, end, BLOCK):
            count = min(BLOCK, end - first)
            for stencil in range(len(starts)):
                _add_up(planes[0][first - band :], starts[stencil], total, count)
                leader, winner = best[sectors[stencil]][first:], which[sectors[stencil]][first:]
                for i in range(count):
                    winner[i] = np.uint16(stencil) if total[i] > leader[i] else winner[i]
                    leader[i] = max(total[i], leader[i])
        band = end


@inlined
def _respond(gradients: Image, first: int, end: int, planes: Image) -> None:
    """Fill `planes`, which go by direction and then by parity, for these positions."""
    for index in range(len(planes)):
        plane, aim = planes[index], np.uint8(index // 4 * 256 // DIRECTIONS)
        angles, limits = gradients[0, index % 4][first:], gradients[1, index % 4][first:]
        for i in range(end - first):
            off = min(np.uint8(angles[i] - aim), np.uint8(aim - angles[i]), np.uint8(32))
            plane[i] = min(np.uint8(np.uint8(32 - off) >> 2), limits[i])


@inlined
def _add_up(p: Image, starts: NDArray[np.uint64], total: Image, count: int) -> None:
    for i in range(count):
        total[i] = 0
    for k in range(0, POINTS, 6):
        s = starts[k:]
        a, b, c, d, e, f = s[0], s[1], s[2], s[3], s[4], s[5]
        for i in range(count):
            j = np.uint64(i)
            total[i] += p[a + j] + p[b + j] + p[c + j] + p[d + j] + p[e + j] + p[f + j]
