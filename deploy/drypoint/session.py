"""Session: one video on one detector."""

import itertools
import math
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from drypoint_kernels.ops.lines import MIN_LENGTH
from drypoint_kernels.ops.resize import Region, Size

from .drawing.looks import Look, treat
from .edges import Edges
from .errors import DrypointError, SettingError, blaming
from .graph.metadata import ModelInfo
from .media.picture_files import MAX_PIXELS
from .media.pictures import as_picture, as_rgb, is_video_frame
from .media.yuv import Yuv, is_on_device, on_host, size_of
from .pipeline.base import Pending, Pipeline, Result, Task, Wanted
from .pipeline.geometry import Geometry
from .support.sharing import Turns
from .support.sizes import parse_region


@dataclass(frozen=True, kw_only=True)
class Finding:
    """Which lines are found."""

    threshold: float | None = None
    """The probability at which a line is drawn. By default, the model's own."""
    region: str | None = None
    """X,Y,WIDTH,HEIGHT of the one part to run. Results keep the whole frame's coordinates."""
    min_length: float | None = None
    """Leave out connected pieces of fewer pixels. By default, 16 of the network's."""

    def __post_init__(self) -> None:
        if self.threshold is not None and not 0 < self.threshold <= 1:
            raise SettingError(
                f"The threshold is a probability above 0 and up to 1, not {self.threshold}.", "threshold"
            )
        if self.min_length is not None and not 0 <= self.min_length <= MAX_PIXELS:
            raise SettingError(
                f"The least length is a number of pixels from 0 to {MAX_PIXELS:,}, not {self.min_length}.", "min_length"
            )
        if self.region is not None:
            with blaming("region"):
                parse_region(self.region)


class Owner(Protocol):
    """What a session needs of its detector."""

    info: ModelInfo
    device: str
    finding: Finding
    pipeline: Pipeline

    def arrange(self, picture: Size, region: Region | None) -> Geometry: ...

    def check_look(self, look: Look) -> None: ...

    def check_explains(self) -> None: ...


class Session:
    """The frames of one video, in order. Make one with `EdgeDetector.session`.

    Any thread may call it, and any number of sessions share a detector, taking turns on its network.
    """

    def __init__(self, detector: Owner, finding: Finding, steady: bool) -> None:
        self._detector = detector
        self.finding = finding
        """What it leaves unset is the detector's."""
        self._history = detector.pipeline.history() if steady else None
        self._numbers = itertools.count()
        self._last_threshold: float | None = None
        self._closed = False
        # With no history to keep in order, threads can prepare their frames side by side.
        self._lock: AbstractContextManager[Any] = Turns() if steady else nullcontext()

    @property
    def threshold(self) -> float:
        """The detector's, until it is set."""
        return float(self.finding.threshold or self._detector.finding.threshold or self._detector.info.threshold)

    @threshold.setter
    def threshold(self, value: float) -> None:
        self.finding = replace(self.finding, threshold=value)

    def __call__(self, picture: Any, *, explain: bool = False, on_device: bool = False) -> Edges:
        """The next frame's edges. The arguments are those of calling an `EdgeDetector`."""
        return self.start(picture, explain=explain, on_device=on_device).result().edges

    def draw(self, picture: Any, look: Look = Look()) -> Any:
        """The next frame's view, as `EdgeDetector.draw` gives it."""
        return self.start(picture, look, maps=False).result().picture

    def start(
        self,
        picture: Any,
        look: Look | None = None,
        *,
        maps: bool = True,
        lines: bool = False,
        explain: bool = False,
        on_device: bool = False,
        rgb: bool = False,
    ) -> Pending:
        """Begin the next frame. Its `result()` has `edges` and, given a look, `picture`.

        `maps=False` spares a GPU the download of `edges`, or with `lines=True` of all but `edges.lines`. A CUDA array
        is read in place, so leave it unchanged until the result is ready. `rgb=True` draws in RGB on a YUV picture too.
        """
        if look:
            self._detector.check_look(look)
        if explain:
            self._detector.check_explains()
        view = treat(look, self._detector.info.sigma_range) if look else None
        accepted = as_picture(picture)
        if self._detector.device == "cpu" and is_video_frame(picture):
            accepted = on_host(accepted)
        if self._detector.device == "cpu" and (on_device or is_on_device(accepted)):
            raise DrypointError("CUDA arrays need a GPU back end, and this detector runs on the CPU.")
        keeps_kind = view is not None and view.channels == 3 and not rgb
        nv12 = accepted.colours if keeps_kind and isinstance(accepted, Yuv) else None
        wanted = Wanted(view, maps, maps or lines, explain, on_device, nv12)
        with self._lock:
            task = self._task(size_of(accepted), wanted)
            if self._history is not None and self._last_threshold not in {None, task.threshold}:
                self._history = self._detector.pipeline.history()  # It would hold on to the other threshold's lines.
            self._last_threshold = task.threshold
            pending = self._detector.pipeline.start(accepted, task, self._history)
        if keeps_kind and is_video_frame(picture) and not on_device:
            return Pending(partial(_in_video_frame, pending, picture))
        return pending

    def time_stages(self, rgb: np.ndarray, look: Look = Look()) -> dict[str, float]:
        """Draw one frame with nothing else in flight, and give the milliseconds of each stage and the `total`."""
        wanted = Wanted(treat(look, self._detector.info.sigma_range), False, False, False, False)
        rgb = as_rgb(rgb)
        with self._lock:
            return self._detector.pipeline.time_stages(rgb, self._task(size_of(rgb), wanted), self._history)

    def _task(self, size: Size, wanted: Wanted) -> Task:
        if self._closed:
            raise DrypointError("This session is closed.")
        finding = self.finding
        geometry = self._detector.arrange(size, None if finding.region is None else parse_region(finding.region))
        length = self._detector.finding.min_length if finding.min_length is None else finding.min_length
        scaled_length = MIN_LENGTH
        if length is not None:
            # A line needs two points.
            scaled_length = max(2, math.ceil(length * max(geometry.scaled) / max(geometry.region.size)))
        return Task(geometry, wanted, self.threshold, scaled_length, next(self._numbers))

    def close(self) -> None:
        """Forget the video. Frames in flight still give their results."""
        with self._lock:
            self._history, self._closed = None, True

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _in_video_frame(pending: Pending, given: Any) -> Result:
    from .media.video_frames import to_video_frame_like

    result = pending.result()
    return Result(result.edges, lambda: to_video_frame_like(result.picture, given))
