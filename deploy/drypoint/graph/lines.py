"""One-pixel lines in plain operators, for programs that run the graph without Drypoint.

The ridges and their thinning are the runtime's. A graph can follow a line only for a fixed number of steps, so it
cannot measure a connected piece as the runtime does, and it joins no loose ends.
"""

import numpy as np
from onnx import TensorProto

from drypoint_kernels.ops.grid import AROUND, DEGREE, REMOVABLE
from drypoint_kernels.ops.ridges import BLUNT, SHARP, WEAK
from drypoint_kernels.ops.steady import BLUR

from .editing import Builder, integers

TRIM = 3
"""A line starts from its strong pixels that lie at least this far from its ends, so shorter scraps have no start."""
GROWTH = 5
"""From those, it is followed for this many pixels."""

_END = np.iinfo(np.int32).max


def add_lines(op: Builder, probability: str, threshold: float, to_name: str) -> None:
    """uint8 (1, 1, H, W): 255 on a line, and 0 elsewhere."""
    lines, strong = _ridges(op, probability, threshold)
    for removable in REMOVABLE:
        lines = _keep(op, lines, ~removable)
    middles = lines
    for _ in range(TRIM):
        middles = _keep(op, middles, DEGREE > 1)
    kept = op("Mul", middles, strong)
    for _ in range(GROWTH):
        kept = op("Mul", lines, op("MaxPool", kept, kernel_shape=[3, 3], pads=[1] * 4))
    op("Cast", op("Mul", kept, 255), to=TensorProto.UINT8, to_name=to_name)


def _ridges(op: Builder, probability: str, threshold: float) -> tuple[str, str]:
    """Maps of 0 and 1: the pixels that top the blurred map across their ridge, and those that are high and sharp."""
    padded = op("Pad", probability, integers(0, 0, 4, 4, 0, 0, 4, 4), mode="edge")
    smooth = op("Conv", padded, np.outer(BLUR, BLUR)[None, None], kernel_shape=[len(BLUR)] * 2)

    def at(dx: int, dy: int) -> str:
        ends = integers(*(step - 2 if step < 2 else _END for step in (dy, dx)))
        return op("Slice", smooth, integers(dy + 2, dx + 2), ends, integers(2, 3))

    def pair(dx: int, dy: int) -> str:
        return op("Add", at(dx, dy), at(-dx, -dy))

    def length(first: str, second: str) -> str:
        return op("Sqrt", op("Add", op("Mul", first, first), op("Mul", second, second)))

    def blend(start: str, end: str, share: str) -> str:
        return op("Add", start, op("Mul", op("Sub", end, start), share))

    # The normal is the direction in which the map curves down most: an eigenvector of its Hessian.
    here, row, column = at(0, 0), pair(2, 0), pair(0, 2)
    half, mixed = op("Mul", op("Sub", row, column), 0.5), op("Mul", op("Sub", pair(2, 2), pair(2, -2)), 0.25)
    root = length(half, mixed)
    drop = op("Add", op("Sub", op("Mul", here, 2), op("Mul", op("Add", row, column), 0.5)), root)
    major = op("Add", op("Add", op("Abs", half), root), 1e-8)
    norm = length(major, mixed)
    across, aside = op("Div", major, norm), op("Div", op("Abs", mixed), norm)
    upright, rising = op("Less", half, 0), op("Greater", mixed, 0)

    def sample(way: int) -> str:
        """The map one pixel along the normal, or against it."""
        forward = op("Where", upright, at(way, 0), at(0, way))
        beside = op(
            "Where", upright, op("Where", rising, at(0, -way), at(0, way)), op("Where", rising, at(-way, 0), at(way, 0))
        )
        diagonal = op("Where", rising, op("Where", upright, at(way, -way), at(-way, way)), at(way, way))
        return blend(blend(here, forward, across), blend(beside, diagonal, across), aside)

    def reaches(height: float, sharpness: float) -> str:
        return op("And", op("Greater", here, height * threshold), op("Greater", drop, sharpness * threshold))

    peak = op("And", op("Greater", here, sample(-1)), op("GreaterOrEqual", here, sample(1)))
    return _as_number(op, op("And", peak, reaches(WEAK, BLUNT))), _as_number(op, reaches(1, SHARP))


def _keep(op: Builder, lines: str, stays: np.ndarray) -> str:
    """Each pixel's neighbours, as the bits of a byte, look up whether it stays."""
    bits = np.zeros((1, 1, 3, 3), np.float32)
    bits[0, 0, 1 + AROUND[:, 1], 1 + AROUND[:, 0]] = 2 ** np.arange(8)
    code = op("Cast", op("Round", op("Conv", lines, bits, kernel_shape=[3, 3], pads=[1] * 4)), to=TensorProto.INT32)
    return op("Mul", lines, op("Gather", stays.astype(np.float32), code))


def _as_number(op: Builder, mask: str) -> str:
    return op("Cast", mask, to=TensorProto.FLOAT)
