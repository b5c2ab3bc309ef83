"""How a source is asked to capture."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Literal, get_args

import cv2
import numpy as np

from drypoint_kernels.ops.resize import Size

from ..errors import DrypointError, SettingError
from ..support.sizes import MAX_SIDE
from .yuv import Picture, Yuv, arrays_of, as_array, is_on_device, size_of

Flip = Literal[
    "none",
    "counterclockwise",
    "rotate-180",
    "clockwise",
    "horizontal",
    "upper-right-diagonal",
    "vertical",
    "upper-left-diagonal",
]
_FLIPS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "counterclockwise": lambda array: cv2.rotate(array, cv2.ROTATE_90_COUNTERCLOCKWISE),
    "rotate-180": lambda array: cv2.flip(array, -1),
    "clockwise": lambda array: cv2.rotate(array, cv2.ROTATE_90_CLOCKWISE),
    "horizontal": lambda array: cv2.flip(array, 1),
    "vertical": lambda array: cv2.flip(array, 0),
    "upper-left-diagonal": cv2.transpose,
    "upper-right-diagonal": lambda array: cv2.transpose(cv2.flip(array, -1)),
}
DEFAULT_RATE = Fraction(30)


@dataclass(frozen=True)
class Capture:
    """How to read a source."""

    width: int | None = None
    """Capture at this width, or scale to it. Given alone, the height follows in proportion."""
    height: int | None = None
    """Capture at this height, or scale to it."""
    rate: float | None = None
    """Frames a second, for a camera, pictures or video with no timing. A video file is read no faster."""
    flip: Flip = "none"
    """Turn or mirror each frame."""
    loop: int = 1
    """How many times to play a file, a folder or the demo; -1 is for ever."""
    certificate: str | Path | None = None
    """A PEM file to trust for https:// and rtsps://: the camera's own certificate, or its authority's."""

    def __post_init__(self) -> None:
        for name, side in (("width", self.width), ("height", self.height)):
            if side is not None and not 1 <= side <= MAX_SIDE:
                raise SettingError(f"The input width and height are from 1 to {MAX_SIDE}.", f"input_{name}")
        if self.rate is not None and not 0.01 <= self.rate <= 1000:
            raise SettingError(f"The input rate is from 0.01 to 1000 frames a second, not {self.rate}.", "input_rate")
        if self.flip not in get_args(Flip):
            raise SettingError(
                f"There is no flip '{self.flip}'. Use one of: {', '.join(get_args(Flip))}.", "input_flip"
            )
        if self.loop < -1:
            raise SettingError(f"The input loop is a number of plays, or -1 for ever; not {self.loop}.", "input_loop")
        if self.certificate is not None and not Path(self.certificate).is_file():
            raise SettingError(f"There is no certificate file at {self.certificate}.", "input_certificate")

    @property
    def frame_rate(self) -> Fraction:
        return Fraction(self.rate).limit_denominator(1001) if self.rate else DEFAULT_RATE

    @property
    def changes_pictures(self) -> bool:
        return bool(self.width or self.height) or self.flip != "none"

    def apply(self, picture: Picture) -> Picture:
        """The picture scaled and flipped. YUV stays YUV, unless it is scaled to an odd side."""
        if not self.changes_pictures:
            return picture
        if is_on_device(picture):
            raise DrypointError("CUDA arrays are not scaled or flipped. Leave width, height and flip unset.")
        width, height = size_of(picture)
        scale = self.width / width if self.width else self.height / height if self.height else 1
        width = self.width or max(1, round(width * scale))
        height = self.height or max(1, round(height * scale))
        if not isinstance(picture, Yuv) or width % 2 or height % 2:
            return self._change(as_array(picture), (width, height))
        y, *chroma = arrays_of(picture)
        halves = tuple(self._change(plane, (width // 2, height // 2)) for plane in chroma)
        return Yuv(self._change(y, (width, height)), halves, picture.colours)

    def _change(self, array: np.ndarray, size: Size) -> np.ndarray:
        if size != size_of(array):
            array = cv2.resize(array, size, interpolation=cv2.INTER_AREA if size < size_of(array) else cv2.INTER_LINEAR)
        return array if self.flip == "none" else _FLIPS[self.flip](array)
