"""Between PyAV's frames and Drypoint's pictures. Ordinary video is neither converted nor copied."""

from typing import Any

import av
import numpy as np

from drypoint_kernels.ops.resize import Size
from drypoint_kernels.ops.yuv import Colours, Matrix

from ..errors import DrypointError
from .picture_files import Stored, check_size
from .tones import Exposure, render
from .yuv import Nv12, Picture, Yuv, usual_matrix

# FFmpeg's numbers.
BT709, UNTAGGED, BT470BG, SMPTE170M = 1, 2, 5, 6
LIMITED_RANGE, FULL_RANGE = 1, 2
MATRICES: dict[int, Matrix] = {BT709: "bt709", BT470BG: "bt601", SMPTE170M: "bt601"}
AS_STORED = {"yuv420p", "yuvj420p", "nv12"}
HD_COLUMNS = 1280
"""A wide film is HD with fewer than 720 rows."""


class _DevicePlane:
    """A plane of a frame on the GPU, which it keeps alive."""

    def __init__(self, plane: Any, channels: int) -> None:
        self._plane = plane
        shape, strides = _layout(plane, channels)
        self.__cuda_array_interface__ = {
            "shape": shape,
            "strides": strides,
            "typestr": "|u1",
            "data": (plane.buffer_ptr, False),
            "version": 3,
        }


def _layout(plane: Any, channels: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Its shape and strides."""
    axes = 2 if channels == 1 else 3
    return (plane.height, plane.width, channels)[:axes], (plane.line_size, channels, 1)[:axes]


def _view(plane: Any, channels: int) -> np.ndarray:
    shape, strides = _layout(plane, channels)
    return np.ndarray(shape, np.uint8, plane, 0, strides)


def colours_of(frame: Any) -> Colours | None:
    """None for a matrix that is left to FFmpeg."""
    matrix = MATRICES.get(int(frame.colorspace))
    if int(frame.colorspace) == UNTAGGED:
        matrix = "bt709" if frame.width >= HD_COLUMNS else usual_matrix(frame.height)
    full_range = int(frame.color_range) == FULL_RANGE or frame.format.name.startswith("yuvj")
    return None if matrix is None else Colours(matrix, full_range)


def nv12_planes(frame: Any, colours: Colours) -> Nv12:
    """Of a frame that holds NV12, on the host or the GPU."""
    wrap: Any = _DevicePlane if frame.format.name == "cuda" else _view
    return Nv12(wrap(frame.planes[0], 1), wrap(frame.planes[1], 2), *colours)


def from_video_frame(
    frame: Any, size: Size | None = None, exposure: Exposure | None = None, converter: Any = None
) -> Picture:
    """YUV if its chroma is subsampled and its sides are even, and otherwise RGB.

    Args:
        frame: An av.VideoFrame.
        size: To scale it to.
        exposure: The video's, for samples of more than 8 bits that have no set black and white.
        converter: The video's VideoReformatter, which is quicker than a new one.
    """
    check_size(frame.width, frame.height, "A frame")
    width, height = size or (frame.width, frame.height)
    colours = colours_of(frame)
    converter = converter or av.video.reformatter.VideoReformatter()

    def to(name: str, **options: Any) -> Any:
        if int(frame.colorspace) == UNTAGGED and colours and colours.matrix == "bt709" and "rgb" in name:
            options["src_colorspace"] = BT709
        try:
            # Threads cost more than they save here, and would take a core from the network.
            return converter.reformat(frame, width=width, height=height, format=name, threads=1, **options)
        except av.FFmpegError as error:
            raise DrypointError(f"FFmpeg cannot convert this {frame.format.name} video: {error.strerror}.") from error

    if deep := _deep_format(frame.format):
        samples = to(deep).to_ndarray()
        return render(Stored(samples), (exposure or Exposure()).follow(samples))
    is_subsampled = frame.format.name == "cuda" or frame.format.chroma_width(2) == 1
    if colours is None or width % 2 or height % 2 or not is_subsampled:
        return to("rgb24").to_ndarray()
    stored = getattr(frame, "sw_format", None) if frame.format.name == "cuda" else frame.format
    is_usable = stored is not None and stored.name in AS_STORED and (width, height) == (frame.width, frame.height)
    if not is_usable or frame.planes[0].line_size < 0:
        kept_range = FULL_RANGE if colours.full_range else LIMITED_RANGE
        frame = to(
            "nv12" if frame.format.name != "nv12" else "yuv420p", src_color_range=kept_range, dst_color_range=kept_range
        )
    if len(frame.planes) == 2:
        return nv12_planes(frame, colours)
    y, u, v = (_view(plane, 1) for plane in frame.planes)
    return Yuv(y, (u, v), colours)


def _deep_format(pixels: Any) -> str | None:
    """What to read samples as, where they are a sensor's and may fill any part of their range."""
    components = [one for one in pixels.components if not one.is_alpha]
    bits = max((one.bits for one in components), default=0)
    is_float = "f32" in pixels.name or "f16" in pixels.name
    if len(components) == 1 and bits > 8:
        return "grayf32le" if is_float else "gray16le"
    if bits >= 16 or (bits > 8 and pixels.is_rgb):
        return "gbrpf32le" if is_float else "rgb48le"
    return None


def tags_of(colours: Colours) -> tuple[int, int]:
    """FFmpeg's colorspace and color_range."""
    return BT709 if colours.matrix == "bt709" else SMPTE170M, FULL_RANGE if colours.full_range else LIMITED_RANGE


def to_video_frame(picture: Yuv) -> Any:
    """In NV12, on the picture's own memory if that is packed."""
    packed = picture.packed()
    width, height = picture.size
    if height % 4 == 0:
        frame = av.VideoFrame.from_numpy_buffer(packed, "nv12")
    else:  # PyAV 17 would round the height down.
        frame = av.VideoFrame(width, height, "nv12")
        np.copyto(_view(frame.planes[0], 1), packed[:height])
        np.copyto(_view(frame.planes[1], 2), packed[height:].reshape(height // 2, -1, 2))
    frame.colorspace, frame.color_range = tags_of(picture.colours)
    return frame


def to_video_frame_like(picture: Picture, given: Any) -> Any:
    """A view with the time of the frame that it was drawn on: in that frame's format if it is YUV, else in rgb24."""
    if not isinstance(picture, Yuv):
        frame = av.VideoFrame.from_numpy_buffer(picture, "rgb24")
    else:
        frame = to_video_frame(picture)
        if given.format.name != "cuda":
            frame = frame.reformat(format=given.format.name, threads=1)
        frame.color_primaries, frame.color_trc = given.color_primaries, given.color_trc
    frame.pts, frame.duration = given.pts, given.duration
    if given.time_base:
        frame.time_base = given.time_base
    return frame
