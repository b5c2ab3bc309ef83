"""Encoded video and sound, on their way to any number of files and connections."""

import io
from fractions import Fraction
from typing import Any, NamedTuple

import av

from ..errors import DrypointError

VIDEO_TIME_BASE = Fraction(1, 90_000)
UNSTAMPED = -(2**55)
"""A source's packets with no pts are numbered from here, so that each picture can still be matched with its packet."""


def is_stamp(pts: int) -> bool:
    return pts > UNSTAMPED // 2


def exact(ratio: Any) -> Fraction:
    """PyAV gives a Fraction, None or a type of its own, according to its version. Unknown is zero."""
    return Fraction(ratio.numerator, ratio.denominator) if ratio and ratio.denominator else Fraction(0)


class Track:
    """What a container must be told of a stream. It outlives the connection or the encoder that it describes.

    Args:
        stream: An av.Stream to copy.
        settings: Attributes of a codec context that the stream's own parameters lack.
    """

    def __init__(self, stream: Any, **settings: Any) -> None:
        self._holder: Any = av.open(io.BytesIO(), "w", "null")
        self._stream = self._holder.add_stream_from_template(stream, opaque=True)
        self._settings = settings
        context = self._stream.codec_context
        self.is_video = stream.type == "video"
        self.codec: str = context.codec.canonical_name
        self.time_base = VIDEO_TIME_BASE if self.is_video else Fraction(1, context.sample_rate)
        shape = (context.width, context.height) if self.is_video else (context.sample_rate, context.layout.name)
        self._identity = self.codec, shape, context.extradata

    @classmethod
    def of_key_frame(cls, kind: str, data: bytes, **settings: Any) -> "Track":
        """From a key frame that carries its own headers, in FFmpeg's raw format of this name."""
        try:
            with av.open(io.BytesIO(data), "r", kind) as container:
                return cls(container.streams.video[0], **settings)
        except av.FFmpegError as error:
            raise DrypointError(f"A key frame of the {kind} video has no usable headers.") from error

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Track) and self._identity == other._identity

    def add_to(self, container: Any) -> Any:
        stream = container.add_stream_from_template(self._stream, opaque=True)
        stream.time_base = self.time_base
        for name, value in self._settings.items():
            setattr(stream.codec_context, name, value)
        return stream

    def decoder(self) -> Any:
        """A new codec context, not yet open."""
        return Track(self._stream)._stream.codec_context


class Packet(NamedTuple):
    """Times are on the stream's clock."""

    track: Track
    data: bytes
    time_s: Fraction
    duration_s: Fraction
    key: bool = True
    lead_s: Fraction = Fraction(0)
    """How long before its time it is decoded."""

    def shifted(self, seconds: Fraction) -> "Packet":
        return self._replace(time_s=self.time_s + seconds)
