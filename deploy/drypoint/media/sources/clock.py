"""The one rule by which a source's timestamps become times that run forward at the true pace."""

import statistics
from collections import deque
from fractions import Fraction
from typing import Any, NamedTuple

from ..frames import Sound

RECENT = 9
"""How many steps between pictures give the usual one."""
REORDER = 16
"""For how many pictures a step back may be undone, as when stamps are merely shuffled or repeated."""
EARLY_S = 0.25
"""How far a live picture's stamp may outrun its arrival."""
SMALL_GAP_S, LARGE_GAP_S, HUGE_GAP_S = 0.5, 10, 600
SOUND_SLACK_S = 0.1
SETTLE_S = 1
"""Picture and sound meet one jump up to this far apart."""


class _Heard(NamedTuple):
    stamp_s: Fraction | None
    samples: Any
    packet: bytes
    picture_time_s: Fraction


class Clock:
    """Times one reading of a source. A stamp's offset changes only where the stamps jump.

    Args:
        rate: The frames a second that the source declares.
        origin_s: The stamp at which it starts.
        spliced: Whether its format lets recordings with separate clocks be joined, as MPEG-TS does.
    """

    def __init__(self, rate: Fraction, origin_s: Fraction = Fraction(0), spliced: bool = False) -> None:
        self.time_s = Fraction(0)
        """The newest picture's time."""
        self.sound_end_s = Fraction(0)
        self._spliced, self._started = spliced, False
        self._steps = deque([1 / rate] * 3, RECENT)
        self._offset = self._sound_offset = self._offset_at_sound_jump = -origin_s
        self._owed_s, self._owed_for = Fraction(0), 0
        self._unplaced: deque[_Heard] = deque()
        self._placed: list[Sound] = []

    def place(self, stamp_s: Fraction | None, waited_s: float | None = None) -> Fraction:
        """The next picture's time. For a live source, `waited_s` is how long it came after the last."""
        usual_s = statistics.median_low(self._steps)
        if not self._started:
            self._started = True
            step_s = Fraction(0) if stamp_s is None else stamp_s + self._offset
            if not 0 <= step_s <= (LARGE_GAP_S if self._spliced or waited_s is not None else HUGE_GAP_S):
                step_s = Fraction(0)
        else:
            step_s = usual_s if stamp_s is None else self._mend(stamp_s + self._offset - self.time_s, usual_s, waited_s)
            self._steps.append(step_s)
        self.time_s += step_s
        if stamp_s is not None:
            self._offset = self.time_s - stamp_s
        self._place_sounds()
        return self.time_s

    def repeat(self) -> Fraction:
        """The time for a repeat of the newest picture, shortly before the end of the sound so far."""
        self.time_s = max(self.time_s + Fraction(1, 1000), self.sound_end_s - 2 * SETTLE_S)
        return self.time_s

    def squeeze(self) -> Fraction:
        """The time for a picture that came at some unknown moment: just after the newest."""
        self.time_s += Fraction(1, 10_000)
        return self.time_s

    def is_ahead(self, sound_stamp_s: Fraction, picture_stamp_s: Fraction) -> bool:
        """Whether a sound is well past a picture, each by its own clock."""
        return sound_stamp_s + self._sound_offset > picture_stamp_s + self._offset + SETTLE_S

    def _mend(self, step_s: Fraction, usual_s: Fraction, waited_s: float | None) -> Fraction:
        bridge_s = usual_s
        if waited_s is not None and waited_s > 2 * usual_s:
            bridge_s = Fraction(round(1000 * waited_s), 1000) or usual_s
        self._owed_for -= 1
        if self._owed_for < 0:
            self._owed_s = Fraction(0)
        if step_s <= 0:
            self._owed_s, self._owed_for = self._owed_s + bridge_s - step_s, REORDER
            return bridge_s
        if step_s <= 1.5 * usual_s:
            return step_s
        repaid_s = min(self._owed_s, step_s - usual_s)
        self._owed_s -= repaid_s
        return step_s - repaid_s if self._is_real(step_s - repaid_s, usual_s, waited_s) else bridge_s

    def _is_real(self, gap_s: Fraction, usual_s: Fraction, waited_s: float | None) -> bool:
        """Whether so long really passed between two pictures."""
        if waited_s is not None:
            return gap_s <= max(waited_s, float(usual_s)) + EARLY_S
        if self.sound_end_s >= self.time_s + usual_s + max(gap_s / 2, gap_s - SETTLE_S) - SOUND_SLACK_S:
            return True
        if not self._spliced:
            return gap_s <= HUGE_GAP_S + 4 * usual_s
        regular = len(self._steps) == RECENT and max(self._steps) < 1.5 * min(self._steps)
        if not regular:
            return gap_s <= LARGE_GAP_S + 4 * usual_s
        # Sound may trail its pictures in the file, so a short gap that it has not yet filled proves nothing.
        return gap_s <= 2 * usual_s + (SETTLE_S if self.sound_end_s else SMALL_GAP_S)

    def hear(self, stamp_s: Fraction | None, samples: Any, packet: bytes = b"") -> None:
        """Take an av.AudioFrame. It comes back from `sounds` once its time is known."""
        self._unplaced.append(_Heard(stamp_s, samples, packet, self.time_s))
        self._place_sounds()

    def sounds(self, last: bool = False) -> list[Sound]:
        self._place_sounds(last)
        placed, self._placed = self._placed, []
        return placed

    def _place_sounds(self, last: bool = False) -> None:
        while self._unplaced:
            stamp_s, samples, packet, heard_at_s = self._unplaced[0]
            time_s = self.sound_end_s if stamp_s is None else stamp_s + self._sound_offset
            if stamp_s is not None and abs(time_s - self.sound_end_s) > SOUND_SLACK_S:
                # Wait to see whether the pictures jump too.
                waiting_s = len(self._unplaced) * seconds(samples)
                if not last and self.time_s - heard_at_s < SETTLE_S and waiting_s < 4 * SETTLE_S:
                    return
                time_s = self._after_jump(stamp_s, heard_at_s)
                self._sound_offset, self._offset_at_sound_jump = time_s - stamp_s, self._offset
            self._unplaced.popleft()
            self._placed.append(Sound(time_s, samples, packet))
            self.sound_end_s = time_s + seconds(samples)

    def _after_jump(self, stamp_s: Fraction, heard_at_s: Fraction) -> Fraction:
        """Sound goes by the pictures' clock where that is believable, and otherwise just carries on."""
        time_s = stamp_s + self._offset
        near = min(abs(time_s - heard_at_s), abs(time_s - self.sound_end_s)) <= LARGE_GAP_S
        if near and (time_s >= self.sound_end_s or self._offset != self._offset_at_sound_jump):
            return time_s
        return heard_at_s if heard_at_s > self.sound_end_s + SETTLE_S else self.sound_end_s


def seconds(samples: Any) -> Fraction:
    """The length of an av.AudioFrame."""
    return Fraction(samples.samples, samples.sample_rate)
