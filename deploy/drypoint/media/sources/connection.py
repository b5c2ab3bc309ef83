"""One reading of an opened file or address: its pictures, its sound, its own packets, and what was wrong with it."""

import itertools
import threading
import time
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import av

from ..capture import DEFAULT_RATE
from ..codecs.decoders import Decoder
from ..codecs.display import Decoded, Display
from ..frames import Wants
from ..packets import UNSTAMPED, Packet, exact, is_stamp
from .clock import Clock
from .inputs import Input, cause
from .own_packets import OwnPackets
from .soundtrack import Soundtrack

MISSING_TAIL_S = 0.5
NO_PICTURE_S = 30
WAITED_S = 0.003
"""Two packets running that take this long to read were not there yet. One may be a busy machine."""
STRAY_RUN_S, STRAY_GAP_S = 1.0, 2.0
"""Sound is stray if so much of it comes with no picture between, and it starts so long after the last picture."""


class Stamped(NamedTuple):
    decoded: Decoded
    stamp_s: Fraction | None


class Connection:
    def __init__(self, opened: Input, display: Display, rate: Fraction, wants: Wants, ignores_stamps: bool) -> None:
        self._opened = opened
        self._display = display
        self._ignores_stamps = ignores_stamps
        self._live = opened.kind != "file"
        self._time_base = exact(opened.video.time_base)
        self._numbers = itertools.count(UNSTAMPED, max(1, round(1 / (rate * self._time_base))))
        self._own = OwnPackets(opened.video) if wants.packets else None
        self.clock = Clock(rate, Fraction(opened.container.start_time or 0, av.time_base), opened.is_spliced)
        self.soundtrack = Soundtrack(opened.audio if wants.sound else None, self.clock, wants.packets)
        self.decoder = Decoder(opened.video, display, self._live, wants.on_device)
        self.damage = ""
        self.has_caught_up = False
        """Whether the packets that gathered while it was being opened have all been read."""
        self.has_stray_sound = False
        """Whether its sound was left out, because all of it comes after the last picture."""
        self._reached_s = 0.0
        self._pictures_reached_s = 0.0
        self._sound_span_s: tuple[float, float] | None = None

    def pictures(self, stop: threading.Event) -> Iterator[Stamped]:
        """All that can be read. Afterwards `damage` says what went wrong, if anything."""
        opened = self._opened
        began = asked = seen = time.monotonic()
        waits = 0
        try:
            for packet in opened.packets:
                if stop.is_set():
                    break
                if not packet.size:
                    continue
                now = time.monotonic()
                waits = waits + 1 if now - asked > WAITED_S else 0
                self.has_caught_up = self.has_caught_up or waits >= 2 or now - began > 1
                if self._live and asked - seen > NO_PICTURE_S:
                    self.damage = f"it sent no picture for {NO_PICTURE_S} s"
                    break
                for decoded in self._take(packet):
                    yield self._stamped(decoded)
                    seen = time.monotonic()
                asked = time.monotonic()
            if self._live:
                self.damage = cause(None, asked) or self.damage
        except (av.FFmpegError, OSError) as error:
            self.damage = cause(error, asked if opened.is_remote else None)
        self._drop_stray_sound(0)
        last = [*self.decoder.decode(None), *self._display.flush()]
        if opened.kind != "live":  # A live source's would be stale by now, and would hide that it is lost.
            yield from map(self._stamped, last)
        self.damage = self._worst_damage()

    def _take(self, packet: Any) -> Iterator[Decoded]:
        is_video = packet.stream is self._opened.video
        is_sound = packet.stream is self.soundtrack.stream
        if packet.pts is not None:
            end_s = (packet.pts + (packet.duration or 0)) * float(packet.time_base)
            self._reached_s = max(self._reached_s, end_s)
            if is_video:
                self._pictures_reached_s = max(self._pictures_reached_s, end_s)
            elif is_sound:
                self._sound_span_s = self._sound_span_s[0] if self._sound_span_s else end_s, end_s
        # The place where two recordings were joined is marked as corrupt too.
        if packet.is_corrupt and not self._opened.is_spliced and (is_video or is_sound):
            self.damage = "a packet is incomplete"
        if is_sound and not self.has_stray_sound:
            self.soundtrack.add(packet)
        elif is_video:
            self._drop_stray_sound(STRAY_RUN_S)
            if packet.pts is None:
                packet.pts = next(self._numbers)
            if self._own:
                self._own.add(packet)
            yield from self.decoder.decode(packet)

    def _stamped(self, decoded: Decoded) -> Stamped:
        if self._ignores_stamps or decoded.pts is None or not is_stamp(decoded.pts):
            # Its duration is a guess too, and can be a single tick.
            return Stamped(decoded._replace(duration_s=Fraction(0)), None)
        return Stamped(decoded, decoded.pts * self._time_base)

    def packets_until(self, decoded: Decoded, time_s: Fraction, duration_s: Fraction) -> list[Packet] | None:
        """Give a picture its time. Returns the source's own packets that this completes, if they are wanted."""
        return self._own.place(decoded.pts, time_s, duration_s) if self._own else None

    def last_packets(self) -> list[Packet]:
        return self._own.rest() if self._own else []

    def _drop_stray_sound(self, least_run_s: float) -> None:
        """Sound on another clock is aligned by when it comes. If that is after all the pictures, it is too late."""
        if self._live or self._sound_span_s is None or self.soundtrack.has_begun:
            return
        start_s, end_s = self._sound_span_s
        if end_s - start_s >= least_run_s and 0 < self._pictures_reached_s < start_s - STRAY_GAP_S:
            self.soundtrack.close()
            self.has_stray_sound = True

    def _worst_damage(self) -> str:
        opened, decoder = self._opened, self.decoder
        if not self._live and not opened.is_spliced and (shortfall := self._shortfall()):
            return shortfall
        if opened.failures:
            return cause(opened.failures[0], None)
        if self.damage:
            return self.damage
        if decoder.damage:
            return cause(decoder.damage, None)
        return "a picture is incomplete" if opened.is_spliced and decoder.is_incomplete else ""

    def _shortfall(self) -> str:
        opened = self._opened
        origin_s = (opened.container.start_time or 0) / av.time_base
        promised_s = (opened.container.duration or 0) / av.time_base
        if "matroska" in opened.format:  # It states where it ends, and other containers how long they last.
            promised_s -= origin_s
        last_frame_s = 1 / float(exact(opened.video.guessed_rate) or DEFAULT_RATE)
        played_s = self._reached_s - origin_s
        if self._reached_s and promised_s - played_s > max(MISSING_TAIL_S, last_frame_s):
            return f"it ends at {played_s:.1f} s of {promised_s:.1f} s"
        return ""

    def close(self) -> None:
        self.decoder.close()
        self.soundtrack.close()
        self._opened.close()
