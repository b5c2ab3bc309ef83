"""The reference for draw.cu, and the CPU's own drawing: lines at the picture's size, as a mask or as soft strokes."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from .grid import SIGMA_UNIT, UNIT, Skeleton
from .lines import stride
from .resize import Region
from .yuv import Colours, convert

MAX_LINE_WIDTH = 9
LEAN = 0.1
"""A sharp edge lies just between two pixels. Leaning this far to one of them keeps its mask straight."""


class Style(IntEnum):
    """How a view is made. The order is that of frame.cuh."""

    INK = 0
    """Soft strokes on a ground."""
    MASK = 1
    """The lines in white, with no shades."""
    GREY = 2
    """One map, as shades of grey."""
    HEAT = 3
    """One map, through a palette."""
    RULE_COLOURS = 4
    """A palette's first four colours, mixed as the rules fire."""


@dataclass(frozen=True)
class Pen:
    colour: tuple[int, int, int] = (0, 255, 128)
    opacity: float = 1.0
    width: float = 1.0
    doubt_gain: float = 0.0
    """Sigma times this is the share of `doubt_colour` in a line's colour."""
    doubt_colour: tuple[int, int, int] = (255, 0, 96)


class Strokes(NamedTuple):
    """Each pixel that the pen touched. One may be listed twice, with the same values."""

    at: np.ndarray
    """Its index into the flattened picture."""
    cover: np.ndarray
    """From 0 to 255."""
    sigma: np.ndarray


