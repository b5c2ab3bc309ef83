"""Pictures as decoders and encoders have them: 8-bit YUV 4:2:0, on the host or the GPU."""

from typing import Any, get_args

import cv2
import numpy as np

from drypoint_kernels.ops.resize import Region, Size
from drypoint_kernels.ops.yuv import Colours, Matrix, convert, crop_chroma, planes_to_rgb, rgb_to_nv12

from ..errors import DrypointError
from .picture_files import check_size

HD_ROWS = 720

Picture = Any
"""`Yuv`, or a uint8 array, either of them on the host or the GPU. An array is RGB, or for a view also grey or RGBA."""


class Yuv:
    """Y, and then U and V at half its size, as two planes or as one with two channels. Any strides will do."""

    def __init__(self, y: Any, chroma: tuple[Any, ...], colours: Colours) -> None:
        self.y = y
        self.chroma = chroma
        self.colours = colours

    @property
    def size(self) -> Size:
        """The width and height."""
        return size_of(self.y)

    def rgb(self, region: Region | None = None, size: Size | None = None) -> np.ndarray:
        """uint8 (H, W, 3) on the host: of one part and scaled down, if those are given."""
        host = on_host(self)
        region = region or Region(0, 0, *self.size)
        chroma = host.chroma if len(host.chroma) == 2 else cv2.split(host.chroma[0])
        planes = [host.y[region.slices], *(crop_chroma(plane, region) for plane in chroma)]
        return planes_to_rgb(planes, size or region.size, self.colours)

    def copy(self, into: np.ndarray | None = None) -> "Nv12":
        """On the host and packed. `into` is a contiguous (H * 3 / 2, W) array to use."""
        host = on_host(self)
        copy = Nv12.empty(self.size, self.colours) if into is None else Nv12.from_packed(into, self.colours)
        np.copyto(copy.y, host.y)
        if len(host.chroma) == 2:
            cv2.merge(host.chroma, copy.uv)
        else:
            np.copyto(copy.uv, host.chroma[0])
        return copy

    def packed(self) -> np.ndarray:
        """uint8 (H * 3 / 2, W) on the host: the rows of Y, and then those of U and V in pairs."""
        return self.copy().packed()


class Nv12(Yuv):
    """A picture as video hardware gives and takes it.

    Args:
        y: uint8 (H, W), as a NumPy or CUDA array with any row pitch.
        uv: uint8 (H/2, W/2, 2), in the same place.
        matrix: `bt601` or `bt709`. By default, the second from 720 rows up.
        full_range: Whether Y runs from 0 to 255, and not from 16 to 235.
    """

    _packed: np.ndarray | None = None

    def __init__(self, y: Any, uv: Any, matrix: Matrix | None = None, full_range: bool = False) -> None:
        shape, chroma_shape = _shape_of(y, "y"), _shape_of(uv, "uv")
        if len(shape) != 2 or shape[0] % 2 or shape[1] % 2 or chroma_shape != (shape[0] // 2, shape[1] // 2, 2):
            raise DrypointError(
                f"Nv12 takes y of shape (H, W), with even sides, and uv of shape (H/2, W/2, 2); got {shape} and "
                f"{chroma_shape}."
            )
        check_size(shape[1], shape[0], "The picture")
        if is_on_device(y) != is_on_device(uv):
            raise DrypointError("Nv12's planes must both be NumPy arrays, or both be CUDA arrays.")
        if matrix is not None and matrix not in get_args(Matrix):
            raise DrypointError(f"There is no matrix '{matrix}'. Use one of: {', '.join(get_args(Matrix))}.")
        super().__init__(y, (uv,), Colours(matrix or usual_matrix(shape[0]), bool(full_range)))

    @property
    def uv(self) -> Any:
        return self.chroma[0]

    @property
    def matrix(self) -> Matrix:
        return self.colours.matrix

    @property
    def full_range(self) -> bool:
        return self.colours.full_range

    def packed(self) -> np.ndarray:
        return super().packed() if self._packed is None else self._packed

    @classmethod
    def from_packed(cls, packed: np.ndarray, colours: Colours) -> "Nv12":
        height = len(packed) * 2 // 3
        picture = cls(packed[:height], packed[height:].reshape(height // 2, -1, 2), *colours)
        picture._packed = packed
        return picture

    @classmethod
    def empty(cls, size: Size, colours: Colours) -> "Nv12":
        return cls.from_packed(np.empty((size[1] * 3 // 2, size[0]), np.uint8), colours)

    @classmethod
    def filled(cls, size: Size, colour: tuple[int, int, int], colours: Colours) -> "Nv12":
        picture = cls.empty(size, colours)
        yuv = np.rint(convert(colour, colours)).clip(0, 255).astype(np.uint8)
        picture.y[:] = yuv[0]
        picture.uv[:] = np.tile(yuv[1:], (size[0] // 2, 1))
        return picture

    @classmethod
    def from_rgb(cls, rgb: np.ndarray, colours: Colours) -> "Nv12":
        """From uint8 RGB or grey, with even sides."""
        picture = cls.empty(size_of(rgb), colours)
        rgb_to_nv12(rgb, picture.y, picture.uv, colours)
        return picture


def usual_matrix(rows: int) -> Matrix:
    """What players assume of video that does not say."""
    return "bt709" if rows >= HD_ROWS else "bt601"


def _shape_of(plane: Any, name: str) -> tuple[int, ...]:
    if isinstance(plane, np.ndarray):
        shape, dtype = plane.shape, plane.dtype
    elif interface := getattr(plane, "__cuda_array_interface__", None):
        shape, dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
    else:
        raise DrypointError(f"Nv12's {name} is a NumPy or CUDA array, not {type(plane).__name__}.")
    if dtype != np.uint8:
        raise DrypointError(f"Nv12's {name} is uint8, not {dtype}.")
    return shape


def arrays_of(picture: Picture) -> tuple[Any, ...]:
    return (picture.y, *picture.chroma) if isinstance(picture, Yuv) else (picture,)


def is_on_device(picture: Picture) -> bool:
    return not isinstance(arrays_of(picture)[0], np.ndarray)


def size_of(picture: Picture) -> Size:
    array = arrays_of(picture)[0]
    shape = array.shape if isinstance(array, np.ndarray) else array.__cuda_array_interface__["shape"]
    return shape[1], shape[0]


def on_host(picture: Picture) -> Picture:
    """The picture itself, or a copy if it is on the GPU."""
    if not is_on_device(picture):
        return picture
    from drypoint_kernels.cuda.memory import to_numpy  # It needs cuda-bindings.

    y, *chroma = map(to_numpy, arrays_of(picture))
    return Yuv(y, tuple(chroma), picture.colours) if chroma else y


def as_array(picture: Picture) -> Any:
    """An array as it is, and YUV as RGB."""
    return picture.rgb() if isinstance(picture, Yuv) else picture
