"""Running a very large picture in overlapping tiles, in bounded memory."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from .edges import Maps

MAX_WHOLE_PIXELS = 2560 * 1600
TILE = 1536
OVERLAP = 192
GRID = 32


def needs_tiles(size: tuple[int, int]) -> bool:
    return size[0] * size[1] > MAX_WHOLE_PIXELS


def _spans(length: int) -> list[slice]:
    """Only the last tile differs in size, so that a few compiled networks serve them all."""
    count = max(1, math.ceil((length - OVERLAP) / (TILE - OVERLAP)))
    # They start on the network's own grid of strides, where it sees a pixel as it does in the whole picture.
    step = math.ceil((length - OVERLAP) / count / GRID) * GRID if count > 1 else length
    return [slice(index * step, min(length, (index + 1) * step + OVERLAP)) for index in range(count)]


def _ramp(span: slice) -> np.ndarray:
    """Next to nothing on a tile's outer pixels, which lack context, rising smoothly across the overlap."""
    side = span.stop - span.start
    depth = np.minimum(np.arange(side), np.arange(side)[::-1]) + 1
    return (np.minimum(depth / OVERLAP, 1) ** 3).astype(np.float32)


def run_tiled(rgb: np.ndarray, run: Callable[[np.ndarray, int], Maps]) -> Maps:
    """`run` takes a tile and its index, and gives maps of the tile's size."""
    sums: Maps = {}
    total = np.zeros(rgb.shape[:2], np.float32)
    for index, (rows, columns) in enumerate(itertools.product(*map(_spans, rgb.shape[:2]))):
        weight = np.outer(_ramp(rows), _ramp(columns))
        total[rows, columns] += weight
        for name, values in run(np.ascontiguousarray(rgb[rows, columns]), index).items():
            if name not in sums:
                sums[name] = np.zeros((len(values), *total.shape), np.float32)
            sums[name][:, rows, columns] += values * weight
    for values in sums.values():
        values /= total
    return sums
