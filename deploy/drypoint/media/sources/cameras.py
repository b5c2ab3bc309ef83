"""USB cameras, through OpenCV."""

import os
import sys
import threading
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from ...errors import DrypointError
from ...support.redaction import safe_name
from ..capture import Capture
from ..codecs.choice import Choice
from ..codecs.decoders import SOFTWARE
from ..frames import Frame, Source, now_s
from ..packets import Packet, Track
from ..video_frames import from_video_frame

MJPEG = cv2.VideoWriter.fourcc(*"MJPG")
MAX_DAMAGED = 100
"""So many JPEGs in a row that do not decode are a lost camera. A few are usual as one starts."""


class UsbCamera(Source):
    live = True

    def __init__(self, name: str, device: int | str, capture: Capture) -> None:
        """`device` is a camera's number or path."""
        self.name = safe_name(name)
        self._device = device
        self._capture = capture
        self._opened: cv2.VideoCapture | None = None

    def connect(self) -> None:
        if self._opened:
            return
        # OpenCV's own log says less than our errors.
        (cv2.setLogLevel if hasattr(cv2, "setLogLevel") else cv2.utils.logging.setLogLevel)(0)
        opened = self._open()
        reported = opened.get(cv2.CAP_PROP_FPS)
        self.rate = Fraction(reported).limit_denominator(1001) if 0 < reported <= 1000 else self._capture.frame_rate
        self._opened = opened

    def _open(self) -> cv2.VideoCapture:
        linux, capture = sys.platform == "linux", self._capture
        path = Path(f"/dev/video{self._device}" if isinstance(self._device, int) else self._device)
        if linux and not path.exists():
            present = ", ".join(map(str, sorted(Path("/dev").glob("video*"))))
            remedy = f"Try one of: {present}" if present else "Connect one, or try the source 'demo'"
            raise DrypointError(f"There is no camera at {path}. {remedy}.")
        if linux and not os.access(path, os.R_OK | os.W_OK):
            raise DrypointError(f"No permission to use {path}. Join the 'video' group, then log in again.")
        opened = cv2.VideoCapture(self._device, cv2.CAP_V4L2 if linux else cv2.CAP_ANY)
        wishes = {
            cv2.CAP_PROP_FOURCC: MJPEG,  # Uncompressed, most USB cameras give HD at 5 or 10 frames a second.
            cv2.CAP_PROP_FRAME_WIDTH: capture.width,
            cv2.CAP_PROP_FRAME_HEIGHT: capture.height,
            cv2.CAP_PROP_FPS: capture.rate,
        }
        for setting, value in wishes.items():
            if value:
                opened.set(setting, value)
        if linux and opened.get(cv2.CAP_PROP_FOURCC) == MJPEG:
            opened.set(cv2.CAP_PROP_CONVERT_RGB, 0)  # It then gives each JPEG's bytes, as one row.
        if not opened.grab():
            opened.release()
            raise DrypointError(
                f"{path} gives no frames: it is busy, or is not a camera's picture node. Close what 'fuser {path}' "
                "names, or try the next number."
            )
        return opened

    def frames(self, stop: threading.Event) -> Iterator[Frame]:
        self.connect()
        opened, self._opened = self._opened, None
        assert opened is not None
        jpegs = _Jpegs(self.wants.packets)
        try:
            while not stop.is_set():
                delivered, pixels = opened.read()
                if not delivered or jpegs.damaged > MAX_DAMAGED:
                    raise DrypointError(f"{self.name} stopped giving frames.")
                if pixels.size in pixels.shape:
                    self.decoder = Choice(SOFTWARE)
                    yield from jpegs.decode(pixels, 1 / self.rate)
                else:
                    rgb = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB if pixels.ndim == 2 else cv2.COLOR_BGR2RGB)
                    yield Frame(rgb, now_s(), 1 / self.rate)
        finally:
            opened.release()

    def close(self) -> None:
        opened, self._opened = self._opened, None
        if opened:
            opened.release()


class _Jpegs:
    def __init__(self, keeps_packets: bool) -> None:
        self._keeps_packets = keeps_packets
        self._decoder = av.CodecContext.create("mjpeg", "r")
        self._converter = av.video.reformatter.VideoReformatter()
        self._track: Track | None = None
        self.damaged = 0

    def decode(self, row: np.ndarray, duration_s: Fraction) -> Iterator[Frame]:
        time_s = now_s()
        packet = av.Packet(row.size)
        packet.update(row.tobytes())
        try:
            decoded = self._decoder.decode(packet)
        except av.FFmpegError:
            decoded = []
        self.damaged = 0 if decoded else self.damaged + 1
        for one in decoded:
            frame = Frame(from_video_frame(one, converter=self._converter), time_s, duration_s)
            if self._keeps_packets:
                self._track = self._track or Track.of_key_frame("mjpeg", bytes(packet))
                frame.packets = [Packet(self._track, bytes(packet), time_s, duration_s)]
            yield frame
