"""Polygons, polylines and run-length masks, and the edges that they stand for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple

import cv2
import numpy as np

from ..media.picture_files import check_size
from .polygons import edge_sides, to_pixels
from .regions import outlines, outlines_across

FARTHEST_PX = 1e6


class Patch(NamedTuple):
    """One filled object, decoded when it is drawn."""

    left: int
    top: int
    decode: Callable[[], np.ndarray]


@dataclass
class Shapes:
    """One picture's annotations. Points are (N, 2), x then y, with the first pixel spanning 0 to 1."""

    size: tuple[int, int] | None = None
    """The width and height that the annotation claims."""
    relative: bool = False
    """Whether points are shares of the width and height."""
    paths: list[tuple[np.ndarray, bool]] = field(default_factory=list)
    """Each line's points, and whether it is closed."""
    patches: list[Patch] = field(default_factory=list)
    skipped: int = 0
    """Bounding boxes and points, which do not follow an edge."""
    unfinished: int = 0
    """Shapes with too few points to draw."""
    ignored: "Shapes | None" = None
    """Areas that are marked as unlabelled."""

    @property
    def is_empty(self) -> bool:
        return not self.paths and not self.patches

    @property
    def only_boxes(self) -> bool:
        return bool(self.skipped) and self.is_empty

    def add(self, coordinates: Any, closed: bool) -> None:
        points = np.array(coordinates, np.float64).reshape(-1, 2)
        if not np.isfinite(points).all():
            raise ValueError("a point is not a finite number")
        if len(points) < (3 if closed else 2):
            self.unfinished += 1
        else:
            self.paths.append((points, closed))

    def add_ellipse(self, centre: Any, radii: Any, degrees: float = 0.0) -> None:
        around = np.linspace(0, 2 * np.pi, 360, endpoint=False)
        points = (radii[0] * np.cos(around) + 1j * radii[1] * np.sin(around)) * np.exp(1j * np.radians(degrees))
        self.add(np.column_stack([points.real, points.imag]) + centre, closed=True)

    def draw(self, width: int, height: int) -> np.ndarray:
        """uint8 (H, W): lines one pixel wide, at 255."""
        check_size(width, height, "The annotated picture")
        canvas = np.zeros((height, width), np.uint8)
        for given, closed in self.paths:
            points = (given * ((width, height) if self.relative else 1)).clip(-FARTHEST_PX, FARTHEST_PX)
            lines = list(edge_sides(points, width, height)) if closed else [to_pixels(points)]
            cv2.polylines(canvas, lines, False, (255,))
        for patch in self.patches:
            window, filled = _place(patch, canvas)
            window[outlines(filled)] = 255
        if self.ignored:
            unlabelled = reduce(np.logical_or, self.ignored._fills(width, height), np.zeros(canvas.shape, bool))
            near = cv2.dilate(unlabelled.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
            canvas[near] = 0
            for filled in self._fills(width, height):
                if filled[near].any():
                    canvas[outlines_across(filled, unlabelled) & near] = 255
        return canvas

    def _fills(self, width: int, height: int) -> Iterator[np.ndarray]:
        """Boolean (H, W): the inside of each closed shape, where points are in pixels."""
        for corners in (points.clip(-FARTHEST_PX, FARTHEST_PX) for points, closed in self.paths if closed):
            yield cv2.fillPoly(np.zeros((height, width), np.uint8), [to_pixels(corners)], (1,)) > 0
        for patch in self.patches:
            canvas = np.zeros((height, width), bool)
            window, filled = _place(patch, canvas)
            window[filled] = True
            yield canvas


def _place(patch: Patch, canvas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The part of the canvas that the patch and a pixel round it cover, and that part of the patch."""
    filled = np.pad(patch.decode(), 1)
    left, top = patch.left - 1, patch.top - 1
    inside = filled[max(0, -top) : max(0, canvas.shape[0] - top), max(0, -left) : max(0, canvas.shape[1] - left)]
    return canvas[max(0, top) :, max(0, left) :][: inside.shape[0], : inside.shape[1]], inside
