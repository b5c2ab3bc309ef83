"""Drawing a view on the host."""

import functools

import cv2
import numpy as np

from drypoint_kernels.ops.draw import Style, paint, paint_nv12, strokes
from drypoint_kernels.ops.head import Rules, infer
from drypoint_kernels.ops.yuv import Colours

from ..media.yuv import Nv12
from .looks import HEAT, Treatment
from .maps import FullMaps

STRIP_ROWS = 16
"""A strip's indices stay in the processor's cache."""


def to_bytes(values: np.ndarray, gain: float = 255.0) -> np.ndarray:
    return cv2.convertScaleAbs(np.ascontiguousarray(values), alpha=gain)


def heat(values: np.ndarray, gain: float = 255.0) -> np.ndarray:
    return cv2.applyColorMap(to_bytes(values, gain), np.frombuffer(HEAT, np.uint8).reshape(256, 1, 3))


@functools.lru_cache(4)
def _rule_colours(rules: Rules, palette: bytes) -> np.ndarray:
    """The colour for each pair of 8-bit inputs, as RGBA in a uint32, at 256 * x2 + x1."""
    x2, x1 = np.indices((256, 256)).reshape(2, -1) / 255
    mixed = infer(rules, x1, x2).firing.T @ np.frombuffer(palette, np.uint8).reshape(-1, 3)
    return np.pad(np.rint(mixed).astype(np.uint8), ((0, 0), (0, 1))).view(np.uint32).ravel()


def render(view: Treatment, maps: FullMaps, picture: np.ndarray | None) -> np.ndarray:
    """uint8 of the picture's size. `picture` is given where the view needs it, and is drawn on."""
    width, height = maps.size
    if view.style == Style.GREY:
        return to_bytes(maps[view.sources[0]], view.gain)
    if view.style == Style.HEAT:
        return heat(maps[view.sources[0]], view.gain)
    if view.style == Style.RULE_COLOURS:
        x1, x2 = (to_bytes(maps[name]) for name in view.sources)
        colours, drawn = _rule_colours(maps.rules, view.palette), np.empty((height, width, 3), np.uint8)
        for top in range(0, height, STRIP_ROWS):
            rows = slice(top, top + STRIP_ROWS)
            pairs = cv2.merge([x1[rows], x2[rows]]).view(np.uint16)
            cv2.cvtColor(colours.take(pairs).view(np.uint8), cv2.COLOR_RGBA2RGB, dst=drawn[rows])
        return drawn
    if not view.needs_strokes:
        return maps["thin"].view(np.uint8) * np.uint8(255)
    touched = strokes(maps.skeleton(), maps.region, width, view.pen.width)
    if view.style == Style.MASK:
        mask = np.zeros((height, width), np.uint8)
        mask.ravel()[touched.at[touched.cover >= 128]] = 255
        return mask
    if picture is None:
        # Transparent pixels have the pen's colour, so that scaling the picture leaves no fringe.
        ground = (*view.pen.colour, 0) if view.channels == 4 else view.ground
        picture = np.tile(np.array(ground, np.uint8), (1, width, 1)).repeat(height, axis=0)
    return paint(picture, touched, view.pen)


def render_nv12(view: Treatment, maps: FullMaps, picture: Nv12 | None, colours: Colours) -> Nv12:
    """As `render`, for a view with three channels."""
    if view.style != Style.INK:
        return Nv12.from_rgb(render(view, maps, None), colours)
    if picture is None:
        assert view.ground
        picture = Nv12.filled(maps.size, view.ground, colours)
    touched = strokes(maps.skeleton(), maps.region, maps.size[0], view.pen.width)
    paint_nv12(picture.y, picture.uv, touched, view.pen, colours)
    return picture
