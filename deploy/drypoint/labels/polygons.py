"""Which sides of a polygon are edges: not those along the frame, nor paths of no width."""

import cv2
import numpy as np

FRAME_PX = 2
"""A side that keeps to this many outermost pixels is where the frame cuts the object off."""
NO_WIDTH_PX = 0.5
SHORTEST_JOIN_PX = 3
"""Shorter sides are kept, as the steps of a thin line that was traced from a mask."""


def to_pixels(points: np.ndarray) -> np.ndarray:
    # The hundredth keeps a corner that was rounded down in the file in its own pixel.
    return np.asarray(np.floor(points + 0.01), np.int32)


def edge_sides(corners: np.ndarray, width: int, height: int) -> np.ndarray:
    """int32 (N, 2, 2): the pixels at the two ends of each side that is an edge."""
    sides = np.stack([corners, np.roll(corners, -1, axis=0)], axis=1)
    polygon = corners.astype(np.float32)
    solid = [part for side in sides for part in _parts_with_width(side, polygon)]
    # A polygon with no width anywhere joins nothing: it is a line.
    ends = to_pixels(np.array(solid) if any(np.any(start != end) for start, end in solid) else sides)
    on_frame = np.all(ends < FRAME_PX, axis=1) | np.all(ends >= (width - FRAME_PX, height - FRAME_PX), axis=1)
    return np.asarray(ends[~np.any(on_frame, axis=1)])


def _parts_with_width(side: np.ndarray, polygon: np.ndarray) -> list[np.ndarray]:
    """Exporters join an object's pieces and holes by a path out and back, which may carry on from a true side."""
    if all(_has_width(side, polygon)):
        return [side]
    step = side[1] - side[0]
    along = ((polygon - side[0]) @ step / (step @ step)).clip(0, 1)
    is_on_side = np.linalg.norm(side[0] + along[:, None] * step - polygon, axis=1) < NO_WIDTH_PX
    cuts = side[0] + np.unique(along[is_on_side].round(4))[:, None] * step
    parts = np.stack([cuts[:-1], cuts[1:]], axis=1)
    kept = [part for part in parts if any(_has_width(part, polygon))]
    return [side] if len(kept) == len(parts) else kept


def _has_width(side: np.ndarray, polygon: np.ndarray) -> list[bool]:
    """Whether the inside lies to one hand only, near each end of the side and at its middle."""
    step = side[1] - side[0]
    length = np.hypot(*step)
    if length < SHORTEST_JOIN_PX:
        return [True]
    across = step[::-1] * (1, -1) * NO_WIDTH_PX / length
    probes = side[0] + np.outer((0.1, 0.5, 0.9), step)
    left = [cv2.pointPolygonTest(polygon, point, False) > 0 for point in (probes + across).tolist()]
    right = [cv2.pointPolygonTest(polygon, point, False) > 0 for point in (probes - across).tolist()]
    return list(np.not_equal(left, right))
