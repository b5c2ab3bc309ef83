"""CSI cameras and the user's own GStreamer pipelines."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial

from ...errors import BackendUnavailable, DrypointError
from ...support.redaction import safe_name
from ...support.workers import POLL_S, check_stop, interruptible
from ..capture import Capture
from ..frames import Frame, Source, now_s
from ..gstreamer import Pipeline, Sample, library
from ..gstreamer_pictures import CAPS, picture_of, rate_of
from ..tones import Exposure

START_TIMEOUT_S = 15.0
SILENT_S = 5.0
SINK = "appsink drop=true max-buffers=1"


def csi_pipeline(sensor: int, capture: Capture) -> str:
    rate = capture.frame_rate
    width = capture.width or (round(capture.height * 16 / 9) if capture.height else 1280)
    height = capture.height or round(width * 9 / 16)
    return (
        f"nvarguscamerasrc sensor-id={sensor} ! video/x-raw(memory:NVMM),width={width},height={height},"
        f"framerate={rate.numerator}/{rate.denominator} ! nvvidconv ! video/x-raw,format=NV12 ! {SINK} sync=false"
    )


class GstreamerSource(Source):
    live = True
    patience_s = 3.0

    def __init__(self, name: str, description: str, capture: Capture) -> None:
        self.name = safe_name(name)
        self._description = description if "appsink" in description else f"{description} ! videoconvert ! {SINK}"
        self._capture = capture
        self._started: tuple[Pipeline, Sample] | None = None
        self._starting = threading.Lock()
        """Held for as long as a start has not returned, which may be for ever."""
        try:
            library()
        except BackendUnavailable as error:
            raise DrypointError(f"{self.name} needs GStreamer. {error}") from error

    def connect(self) -> None:
        if self._started:
            return
        pipeline = None
        try:
            if self._starting.locked():
                raise DrypointError("it still hangs on opening")
            pipeline = Pipeline(self._description, secret=True)
            pipeline.accept(CAPS)
            interruptible(partial(self._start, pipeline), START_TIMEOUT_S)
            first = _next_sample(pipeline, START_TIMEOUT_S)
            rate = rate_of(first)
        except (DrypointError, TimeoutError) as error:
            if pipeline and not isinstance(error, TimeoutError):
                pipeline.close()
            raise DrypointError(
                f"GStreamer cannot start {self.name}: {str(error) or 'it timed out'}. Try it with gst-launch-1.0. "
                "For a CSI camera, check the cable, close other programs that use it, and restart nvargus-daemon."
            ) from None
        self.rate = rate if 0 < rate <= 1000 else self._capture.frame_rate
        self._started = pipeline, first

    def _start(self, pipeline: Pipeline) -> None:
        with self._starting:
            pipeline.start()

    def frames(self, stop: threading.Event) -> Iterator[Frame]:
        self.connect()
        assert self._started
        pipeline, sample = self._started
        self._started = None
        exposure = Exposure()
        with closing(pipeline):
            try:
                while not stop.is_set():
                    yield Frame(picture_of(sample, exposure), now_s(), 1 / self.rate)
                    sample = _next_sample(pipeline, max(SILENT_S, 3 / float(self.rate)))
            except DrypointError as error:
                raise DrypointError(f"{self.name} stopped giving frames: {error}.") from None

    def close(self) -> None:
        started, self._started = self._started, None
        if started:
            started[0].close()


def _next_sample(pipeline: Pipeline, timeout_s: float) -> Sample:
    deadline = time.monotonic() + timeout_s
    while not (sample := pipeline.pull(POLL_S)):
        check_stop()
        if pipeline.has_ended:
            raise DrypointError("it has ended")
        if time.monotonic() > deadline:
            raise DrypointError("it timed out")
    return sample
