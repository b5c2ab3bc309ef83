"""A camera's one H.264 encoder."""

from collections import deque
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any, Protocol

import av
import cv2
import numpy as np

from drypoint_kernels.ops.resize import Size
from drypoint_kernels.ops.yuv import Colours

from ...errors import BackendUnavailable, DrypointError
from ...support.gpu import is_jetson
from ..packets import VIDEO_TIME_BASE, Packet, Track
from ..video_frames import BT709, tags_of, to_video_frame
from ..yuv import Nv12, Picture, Yuv, as_array, on_host, size_of
from .choice import FAULTS, Choice, require_nvidia_driver
from .jetson import JetsonEncoder

KEY_FRAME_S = 1
SOFTWARE = "libx264"
# No encoder may hold frames back, or a kill would lose them and a viewer would wait for them.
OPTIONS = {
    "h264_nvenc": {"preset": "p3", "tune": "ll", "cq": "23", "delay": "0", "forced-idr": "1"},
    "h264_v4l2m2m": {"b": "8M"},
    SOFTWARE: {"preset": "superfast", "tune": "zerolatency", "crf": "21"},
}


class Codec(Protocol):
    def encode(self, picture: Yuv | None, time_s: Fraction, key: bool) -> list[tuple[bytes, bool]]:
        """Each packet that is ready, in the pictures' order, and whether it is a key frame. None asks for the rest."""

    def close(self) -> None: ...


def _tags(colours: Colours) -> dict[str, int]:
    colorspace, color_range = tags_of(colours)
    return {"colorspace": colorspace, "color_range": color_range, "color_primaries": BT709, "color_trc": BT709}


class FfmpegEncoder:
    def __init__(self, name: str, size: Size, colours: Colours, rate: Fraction) -> None:
        if name == "h264_nvenc":
            require_nvidia_driver()
        self._context: Any = av.CodecContext.create(name, "w")
        settings = {"width": size[0], "height": size[1], "pix_fmt": "nv12", "max_b_frames": 0, "framerate": rate}
        for setting, value in (settings | _tags(colours) | {"time_base": VIDEO_TIME_BASE}).items():
            setattr(self._context, setting, value)
        self._context.options = dict(OPTIONS[name])
        try:
            self._context.open()
        except av.FFmpegError:
            if name == "h264_v4l2m2m":
                raise BackendUnavailable("there is no such device") from None
            raise
        self._last_pts = -1

    def encode(self, picture: Yuv | None, time_s: Fraction, key: bool) -> list[tuple[bytes, bool]]:
        frame = None
        if picture is not None:
            frame = to_video_frame(picture)
            frame.pts = self._last_pts = max(round(time_s / VIDEO_TIME_BASE), self._last_pts + 1)
            frame.time_base = VIDEO_TIME_BASE
            if key:
                frame.pict_type = av.video.frame.PictureType.I
        return [(bytes(packet), packet.is_keyframe) for packet in self._context.encode(frame)]

    def close(self) -> None:
        self._context = None  # A GeForce allows only a few sessions at once.


def candidates() -> dict[str, Callable[[Size, Colours, Fraction], Codec]]:
    """Best first."""
    if is_jetson():
        return {"nvv4l2h264enc": JetsonEncoder, SOFTWARE: partial(FfmpegEncoder, SOFTWARE)}
    return {name: partial(FfmpegEncoder, name) for name in OPTIONS if name in av.codecs_available}


