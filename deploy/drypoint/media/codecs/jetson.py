"""A Jetson's decoder and encoder, which only GStreamer reaches. FFmpeg still reads and writes the containers."""

import time
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av
import numpy as np

from drypoint_kernels.ops.resize import Size
from drypoint_kernels.ops.yuv import Colours

from ...errors import BackendUnavailable, DrypointError
from ..gstreamer import Pipeline, Sample
from ..gstreamer_pictures import picture_of
from ..packets import is_stamp
from ..yuv import Nv12, Yuv

DECODER = "nvv4l2decoder name=codec ! nvvidconv"
ENCODER = "nvvidconv ! video/x-raw(memory:NVMM),format=NV12 ! nvv4l2h264enc name=codec"
CODECS = {"h264": "h264", "hevc": "h265"}
"""From FFmpeg's names to GStreamer's."""
BITS_PER_PIXEL = 0.13
PROMPT_S = 0.015
"""A live picture is waited for this long, so that it does not have to wait for the next packet."""
STALLED_S = 5.0
MAX_HELD = 64
STEP_NS, MAX_STEP_NS = 40_000_000, 10**10


def _drain(pipeline: Pipeline) -> Iterator[Sample]:
    pipeline.end()
    while not pipeline.has_ended:
        if sample := pipeline.pull(STALLED_S):
            yield sample
        elif not pipeline.has_ended:
            raise DrypointError("it does not finish")


def _collect(pipeline: Pipeline, wait_s: float) -> Iterator[Sample]:
    """What is ready after a push. It returns only once the codec has taken its input, so that nothing piles up."""
    deadline = time.monotonic() + STALLED_S
    while (sample := pipeline.pull(wait_s)) or pipeline.is_behind:
        if sample:
            yield sample
        elif time.monotonic() > deadline:
            raise DrypointError("it takes no more input")
        wait_s = 0 if sample else PROMPT_S


class JetsonDecoder:
    name = "nvv4l2decoder"

    def __init__(self, stream: Any, colours: Colours, on_device: bool) -> None:
        codec = stream.codec_context.name
        if codec not in CODECS:
            raise BackendUnavailable(f"the video is {codec}, and only H.264 and H.265 are given to it")
        self._pipeline = Pipeline(
            f"appsrc format=time caps=video/x-{CODECS[codec]},stream-format=byte-stream,alignment=au ! "
            f"{CODECS[codec]}parse ! {DECODER} ! video/x-raw,format=NV12 ! appsink sync=false async=false"
        )
        self._pipeline.set(self._pipeline.element("codec"), {"enable-max-performance": "true"})
        self._pipeline.start()
        self._colours = colours
        self._reorders = stream.codec_context.has_b_frames
        self._to_byte_stream = av.bitstream.BitStreamFilterContext(f"{codec}_mp4toannexb", stream)
        # RTSP gives the headers apart from the stream.
        headers = stream.codec_context.extradata or b""
        self._headers = headers if headers.startswith(b"\0\0") else b""
        self._tick_ns = 1e9 * stream.time_base.numerator / stream.time_base.denominator
        self._last_dts: int | None = None
        self._clock_ns = MAX_STEP_NS
        self._held: dict[int, int] = {}
        """The pts of each picture that is not out yet, by the time that GStreamer was told."""

    def decode(self, packet: Any) -> list[tuple[int, Yuv]]:
        if packet is None:
            return [self._picture(sample) for sample in _drain(self._pipeline)]
        if self._reorders and not is_stamp(packet.pts):
            raise BackendUnavailable("the video has B-frames and no timestamps")
        data = self._headers + b"".join(map(bytes, self._to_byte_stream.filter(av.Packet(bytes(packet)))))
        self._headers = b""
        time_ns = self._time_ns(packet)
        self._held[time_ns] = packet.pts
        if len(self._held) > MAX_HELD:
            raise DrypointError("its pictures do not come out")
        self._pipeline.push(data, len(data), time_ns)
        return [self._picture(sample) for sample in _collect(self._pipeline, PROMPT_S)]

    def _time_ns(self, packet: Any) -> int:
        """GStreamer's decoders need times that run forward, which a camera's do not always."""
        dts = packet.pts if packet.dts is None else packet.dts
        step_ns = 0 if self._last_dts is None else round((dts - self._last_dts) * self._tick_ns)
        is_reordered = packet.dts is None and step_ns < 0 and not packet.is_keyframe
        self._clock_ns += step_ns if abs(step_ns) < MAX_STEP_NS and (step_ns > 0 or is_reordered) else STEP_NS
        self._last_dts = dts
        lead_ns = round((packet.pts - dts) * self._tick_ns)
        return self._clock_ns + (lead_ns if 0 <= lead_ns < MAX_STEP_NS else 0)

    def _picture(self, sample: Sample) -> tuple[int, Yuv]:
        if not self._held:
            raise DrypointError("it gives more pictures than the video has")
        # The hardware keeps times only to a microsecond. Pictures come in order, so any earlier ones were lost.
        time_ns = min(self._held, key=lambda held: abs(held - sample.time_ns))
        pts = self._held[time_ns]
        self._held = {held: value for held, value in self._held.items() if held > time_ns}
        picture = picture_of(sample)
        if not isinstance(picture, Nv12):
            raise DrypointError("a picture has an odd side")
        return pts, Nv12(picture.y, picture.uv, *self._colours)

    def close(self) -> None:
        self._pipeline.close()


class JetsonEncoder:
    def __init__(self, size: Size, colours: Colours, rate: Fraction) -> None:
        width, height = size
        colorimetry = f"{1 if colours.full_range else 2}:{3 if colours.matrix == 'bt709' else 4}:5:1"
        self._pipeline = Pipeline(
            f"appsrc format=time caps=video/x-raw,format=NV12,width={width},height={height},colorimetry={colorimetry},"
            f"framerate={rate.numerator}/{rate.denominator} ! {ENCODER} ! "
            "video/x-h264,stream-format=byte-stream,alignment=au ! appsink sync=false async=false"
        )
        self._codec = self._pipeline.element("codec")
        # It makes a key frame each second by itself, in case it does not when it is asked.
        interval = max(1, round(rate))
        wishes: dict[str, object] = {
            "bitrate": max(100_000, round(BITS_PER_PIXEL * width * height * rate)),
            "iframeinterval": interval,
            "idrinterval": interval,
            "insert-sps-pps": "true",
            "insert-vui": "true",
            "maxperf-enable": "true",
        }
        self._pipeline.set(self._codec, wishes)
        self._pipeline.start()
        self._step_ns = round(10**9 / rate)
        self._count = 0

    def encode(self, picture: Yuv | None, time_s: Fraction, key: bool) -> list[tuple[bytes, bool]]:
        if picture is None:
            return [(bytes(sample), sample.is_key) for sample in _drain(self._pipeline)]
        packed = picture.packed()
        if packed.shape[1] % 4:  # GStreamer's rows are whole words.
            packed = np.pad(packed, ((0, 0), (0, 2)))
        if key and self._count:
            self._pipeline.ask_for_key_frame(self._codec)
        self._pipeline.push(packed.ctypes.data, packed.nbytes, self._count * self._step_ns)
        self._count += 1
        packets = [(bytes(sample), sample.is_key) for sample in _collect(self._pipeline, STALLED_S)]
        if not packets:
            raise DrypointError("it gives no packet for a picture")
        return packets

    def close(self) -> None:
        self._pipeline.close()
