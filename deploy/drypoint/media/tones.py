"""One rule from samples of any depth, range and transparency to the 8-bit RGB that a viewer would show."""

from typing import NamedTuple

import cv2
import numpy as np

from .picture_files import Stored

TRIMMED_SHARE = 1e-4
LEAST_FILL = 0.25
"""Values that span less of their usual range than this are stretched."""
NEIGHBOURS = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)


class Span(NamedTuple):
    low: float
    high: float


def span_of(samples: np.ndarray) -> Span:
    """The least and greatest values, leaving out lone pixels, a ten-thousandth at each end, NaN and infinity."""
    planes = samples.reshape(*samples.shape[:2], -1)
    exact = np.result_type(samples.dtype, np.float32)
    for share in (TRIMMED_SHARE, 0):  # A small object on a flat ground is all in the trimmed part.
        low = -_highest(-planes.min(axis=2).astype(exact), share)
        high = _highest(planes.max(axis=2).astype(exact), share)
        if low < high:
            return Span(low, high)
    return Span(high, high)


def _highest(plane: np.ndarray, trimmed_share: float) -> float:
    plane[~np.isfinite(plane)] = -np.inf
    np.minimum(plane, cv2.dilate(plane, NEIGHBOURS, borderType=cv2.BORDER_REFLECT_101), out=plane)
    values = plane[np.isfinite(plane)]
    if not values.size:
        return 0.0
    rank = len(values) - 1 - int(trimmed_share * len(values))
    values.partition(rank)
    return float(values[rank])


def shown_span(span: Span, dtype: np.dtype) -> Span:
    """The values that become black and white: the least usual range that holds the span, if that fills enough of it."""
    # Sensors store 10, 12 or 14 bits in 16, and filters overshoot a float's range a little.
    usual, slack = ((1, 255), 0.05) if dtype.kind == "f" else ((255, 1023, 4095, 16383, 65535), 0.0)
    for full in usual:
        if -slack * full <= span.low and span.high <= (1 + slack) * full:
            flat = span.low == span.high
            return Span(0, full) if flat or span.high - span.low >= LEAST_FILL * full else span
    return span


class Exposure:
    """The scale of a video's deep samples. It widens at once and narrows slowly, so that the picture does not pulse."""

    NARROWING = 0.02

    def __init__(self) -> None:
        self._span: Span | None = None

    def follow(self, samples: np.ndarray) -> Span:
        """The next frame's black and white."""
        span = span_of(samples)
        if span.low < span.high:  # A blank frame, as from a closed shutter, says nothing of the scene.
            low, high = self._span or span
            self._span = Span(
                min(span.low, low + self.NARROWING * (span.low - low)),
                max(span.high, high + self.NARROWING * (span.high - high)),
            )
        return shown_span(self._span or span, samples.dtype)


def to_8_bit(samples: np.ndarray, shown: Span | None = None) -> np.ndarray:
    if samples.dtype == np.uint8:
        return samples
    low, high = shown or shown_span(span_of(samples), samples.dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        levels = samples.astype(np.result_type(samples.dtype, np.float32), order="C")
        levels -= low
        levels *= 255 / (high - low or 1)
    wild = ~((levels > -128) & (levels < 384))
    levels[np.isnan(levels)] = 0
    result = np.rint(levels.clip(0, 255, out=levels), out=levels).astype(np.uint8)
    if wild.any():
        # A hot, dead or missing pixel takes its neighbours' value, or it would be outlined.
        lone = wild & (cv2.dilate(wild.view(np.uint8), NEIGHBOURS) == 0)
        result[lone] = cv2.medianBlur(result, 3)[lone]
    return result


def render(stored: Stored, shown: Span | None = None) -> np.ndarray:
    """Contiguous uint8 (H, W, 3)."""
    picture = np.ascontiguousarray(to_8_bit(stored.samples, shown))
    rgb = cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB) if picture.ndim == 2 else picture
    return rgb if stored.alpha is None else _flatten(rgb, stored.alpha)


def _flatten(rgb: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Lay artwork on white, black or grey, whichever its rim stands out from most."""
    opacity = np.nan_to_num(alpha.astype(np.float32), copy=False).clip(0)
    opacity /= opacity.max() or 1
    solid = (opacity >= 0.5).view(np.uint8)
    rim = rgb[solid > cv2.erode(solid, NEIGHBOURS)].mean(axis=1)
    ground = max((255, 0, 128), key=lambda level: np.percentile(np.abs(rim - level), 5)) if rim.size else 255
    return cv2.blendLinear(rgb, np.full_like(rgb, ground), opacity, 1 - opacity)
