"""A GStreamer sample as a picture, in whatever format and layout its caps and buffer say."""

import ctypes
import weakref
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_void_p
from fractions import Fraction

import cv2
import numpy as np

from drypoint_kernels.ops.yuv import Colours, Matrix, planes_to_rgb

from ..errors import DrypointError
from .gstreamer import MAP_READ, Sample, library
from .picture_files import Stored, check_size
from .tones import Exposure, render
from .yuv import Nv12, Picture, Yuv, usual_matrix

PACKED = {
    "RGB": None,
    "BGR": cv2.COLOR_BGR2RGB,
    "RGBx": cv2.COLOR_RGBA2RGB,
    "RGBA": cv2.COLOR_RGBA2RGB,
    "BGRx": cv2.COLOR_BGRA2RGB,
    "BGRA": cv2.COLOR_BGRA2RGB,
}
GREY = {"GRAY8": "u1", "GRAY16_LE": "<u2", "GRAY16_BE": ">u2"}
YUV = ("NV12", "I420", "YV12", "NV21", "YUY2", "UYVY", "YVYU", "Y42B", "NV16", "Y444")
CAPS = f"video/x-raw,format={{{','.join([*YUV, *PACKED, *GREY])}}}"
MATRICES: dict[int, Matrix] = {3: "bt709", 4: "bt601"}
FULL_RANGE = 1


class _Format(ctypes.Structure):
    _fields_ = (
        ("format", c_int),
        ("name", c_char_p),
        ("description", c_char_p),
        *((name, c_uint) for name in ("flags", "bits", "components")),
        *((name, c_int * 4) for name in ("shift", "depth", "pixel_stride")),
        ("planes", c_uint),
        *((name, c_int * 4) for name in ("plane", "offset", "width_shift", "height_shift")),
    )


class _Info(ctypes.Structure):
    _fields_ = (
        ("format", POINTER(_Format)),
        *((name, c_int) for name in ("interlace_mode", "flags", "width", "height")),
        ("size", c_size_t),
        *((name, c_int) for name in ("views", "chroma_site", "range", "matrix", "transfer", "primaries")),
        *((name, c_int) for name in ("aspect_numerator", "aspect_denominator", "rate_numerator", "rate_denominator")),
        ("offset", c_size_t * 4),
        ("stride", c_int * 4),
        ("reserved", c_void_p * 4),
    )


class _Frame(ctypes.Structure):
    _fields_ = (
        ("info", _Info),
        ("flags", c_int),
        ("buffer", c_void_p),
        ("meta", c_void_p),
        ("id", c_int),
        ("data", c_void_p * 4),
        ("maps_and_reserved", c_void_p * 56),
    )


class _Mapped:
    """A sample's pixels, which stay readable for as long as any array of them lives."""

    def __init__(self, sample: Sample) -> None:
        self._frame = _Frame()
        if not library().gst_video_frame_map(byref(self._frame), byref(_info_of(sample)), sample.buffer, MAP_READ):
            raise DrypointError("its frames are not in system memory. On a Jetson, add nvvidconv")
        weakref.finalize(self, library().gst_video_frame_unmap, byref(self._frame)).atexit = False
        self.info = self._frame.info
        self.format = self.info.format.contents

    def component(self, index: int, dtype: str = "u1", channels: int = 1) -> np.ndarray:
        """With several `channels`, all of the plane that it lies in."""
        plane, layout = self.format.plane[index], self.format
        shape = -(-self.info.height >> layout.height_shift[index]), -(-self.info.width >> layout.width_shift[index])
        strides = self.info.stride[plane], layout.pixel_stride[index]
        interface: dict[str, object] = {
            "data": (self._frame.data[plane] + (layout.offset[index] if channels == 1 else 0), True),
            "shape": shape if channels == 1 else (*shape, channels),
            "strides": strides if channels == 1 else (*strides, 1),
            "typestr": np.dtype(dtype).str,
            "version": 3,
        }
        return np.asarray(_Array(interface, self))


class _Array:
    def __init__(self, interface: dict[str, object], owner: _Mapped) -> None:
        self.__array_interface__ = interface
        self._owner = owner


def _info_of(sample: Sample) -> _Info:
    info = _Info()
    is_video = sample.caps and library().gst_video_info_from_caps(byref(info), sample.caps)
    name = info.format.contents.name.decode() if is_video else "no video"
    if name not in {*YUV, *PACKED, *GREY}:
        raise DrypointError(f"its appsink is given {name}, which is not read. Leave the appsink out, or decode first")
    check_size(info.width, info.height, "A frame")
    return info


def rate_of(sample: Sample) -> Fraction:
    """Zero if it is not stated."""
    info = _info_of(sample)
    return Fraction(info.rate_numerator, info.rate_denominator or 1)


def picture_of(sample: Sample, exposure: Exposure | None = None) -> Picture:
    """YUV is read where it lies, unless its pipeline needs the buffer back."""
    mapped = _Mapped(sample)
    info, name = mapped.info, mapped.format.name.decode()
    if name in PACKED:
        pixels, code = mapped.component(0, channels=len(name)), PACKED[name]
        return pixels.copy() if code is None else cv2.cvtColor(pixels, code)
    if name in GREY:
        samples = mapped.component(0, GREY[name])
        samples = samples.astype(samples.dtype.newbyteorder("="))
        return render(Stored(samples), exposure.follow(samples) if exposure and name != "GRAY8" else None)
    colours = Colours(MATRICES.get(info.matrix, usual_matrix(info.height)), info.range == FULL_RANGE)
    y, u, v = map(mapped.component, range(3))
    if info.width % 2 or info.height % 2 or u.shape == y.shape:
        return planes_to_rgb([y, u, v], (info.width, info.height), colours)
    picture: Yuv
    if name == "NV12":
        picture = Nv12(y, mapped.component(1, channels=2), *colours)
    else:
        step = 2 if len(u) == len(y) else 1
        picture = Yuv(y, (u[::step], v[::step]), colours)
    return picture.copy() if sample.is_scarce or name not in {"NV12", "I420"} else picture