def positions(skeleton: Skeleton, region: Region) -> np.ndarray:
    """float32 (2, N): each point's x and y in the picture, of which the skeleton covers this region."""
    placed = []
    for axis, (pixel, name) in enumerate(((skeleton.x, "dx"), (skeleton.y, "dy"))):
        start, length = region[axis], region[2 + axis]
        centre = (pixel * UNIT + skeleton.points[name] + UNIT // 2).astype(np.float32)
        scale = np.float32(length) / np.float32(UNIT * skeleton.size[axis])
        placed.append((centre * scale - np.float32(0.5)).clip(0, length - 1) + np.float32(start))
    return np.array(placed)


def thin_mask(skeleton: Skeleton, region: Region, shape: tuple[int, int]) -> np.ndarray:
    """Boolean (H, W): the lines, one pixel wide. Enlarged ones are joined up from point to point."""
    mask = np.zeros(shape, bool)
    if skeleton.size == region.size:
        mask[skeleton.y + region.y, skeleton.x + region.x] = True
        return mask
    points = np.rint(positions(skeleton, region) - np.float32(LEAN)).astype(np.int32)
    start, end = (points[:, ends] for ends in skeleton.links)
    way = end - start
    steps = np.maximum(np.abs(way).max(axis=0, initial=0), 1)
    link = np.repeat(np.arange(len(steps)), steps + 1)
    step = np.arange(len(link)) - (np.cumsum(steps + 1) - steps - 1)[link]
    x, y = start[:, link] + stride(way[:, link], step, steps[link])
    mask[y, x] = True
    return mask


def strokes(skeleton: Skeleton, region: Region, picture_width: int, width: float) -> Strokes:
    """A round pen along each link. Where strokes overlap, the fullest cover wins, and then the largest sigma."""
    first, second = skeleton.links
    points, reach = positions(skeleton, region), np.float32((width + 1) / 2)
    start, end = points.take(first, axis=1), points.take(second, axis=1)
    sigma = np.maximum(skeleton.points["sigma"][first], skeleton.points["sigma"][second])
    # Each link is walked along its longer axis, u. At each step only a few pixels across, in v, can be within reach.
    is_steep = np.abs(end[1] - start[1]) > np.abs(end[0] - start[0])
    box = np.array([[region.x, region.y], [region.x + region.width - 1, region.y + region.height - 1]], np.float32)
    start, end, lowest, highest, pitch = (
        np.where(is_steep, pair[::-1], pair)
        for pair in (start, end, box[0, :, None], box[1, :, None], np.array([[1], [picture_width]], np.int32))
    )
    way = end - start
    toward = way / np.maximum(way[0] * way[0] + way[1] * way[1], np.float32(1e-6))
    first_u = np.maximum(np.floor(np.minimum(start[0], end[0]) - reach) + 1, lowest[0]).astype(np.int32)
    steps = np.minimum(np.ceil(np.maximum(start[0], end[0]) + reach), highest[0] + 1).astype(np.int32) - first_u
    table = np.concatenate([start, way, toward, lowest[1:], highest[1:]]).repeat(steps, axis=1)
    start_u, start_v, way_u, way_v, toward_u, toward_v, lowest_v, highest_v = table
    u = np.arange(len(start_u), dtype=np.int32) + (first_u + steps - steps.cumsum(dtype=np.int32)).repeat(steps)
    from_u = u.astype(np.float32) - start_u
    middle = start_v + way_v * (from_u / np.where(way_u == 0, np.float32(1), way_u)).clip(0, 1)
    spread = reach * np.float32(math.sqrt(2))
    v = np.floor(middle - spread) + np.arange(1, math.ceil(2 * spread) + 1, dtype=np.float32)[:, None]
    np.minimum(np.maximum(v, lowest_v, out=v), highest_v, out=v)
    from_v = v - start_v
    along = from_u * toward_u + from_v * toward_v
    np.minimum(np.maximum(along, 0, out=along), 1, out=along)
    cover = reach - np.sqrt(np.square(from_u - along * way_u) + np.square(from_v - along * way_v))
    cover = (cover.clip(0, 1, out=cover) * 255 + np.float32(0.5)).astype(np.uint16)
    pitch_u, pitch_v = pitch.repeat(steps, axis=1)
    ink = (cover << 8 | sigma.repeat(steps)).ravel()
    at = (u * pitch_u + v.astype(np.int32) * pitch_v).astype(np.intp).ravel()
    canvas = np.zeros((region.y + region.height) * picture_width, np.uint16)
    np.maximum.at(canvas, at, ink)
    won = np.flatnonzero((canvas.take(at) == ink) & (ink > 255))
    ink = ink.take(won)
    return Strokes(at.take(won), ink >> 8, (ink & 255) * np.float32(1 / SIGMA_UNIT))


def paint(ground: np.ndarray, touched: Strokes, pen: Pen) -> np.ndarray:
    """Ink a contiguous uint8 (H, W, 3) picture in place. On (H, W, 4) the cover goes to the alpha channel."""
    channels, flat = ground.shape[2], ground.reshape(-1)
    at = touched.at * channels
    share, doubt = _shares(touched, pen)
    for channel, (sure, doubted) in enumerate(zip(pen.colour, pen.doubt_colour, strict=True)):
        _blend(flat[channel:], at, share if channels == 3 else np.float32(1), doubt, sure, doubted)
    if channels == 4:
        flat[3:][at] = share * 255 + np.float32(0.5)
    return ground


def paint_nv12(y: np.ndarray, uv: np.ndarray, touched: Strokes, pen: Pen, colours: Colours) -> None:
    """Ink contiguous planes in place. U and V take the mean of what their four pixels would."""
    sure, doubted = convert(pen.colour, colours), convert(pen.doubt_colour, colours)
    share, doubt = _shares(touched, pen)
    _blend(y.reshape(-1), touched.at, share, doubt, sure[0], doubted[0])

    at, width = touched.at.astype(np.int32), y.shape[1]
    row = at // width
    column = at - row * width
    block = (row >> 1) * (width // 2) + (column >> 1)
    # One of a block's pixels stands for it, and each pixel has a place of its own there, so none is counted twice.
    leaders = np.empty(uv.size // 2, np.int32)
    leaders[block] = np.arange(len(block), dtype=np.int32)
    leader = leaders.take(block)
    leading = np.flatnonzero(leader == np.arange(len(block), dtype=np.int32))
    place = ((row & 1) * 2 + (column & 1)) * len(block) + leader

    def block_means(values: np.ndarray) -> np.ndarray:
        table = np.zeros((4, len(block)), np.float32)
        table.ravel()[place] = values
        return table.sum(axis=0).take(leading) * np.float32(0.25)

    block_share = block_means(share)
    if pen.doubt_gain:
        doubt = block_means(share * doubt) / np.maximum(block_share, np.float32(1e-6))
    for channel in (1, 2):
        _blend(
            uv.reshape(-1)[channel - 1 :], 2 * block.take(leading), block_share, doubt, sure[channel], doubted[channel]
        )


def _shares(touched: Strokes, pen: Pen) -> tuple[Any, Any]:
    """The ink's share of each pixel, and the doubtful colour's share of that ink."""
    doubt = np.minimum(touched.sigma * np.float32(pen.doubt_gain), 1) if pen.doubt_gain else np.float32(0)
    return touched.cover * np.float32(pen.opacity / 255), doubt


def _blend(flat: np.ndarray, at: np.ndarray, share: Any, doubt: Any, sure: float, doubted: float) -> None:
    ink = doubt * np.float32(doubted - sure) + np.float32(sure)
    under = flat.take(at)
    # In the full range, pure blue and red are half a level over 255.
    flat[at] = np.minimum(under + share * (ink - under) + np.float32(0.5), 255)
