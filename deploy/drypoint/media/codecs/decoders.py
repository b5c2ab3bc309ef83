"""From one connection's video packets to its pictures."""

import contextlib
import time
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, Protocol

import av
import cv2
from av.codec.hwaccel import HWAccel

from drypoint_kernels.ops.yuv import Colours

from ...errors import BackendUnavailable, DrypointError, load
from ...support.cores import cores
from ...support.gpu import is_jetson
from ..packets import Track
from ..video_frames import nv12_planes
from ..yuv import Yuv, on_host
from .choice import FAULTS, Choice, require_nvidia_driver
from .display import Decoded, Display
from .jetson import JetsonDecoder

SOFTWARE = "software"
MAX_BACKLOG = 1000
MAX_MEAN_ERROR = 2
BUSY_SHARE, BUSY_WINDOW_S = 0.8, 1.0
"""A live camera's decoder gains threads once it has taken this share of so long."""
MAX_THREADS = 4
"""Each thread adds a frame of delay."""


class Hardware(Protocol):
    name: str

    def __init__(self, stream: Any, colours: Colours, on_device: bool) -> None: ...

    def decode(self, packet: Any) -> list[tuple[int, Yuv]]:
        """Each picture that is ready, with its packet's pts. None asks for the rest."""

    def close(self) -> None: ...


class Nvdec:
    name = "nvdec"

    def __init__(self, stream: Any, colours: Colours, on_device: bool) -> None:
        require_nvidia_driver()
        # FFmpeg refuses a primary context that is already in use, unless it is given that as the current one.
        options: dict[str, object] = {"primary_ctx": "0", "current_ctx": "1"} if on_device else {}
        cuda = HWAccel("cuda", allow_software_fallback=False, options=options, is_hw_owned=on_device)
        with load("drypoint_kernels.cuda.driver:current", "tensorrt")() if on_device else contextlib.nullcontext():
            self._context: Any = av.CodecContext.create(stream.codec_context.codec.canonical_name, "r", hwaccel=cuda)
        self._context.extradata = stream.codec_context.extradata
        self._context.thread_count = 1
        self._colours = colours

    def decode(self, packet: Any) -> list[tuple[int, Yuv]]:
        frames = self._context.decode(packet)
        if any(frame.is_corrupt or frame.interlaced_frame for frame in frames):
            raise DrypointError("a picture is damaged or interlaced")
        return [(frame.pts, nv12_planes(frame, self._colours)) for frame in frames]

    def close(self) -> None:
        self._context = None


def hardware() -> type[Hardware]:
    return JetsonDecoder if is_jetson() else Nvdec


