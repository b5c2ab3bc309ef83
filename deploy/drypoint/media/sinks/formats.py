"""One file of a recording: a video, or lines as JSON Lines."""

import contextlib
from abc import ABC, abstractmethod
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO

import av

from ..packets import Packet
from .base import Parcel
from .muxing import Muxer

# Half-second fragments, each on disk as soon as it is whole, so that the file plays after a kill. A clean end turns
# the MP4 into an ordinary one, except in a pipe, which cannot be rewound.
_FRAGMENTED = {"movflags": "hybrid_fragmented+delay_moov+default_base_moof", "frag_duration": "500000"}
# An ordinary MP4's index grows in memory with every frame, so one that may never end stays in fragments too.
_UNINDEXED = {"movflags": "delay_moov+default_base_moof+skip_trailer"}
CONTAINERS = {
    ".mp4": ("mp4", _FRAGMENTED),
    ".mov": ("mov", _FRAGMENTED),
    ".mkv": ("matroska", {"cluster_time_limit": "500"}),
    ".ts": ("mpegts", {}),
}


class Writer(ABC):
    """Its methods raise OSError or FFmpegError. It does not close the file that it is given."""

    lag = 0
    """When the file grows, this many of the frames written so far are not yet in it."""

    @abstractmethod
    def write(self, parcel: Parcel) -> None:
        """Its frame."""

    def write_sounds(self, sounds: list[Packet]) -> None:  # noqa: B027
        pass

    def suits(self, parcel: Parcel) -> bool:
        """Whether its frame can go in this file."""
        return True

    def finish(self) -> None:  # noqa: B027
        """Complete the file."""

    def abandon(self) -> None:  # noqa: B027
        """Let go of the file after a failure."""


class VideoWriter(Writer):
    lag = 1

    def __init__(self, path: Path, pipe: BinaryIO | None, origin_s: Fraction, is_endless: bool = False) -> None:
        """It writes to `pipe` if there is one. `origin_s` is the time on the stream's clock that becomes zero."""
        kind, options = CONTAINERS[path.suffix.lower()]
        options = options | {"flush_packets": "1", "max_interleave_delta": "500000"}
        if (pipe or is_endless) and "movflags" in options:
            options |= _UNINDEXED
        target = f"pipe:{pipe.fileno()}" if pipe else f"file:{path}"
        self._container: Any = av.open(target, "w", kind, container_options=options)
        self._container.metadata["comment"] = f"time_s={float(origin_s):.6f}"
        self._origin_s = origin_s
        self._muxer: Muxer | None = None

    def write(self, parcel: Parcel) -> None:
        assert parcel.packet
        self._muxer = self._muxer or Muxer(self._container, parcel, self._origin_s)
        self._muxer.write(parcel.packet)

    def write_sounds(self, sounds: list[Packet]) -> None:
        assert self._muxer
        for sound in sounds:
            self._muxer.write(sound)

    def suits(self, parcel: Parcel) -> bool:
        return self._muxer is None or self._muxer.suits(parcel)

    def finish(self) -> None:
        self._container.close()

    def abandon(self) -> None:
        with contextlib.suppress(av.FFmpegError, OSError):
            self._container.close()


class LinesWriter(Writer):
    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def write(self, parcel: Parcel) -> None:
        assert parcel.shot
        self._file.write(parcel.shot.row + b"\n")
        self._file.flush()
