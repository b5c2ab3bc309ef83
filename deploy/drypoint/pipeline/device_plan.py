"""Where a frame's arrays lie on the GPU, and the description from which the kernels learn that."""

import ctypes
import functools
from typing import Any

import numpy as np

from drypoint_kernels.cuda.layout import Layout
from drypoint_kernels.cuda.memory import strides_of
from drypoint_kernels.ops.arguments import MAPS, Box, Frame, NoiseState, Plane, Tile, pack_rules
from drypoint_kernels.ops.draw import Style
from drypoint_kernels.ops.grid import POINT
from drypoint_kernels.ops.head import RULES, Rules
from drypoint_kernels.ops.resize import Size
from drypoint_kernels.ops.steady import CELL
from drypoint_kernels.ops.yuv import from_rgb, to_rgb

from ..media.yuv import Picture, Yuv, arrays_of
from .base import Task, Wanted
from .geometry import Geometry

WORKING = {
    "smooth": np.float32,
    "brightness": np.uint16,
    "shifts": np.uint16,
    **dict.fromkeys(("on_0", "on_1", "on_2", "strong", "changed"), np.uint8),
    **dict.fromkeys(("pieces", "sizes", "strengths"), np.uint32),
}


@functools.lru_cache(64)
def history_layout(scaled: Size) -> Layout:
    layout, (width, height) = Layout(), scaled
    layout.add("average", (height, width), np.float32)
    layout.add("cells", (-(-height // CELL), -(-width // CELL)), np.float32)
    layout.add("last", (height, width), np.uint8)
    return layout


class Plan:
    """All of a frame's description that stays the same through a video."""

    def __init__(self, geometry: Geometry, wanted: Wanted, outputs: tuple[str, ...], rules: Rules | None) -> None:
        self.results = Layout()
        """What the caller gets, side by side for one download."""
        self.working = Layout()
        self._lay_out(geometry, wanted, [name for name in wanted.sources if name in outputs])
        frame = self._frame = Frame(region=Box(*geometry.region), rules=pack_rules(rules))
        frame.width, frame.height = geometry.picture
        frame.scaled_width, frame.scaled_height = geometry.scaled
        frame.view_is_nv12 = wanted.nv12 is not None
        if view := wanted.view:
            frame.style, frame.channels, frame.gain = view.style, view.channels, view.gain
            frame.source = MAPS.index(view.sources[0]) if view.sources else 0
            frame.line_width, frame.opacity, frame.doubt_gain = view.pen.width, view.pen.opacity, view.pen.doubt_gain
            frame.colour, frame.doubt_colour = view.pen.colour, view.pen.doubt_colour
            frame.plain_ground, frame.ground = view.ground is not None, view.ground or (0, 0, 0)
            ctypes.memmove(frame.palette, view.palette, len(view.palette))

    def _lay_out(self, geometry: Geometry, wanted: Wanted, sources: list[str]) -> None:
        full, scaled, view = geometry.picture[::-1], geometry.scaled[::-1], wanted.view
        for name, dtype in WORKING.items():
            self.working.add(name, scaled, dtype)
        for name in dict.fromkeys(sources):
            self.working.add(f"scaled_{name}", scaled, np.float32)
            if wanted.explain or (wanted.maps and name in {"probability", "uncertainty"}):
                self.results.add(name, full, np.float32)
        if wanted.explain and "x2" in sources:
            self.results.add("firing", (RULES, *full), np.float32)
        (self.results if wanted.lines else self.working).add("points", scaled, POINT)
        if wanted.maps:
            self.results.add("thin", full, np.bool_)
        elif view and view.style == Style.MASK and not view.needs_strokes:
            self.working.add("thin", full, np.bool_)
        if view:
            shape = full if view.channels == 1 else (*full, view.channels)
            self.results.add("view", (full[0] * 3 // 2, full[1]) if wanted.nv12 else shape, np.uint8)
            if view.needs_strokes:
                self.working.add("canvas", geometry.region.size[::-1], np.uint32)

    def describe(self, task: Task, picture: Picture, places: dict[str, int], continues: bool, seed: int) -> bytes:
        """`picture` is on the GPU, and `places` has the address of each part of each layout."""
        frame = Frame.from_buffer_copy(self._frame)
        frame.planes = tuple(plane for array in arrays_of(picture) for plane in _planes(array))
        if isinstance(picture, Yuv):
            frame.is_yuv = True
            frame.to_rgb = tuple(to_rgb(picture.colours).flat)
            frame.from_rgb = tuple(from_rgb(picture.colours).flat)
        frame.threshold, frame.min_length, frame.continues = 255 * task.threshold, task.min_length, continues
        frame.full = tuple(places.pop(name, 0) for name in MAPS)
        frame.scaled = tuple(places.pop(f"scaled_{name}", 0) for name in MAPS)
        for name, address in places.items():
            setattr(frame, name, address)
        tiles = [
            Tile(NoiseState(seed, task.noise_number(index)), window.x, window.y, Box(*kept))
            for index, (window, kept) in enumerate(task.geometry.tiles)
        ]
        return b"".join(map(bytes, [frame, *tiles]))


def _planes(array: Any) -> list[Plane]:
    """One for each channel of a CUDA array of shape (H, W) or (H, W, C)."""
    interface = array.__cuda_array_interface__
    row, pixel, channel = (*strides_of(interface), 0)[:3]
    return [Plane(interface["data"][0] + index * channel, row, pixel) for index in range((*interface["shape"], 1)[2])]
