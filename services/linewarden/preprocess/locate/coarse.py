"""Try every position, angle and scale on a small copy of the scene.

The scene becomes one plane of bytes for each of 16 directions, saying how well each pixel agrees
with it. A posed model's scores at all positions are then a sum of shifted planes, which the CPU
adds a whole vector at a time. Edges are a few pixels wide, so every second position is enough:
planes are split by the parity of x and y to keep those positions side by side in memory. Memory is
what limits the sums, so a byte holds two responses: one from each half of the scene.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from linewarden.contract.geometry import Image
from linewarden.preprocess.locate.jit import CACHE_LINE, aligned, helper, kernel
from linewarden.preprocess.locate.poses import Floats

DIRECTIONS = 16
FULL = 5  # a point's highest response
POINTS = 48  # POINTS * FULL fits a byte
STEP = 2.2  # pixels that the outer points move from one angle or scale to the next
SECTOR = math.radians(90)
BAND = 4096  # positions whose planes are made at a time, at least, to stay in the cache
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
    margin, half = _whole_lines(stencils.reach * (width + 1)), _whole_lines(size / 2)
    gradients = np.zeros((2, 4, margin + 2 * half + margin), np.uint8)
    dx, dy = cv2.spatialGradient(image)
    _measure(np.asarray(dx), np.asarray(dy), 8 * floor, margin, gradients)

    band = min(half, max(BAND, margin))
    planes = aligned((4 * DIRECTIONS, margin + band + margin), np.uint8)
    starts = (stencils.taps @ np.array([planes.shape[1], width, 1]) + margin).view(np.uint64)
    shape = stencils.sectors[-1] + 1, 2 * half
    best, which = aligned(shape, np.uint8), aligned(shape, np.uint16)
    best[:] = which[:] = 0
    totals = aligned((2, BLOCK), np.uint8)
    _score(gradients, planes, starts, stencils.sectors, totals, best, which)

    sums = best[:, :size].ravel()
    around = cv2.dilate(sums.reshape(-1, width), _NEIGHBOURS).ravel()
    peaks = np.flatnonzero((sums == around) & (sums > int(min_score * FULL * POINTS)))
    peaks = peaks[np.argsort(~sums[peaks], kind="stable")[:count]]
    sectors, places = np.divmod(peaks, size)
    poses = np.empty((len(peaks), 4))
    poses[:, 1], poses[:, 0] = np.divmod(places, width)
    poses[:, :2] *= 2 / factor
    poses[:, 2:] = stencils.poses[which[sectors, places]]
    return poses


def _whole_lines(length: float) -> int:
    return math.ceil(length / CACHE_LINE) * CACHE_LINE


@kernel
def _measure(
    dx: NDArray[np.int16], dy: NDArray[np.int16], floor: float, margin: float, gradients: Image
) -> None:
    """Each pixel's angle and the most that it may respond, by parity and after the margin."""
    height, width = dx.shape[0] // 2, dx.shape[1] // 2
    f32 = np.float32
    for y in range(2 * height):
        for parity in range(2):
            angles, limits = gradients[0, y % 2 * 2 + parity], gradients[1, y % 2 * 2 + parity]
            for x in range(width):
                column, at = np.uint64(2 * x + parity), np.uint64(int(margin) + y // 2 * width + x)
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
    planes: Image,
    starts: NDArray[np.uint64],
    sectors: NDArray[np.int64],
    totals: Image,
    best: Image,
    which: NDArray[np.uint16],
) -> None:
    """For each sector and position, the best sum of responses and the stencil that gave it."""
    half, margins = best.shape[1] // 2, gradients.shape[2] - best.shape[1]
    band = 0
    while band < half:
        end = min(band + planes.shape[1] - margins, half)
        _respond(gradients, band, end + margins, half, planes)
        for first in range(band, end, BLOCK):
            count = min(BLOCK, end - first)
            for stencil in range(len(starts)):
                _add_up(planes[0][first - band :], starts[stencil], count, totals[0], totals[1])
                for k in range(2):
                    total, at, sector = totals[k], first + k * half, sectors[stencil]
                    leader, winner = best[sector][at:], which[sector][at:]
                    for i in range(count):
                        # Stencils only rise, so this needs no branch.
                        winner[i] = max(winner[i], np.uint16(stencil * (total[i] > leader[i])))
                        leader[i] = max(total[i], leader[i])
        band = end


@helper
def _respond(gradients: Image, first: int, end: int, half: int, planes: Image) -> None:
    """Fill `planes`, which go by direction and then by parity, for these positions of each half."""
    for index in range(len(planes)):
        plane, aim = planes[index], np.uint8(index // 4 * 256 // DIRECTIONS)
        angles, limits = gradients[0, index % 4][first:], gradients[1, index % 4][first:]
        for i in range(end - first):
            j = np.uint64(i + half)  # unsigned, so that Numba adds no test for a negative index
            low, high = _response(angles[i], limits[i], aim), _response(angles[j], limits[j], aim)
            plane[i] = low + 16 * high


@helper
def _response(angle: np.uint8, limit: np.uint8, aim: np.uint8) -> np.uint8:
    off = min(np.uint8(angle - aim), np.uint8(aim - angle), np.uint8(32))
    return min(np.uint8(np.uint8(32 - off) >> 2), limit)


@helper
def _add_up(p: Image, starts: NDArray[np.uint64], count: int, low: Image, high: Image) -> None:
    """One stencil's sums in each half of the scene. Three responses still fit in four bits."""
    for i in range(count):
        low[i] = high[i] = 0
    for k in range(0, POINTS, 6):
        s = starts[k:]
        a, b, c, d, e, f = s[0], s[1], s[2], s[3], s[4], s[5]
        for i in range(count):
            j = np.uint64(i)
            some = np.uint8(p[a + j] + p[b + j] + p[c + j])
            more = np.uint8(p[d + j] + p[e + j] + p[f + j])
            low[i] += (some & 15) + (more & 15)
            high[i] += (some >> 4) + (more >> 4)
