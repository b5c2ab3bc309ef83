"""The times for which a live camera was lost."""

import time
from collections import deque
from datetime import datetime
from typing import NamedTuple

from ..media.frames import Frame, Source

SILENT_S = 3.0
"""A live source that sends nothing for this long, and for three of its own frames, is lost."""
MAX_KEPT = 5


class Outage(NamedTuple):
    start: datetime
    """When the last frame before it arrived."""
    seconds: float
    cause: str


def is_silence(source: Source, gap_s: float) -> bool:
    """Whether a source that sends nothing for this long is lost."""
    return source.live and gap_s > max(SILENT_S, 3 / float(source.rate))


def clock_time(moment: float) -> datetime:
    """The local time of a reading of time.perf_counter."""
    return datetime.fromtimestamp(time.time() - (time.perf_counter() - moment)).astimezone()


class Outages:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._arrived: float | None = None
        self._recoveries = 0
        self.recent: deque[Outage] = deque(maxlen=MAX_KEPT)
        """Those that are over, oldest first. Other threads read a copy."""

    def note(self, frame: Frame) -> None:
        """Give it every frame that arrives, dropped or not."""
        status = self._source.status
        if self._arrived is not None:
            gap_s = frame.arrived - self._arrived
            if status.recoveries > self._recoveries:
                self.recent.append(Outage(clock_time(self._arrived), gap_s, status.cause))
            elif is_silence(self._source, gap_s):
                self.recent.append(Outage(clock_time(self._arrived), gap_s, "It sent no frames."))
        self._arrived = frame.arrived
        self._recoveries = status.recoveries
