"""The reference for yuv.cuh, and the CPU's own conversions between RGB and 8-bit YUV."""

import functools
from collections.abc import Sequence
from typing import Literal, NamedTuple

import cv2
import numpy as np

from .resize import Region, Size, shrink

Matrix = Literal["bt601", "bt709"]
LUMA_SHARES = {"bt601": (0.299, 0.587, 0.114), "bt709": (0.2126, 0.7152, 0.0722)}


class Colours(NamedTuple):
    """What a picture's Y, U and V mean."""

    matrix: Matrix = "bt709"
    full_range: bool = False


@functools.cache
def from_rgb(colours: Colours) -> np.ndarray:
    """float32 (3, 4): times (R, G, B, 1), it gives Y, U and V."""
    luma = np.array(LUMA_SHARES[colours.matrix])
    blue = (np.array([0, 0, 1]) - luma) / (2 - 2 * luma[2])
    red = (np.array([1, 0, 0]) - luma) / (2 - 2 * luma[0])
    black, luma_span, chroma_span = (0, 255, 255) if colours.full_range else (16, 219, 224)
    rows = np.array([luma * luma_span, blue * chroma_span, red * chroma_span]) / 255
    return np.column_stack([rows, [black, 128, 128]]).astype(np.float32)


@functools.cache
def to_rgb(colours: Colours) -> np.ndarray:
    """The inverse of `from_rgb`."""
    return np.linalg.inv(np.vstack([from_rgb(colours), [0, 0, 0, 1]]))[:3].astype(np.float32)


def convert(rgb: Sequence[float], colours: Colours) -> np.ndarray:
    """One colour's Y, U and V, not rounded."""
    return from_rgb(colours) @ np.array([*rgb, 1], np.float32)


def planes_to_rgb(planes: Sequence[np.ndarray], size: Size, colours: Colours) -> np.ndarray:
    """uint8 (H, W, 3) from Y, U and V of any sizes. Each is scaled first, so only the result's pixels are converted."""
    return cv2.transform(cv2.merge([shrink(plane, size) for plane in planes]), to_rgb(colours))


def crop_chroma(plane: np.ndarray, region: Region) -> np.ndarray:
    """The part of a half-size plane under a region. Where that cuts samples in two, the part is given at full size."""
    left, top = region.x // 2, region.y // 2
    part = plane[top : (region.y + region.height + 1) // 2, left : (region.x + region.width + 1) // 2]
    if not any(value % 2 for value in region):
        return part
    doubled = cv2.resize(part, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    return doubled[Region(region.x % 2, region.y % 2, *region.size).slices]


def rgb_to_nv12(picture: np.ndarray, y: np.ndarray, uv: np.ndarray, colours: Colours) -> None:
    """Fill contiguous planes from uint8 grey or RGB with even sides."""
    matrix = from_rgb(colours)
    if picture.ndim == 2:
        cv2.convertScaleAbs(picture, y, float(matrix[0, :3].sum()), float(matrix[0, 3]))
        uv[:] = 128
        return
    cv2.extractChannel(cv2.transform(picture, matrix), 0, y)
    cv2.mixChannels([cv2.transform(shrink(picture, (uv.shape[1], uv.shape[0])), matrix)], [uv], [1, 0, 2, 1])
