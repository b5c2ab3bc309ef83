"""Frames, and the sources that give them."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ..support.workers import PATIENCE_S, Status
from .capture import DEFAULT_RATE
from .codecs.choice import Choice
from .packets import Packet, Track
from .yuv import Picture, as_array


class Sound(NamedTuple):
    time_s: Fraction
    samples: Any
    """An av.AudioFrame."""
    packet: bytes = b""
    """What they were decoded from, where that is kept."""


@dataclass
class Frame:
    picture: Picture
    """RGB or YUV, on the host or the GPU."""
    time_s: Fraction
    """Its place on the source's own clock, from the start of the stream."""
    duration_s: Fraction
    sounds: list[Sound] = field(default_factory=list)
    """The audio that arrived with it."""
    arrived: float = field(default_factory=time.perf_counter)
    name: str = ""
    """The file's name, for a picture."""
    convert: Callable[[], Picture] | None = None
    """A live source may give this in place of `picture`. It is called only for the frames that are not dropped."""
    packets: list[Packet] | None = None
    """The source's own video packets whose times have become known, if it has any and they are wanted."""

    @cached_property
    def rgb(self) -> Any:
        """uint8 (H, W, 3), made when first read; or the CUDA array that a program gave."""
        return as_array(self.picture)

    def shift(self, seconds: Fraction) -> "Frame":
        self.time_s += seconds
        self.sounds = [sound._replace(time_s=sound.time_s + seconds) for sound in self.sounds]
        if self.packets:
            self.packets = [packet.shifted(seconds) for packet in self.packets]
        return self


def now_s() -> Fraction:
    """The time of a frame that has none but its arrival."""
    return Fraction(time.monotonic_ns() // 1000, 10**6)


class Wants(NamedTuple):
    """What a source's taker has a use for."""

    sound: bool = False
    packets: bool = False
    on_device: bool = False
    """Pictures that were decoded on the GPU may stay there."""


class Source(ABC):
    """`connect` settles the attributes down to `files`."""

    name: str
    """Safe to show: it holds no secret."""
    rate = DEFAULT_RATE
    live = False
    continuous = True
    """Whether one frame follows from the last, as separate pictures do not."""
    audio: tuple[int, str] | None = None
    """The sample rate and channel layout."""
    own_sound: Track | None = None
    """The track of the packets that its sounds carry, if they do."""
    files: tuple[Path, ...] = ()

    wants = Wants()
    decoder: Choice | None = None
    in_step = False
    """Whether frames must be taken on the caller's thread, each one finished before the next is asked for."""
    throttled = False
    """Whether `Capture.rate` limits how fast it is read, as for a video file."""
    once = False
    """Whether it cannot be read again after its end, as standard input cannot."""
    patience_s = PATIENCE_S
    """How long closing waits for its reader."""
    last_arrival: float | None = None
    """When the newest frame arrived, by time.perf_counter."""
    dropped = 0

    @cached_property
    def status(self) -> Status:
        return Status()

    def connect(self) -> None:  # noqa: B027
        """Open the file, device or connection, unless it is open. This blocks."""

    @abstractmethod
    def frames(self, stop: threading.Event) -> Iterator[Frame]:
        """Play once from the start, or until the connection ends."""

    def close(self) -> None:  # noqa: B027
        """Release what `connect` opened and `frames` has not taken over."""
