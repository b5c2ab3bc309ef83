"""The reference for grid.cuh: one-pixel lines as a set of pixels, and the links between them.

Maps here have a margin of PAD pixels, and a pixel is its index into such a map, flattened.
"""

from typing import NamedTuple

import numpy as np

PAD = 10
UNIT = 64
"""A point's shift from its pixel's centre is stored in these parts of a pixel."""
SIGMA_UNIT = 128
POINT = np.dtype([("dx", np.int8), ("dy", np.int8), ("level", np.uint8), ("sigma", np.uint8)])
"""A line pixel. `level` is 255 times its probability, and at least 1."""
AROUND = np.array([(1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1)])
"""(dx, dy) of each neighbour, anticlockwise from the east. Bit i of a pixel's code says whether the i-th is on."""


def _tables() -> tuple[np.ndarray, np.ndarray]:
    """For each code: whether Guo and Hall's two sub-iterations remove the pixel, and the code of its links.

    A diagonal neighbour is linked only where no path leads there through a side.
    """
    removable, links = np.zeros((2, 256), bool), np.zeros(256, np.uint8)
    for code in range(256):
        x = [bool(code >> (i % 8) & 1) for i in range(9)]
        crossings = sum(not x[i] and (x[i + 1] or x[i + 2]) for i in (0, 2, 4, 6))
        pairs = min(sum(x[i + shift] or x[i + shift + 1] for i in (0, 2, 4, 6)) for shift in (0, 1))
        if crossings == 1 and 2 <= pairs <= 3:
            removable[0, code] = not ((x[1] or x[2] or not x[7]) and x[0])
            removable[1, code] = not ((x[5] or x[6] or not x[3]) and x[4])
        links[code] = sum(1 << i for i in range(8) if x[i] and not (i % 2 and (x[i - 1] or x[i + 1])))
    return removable, links


REMOVABLE, LINKS = _tables()
DEGREE = np.array([links.bit_count() for links in LINKS.tolist()], np.uint8)
FIRST_LINK = np.array([(links & -links).bit_length() - 1 for links in LINKS.tolist()])
LAST_LINK = np.array([links.bit_length() - 1 for links in LINKS.tolist()])
_BITS = (1 << np.arange(8, dtype=np.uint8))[:, None]


class Grid:
    """The pixels that are on, as a map and as a sorted list, with a map of their codes."""

    def __init__(self, shape: tuple[int, ...], at: np.ndarray) -> None:
        self.shape, self.at = shape, at
        self.steps = AROUND[:, 0] + AROUND[:, 1] * shape[1]
        self.on, self._codes = np.zeros((2, shape[0] * shape[1]), np.uint8)
        self.on[at] = 1
        self._codes[at] = self.look_around(at)

    def look_around(self, at: np.ndarray) -> np.ndarray:
        """The codes of any pixels."""
        return np.add.reduce(self.on.take(at + self.steps[:, None]) * _BITS, dtype=np.uint8)

    def codes(self, at: np.ndarray) -> np.ndarray:
        """The codes of pixels that are on."""
        return self._codes.take(at)

    def remove(self, at: np.ndarray) -> None:
        if len(at):
            self.on[at] = 0
            self.at = self.at[self.on.take(self.at).view(bool)]
            self._recode_around(at)

    def add(self, at: np.ndarray) -> None:
        self.on[at] = 1
        self.at = np.flatnonzero(self.on.view(bool))
        self._codes[at] = self.look_around(at)
        self._recode_around(at)

    def _recode_around(self, changed: np.ndarray) -> None:
        near = (changed + self.steps[:, None]).ravel()
        near = near.take(np.flatnonzero(self.on.take(near).view(bool)))
        self._codes[near] = self.look_around(near)

    def thin(self) -> None:
        for removable in REMOVABLE:
            self.remove(self.at[removable.take(self.codes(self.at))])

    def leaving(self, fewest: int, most: int) -> tuple[np.ndarray, np.ndarray]:
        """Each link of each pixel that has so many, as that pixel and the one that it leads to."""
        codes = self.codes(self.at)
        degrees = DEGREE.take(codes)
        chosen = np.flatnonzero((degrees >= fewest) & (degrees <= most))
        bits, which = np.nonzero(LINKS.take(codes.take(chosen)) & _BITS)
        starts = self.at.take(chosen.take(which))
        return starts, starts + self.steps.take(bits)

    def walk(self, starts: np.ndarray, firsts: np.ndarray, count: int) -> np.ndarray:
        """(count, N): each line's pixels, from `firsts` and away from `starts`. It halts at a junction or end."""
        path, between = [starts, firsts], DEGREE == 2
        both_ways = self.steps[FIRST_LINK] + self.steps[LAST_LINK]
        while len(path) <= count:
            before, here = path[-2:]
            code = self.codes(here)
            path.append(here + (here - before + both_ways.take(code)) * between.take(code))
        return np.array(path[1:])


class Skeleton(NamedTuple):
    """Lines as their points, in raster order."""

    size: tuple[int, int]
    """The width and height of the map that they were found in."""
    x: np.ndarray
    y: np.ndarray
    points: np.ndarray
    """Of POINT."""
    links: np.ndarray
    """(2, L): each pair of linked points, once."""

    @classmethod
    def from_grid(cls, grid: Grid, codes: np.ndarray, points: np.ndarray) -> "Skeleton":
        at, (height, width), links = grid.at, grid.shape, LINKS.take(codes)
        having = [np.flatnonzero(linked) for linked in links & _BITS != 0]
        # The n-th pixel with a link one way is joined to the n-th with a link the opposite way.
        firsts = np.concatenate([having[bit] for bit in (0, 5, 6, 7)])
        seconds = np.concatenate([having[bit] for bit in (4, 1, 2, 3)])
        y = at // width
        size = width - 2 * PAD, height - 2 * PAD
        return cls(size, at - y * width - PAD, y - PAD, points, np.array([firsts, seconds]))

    @classmethod
    def from_map(cls, points: np.ndarray) -> "Skeleton":
        """From the kernels' (H, W) map of POINT, in which a pixel that is off is all zeros."""
        at = np.flatnonzero(points.view(np.uint32) != 0)
        y = at // points.shape[1]
        x = at - y * points.shape[1]
        height, width = (side + 2 * PAD for side in points.shape)
        grid = Grid((height, width), (y + PAD) * width + x + PAD)
        return cls.from_grid(grid, grid.codes(grid.at), points.take(at))
