"""The reference for lines.cu, and the CPU's own line finder: from a probability map to connected one-pixel lines.

The map is rounded to 8 bits, which makes its blur exact, and each later step is the same float32 arithmetic in the same
order as the kernels'. So the two find the same lines, pixel for pixel.
"""

import cv2
import numpy as np

from .grid import AROUND, DEGREE, FIRST_LINK, LAST_LINK, PAD, POINT, SIGMA_UNIT, UNIT, Grid, Skeleton
from .ridges import Relief, Ridges
from .snap import snap
from .steady import History, blur

MIN_LENGTH = 16
"""The default for the fewest pixels in a connected piece."""
STRONG_PERCENT = 30
"""This much of a connected piece must be strong."""
BRIDGE, AIM = 8, 4
"""A loose end is extended by up to BRIDGE pixels, in the direction of its last AIM."""
BRANCH = 10
"""Only a branch of up to this many steps from a junction is ever cut."""
SPUR_STRONG = 4
"""One with a loose end stays if it has this many strong pixels."""
RUNG = 3
"""One to another junction goes if it has this many pixels, and none is strong. Such rungs make webs on texture."""


def find_lines(
    probability: np.ndarray,
    threshold: float,
    sigma: np.ndarray | None = None,
    min_length: int = MIN_LENGTH,
    history: History | None = None,
    picture: np.ndarray | None = None,
    guide: np.ndarray | None = None,
) -> Skeleton:
    """The lines of a float32 (H, W) map. A video's frames come in order, with its history and their uint8 RGB.

    `guide` is the full picture's green or luma, if the map is of a smaller copy.
    """
    levels = cv2.convertScaleAbs(probability, alpha=255)
    smooth, past = blur(levels), None
    if history is not None and picture is not None:
        smooth, past = history.advance(smooth, picture)
    relief = Relief(smooth, threshold, past)
    ridges = relief.ridges()
    grid = Grid(relief.map.shape, ridges.at)
    strong = np.zeros(len(grid.on), bool)
    strong[ridges.at] = ridges.strong
    grid.thin()
    grid.add(_bridges(grid, relief))
    grid.thin()
    grid.remove(_weak_branches(grid, strong))
    grid.thin()
    grid.remove(_weak_branches(grid, strong))  # Cutting a fork's prongs leaves its handle.
    grid.remove(_scraps(grid, strong, min_length))

    codes, points = grid.codes(grid.at), np.zeros(len(grid.at), POINT)
    skeleton = Skeleton.from_grid(grid, codes, points)
    at = skeleton.y * levels.shape[1] + skeleton.x
    shifts, tangents = _shifts(grid, codes, ridges)
    if guide is not None and len(points):
        shifts += snap(guide, skeleton.size, np.array([skeleton.x, skeleton.y]) * UNIT + UNIT // 2 + shifts, tangents)
    points["dx"], points["dy"] = shifts.clip(-127, 127)
    points["level"] = np.maximum(levels.take(at), 1)
    if sigma is not None:
        points["sigma"] = np.rint(sigma.take(at) * SIGMA_UNIT).clip(0, 255)
    if history is not None:
        history.lines = skeleton
    return skeleton


def _bridges(grid: Grid, relief: Relief) -> np.ndarray:
    """The pixels that carry loose ends straight on over high ground, to another line or the picture's border."""
    (ends, firsts), (height, width) = grid.leaving(1, 1), grid.shape
    (y, x), (back_y, back_x) = np.divmod(ends, width), np.divmod(grid.walk(ends, firsts, AIM)[-1], width)
    dx, dy = x - back_x, y - back_y
    reach, count = np.maximum(np.abs(dx), np.abs(dy)), np.arange(1, BRIDGE + 1)[:, None]
    x, y = x + stride(dx, count, reach), y + stride(dy, count, reach)
    ray = y * width + x
    # Only neighbours that lie ahead count, or an end would meet its own line.
    ahead = np.packbits(dx[:, None] * AROUND[:, 0] + dy[:, None] * AROUND[:, 1] > 0, axis=1, bitorder="little")[:, 0]
    met = (grid.look_around(ray.ravel()).reshape(ray.shape) & ahead) > 0
    room = np.minimum(np.minimum(x, width - 1 - x), np.minimum(y, height - 1 - y)) - PAD
    met = (met | (room == 0)) & np.logical_and.accumulate((room >= 0) & relief.is_high(ray))
    return ray[met.any(axis=0) & (count <= met.argmax(axis=0) + 1)]


def stride(way: np.ndarray, step: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """way * step / steps to the nearest whole number, with halves away from zero."""
    return np.sign(way) * ((2 * step * np.abs(way) + steps) // (2 * steps))


def _weak_branches(grid: Grid, strong: np.ndarray) -> np.ndarray:
    path = grid.walk(*grid.leaving(3, 8), BRANCH)
    stop, inner = path[-1], path != path[-1]
    links, strength = DEGREE.take(grid.codes(stop)), (strong.take(path) & inner).sum(axis=0)
    spur = (links == 1) & (strength + strong.take(stop) < SPUR_STRONG)
    rung = (links > 2) & (strength == 0) & (inner.sum(axis=0) >= RUNG)
    return path[spur | (rung & inner)]


def _scraps(grid: Grid, strong: np.ndarray, min_length: int) -> np.ndarray:
    """The pixels of the connected pieces that are too short or too weak."""
    pieces: np.ndarray = cv2.connectedComponents(grid.on.reshape(grid.shape), connectivity=8)[1].take(grid.at)
    sizes, strengths = np.bincount(pieces), np.bincount(pieces, strong.take(grid.at))
    scrap = (sizes < min_length) | (100 * strengths < STRONG_PERCENT * sizes)
    return grid.at[scrap.take(pieces)]


def _shifts(grid: Grid, codes: np.ndarray, ridges: Ridges) -> np.ndarray:
    """Each pixel's way to its crest, averaged with the points on either side of it; and the way from one of those to
    the other. Both are (2, N), in UNITs. An end or a junction is not averaged, and has no second way."""
    between, bits = DEGREE.take(codes) == 2, (FIRST_LINK.take(codes), LAST_LINK.take(codes))
    sides = [grid.at + grid.steps.take(bit) for bit in bits]
    shift, ways = np.zeros(len(grid.on), np.int8), np.empty((2, 2, len(grid.at)), np.intp)
    for axis in (0, 1):
        shift[ridges.at] = ridges.shifts[axis]
        own = shift.take(grid.at)
        before, after = (
            (UNIT * AROUND[:, axis]).take(bit) + shift.take(side) for bit, side in zip(bits, sides, strict=True)
        )
        ways[0, axis] = np.where(between, (before + after + own + own + 2) >> 2, own)
        ways[1, axis] = (after - before) * between
    return ways
