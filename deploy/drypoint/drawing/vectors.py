"""Lines as JSON and SVG."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np

from drypoint_kernels.ops.draw import Pen

from ..edges import Edges, PackedLines
from ..errors import SettingError, option
from .looks import Colour

TOLERANCE_PX = 0.25
"""By default, no traced point lies further than this from the line that is written."""
DECIMALS = 2
MEAN_DECIMALS = 3
_FRACTIONS = np.array([str(part / 10**DECIMALS).removeprefix("0") for part in range(10**DECIMALS)], bytes)


class _JsonLine(msgspec.Struct):
    points: msgspec.Raw
    closed: bool
    probability: float
    uncertainty: float | None


@dataclass(frozen=True, kw_only=True)
class Tracing:
    """How lines are written as data."""

    simplify: float = TOLERANCE_PX
    """How far, in pixels, lines in SVG and JSON may stray from their traced points. 0 keeps every point."""

    def __post_init__(self) -> None:
        if not 0 <= self.simplify < math.inf:
            raise SettingError(
                f"{option('simplify')} is a distance in pixels, 0 or more, not {self.simplify}.", "simplify"
            )


def simplify(lines: PackedLines, tolerance_px: float) -> PackedLines:
    """The lines, rounded, less the points that Douglas and Peucker's method can do without."""
    # Rounded first, so that the tolerance holds for the numbers as they are written.
    points = lines.points.astype(float).round(DECIMALS)
    firsts = lines.bounds[:-1]
    lasts = lines.bounds[1:] - 1
    kept = np.full(len(points), tolerance_px == 0)
    kept[firsts] = kept[lasts] = True
    for third in (1, 2):  # A loop keeps three corners at least.
        kept[(firsts + third * (lasts - firsts) // 3)[lines.closed]] = True
    _split(points.view(complex)[:, 0], kept, tolerance_px - math.hypot(0.5, 0.5) * 10**-DECIMALS)
    corners = np.flatnonzero(kept)
    return replace(lines, points=points.take(corners, axis=0), bounds=corners.searchsorted(lines.bounds))


def _split(points: np.ndarray, kept: np.ndarray, tolerance_px: float) -> None:
    """Keep the point that is furthest from each chord, until none is too far. `points` are x + iy."""
    corners = np.flatnonzero(kept)
    firsts = corners[:-1]
    lasts = corners[1:]
    while len(skipping := (lasts - firsts > 1).nonzero()[0]):
        firsts = firsts[skipping]
        lasts = lasts[skipping]
        furthest, distance = _furthest(points, firsts, lasts)
        too_far = (distance > tolerance_px).nonzero()[0]
        corners = furthest[too_far]
        kept[corners] = True
        firsts = np.concatenate([firsts[too_far], corners])
        lasts = np.concatenate([corners, lasts[too_far]])


def _furthest(points: np.ndarray, firsts: np.ndarray, lasts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the points between each chord's ends, the index of the first that is furthest from it, and how far it is."""
    counts = lasts - firsts - 1
    starts = counts.cumsum() - counts
    chord = np.arange(len(counts)).repeat(counts)
    between = np.arange(len(chord)) + (firsts + 1 - starts).take(chord)
    origin = points.take(firsts)
    way = points.take(lasts) - origin
    way[way == 0] = 1e-9  # A chord's ends can lie in one place.
    # Moved, turned and scaled so that each chord runs from 0 to 1.
    moved = (points.take(between) - origin.take(chord)) * (1 / way).take(chord)
    moved.real -= moved.real.clip(0, 1)
    distance = np.abs(moved)
    greatest = np.maximum.reduceat(distance, starts)
    tied = (distance == greatest.take(chord)).nonzero()[0]
    furthest = lasts.copy()
    np.minimum.at(furthest, chord.take(tied), between.take(tied))
    return furthest, greatest * np.abs(way)


def _written(edges: Edges, tolerance_px: float, separator: bytes) -> Iterable[tuple[bytes, bool, float, float | None]]:
    """The fields of each `Line` as files have them, with its points as text."""
    if not len(edges.packed_lines.points):
        return []
    lines = simplify(edges.packed_lines, tolerance_px)
    paths = _points_as_text(lines, separator, max(edges.size))
    probability = lines.probability.round(MEAN_DECIMALS).tolist()
    uncertainty = [None] * len(paths) if lines.uncertainty is None else lines.uncertainty.round(MEAN_DECIMALS).tolist()
    return zip(paths, lines.closed.tolist(), probability, uncertainty, strict=True)


def _points_as_text(lines: PackedLines, separator: bytes, limit: int) -> list[bytes]:
    """Each line's points as `x,y`, with a separator of up to 3 bytes. No coordinate is below 0 or above `limit`.

    The digits are looked up, since a Python float for each number costs four times as much.
    """
    whole, fraction = np.divmod(np.rint(lines.points * 10**DECIMALS).astype(np.intp), 10**DECIMALS)
    numerals = _numerals(limit)
    text = np.empty(whole.shape, [("whole", numerals.dtype), ("fraction", _FRACTIONS.dtype), ("after", "S3")])
    text["whole"] = numerals.take(whole)
    text["fraction"] = _FRACTIONS.take(fraction)
    text["after"] = b",", separator
    stops = lines.bounds[1:] - lines.closed
    text["after"][stops - 1, 1] = b"\n"
    text[stops[lines.closed]] = b"", b"", b""  # A loop's first point is not written again.
    # NumPy pads short strings with zeros.
    return text.tobytes().translate(None, delete=b"\0").splitlines()


@lru_cache(maxsize=16)
def _numerals(limit: int) -> np.ndarray:
    return np.array([str(number) for number in range(limit + 1)], bytes)


def to_json(edges: Edges, tolerance_px: float = TOLERANCE_PX, head: Mapping[str, Any] = {}) -> bytes:
    """One compact object with no newline, which starts with the keys of `head`."""
    width, height = edges.size
    lines = [
        _JsonLine(msgspec.Raw(b"[[%b]]" % path), closed, probability, uncertainty)
        for path, closed, probability, uncertainty in _written(edges, tolerance_px, b"],[")
    ]
    record = {**head, "width": width, "height": height, "tolerance_px": float(tolerance_px), "lines": lines}
    return msgspec.json.encode(record)


def to_svg(edges: Edges, pen: Pen, ground: Colour | None = None, tolerance_px: float = TOLERANCE_PX) -> str:
    """A path for each line, in the picture's pixels. With no `ground` the rest is transparent."""
    width, height = edges.size
    # A pixel's centre is at whole numbers, so the picture's corner is half a pixel before them.
    frame = f'width="{width}" height="{height}" viewBox="-0.5 -0.5 {width} {height}"'
    rows = [f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>']
    if ground:
        rows.append(f'<rect x="-0.5" y="-0.5" width="{width}" height="{height}" fill="#{bytes(ground).hex()}"/>')
    rows.append(
        f'<g fill="none" stroke="#{bytes(pen.colour).hex()}" stroke-width="{pen.width:g}" opacity="{pen.opacity:g}" '
        'stroke-linecap="round" stroke-linejoin="round">'
    )
    for path, closed, probability, uncertainty in _written(edges, tolerance_px, b"L"):
        facts = f'data-probability="{probability}"'
        if uncertainty is not None:
            facts += f' data-uncertainty="{uncertainty}"'
        if pen.doubt_gain:
            doubt = min(1.0, (uncertainty or 0) * pen.doubt_gain)
            mixed = (
                round(sure + doubt * (other - sure)) for sure, other in zip(pen.colour, pen.doubt_colour, strict=True)
            )
            facts += f' stroke="#{bytes(mixed).hex()}"'
        rows.append(f'<path d="M{path.decode()}{"Z" if closed else ""}" {facts}/>')
    return "\n".join([*rows, "</g>", "</svg>", ""])