class Decoder:
    """Starts in software, whose first picture says what the video is.

    If that is ordinary video, the hardware is given the same packets, and takes over if it makes the same picture of
    them. The packets since the last key frame are kept, so that software can take over again with no picture lost.
    """

    def __init__(self, stream: Any, display: Display, live: bool, on_device: bool) -> None:
        self._stream = stream
        self._display = display
        self._on_device = on_device
        self._software = stream.codec_context
        self._software.thread_type = "SLICE" if live else "AUTO"
        self._load = _Load() if live and cores() > 1 else None
        self.threads = 1
        """How many pictures of a live source it decodes at once."""
        self._hardware: Hardware | None = None
        self._first: Decoded | None = None
        """Software's first picture, until the hardware has matched it."""
        self._backlog: deque[Any] = deque(maxlen=MAX_BACKLOG)
        self._shown: set[int | None] = set()
        """The pts of the backlog's pictures that have been given out."""
        self._repeats: set[int | None] = set()
        self._in_hardware = True
        """Whether the hardware is in use, or may yet be."""
        self.choice = Choice(SOFTWARE)
        self.damage: av.FFmpegError | None = None
        """What was last wrong with a packet."""
        self.is_incomplete = False

    def decode(self, packet: Any) -> Iterator[Decoded]:
        """The pictures that are ready, each of them once. Packets must have a pts. None asks for the rest."""
        if self._in_hardware and packet is not None:
            self._backlog.append(packet)
        for picture in self._from_hardware([packet], packet is None) if self._hardware else self._from_software(packet):
            if picture.pts in self._repeats:
                self._repeats.remove(picture.pts)
                continue
            if self._in_hardware:
                self._note_shown(picture.pts)
            yield picture

    def _note_shown(self, pts: int | None) -> None:
        self._shown.add(pts)
        start = next((at for at, one in enumerate(self._backlog) if one.is_keyframe and one.pts == pts), 0)
        if self._first is None and self._hardware and (start or len(self._shown) > 2 * MAX_BACKLOG):
            for _ in range(start):
                self._backlog.popleft()
            self._shown &= {one.pts for one in self._backlog}

    def _from_software(self, packet: Any) -> Iterator[Decoded]:
        if self._load and self._load.is_too_much and packet is not None and packet.is_keyframe:
            yield from self._add_threads()
        pictures = self._run_software(packet)
        yield from pictures
        if pictures and self._in_hardware and packet is not None:
            yield from self._try_hardware(pictures[0])

    def _run_software(self, packet: Any) -> list[Decoded]:
        began = time.monotonic()
        try:
            frames = self._software.decode(packet)
        except av.FFmpegError as error:
            self.damage = error
            return []
        if self._load:
            self._load.add(began)
        self.is_incomplete = self.is_incomplete or any(frame.is_corrupt for frame in frames)
        return [picture for frame in frames for picture in self._display.show(frame, self._stream)]

    def _add_threads(self) -> list[Decoded]:
        rest = self._run_software(None)
        self._load = None
        self._software = Track(self._stream).decoder()
        self._software.thread_type = "AUTO"
        self._software.thread_count = self.threads = min(cores(), MAX_THREADS)
        return rest

    def _try_hardware(self, first: Decoded) -> Iterator[Decoded]:
        kind = hardware()
        try:
            if not first.is_plain:
                raise BackendUnavailable("the video is not upright, progressive 8-bit 4:2:0")
            self._hardware = kind(self._stream, first.convert().colours, self._on_device)
        except FAULTS as error:
            self._give_up(kind.name, error)
            return
        while not self._backlog[0].is_keyframe and any(packet.is_keyframe for packet in self._backlog):
            self._backlog.popleft()  # A live stream is joined anywhere.
        self._first = first
        self._repeats = set(self._shown)
        yield from self._from_hardware(list(self._backlog), last=False)

    def _from_hardware(self, packets: list[Any], last: bool) -> Iterator[Decoded]:
        assert self._hardware
        name = self._hardware.name
        try:
            for packet in packets:
                for pts, picture in self._hardware.decode(packet):
                    if self._first:
                        _compare(picture, self._first.convert())
                        self._first = None
                        self.choice = Choice(name)
                    yield Decoded(lambda picture=picture: picture, pts, Fraction(0))  # type: ignore[misc]
            if last and self._first:
                raise DrypointError("it gives no picture")
            return
        except FAULTS as error:
            replay = [*self._backlog, None] if last else list(self._backlog)
            self._repeats = set(self._shown)
            self._give_up(name, error)
        self._software.flush_buffers()
        for packet in replay:
            yield from self._run_software(packet)

    def _give_up(self, name: str, error: BaseException) -> None:
        self.close()
        self.choice = Choice.after(SOFTWARE, name, error)
        self._in_hardware = False
        self._backlog.clear()
        self._shown.clear()

    def close(self) -> None:
        if self._hardware:
            self._hardware.close()
        self._hardware = self._first = None


def _compare(picture: Yuv, expected: Yuv) -> None:
    actual, wanted = on_host(picture).packed(), expected.packed()
    if actual.shape != wanted.shape or cv2.absdiff(actual, wanted).mean() > MAX_MEAN_ERROR:
        raise DrypointError("its first picture differs from software's")


class _Load:
    """Whether decoding takes nearly all of its thread's time."""

    def __init__(self) -> None:
        self._since = time.monotonic()
        self._busy_s = 0.0
        self.is_too_much = False

    def add(self, began: float) -> None:
        now = time.monotonic()
        self._busy_s += now - began
        if now - self._since >= BUSY_WINDOW_S:
            self.is_too_much = self.is_too_much or self._busy_s > BUSY_SHARE * (now - self._since)
            self._since = now
            self._busy_s = 0.0
