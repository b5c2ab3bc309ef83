"""A camera's newest frame as a file for a browser."""

import threading
from collections.abc import Hashable

import cv2

from ..media.sinks.base import Shot

JPEG_QUALITY = 88


def encode(shot: Shot, suffix: str, raw: bool, width: int | None = None) -> bytes:
    """The drawn picture or the raw one, scaled down to `width` if it is wider."""
    picture = shot.frame.rgb if raw else shot.array
    if suffix == ".jpg" and not raw:
        picture = shot.opaque
    if width and width < picture.shape[1]:
        height = max(1, round(picture.shape[0] * width / picture.shape[1]))
        picture = cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)
    if picture.ndim == 3:
        picture = cv2.cvtColor(picture, cv2.COLOR_RGBA2BGRA if picture.shape[2] == 4 else cv2.COLOR_RGB2BGR)
    settings = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY] if suffix == ".jpg" else []
    return cv2.imencode(suffix, picture, settings)[1].tobytes()


class Previews:
    """One camera's JPEGs. Each is encoded once for all the viewers who want it."""

    MAX_KEPT = 8

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: dict[Hashable, bytes] = {}

    def jpeg(self, shot: Shot, viewing: Hashable, raw: bool, width: int | None) -> bytes:
        """`viewing` tells apart the drawings of one frame."""
        key = shot.index, viewing, raw, width
        with self._lock:
            if key not in self._kept:
                self._kept[key] = encode(shot, ".jpg", raw, width)
                if len(self._kept) > self.MAX_KEPT:
                    del self._kept[next(iter(self._kept))]
            return self._kept[key]
