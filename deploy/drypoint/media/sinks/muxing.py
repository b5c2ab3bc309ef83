"""Packets into one open file or connection."""

from fractions import Fraction
from typing import Any

import av

from ...errors import DrypointError
from ..packets import Packet
from .base import Parcel

TS_CODECS = {"h264", "hevc", "mpeg1video", "mpeg2video", "mpeg4", "aac"}
"""FFmpeg stores any other in MPEG-TS too, as data that nothing plays."""


class Muxer:
    """The first parcel sets the tracks, and `origin_s` on the stream's clock becomes zero."""

    def __init__(self, container: Any, first: Parcel, origin_s: Fraction) -> None:
        assert first.packet
        self._container = container
        self._origin_s = origin_s
        self._tracks = first.packet.track, first.sound_track
        self._streams = {}
        for track in filter(None, self._tracks):
            try:
                if container.format.name == "mpegts" and track.codec not in TS_CODECS:
                    raise ValueError
                self._streams[track.is_video] = track.add_to(container)
            except ValueError:
                raise DrypointError(f"this kind of file cannot hold {track.codec}. Use .mkv") from None
        self._last_dts = {True: -(2**62), False: -1}

    def suits(self, parcel: Parcel) -> bool:
        return parcel.packet is not None and self._tracks == (parcel.packet.track, parcel.sound_track)

    def write(self, packet: Packet) -> None:
        is_video, time_base = packet.track.is_video, packet.track.time_base
        time_s = packet.time_s - self._origin_s
        dts = round((time_s - packet.lead_s) / time_base)
        if not is_video and (dts <= self._last_dts[is_video] or packet.track != self._tracks[1]):
            return
        muxed = av.Packet(packet.data)
        muxed.stream = self._streams[is_video]
        muxed.time_base = time_base
        muxed.dts = self._last_dts[is_video] = max(dts, self._last_dts[is_video] + 1)
        muxed.pts = max(round(time_s / time_base), self._last_dts[is_video])
        muxed.duration = max(1, round(packet.duration_s / time_base))
        muxed.is_keyframe = packet.key
        self._container.mux(muxed)
