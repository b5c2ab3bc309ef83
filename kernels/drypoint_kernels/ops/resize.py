"""The reference for resize.cu, and the CPU's own scaling: from the picture's size to the network's, and back."""

from typing import NamedTuple

import cv2
import numpy as np

Size = tuple[int, int]
"""Width, then height."""


class Region(NamedTuple):
    """A rectangle of pixels."""

    x: int
    y: int
    width: int
    height: int

    @property
    def size(self) -> Size:
        return self.width, self.height

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)


def size_of(picture: np.ndarray) -> Size:
    return picture.shape[1], picture.shape[0]


def fit(picture: Size, limit: Size | None) -> Size:
    """The picture's size, scaled down in proportion until it is within the limit. It is never enlarged."""
    scale = min(1.0, limit[0] / picture[0], limit[1] / picture[1]) if limit else 1.0
    return max(1, round(picture[0] * scale)), max(1, round(picture[1] * scale))


def shrink(picture: np.ndarray, size: Size) -> np.ndarray:
    """A contiguous uint8 picture or plane of this size, averaged by area."""
    if size_of(picture) == size:
        return np.ascontiguousarray(picture)
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)


def cut(picture: np.ndarray, window: Region) -> np.ndarray:
    """A part of the picture, with a mirror image past its border: repeated pixels would make streaks, and so edges."""
    below, right = (
        max(0, window.y + window.height - picture.shape[0]),
        max(0, window.x + window.width - picture.shape[1]),
    )
    part = picture[window.slices]
    if not below and not right:
        return np.ascontiguousarray(part)
    return cv2.copyMakeBorder(part, 0, below, 0, right, cv2.BORDER_REFLECT_101)


def enlarge(values: np.ndarray, size: Size, top: float = 1.0) -> np.ndarray:
    """A float32 map from 0 to `top`. Bicubic, since a linear interpolant can peak only on a coarse pixel."""
    if size_of(values) == size:
        return values
    large = cv2.resize(values, size, interpolation=cv2.INTER_CUBIC)
    return large.clip(0, top, out=large)
