"""A stream's rate and latency, in memory that does not grow."""

import math
import threading
from collections import deque
from typing import NamedTuple

import numpy as np

BINS_PER_E = 200
"""Latencies are counted in bins half a per cent wide, from 0.01 ms."""
RECENT_S = 3.0


class Recent(NamedTuple):
    fps: float = 0.0
    latency_ms: float = 0.0
    """The median."""


def _bin(latency_ms: float) -> int:
    return round(BINS_PER_E * math.log(max(100 * latency_ms, 1)))


class Statistics:
    """Any thread may add or read. Times are those of time.perf_counter."""

    def __init__(self) -> None:
        self.frames = 0
        self.latency_total_s = 0.0
        self._first = self._last = 0.0
        self._bins = np.zeros(20 * BINS_PER_E, np.int64)
        self._recent: deque[tuple[float, float]] = deque(maxlen=1000)
        self._lock = threading.Lock()

    def add(self, arrived: float, delivered: float) -> None:
        """The first frame pays for compiling the network, so it starts the clock and its latency is left out."""
        with self._lock:
            self._add(arrived, max(delivered, self._last))

    def _add(self, arrived: float, delivered: float) -> None:
        if not self.frames:
            self._first = delivered
        else:
            # Frames that were read meanwhile waited for that too.
            latency_ms = 1000 * (delivered - max(arrived, self._first))
            self._bins[min(_bin(latency_ms), len(self._bins) - 1)] += 1
            self.latency_total_s += latency_ms / 1000
            self._recent.append((delivered, latency_ms))
            while len(self._recent) > 2 and self._recent[0][0] < delivered - RECENT_S:
                self._recent.popleft()
        self._last = delivered
        self.frames += 1

    @property
    def fps(self) -> float | None:
        return (self.frames - 1) / (self._last - self._first) if self.frames > 1 else None

    def percentiles_ms(self) -> dict[str, float | None]:
        totals = self._bins.cumsum()
        return {
            f"p{share}": round(math.exp(np.searchsorted(totals, totals[-1] * share / 100) / BINS_PER_E) / 100, 2)
            if totals[-1]
            else None
            for share in (50, 95, 99)
        }

    def counts_within(self, bounds_s: tuple[float, ...]) -> list[int]:
        """How many latencies were within each bound, and last how many there were in all."""
        totals = self._bins.cumsum()
        return [*(int(totals[_bin(1000 * bound)]) for bound in bounds_s), int(totals[-1])]

    def recent(self, now: float) -> Recent:
        """Over the last few seconds. The rate falls as soon as a frame is overdue."""
        recent = list(self._recent)
        if len(recent) < 2:
            return Recent()
        first, last, intervals = recent[0][0], recent[-1][0], len(recent) - 1
        span_s = max(last - first, now - first - (last - first) / intervals)
        return Recent(intervals / span_s, float(np.median([latency_ms for _, latency_ms in recent])))
