"""What a detector returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

Maps = dict[str, np.ndarray]
"""A network's tensors by name."""


@dataclass(frozen=True, eq=False)
class Line:
    """A run of points from one junction or loose end to the next, or a loop."""

    points: np.ndarray
    """float32 (N, 2): x then y, in the picture's pixels, with a pixel's centre at whole numbers."""
    closed: bool
    """Whether the last point joins the first, which is not repeated."""
    probability: float
    """The mean along the line."""
    uncertainty: float | None
    """The mean of the model's sigma, or None if it has none."""


@dataclass(frozen=True, eq=False)
class PackedLines:
    """All of a picture's lines in a few arrays, so that NumPy can work on them at once. `Line` describes the fields."""

    points: np.ndarray
    """(N, 2): one line after another. Here a loop ends with its first point again."""
    bounds: np.ndarray
    """(lines + 1,): where each line starts in `points`, and then N."""
    closed: np.ndarray
    probability: np.ndarray
    uncertainty: np.ndarray | None

    def unpack(self) -> list[Line]:
        starts = self.bounds[:-1].tolist()
        stops = (self.bounds[1:] - self.closed).tolist()
        points = [self.points[start:stop] for start, stop in zip(starts, stops, strict=True)]
        uncertainty = [None] * len(points) if self.uncertainty is None else self.uncertainty.tolist()
        return list(map(Line, points, self.closed.tolist(), self.probability.tolist(), uncertainty))


@dataclass(frozen=True)
class Explanation:
    """The arithmetic behind the edges. A model with no rules, or no sMoE blocks, leaves that part empty."""

    firing: np.ndarray | None = None
    """(4, H, W): each rule's share of the output."""
    strategy: list[np.ndarray] = field(default_factory=list)
    """The boundary expert's share at each level, finest first, each (H, W)."""
    x1: np.ndarray | None = None
    x2: np.ndarray | None = None


class Edges:
    """One picture's results, the caller's to keep.

    The maps have the picture's size, (H, W). They are NumPy arrays, or CUDA arrays with `on_device`.
    """

    def __init__(
        self, size: tuple[int, int], maps: Mapping[str, Any], trace: Callable[[], PackedLines], explained: bool
    ) -> None:
        self.size = size
        """The picture's width and height."""
        self._maps, self._trace, self._explained = maps, trace, explained

    @property
    def probability(self) -> Any:
        """float32 in 0..1, before lines are found."""
        return self._maps.get("probability")

    @property
    def thin(self) -> Any:
        """bool: the lines, one pixel wide."""
        return self._maps.get("thin")

    @property
    def uncertainty(self) -> Any:
        """float32: the model's sigma, or None if it has none."""
        return self._maps.get("uncertainty")

    @cached_property
    def lines(self) -> list[Line]:
        """The lines as ordered points, traced when first read."""
        return self.packed_lines.unpack()

    @cached_property
    def packed_lines(self) -> PackedLines:
        """The same lines in the form that files are written from."""
        return self._trace()

    @cached_property
    def explanation(self) -> Explanation | None:
        if not self._explained:
            return None
        maps = self._maps
        strategy = [maps[name] for name in sorted(maps) if name.startswith("strategy")]
        return Explanation(maps.get("firing"), strategy, maps.get("x1"), maps.get("x2"))
