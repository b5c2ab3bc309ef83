"""The reference for snap.cuh: moving the points of a scaled-down map onto the full picture's own edges.

Scaling down blurs corners, and multiplies each error. Only a clean step attracts a point, so texture stays calm.
"""

import numpy as np

from .grid import UNIT

SAMPLES, SPACING = 9, 32.0
"""Across the line, this many UNITs apart."""
FAINT = 30.0
"""A step of this many levels moves a point half of the way."""


def snap(guide: np.ndarray, size: tuple[int, int], points: np.ndarray, tangents: np.ndarray) -> np.ndarray:
    """How far to move each point, (2, N), in UNITs of a map of this size.

    `guide` is the picture's uint8 green or luma. `points` are UNITs from the map's corner, and `tangents` run along
    the line.
    """
    along_x, along_y = tangents.astype(np.float32)
    normal = np.array([-along_y, along_x]) / np.maximum(np.sqrt(along_x * along_x + along_y * along_y), 1)
    offsets = (np.arange(SAMPLES, dtype=np.float32)[:, None] - SAMPLES // 2) * np.float32(SPACING)
    places = []
    for axis, length in enumerate(guide.shape[::-1]):
        scale = np.float32(length) / np.float32(UNIT * size[axis])
        place = ((points[axis].astype(np.float32) + offsets * normal[axis]) * scale - np.float32(0.5)).clip(
            0, length - 1
        )
        first = np.minimum(np.floor(place), length - 2)
        places.append((first.astype(np.intp), place - first))
    (left, across), (top, down) = places
    flat, width = guide.ravel(), guide.shape[1]
    at = top * width + left
    corners = [flat[step:].take(at).astype(np.float32) for step in (0, 1, width, width + 1)]
    upper, lower = (first + (second - first) * across for first, second in (corners[:2], corners[2:]))
    levels = upper + (lower - upper) * down

    variation, weight, moment = np.zeros((3, points.shape[1]), np.float32)
    for offset, rise in zip(offsets[1:] - np.float32(SPACING / 2), levels[1:] - levels[:-1], strict=True):
        variation += np.abs(rise)
        weight += rise * rise
        moment += rise * rise * offset
    step = np.square(levels[-1] - levels[0])
    # 1 for a strong step that only rises or only falls, and near 0 for texture or a thin stripe.
    clean = step / (variation * variation + np.float32(FAINT * FAINT))
    return np.rint(moment / (weight + 1) * (clean * clean) * normal).astype(np.intp)
