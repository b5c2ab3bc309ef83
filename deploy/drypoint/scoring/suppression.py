"""The non-maximum suppression that published scores use (Dollar and Zitnick's)."""

import cv2
import numpy as np

BORDER = 5


def _triangle_blur(values: np.ndarray, radius: int) -> np.ndarray:
    taps = (radius + 1 - np.abs(np.arange(-radius, radius + 1))).astype(np.float32) / (radius + 1) ** 2
    return cv2.sepFilter2D(values, -1, taps, taps, borderType=cv2.BORDER_REFLECT)


def _slope(values: np.ndarray, axis: int) -> np.ndarray:
    return np.gradient(values, axis=axis) if values.shape[axis] > 1 else np.zeros_like(values)


def suppress(probability: np.ndarray) -> np.ndarray:
    """Zero all but the ridges of a float32 (H, W) map."""
    edges = _triangle_blur(probability, 1)
    wide = _triangle_blur(edges, 4)
    dy = _slope(wide, 0)
    dxx, dxy, dyy = _slope(_slope(wide, 1), 1), _slope(dy, 1), _slope(dy, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        normal = np.nan_to_num(np.arctan(dyy * np.sign(-dxy) / (dxx + np.float32(1e-5))))
    height, width = edges.shape
    y, x = np.indices(edges.shape, dtype=np.float32)
    padded = np.pad(edges, ((0, 1), (0, 1)), mode="edge").ravel()
    keep = np.ones(edges.shape, bool)
    step_x, step_y = np.cos(normal), np.sin(normal)
    for side in (-1, 1):
        # Bilinear by hand: OpenCV's remap rounds positions to 1/32 px.
        right, left = np.modf((x + side * step_x).clip(0, width - 1))
        down, top = np.modf((y + side * step_y).clip(0, height - 1))
        at = top.astype(np.intp) * (width + 1) + left.astype(np.intp)
        upper = padded[at] * (1 - right) + padded[at + 1] * right
        lower = padded[at + width + 1] * (1 - right) + padded[at + width + 2] * right
        keep &= edges * np.float32(1.01) >= upper * (1 - down) + lower * down
    border = max(1, min(BORDER, height // 2, width // 2))
    fade_x, fade_y = (np.minimum(np.minimum(at, size - 1 - at) / border, 1) for at, size in ((x, width), (y, height)))
    return np.asarray(edges * keep * fade_x * fade_y, np.float32)
