"""A source's frames with their edges. Reading, the network and drawing each have a thread."""

import itertools
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from drypoint_kernels.ops.resize import Size

from ..detector import EdgeDetector
from ..drawing.looks import Look
from ..edges import Edges
from ..media.capture import Capture
from ..media.frames import Frame, Source
from ..media.sources.opening import open_source
from ..media.sources.reading import Tap, read
from ..media.yuv import size_of
from ..pipeline.base import Pending, Result
from ..session import Finding, Session
from ..settings import CameraSettings, Run
from ..support.sizes import region_text
from ..support.workers import Producer, Retry, Status, ahead
from .controls import Controls

RETRY_S = 5.0


@dataclass(frozen=True)
class StreamFrame:
    """One frame's results. The arrays are the caller's to keep."""

    source: Frame
    result: Result
    index: int
    dropped: int
    """How many frames a live source has dropped so far."""

    @property
    def edges(self) -> Edges:
        return self.result.edges

    @property
    def picture(self) -> np.ndarray:
        """The drawn view: uint8 grey, RGB or RGBA."""
        return self.result.picture

    @property
    def rgb(self) -> np.ndarray:
        """The frame itself. Video is converted when this is first read."""
        return self.source.rgb

    @property
    def time_s(self) -> float:
        return float(self.source.time_s)

    @property
    def age_ms(self) -> float:
        """The time since the frame arrived from its source."""
        return 1000 * (time.perf_counter() - self.source.arrived)


@dataclass(frozen=True, kw_only=True)
class Needs:
    """What the taker of a stream has a use for."""

    maps: bool = False
    lines: bool = False
    picture: bool = True
    rgb: bool = False
    """The picture as an array, and never as NV12."""
    paced: bool = False
    """A file at its own speed."""
    patience: bool = False
    """Outlasting a live source's frames that cannot be run. A camera may come back at a size that can."""


class _Network(Producer[tuple[Frame, Pending]]):
    def __init__(
        self,
        source: Source,
        frames: Iterator[Frame],
        start: Callable[[Frame], Pending],
        stop: threading.Event,
        patient: bool,
    ) -> None:
        super().__init__("network", frames, stop)
        self._source = source
        self._start_frame = start
        self._patient = patient

    def retry(self) -> Retry | None:
        return Retry(RETRY_S, f"Trying {self._source.name} again.") if self._patient and self._source.live else None

    def make(self, item: Frame) -> tuple[Frame, Pending]:
        pending = self._start_frame(item)
        self.status.succeed(f"The network of {self._source.name}")
        return item, pending


class Stream:
    """Iterate over it once, and close that iterator. Any thread may read `building` and `status`."""

    def __init__(self, source: Source, controls: Controls, settings: CameraSettings, needs: Needs) -> None:
        self._source = source
        self._controls = controls
        self._settings = settings
        self._needs = needs
        self._session: Session | None = None
        self._sizes: set[Size] = set()
        self.tap: Tap | None = None
        self.resources = ExitStack()
        """Released after the last frame, on the stream's own thread."""
        self.building = False
        """Whether it is waiting for the first frame of a new size, for which a network may have to be built."""
        self.status = Status()
        """Of the network's step."""

    def __iter__(self) -> Generator[StreamFrame, None, None]:
        source, stop = self._source, self._controls.stop
        frames = self._read()
        if source.in_step:
            return self._finished((frame, self._start(frame)) for frame in frames)
        if not source.live:  # A live source has a thread already.
            frames = ahead("source", frames, stop, source.patience_s)
        network = _Network(source, frames, self._start, stop, self._needs.patience)
        self.status = network.status
        return ahead("drawing", self._finished(network.results()), stop)

    def _read(self) -> Generator[Frame, None, None]:
        with closing(
            read(self._source, self._settings.capture, self._controls.stop, self._needs.paced, self.tap)
        ) as frames:
            yield from itertools.islice(frames, self._settings.run.max_frames)

    def _start(self, frame: Frame) -> Pending:
        controls, needs, size = self._controls, self._needs, size_of(frame.picture)
        if self._session is None:  # Only now is it known whether the source is continuous.
            steady = self._settings.run.steady and self._source.continuous
            self._session = Session(controls.detector, controls.finding, steady)
        self._session.finding = controls.finding
        look = controls.look if needs.picture else None
        self.building = size not in self._sizes
        try:
            pending = self._session.start(frame.picture, look, maps=needs.maps, lines=needs.lines, rgb=needs.rgb)
            if self.building:  # The next frame is not asked for meanwhile, so the first build costs no drops.
                pending.result()
                self._sizes.add(size)
        finally:
            self.building = False
        return pending

    def _finished(self, started: Generator[tuple[Frame, Pending], None, None]) -> Generator[StreamFrame, None, None]:
        with self.resources, closing(started):
            for index, (frame, pending) in enumerate(started):
                yield StreamFrame(frame, pending.result(), index, self._source.dropped)


def stream(
    source: str | int | Path | Iterable[Any],
    detector: EdgeDetector | None = None,
    *,
    look: Look = Look(),
    capture: Capture = Capture(),
    max_frames: int | None = None,
    steady: bool = True,
    region: str | Sequence[int] | None = None,
    min_length: float | None = None,
) -> Generator[StreamFrame, None, None]:
    """Yield a source's frames with their edges. Leaving the loop stops the threads and closes the source.

    A live source gives its newest frame and reconnects. A file gives every frame, and so does an iterable of pictures,
    which is read on the caller's thread. `steady`, `region` and `min_length` are those of `EdgeDetector.session`.
    """
    if max_frames == 0:
        return
    finding = Finding(region=region_text(region), min_length=min_length)
    run = Run(steady=steady, max_frames=max_frames)
    settings = CameraSettings(finding=finding, look=look, capture=capture, run=run)
    with ExitStack() as stack:
        opened = stack.enter_context(closing(open_source(source, capture)))
        controls = Controls(detector or stack.enter_context(EdgeDetector()), settings)
        frames = Stream(opened, controls, settings, Needs(maps=True, rgb=True))
        frames.resources = stack.pop_all()
    yield from frames
