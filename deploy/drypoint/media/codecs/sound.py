"""A camera's one AAC encoder."""

import io
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import av
import numpy as np

from ..frames import Sound
from ..packets import Packet, Track

SLACK_S, MAX_SILENCE_S = 0.015, 2
AAC_RATES = (8000, 16000, 22050, 24000, 32000, 44100, 48000)
LAYOUTS = {1: "mono", 3: "3.0", 4: "4.0", 5: "5.0", 6: "5.1", 8: "7.1"}


class SoundEncoder:
    def __init__(self, rate: int, layout: str) -> None:
        self._rate = rate if rate in AAC_RATES else 48000
        self._layout = av.AudioLayout(LAYOUTS.get(av.AudioLayout(layout).nb_channels, "stereo"))
        holder: Any = av.open(io.BytesIO(), "w", "null")
        stream = holder.add_stream("aac", rate=self._rate, layout=self._layout, options={"aac_coder": "fast"})
        self._context = stream.codec_context
        self._context.bit_rate = min(80_000, 4 * self._rate) * self._layout.nb_channels
        self._context.time_base = Fraction(1, self._rate)
        holder.start_encoding()
        self.track = Track(stream)
        self._resampler: Any = None
        self._format: object = None
        self._next_sample = 0

    def encode(self, sounds: Iterable[Sound]) -> list[Packet]:
        return [packet for sound in sounds for piece in self._pieces(sound) for packet in self._encode(piece)]

    def flush(self) -> list[Packet]:
        return self._encode(None)

    def _pieces(self, sound: Sound) -> list[np.ndarray]:
        """Samples follow one another exactly, unless the source's clock shows a real gap or overlap."""
        samples = sound.samples
        if self._format != (found := (samples.format.name, samples.layout.name, samples.sample_rate)):
            self._format = found
            self._resampler = av.AudioResampler("fltp", self._layout, self._rate)
        lag = round(sound.time_s * self._rate) - self._next_sample
        # As arrays, since another encoder may be given the same frame.
        pieces = [piece.to_ndarray() for piece in self._resampler.resample(samples)]
        if lag < -SLACK_S * self._rate:
            return []
        if lag > MAX_SILENCE_S * self._rate:
            self._next_sample += lag
        elif lag > SLACK_S * self._rate:
            pieces.insert(0, np.zeros((self._layout.nb_channels, lag), np.float32))
        return pieces

    def _encode(self, piece: np.ndarray | None) -> list[Packet]:
        frame = None
        if piece is not None:
            frame = av.AudioFrame.from_ndarray(piece, "fltp", self._layout.name)
            frame.sample_rate = self._rate
            frame.time_base = self.track.time_base
            frame.pts = self._next_sample
            self._next_sample += frame.samples
        return [
            Packet(self.track, bytes(one), one.pts * self.track.time_base, one.duration * self.track.time_base)
            for one in self._context.encode(frame)
        ]
