"""What every output is given, and what it offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from ...support.files import free_bytes
from ...support.workers import Retry
from ..frames import Frame
from ..packets import Packet, Track
from ..yuv import Picture, Yuv, as_array

MIN_FREE_BYTES = 256 * 1024


@dataclass
class Shot:
    """One finished frame."""

    frame: Frame
    index: int
    picture: Picture = None
    """The drawn view, if anything is drawn: NV12, or uint8 grey, RGB or RGBA."""
    make_row: Callable[[], bytes] = bytes

    @cached_property
    def row(self) -> bytes:
        """Its lines as JSON, made by the first output that reads them."""
        return self.make_row()

    @cached_property
    def array(self) -> np.ndarray:
        """The view, with NV12 as RGB."""
        return as_array(self.picture)

    @property
    def opaque(self) -> np.ndarray:
        """The array, with any transparency shown as mid-grey, on which dark and light lines can both be seen."""
        if isinstance(self.picture, Yuv) or self.picture.shape[2:] != (4,):
            return self.array
        opacity = self.picture[..., 3] * np.float32(1 / 255)
        rgb = cv2.cvtColor(self.picture, cv2.COLOR_RGBA2RGB)
        return cv2.blendLinear(rgb, np.full_like(rgb, 128), opacity, 1 - opacity)


@dataclass(frozen=True)
class Parcel:
    """One frame as the outputs get it. One with no frame marks a pause or the end, and brings the last sound."""

    shot: Shot | None = None
    packet: Packet | None = None
    """The frame's video."""
    sounds: list[Packet] = field(default_factory=list)
    """Those from before the frame, which belong in the same file as the frame before."""
    sound_track: Track | None = None
    segment: int = 0
    """The number of the segment that the frame is in."""
    when: datetime = datetime.min
    """When it came, for the name of a file that starts with it."""

    @property
    def is_frame(self) -> bool:
        return self.shot is not None or self.packet is not None

    @property
    def timing(self) -> Packet | Frame:
        """What has its frame's `time_s` and `duration_s`."""
        if self.packet:
            return self.packet
        assert self.shot
        return self.shot.frame

    @property
    def is_key(self) -> bool:
        """Whether an output can start with it."""
        return self.packet is None or self.packet.key


class Sink(ABC):
    """Nothing is written or sent before the first frame. One thread writes; any may read the attributes."""

    name: str
    """Safe to show."""
    folder: Path | None = None
    """Where it takes disk space. This need not exist yet."""
    written = 0
    missed = 0
    """Frames that it was given and left out."""
    is_working = True
    """Whether a write that has just returned shows that it works. A video's first frames only reach a buffer."""
    finished = False
    """Whether its reader has gone for good."""
    retry: Retry | None = None
    """How to go on after its last failure. Without one, that ends the camera."""

    @abstractmethod
    def write(self, parcel: Parcel) -> None:
        """After a DrypointError it can be written to again."""

    def has_room(self) -> bool:
        """Whether it is worth trying again after a failure."""
        return self.folder is None or free_bytes(self.folder) >= MIN_FREE_BYTES

    def close(self) -> None:  # noqa: B027
        """Finish what is open."""
