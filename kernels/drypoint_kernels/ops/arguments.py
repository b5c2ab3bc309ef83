"""The structs that the kernels take, laid out as in head.cu, noise.cuh, resize.cu and frame.cuh."""

from ctypes import Structure, c_float, c_int, c_int64, c_uint8, c_uint64

import numpy as np

from .head import RULES, Rules

MAPS = ("probability", "uncertainty", "x1", "x2", *(f"strategy_{level}" for level in range(5)))
"""All that a network can give."""


class NoiseState(Structure):
    _fields_ = (("seed", c_uint64), ("frame", c_uint64))


class Head(Structure):
    _fields_ = (
        *((name, c_uint64) for name in ("mu", "sigma", "strength", "probability", "firing", "state")),
        ("count", c_int),
        ("detail", c_float),
        ("rules", c_float * (7 * RULES)),
    )


class Box(Structure):
    _fields_ = tuple((name, c_int) for name in ("x", "y", "width", "height"))


class Tile(Structure):
    _fields_ = (("noise", NoiseState), ("x", c_int), ("y", c_int), ("kept", Box))


class Outputs(Structure):
    """A network's maps, as in MAPS. Each has its own width, and is 2 ** shift times coarser than the image."""

    _fields_ = (("map", c_uint64 * len(MAPS)), ("pitch", c_int * len(MAPS)), ("shift", c_int * len(MAPS)))


class Plane(Structure):
    _fields_ = (("data", c_uint64), ("row_stride", c_int64), ("pixel_stride", c_int64))


class Frame(Structure):
    _fields_ = (
        ("planes", Plane * 3),
        ("scaled", c_uint64 * len(MAPS)),
        *((name, c_uint64) for name in ("smooth", "brightness", "on_0", "on_1", "on_2", "strong", "changed", "shifts")),
        *(
            (name, c_uint64)
            for name in ("pieces", "sizes", "strengths", "points", "canvas", "average", "cells", "last")
        ),
        ("full", c_uint64 * len(MAPS)),
        *((name, c_uint64) for name in ("firing", "thin", "view")),
        *((name, c_int) for name in ("width", "height", "is_yuv", "view_is_nv12")),
        *((name, c_float * 12) for name in ("to_rgb", "from_rgb")),
        ("region", Box),
        *((name, c_int) for name in ("scaled_width", "scaled_height", "continues", "min_length")),
        ("threshold", c_float),
        *((name, c_int) for name in ("style", "source", "channels", "plain_ground")),
        *((name, c_float) for name in ("gain", "line_width", "opacity", "doubt_gain")),
        *((name, c_float * 3) for name in ("colour", "doubt_colour", "ground")),
        ("rules", c_float * (7 * RULES)),
        ("palette", c_uint8 * (256 * 3)),
    )


def pack_rules(rules: Rules | None) -> tuple[float, ...]:
    """The table with each width turned into head.cu's scale, which spares it eight divisions a pixel."""
    if rules is None:
        return ()
    scales = np.sqrt(0.5 / np.log(2)) / rules.widths
    return tuple(np.column_stack([rules.centres, scales, rules.coefficients]).ravel())
