"""The reference for thin.cu, and the CPU's own thinning: from a probability map to lines that hold still."""

import numpy as np

SLOWEST = 0.06
"""The share of a very small change that the held map takes in each frame."""
MOTION = 0.2
"""A change of this size is motion, and is taken whole. So the held map is never over 0.36 * MOTION from the frame's."""
LOYALTY = 0.03
"""Added to last frame's lines, so that they neither hop between two equal pixels nor blink at the threshold."""


def blur(probability: np.ndarray) -> np.ndarray:
    """A triangle filter of radius 1, which leaves one peak on a flat-topped ridge."""
    padded = np.pad(probability, 1, mode="edge")
    pairs = padded[:-1] + padded[1:]
    columns = pairs[:-1] + pairs[1:]
    pairs = columns[:, :-1] + columns[:, 1:]
    return (pairs[:, :-1] + pairs[:, 1:]) * np.float32(0.0625)


def find_ridges(smooth: np.ndarray, threshold: float) -> np.ndarray:
    """Pixels at or above the threshold that peak along a row or column, and along one more of the four directions.

    The second direction rules out pixels on a ridge's flank, which peak only along the ridge.
    """
    inner = np.zeros(smooth.shape, bool)
    inner[1:-1, 1:-1] = smooth[1:-1, 1:-1] >= np.float32(threshold)
    at, values, width = np.flatnonzero(inner), smooth.ravel(), smooth.shape[1]
    here = values.take(at)
    row, column, falling, rising = (
        (here > values.take(at - step)) & (here >= values.take(at + step)) for step in (1, width, width + 1, width - 1)
    )
    inner.ravel()[at] = (row & column) | ((row | column) & (falling | rising))
    return inner


class SteadyLines:
    """Thins the frames of one video in order. Each frame depends on those before it."""

    def __init__(self) -> None:
        self._held = np.zeros((0, 0), np.float32)
        self._lines = np.zeros((0, 0), bool)

    def __call__(self, probability: np.ndarray, threshold: float) -> np.ndarray:
        smooth = blur(probability)
        if smooth.shape == self._held.shape:
            change = smooth - self._held
            share = np.square(change * np.float32(1 / MOTION))
            share += np.float32(SLOWEST)
            change *= share.clip(0, 1, out=share)
            self._held += change
            np.copyto(smooth, self._held)
            smooth.ravel()[np.flatnonzero(self._lines)] += np.float32(LOYALTY)
        else:
            self._held = smooth
        self._lines = find_ridges(smooth, threshold)
        return self._lines.copy()
