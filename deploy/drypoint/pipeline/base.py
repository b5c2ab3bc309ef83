"""What the two pipelines have in common: what they are asked, and what they answer."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from drypoint_kernels.ops.arguments import MAPS
from drypoint_kernels.ops.grid import Skeleton
from drypoint_kernels.ops.yuv import Colours

from ..drawing.looks import Treatment
from ..edges import Edges
from ..errors import DrypointError
from ..media.yuv import Picture
from .geometry import Geometry, Tiling
from .tracing import trace

CLOSED = "This EdgeDetector is closed."


class Wanted(NamedTuple):
    """The results to make of one picture."""

    view: Treatment | None
    maps: bool
    lines: bool
    explain: bool
    on_device: bool
    nv12: Colours | None = None
    """With these, the picture's own, the view is drawn as NV12."""

    @property
    def sources(self) -> tuple[str, ...]:
        """The network's maps that these results need."""
        if self.explain:
            return MAPS
        return "probability", "uncertainty", *(self.view.sources if self.view else ())


class Task(NamedTuple):
    geometry: Geometry
    wanted: Wanted
    threshold: float
    min_length: int
    """In the scaled picture's pixels."""
    number: int
    """The frame's place in its video, which picks its noise."""

    def noise_number(self, tile: int) -> int:
        return self.number + (tile << 48)


class Result:
    def __init__(self, edges: Edges, draw: Callable[[], Any]) -> None:
        self.edges = edges
        self._draw = draw

    def __iter__(self) -> Iterator[Any]:
        return iter((self.edges, self.picture))

    @cached_property
    def picture(self) -> Any:
        """The view, if one was asked for: an array or `Nv12`, on the GPU with `on_device`."""
        return self._draw()


class Pending:
    """A frame in flight. It may be dropped or closed unread: its session still counts it, and nothing is held up."""

    def __init__(self, finish: Callable[[], Result]) -> None:
        self._finish: Callable[[], Result] | None = finish
        self._result: Result | None = None
        self._lock = threading.Lock()

    def result(self) -> Result:
        """Wait for the frame. Any thread may call this, any number of times."""
        with self._lock:
            if self._finish:
                self._result, self._finish = self._finish(), None
            if self._result is None:
                raise DrypointError("This frame was closed before its result was read.")
            return self._result

    def close(self) -> None:
        """Give its buffers back."""
        with self._lock:
            self._finish = None


class Pipeline(ABC):
    """Scales a picture, runs the network, finds the lines and draws. Threads take turns on the network."""

    tiling: Tiling

    @abstractmethod
    def history(self) -> Any:
        """A new video's memory, to pass to `start` with each of its frames in order."""

    @abstractmethod
    def start(self, picture: Picture, task: Task, history: Any = None) -> Pending:
        """A host array may be changed once this returns. A CUDA array is read in place, until the result is ready."""

    @abstractmethod
    def time_stages(self, picture: np.ndarray, task: Task, history: Any) -> dict[str, float]:
        """Run one frame alone. Gives the milliseconds of each stage, and the `total`."""

    @abstractmethod
    def close(self) -> None:
        """Wait for the frames in flight, and free the networks and buffers."""


def make_edges(task: Task, maps: Mapping[str, Any], skeleton: Callable[[], Skeleton], has_sigma: bool) -> Edges:
    lines = partial(_trace, skeleton, task.geometry, has_sigma)
    return Edges(task.geometry.picture, maps, lines, task.wanted.explain)


def _trace(skeleton: Callable[[], Skeleton], geometry: Geometry, has_sigma: bool) -> Any:
    return trace(skeleton(), geometry.region, has_sigma)
