"""Frames that a program supplies."""

import threading
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from PIL import Image

from ...errors import DrypointError
from ..capture import Capture
from ..frames import Frame, Source
from ..pictures import as_picture, is_video_frame
from ..yuv import Yuv, is_on_device


class Supplied(Source):
    """Read in step, because the program may fill one CUDA buffer again, or tie its camera to one thread."""

    name = "frames"
    in_step = True

    def __init__(self, pictures: Any, capture: Capture) -> None:
        shape = tuple(getattr(pictures, "shape", ()))
        if (
            isinstance(pictures, Image.Image | Yuv)
            or is_video_frame(pictures)
            or len(shape) == 2
            or shape[2:] in {(1,), (3,), (4,)}
        ):
            raise DrypointError("This is one picture, and a stream needs an iterable of them. Put it in a list.")
        if not isinstance(pictures, Iterable):
            raise DrypointError(f"A source is a name or an iterable of frames, not {type(pictures).__name__}.")
        self._pictures, self.rate = pictures, capture.frame_rate

    def frames(self, stop: threading.Event) -> Iterator[Frame]:
        for index, given in enumerate(self._pictures):
            picture = as_picture(given)
            is_shared = isinstance(given, Yuv) or (
                isinstance(given, np.ndarray) and np.may_share_memory(picture, given)
            )
            if is_shared and not is_on_device(picture):
                picture = picture.copy()  # A result keeps its frame, whatever the program writes into its buffer next.
            yield Frame(picture, index / self.rate, 1 / self.rate)
