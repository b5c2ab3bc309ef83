"""A source's own video packets, on the clock of its frames."""

from collections import deque
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from ..packets import Packet, Track, exact

WITH_HEADERS = {"h264", "hevc"}
"""Codecs whose headers may come only with a key frame, long after a camera was opened."""
MAX_REORDER = 16
"""A packet has no picture if this many later ones have had theirs."""


@dataclass
class _Waiting:
    data: bytes
    pts: int
    key: bool
    time_s: Fraction | None = None
    duration_s: Fraction = Fraction(0)


class OwnPackets:
    """Packets come in the order of decoding, and each waits here until its picture has been given a time."""

    def __init__(self, stream: Any) -> None:
        """Make it before anything is decoded."""
        context = stream.codec_context
        self._codec = context.name
        self._headers = context.extradata or b""
        self._time_base = exact(stream.time_base)
        self._settings = {"sample_aspect_ratio": aspect} if (aspect := exact(stream.sample_aspect_ratio)) else {}
        is_known = self._codec not in WITH_HEADERS or (context.width and self._headers)
        self._track = Track(stream, **self._settings) if is_known else None
        self._started = False
        self._waiting: deque[_Waiting] = deque()
        self._depth: int = context.reorder_depth
        self._recent: deque[Fraction] = deque(maxlen=MAX_REORDER)
        """The times of the last pictures whose packets were given out."""

    def add(self, packet: Any) -> None:
        self._started = self._started or packet.is_keyframe
        if self._started:
            self._waiting.append(_Waiting(bytes(packet), packet.pts, packet.is_keyframe))

    def place(self, pts: int | None, time_s: Fraction, duration_s: Fraction) -> list[Packet]:
        """Note a picture's time. Returns the packets that no longer wait for any."""
        placed = next((one for one in self._waiting if one.pts == pts and one.time_s is None), None)
        if placed is None:
            return []
        placed.time_s, placed.duration_s = time_s, duration_s
        later = sum(one.time_s is not None for one in self._waiting)
        ready = []
        while self._waiting and (self._waiting[0].time_s is not None or later > MAX_REORDER):
            ready.append(self._waiting.popleft())
            later -= ready[-1].time_s is not None
        return self._packets(ready, placed)

    def rest(self) -> list[Packet]:
        """At the end. Those after the last picture are left out."""
        while self._waiting and self._waiting[-1].time_s is None:
            self._waiting.pop()
        ready = list(self._waiting)
        self._waiting.clear()
        return self._packets(ready, ready[-1]) if ready else []

    def _packets(self, ready: list[_Waiting], placed: _Waiting) -> list[Packet]:
        if not ready:
            return []
        assert placed.time_s is not None
        if self._track is None:
            self._track = Track.of_key_frame(self._codec, self._headers + ready[0].data, **self._settings)
        # One with no picture, as before the start of a trimmed file, may still be needed to decode the others.
        times = [
            min(placed.time_s + (one.pts - placed.pts) * self._time_base, placed.time_s)
            if one.time_s is None
            else one.time_s
            for one in ready
        ]
        # Decoding runs as many pictures ahead as any packet comes late.
        in_order = sorted(times)
        self._depth = min(
            max(self._depth, *(at - in_order.index(time_s) for at, time_s in enumerate(times))), MAX_REORDER
        )
        if not self._recent:
            self._recent.extend(in_order[0] - count * placed.duration_s for count in range(MAX_REORDER, 0, -1))
        decode_times = [*self._recent, *in_order][MAX_REORDER - self._depth :]
        self._recent.extend(in_order)
        return [
            Packet(self._track, one.data, time_s, one.duration_s or placed.duration_s, one.key, time_s - decode_s)
            for one, time_s, decode_s in zip(ready, times, decode_times, strict=False)
        ]
