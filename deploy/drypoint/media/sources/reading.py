"""Turning a source into one run of frames: looping a file, or keeping a live source fresh and connected."""

import itertools
import threading
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from fractions import Fraction

from ...errors import DrypointError
from ...support.memory import give_back
from ...support.workers import POLL_S, Retry, Worker
from ..capture import Capture
from ..frames import Frame, Source

RETRY_S = 1.0
CATCH_UP = 4
"""Frames that arrive together are offered at this many times their own rate."""
MAX_SOUNDS = 500
"""How many pieces of audio outlive their dropped frames: about ten seconds."""

Tap = Callable[[Frame], None]
"""It is given every frame as the source made it, on the stream's clock, before any is dropped, scaled or flipped."""


def read(
    source: Source, capture: Capture, stop: threading.Event, paced: bool = False, tap: Tap | None = None
) -> Generator[Frame, None, None]:
    """Any source's frames, until it ends or `stop` is set. `paced` holds each of a file's back until its time."""
    if source.live:
        yield from _follow(source, capture, stop, tap)
    if not source.live:  # An address that was waited for may prove to be a file.
        yield from _play(source, capture, stop, paced, tap)


def _play(source: Source, capture: Capture, stop: threading.Event, paced: bool, tap: Tap | None) -> Iterator[Frame]:
    """Every frame of a file, decoded on the calling thread."""
    end = Fraction(0)
    started = None
    count = 0
    for _ in itertools.count() if capture.loop == -1 else range(max(1, capture.loop)):
        offset = end
        count_before = count
        for frame in source.frames(stop):
            frame.shift(offset)
            end = max(end, frame.time_s + frame.duration_s)
            due = 0.0
            if capture.rate and source.throttled:
                due = count / capture.rate
            elif paced:
                due = float(frame.time_s)
            if started is None:
                started = time.perf_counter() - due
                source.status.succeed(source.name)
            if stop.wait(started + due - time.perf_counter()):
                return
            if tap:
                tap(frame)
            source.last_arrival = time.perf_counter()
            count += 1
            yield replace(frame, picture=capture.apply(frame.picture), arrived=source.last_arrival)
        if stop.is_set() or count == count_before or source.once:
            return


def _follow(source: Source, capture: Capture, stop: threading.Event, tap: Tap | None) -> Iterator[Frame]:
    """The newest frame of a live source at each request.

    Drops count from the second request, since the work on the first frame includes building the network.
    """
    reader = _Reader(source, tap)
    reader.start()
    try:
        while not stop.is_set() and (reader.queue or not reader.queue.closed):
            if frame := reader.queue.get(POLL_S):
                picture = frame.convert() if frame.convert else frame.picture
                yield replace(frame, picture=capture.apply(picture), convert=None)
                reader.counting = True
    finally:
        reader.stop()
    if reader.failure:
        raise reader.failure


class _Reader(Worker[Frame]):
    """Keeps a live source's newest frame in its queue, and reconnects for as long as it takes."""

    def __init__(self, source: Source, tap: Tap | None) -> None:
        super().__init__("source")
        self.status = source.status
        self.patience_s = source.patience_s
        self.counting = False
        self._source = source
        self._tap = tap
        self._time_s = Fraction(0)
        self._offered_at = 0.0

    def retry(self) -> Retry | None:
        if self._source.once:
            return None
        return Retry(RETRY_S, "Waiting for it." if self.status.state == "starting" else "Reconnecting.")

    def pause(self, seconds: float) -> None:
        give_back()
        super().pause(seconds)

    def work(self) -> None:
        try:
            self._source.connect()
            if self._source.live:
                self._offer(self._source.frames(self.stopping))
        except DrypointError:
            if not self.stopping.is_set():
                raise

    def finish(self) -> None:
        if self._source.live:
            self._source.close()

    def _offer(self, frames: Iterator[Frame]) -> None:
        """Offer one connection's frames. Networks deliver in bursts, which must not cost a quick taker any frame."""
        offset = None
        start_s = Fraction(0)
        backlog = True
        for frame in frames:
            waited_s = time.perf_counter() - self._offered_at
            if offset is None:
                self.status.succeed(self._source.name)
                if self._offered_at:  # Time runs on through the gap between two connections.
                    start_s = self._time_s + max(frame.duration_s, Fraction(round(1000 * waited_s), 1000))
                offset = start_s - frame.time_s
                patience_s = 0.0
            else:
                patience_s = min(float(frame.time_s + offset - self._time_s), 1) / CATCH_UP - waited_s
                # A connection starts with what gathered while it was being opened, which nobody could have taken.
                backlog = backlog and patience_s > 0
            # Sound comes at once, but the first picture only with a key frame.
            frame.sounds = [sound for sound in frame.shift(offset).sounds if sound.time_s >= start_s]
            self._source.last_arrival = frame.arrived
            if self._tap:
                self._tap(frame)
            self.queue.wait_for_room(max(0, patience_s))
            if dropped := self.queue.get(0):
                frame = replace(frame, sounds=[*dropped.sounds[-MAX_SOUNDS:], *frame.sounds])
                if self.counting and not backlog:
                    self._source.dropped += 1
            self.queue.put(frame)
            self._time_s = frame.time_s
            self._offered_at = time.perf_counter()
