"""A video's sound, decoded no sooner than its pictures need it."""

import contextlib
import os
import struct
import tempfile
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from typing import IO, Any

import av

from ..frames import Sound
from ..packets import exact
from .clock import SETTLE_S, Clock

IN_MEMORY = 500
_HEADER = struct.Struct("<?qI")
"""A waiting packet on disk: whether it has a stamp, the stamp, and its length."""


class Soundtrack:
    """A decoder gives up a picture only when it has seen the next few, which in a slide show are minutes of sound away.

    So packets wait here undecoded: the first in memory, and the rest in a temporary file.
    """

    def __init__(self, stream: Any, clock: Clock, keeps_packets: bool = False) -> None:
        self.stream = stream
        self._clock = clock
        self._keeps_packets = keeps_packets
        self._time_base = exact(stream.time_base) if stream is not None else Fraction(0)
        self._packets: deque[Any] = deque()
        self._file: IO[bytes] | None = None
        self._read_at = 0
        self.has_begun = False
        """Whether any of it has been decoded."""

    def add(self, packet: Any) -> None:
        if not packet.size:
            return
        if self._file is None and len(self._packets) < IN_MEMORY:
            self._packets.append(packet)
            return
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        self._file.seek(0, os.SEEK_END)
        self._file.write(_HEADER.pack(packet.pts is not None, packet.pts or 0, packet.size) + bytes(packet))

    def until(self, stamp_s: Fraction | None) -> Iterator[Sound]:
        """The sound that has arrived, up to a little past a picture's stamp. None is all of it."""
        clock = self._clock
        while self._packets or self._refill():
            pts = self._packets[0].pts
            ahead = stamp_s is not None and pts is not None and clock.is_ahead(pts * self._time_base, stamp_s)
            if ahead and clock.sound_end_s > clock.time_s + SETTLE_S:
                break
            self._decode(self._packets.popleft())
            yield from clock.sounds()
        yield from clock.sounds()

    def rest(self) -> Iterator[Sound]:
        yield from self.until(None)
        if self.stream is not None:
            self._decode(None)
        yield from self._clock.sounds(last=True)

    def _decode(self, packet: Any) -> None:
        self.has_begun = True
        # A damaged piece of sound leaves a silence.
        with contextlib.suppress(av.FFmpegError):
            data = bytes(packet) if self._keeps_packets and packet is not None else b""
            for samples in self.stream.codec_context.decode(packet):
                self._clock.hear(None if samples.pts is None else samples.pts * self._time_base, samples, data)
                data = b""

    def _refill(self) -> bool:
        if self._file is None:
            return False
        self._file.seek(self._read_at)
        while len(self._packets) < IN_MEMORY and (header := self._file.read(_HEADER.size)):
            stamped, pts, size = _HEADER.unpack(header)
            packet = av.Packet(size)
            packet.update(self._file.read(size))
            packet.pts, packet.time_base = pts if stamped else None, self._time_base
            self._packets.append(packet)
        self._read_at = self._file.tell()
        if not self._packets:
            self.close()
        return bool(self._packets)

    def close(self) -> None:
        """Forget the sound that waits."""
        self._packets.clear()
        if self._file:
            self._file.close()
        self._file, self._read_at = None, 0
