"""Telling near-duplicate frames by their thumbnails."""

import cv2
import numpy as np

SIDE = 32
CHANGE_LEVELS = 10
"""Two frames differ once any cell of their thumbnails does by this much. A cell averages sensor noise away."""


def _small(rgb: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(rgb, (side, side), interpolation=cv2.INTER_AREA)


def thumbnail(rgb: np.ndarray) -> np.ndarray:
    return _small(rgb, SIDE)


class Seen:
    """The thumbnails of the frames in use, by their number."""

    def __init__(self) -> None:
        self._thumbnails: dict[int, np.ndarray] = {}
        self._coarse = np.zeros((0, 48), np.int16)
        self._numbers = np.zeros(0, int)

    def has(self, small: np.ndarray) -> bool:
        # Frames that differ on a coarser grid differ on the fine one, which leaves few to compare in full.
        near = np.abs(self._coarse - _small(small, 4).ravel()).max(axis=1) <= CHANGE_LEVELS
        others = (self._thumbnails[number] for number in self._numbers[near][::-1].tolist())
        return any(cv2.norm(small, other, cv2.NORM_INF) < CHANGE_LEVELS for other in others)

    def add(self, number: int, small: np.ndarray) -> None:
        self._thumbnails[number] = small
        self._coarse = np.vstack([self._coarse, _small(small, 4).ravel()])
        self._numbers = np.append(self._numbers, number)

    def remove(self, number: int) -> None:
        del self._thumbnails[number]
        kept = self._numbers != number
        self._coarse, self._numbers = self._coarse[kept], self._numbers[kept]
