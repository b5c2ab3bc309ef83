"""The pipeline on the CPU. `start` runs the network, and `result` finds the lines and draws, so the two can overlap."""

import time
from collections import deque
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from drypoint_kernels.ops.grid import Skeleton
from drypoint_kernels.ops.lines import find_lines
from drypoint_kernels.ops.noise import gaussian_noise
from drypoint_kernels.ops.resize import Region, shrink
from drypoint_kernels.ops.steady import History

from ..backends.base import HostBackend, Network
from ..drawing.maps import FullMaps
from ..drawing.views import render, render_nv12
from ..edges import Maps
from ..errors import DrypointError
from ..media.yuv import Picture, Yuv
from ..support.sharing import Recent, Turns
from .base import CLOSED, Pending, Pipeline, Result, Task, make_edges
from .geometry import Geometry, tiling_for
from .tiling import run_tiles

MAX_UNREAD = 4


class _Finding:
    """One frame's lines, found once, when first needed."""

    def __init__(self, find: Callable[[], Skeleton] | Skeleton) -> None:
        self._lines = find

    def __call__(self) -> Skeleton:
        if callable(lines := self._lines):
            self._lines = lines = lines()
        return lines


class _Video:
    """Finds each frame's lines after those of the frame before, in whatever order the results are read, or not."""

    def __init__(self) -> None:
        self.history = History()
        self._waiting: deque[_Finding] = deque()
        self._lock = Turns()

    def add(self, finding: _Finding) -> None:
        self._waiting.append(finding)
        if len(self._waiting) > MAX_UNREAD:
            self.reach(self._waiting.copy()[0])

    def reach(self, finding: _Finding) -> None:
        with self._lock:
            while finding in self._waiting.copy():
                self._waiting.popleft()()


def _scale(picture: Picture, geometry: Geometry) -> np.ndarray:
    """The region in RGB, at the network's size."""
    if isinstance(picture, Yuv):
        return picture.rgb(geometry.region, geometry.scaled)
    return shrink(picture[geometry.region.slices], geometry.scaled)


def _guide(picture: Picture, region: Region) -> np.ndarray:
    if isinstance(picture, Yuv):
        return picture.y[region.slices].copy()
    return cv2.extractChannel(picture[region.slices], 1)


class HostPipeline(Pipeline):
    def __init__(self, backend: HostBackend, seed: int | None) -> None:
        """With a `seed`, the network is given noise to sample with."""
        self._backend: HostBackend | None = backend
        self._seed, self._rules, self.tiling = seed, backend.info.rules, tiling_for(backend.info.family)
        self._networks: Recent[Network] = Recent()
        self._turns = Turns()

    def history(self) -> _Video:
        return _Video()

    def start(self, picture: Picture, task: Task, history: _Video | None = None) -> Pending:
        geometry, view = task.geometry, task.wanted.view
        scaled = _scale(picture, geometry)
        maps = run_tiles(scaled, geometry.tiles, partial(self._run, task))
        # The caller may write its next frame into the same array before this one's result is read.
        ground = picture.copy() if view and view.needs_picture else None
        find = partial(find_lines, maps["probability"], task.threshold, maps.get("uncertainty"), task.min_length)
        if history:
            is_borrowed = isinstance(picture, np.ndarray) and np.may_share_memory(scaled, picture)
            find = partial(find, history.history, scaled.copy() if is_borrowed else scaled)
        if geometry.scaled != geometry.region.size:
            find = partial(find, guide=_guide(picture, geometry.region))
        finding = _Finding(find)
        if history:
            history.add(finding)

        def finish() -> Result:
            if history:
                history.reach(finding)
            elif task.wanted.maps:
                finding()  # Now, since the caller may write to the maps that it is given.
            full = FullMaps(maps, finding, geometry.picture, geometry.region, self._rules)
            edges = make_edges(task, full, finding, "uncertainty" in maps)
            if view and isinstance(ground, Yuv) and not task.wanted.nv12:
                yuv = ground
                return Result(edges, lambda: render(view, full, yuv.rgb()))  # Converted only if it is read.
            drawn: Picture = None
            if view and task.wanted.nv12:
                drawn = render_nv12(view, full, ground, task.wanted.nv12)
            elif view:
                drawn = render(view, full, ground)
            return Result(edges, lambda: drawn)

        return Pending(finish)

    def _run(self, task: Task, tile: np.ndarray, index: int) -> Maps:
        inputs, size = {"image": tile[None]}, task.geometry.network
        if self._seed is not None:
            inputs["noise"] = gaussian_noise((1, 1, *tile.shape[:2]), self._seed, task.noise_number(index))
        backend = self._backend
        if backend is None:
            raise DrypointError(CLOSED)
        network = self._networks.get(size, partial(backend.network, size))
        with self._turns:
            outputs = network(inputs)
        return {name: outputs[name] for name in task.wanted.sources if name in outputs}

    def time_stages(self, picture: np.ndarray, task: Task, history: _Video | None) -> dict[str, float]:
        started = time.perf_counter()
        pending = self.start(picture, task, history)
        middle = time.perf_counter()
        pending.result()
        compute, drawing = 1000 * (middle - started), 1000 * (time.perf_counter() - middle)
        return {"compute": compute, "drawing": drawing, "total": compute + drawing}

    def close(self) -> None:
        backend, self._backend = self._backend, None
        self._networks.clear()
        with self._turns:
            if backend:
                backend.close()