class Encoder:
    """Gives one packet for each picture, in order. The first picture sets the size and the colours.

    Each opening tries the hardware afresh. A codec that fails, then or later, is replaced by the next.
    """

    def __init__(self, rate: Fraction) -> None:
        self._rate = rate.limit_denominator(1001)
        self.choice: Choice | None = None
        self._codec: Codec | None = None
        self._untried: list[tuple[str, Callable[[Size, Colours, Fraction], Codec]]] = []
        self._name = ""
        self._fallback: Choice | None = None
        self._format: tuple[Size, Colours] | None = None
        self._track: Track | None = None
        self._held: deque[tuple[Yuv, Fraction, Fraction]] = deque()
        self._key_due_s = Fraction(0)

    def fits(self, picture: Picture) -> bool:
        """Whether it would be encoded at its own size and colours."""
        return self._format in {None, _format_of(picture)}

    def encode(self, picture: Picture, time_s: Fraction, duration_s: Fraction, key: bool = False) -> list[Packet]:
        if self._format is None:
            self._format = _format_of(picture)
            self._untried = list(candidates().items())
            self._fallback = None
        if key or time_s >= self._key_due_s:
            key = True
            self._key_due_s = time_s + KEY_FRAME_S
        self._held.append((_conform(on_host(picture), *self._format), time_s, duration_s))
        return self._run(lambda codec: codec.encode(self._held[-1][0], time_s, key))

    def flush(self) -> list[Packet]:
        """The packets that are still held. The next picture opens it again."""
        try:
            return self._run(lambda codec: codec.encode(None, Fraction(0), False)) if self._held else []
        finally:
            self._drop_codec()
            self._format = None

    def _run(self, step: Callable[[Codec], list[tuple[bytes, bool]]]) -> list[Packet]:
        while True:
            try:
                packets = [self._packet(*one) for one in (step(self._codec) if self._codec else self._open())]
            except FAULTS as error:
                self._drop_codec()
                fallback = Choice.after("", self._name, error)
                if not self._untried:
                    raise DrypointError(f"Cannot encode H.264 with {fallback.reason}.") from error
                if self._fallback is None or fallback.is_news:
                    self._fallback = fallback
            else:
                choice = self._fallback._replace(name=self._name) if self._fallback else Choice(self._name)
                self.choice = choice.announce(self.choice, "Encoding")
                return packets

    def _open(self) -> list[tuple[bytes, bool]]:
        """Open the next codec, and give it the pictures that have no packet yet."""
        assert self._format
        self._name, make = self._untried.pop(0)
        self._codec = make(*self._format, self._rate)
        held = [(picture, time_s, index == 0) for index, (picture, time_s, _) in enumerate(self._held)]
        return [packet for arguments in held for packet in self._codec.encode(*arguments)]

    def _packet(self, data: bytes, key: bool) -> Packet:
        assert self._format
        self._track = self._track or Track.of_key_frame("h264", data, **_tags(self._format[1]))
        _, time_s, duration_s = self._held.popleft()
        return Packet(self._track, data, time_s, duration_s, key)

    def _drop_codec(self) -> None:
        if self._codec:
            self._codec.close()
        self._codec = self._track = None


def _format_of(picture: Picture) -> tuple[Size, Colours]:
    width, height = size_of(picture)
    return (width + width % 2, height + height % 2), picture.colours if isinstance(picture, Yuv) else Colours()


def _conform(picture: Picture, size: Size, colours: Colours) -> Yuv:
    if isinstance(picture, Yuv) and (picture.size, picture.colours) == (size, colours):
        return picture
    return Nv12.from_rgb(_letterbox(as_array(picture), size), colours)


def _letterbox(array: np.ndarray, size: Size) -> np.ndarray:
    """The picture at this size: an odd side gains a repeated pixel, and another shape gains black bars."""
    width, height = size_of(array)
    if (width, height) == size:
        return array
    if (width + width % 2, height + height % 2) == size:
        return cv2.copyMakeBorder(array, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
    scale = min(size[0] / width, size[1] / height)
    width, height = max(1, round(width * scale)), max(1, round(height * scale))
    left, top = (size[0] - width) // 2, (size[1] - height) // 2
    canvas = np.zeros((size[1], size[0], *array.shape[2:]), np.uint8)
    canvas[top : top + height, left : left + width] = cv2.resize(array, (width, height), interpolation=cv2.INTER_AREA)
    return canvas
