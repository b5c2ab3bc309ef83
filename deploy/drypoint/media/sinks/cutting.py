"""When a camera's recordings move on to new files."""

import math
from fractions import Fraction

from .allowance import Allowance

MIN_SEGMENT_S = 1


class Cutter:
    """Outputs that share one are cut at the same frame."""

    def __init__(self, segment_s: float | None, allowance: Allowance) -> None:
        self.segment_s = None if segment_s is None else Fraction(str(segment_s))
        self._allowance = allowance
        self.number = -1
        """Of the segment that the latest frame is in."""
        self._first_s = Fraction(0)
        self._started_s = Fraction(0)
        self._next_cut_s = Fraction(0)

    def is_due(self, time_s: Fraction) -> bool:
        if self.number < 0:
            return True
        if not self.segment_s:
            return False
        return time_s >= self._next_cut_s or (time_s - self._started_s >= MIN_SEGMENT_S and self._allowance.is_outgrown)

    def advance(self, time_s: Fraction) -> None:
        """Call it with each frame that a file can start with."""
        if not self.is_due(time_s):
            return
        if self.number < 0:
            self._first_s = time_s
        self.number += 1
        self._started_s = time_s
        if self.segment_s:  # Counted from the first frame, so that the cuts do not drift.
            passed = math.floor((time_s - self._first_s) / self.segment_s)
            self._next_cut_s = self._first_s + (passed + 1) * self.segment_s
