"""From linked points to ordered lines.

A step is a link taken one way. Of L links, step i goes along the i-th, and step L + i comes back.
"""

import numpy as np

from drypoint_kernels.ops.draw import positions
from drypoint_kernels.ops.grid import SIGMA_UNIT, Skeleton
from drypoint_kernels.ops.resize import Region

from ..edges import PackedLines


def trace(skeleton: Skeleton, region: Region, has_sigma: bool) -> PackedLines:
    """Every link lies on exactly one line. Lines that meet at a junction share its point."""
    order, bounds = _paths(skeleton.links)
    firsts = bounds[:-1]
    lasts = bounds[1:] - 1
    closed = order[firsts] == order[lasts]

    def means(field: str, unit: int) -> np.ndarray:
        values = skeleton.points[field].take(order).astype(float)
        values[lasts[closed]] = 0  # A loop's first point counts once.
        return np.add.reduceat(values, firsts) / (lasts + 1 - firsts - closed) / unit

    x, y = positions(skeleton, region)
    points = np.column_stack([x, y]).take(order, axis=0)
    return PackedLines(points, bounds, closed, means("level", 255), means("sigma", SIGMA_UNIT) if has_sigma else None)


def _paths(links: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices of each line's points, one line after another, and the lines' bounds among them."""
    sources = links.ravel()
    targets = links[::-1].ravel()
    steps = np.arange(len(sources))
    back = steps.reshape(2, -1)[::-1].ravel()
    midway = (np.bincount(sources) == 2)[sources]
    # Two steps leave a point that is midway along a line, so each is their sum less the other.
    other = np.bincount(sources, steps).astype(np.intp)[sources] - steps
    before = back[np.where(midway, other, back)]
    # A line starts with a step from a junction or loose end, so those rank first. A loop may have none.
    start, distance = _least_behind(steps + midway * len(steps), before)

    # Every line has been found in both directions.
    forward = np.flatnonzero(start < start[back])
    start = start[forward]
    counts = np.bincount(start)
    starts = np.flatnonzero(counts > 0)
    bounds = np.concatenate([[0], np.cumsum(counts[starts] + 1)])
    offsets = np.empty_like(counts)
    offsets[starts] = bounds[:-1]
    places = offsets[start] + distance[forward]
    order = np.empty(bounds[-1], np.intp)
    order[places] = sources[forward]
    order[places + 1] = targets[forward]
    return order, bounds


def _least_behind(ranks: np.ndarray, before: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each step, the least rank that is met on going back along its line, and how many steps back that is.

    `before` is the step that leads to each, or itself if none does. Each round looks twice as far as the last (pointer
    jumping), so a line of a thousand points takes ten.
    """
    # With the rank above the distance in one number, one minimum finds both.
    least = ranks.astype(np.int64) << 32
    reach = 1
    while ((further := least.take(before) + reach) < least).any():
        least = np.minimum(least, further)
        before = before.take(before)
        reach *= 2
    return least >> 32, least & 0xFFFFFFFF
