"""Video files, pipes, network streams and snapshot addresses, through PyAV."""

import logging
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from fractions import Fraction
from pathlib import Path
from typing import Any

import av

from ...errors import DrypointError
from ...support.files import descriptor_of
from ...support.redaction import safe_name
from ..capture import DEFAULT_RATE, Capture
from ..codecs.choice import Choice
from ..codecs.display import Display
from ..frames import Frame, Sound, Source, now_s
from ..packets import Track, exact
from ..yuv import Yuv
from .clock import Clock, seconds
from .connection import Connection, Stamped
from .inputs import Input, is_file

MAX_SOUND_S = 10
"""The most sound that one frame carries. A picture that lasts longer is repeated."""
REBUFFER_S = 1
SNAPSHOT_RATE = Fraction(5)
SILENT_PATIENCE_S = 1.0
"""For a reader that may be listening to a silent connection."""

log = logging.getLogger("drypoint")


class Video(Source):
    throttled = True

    def __init__(self, location: str | Path, capture: Capture) -> None:
        self._location = location
        self._capture = capture
        self.name = safe_name(str(location))
        self.files = (location,) if isinstance(location, Path) else ()
        self.live = not is_file(location)
        if self.live:
            self.patience_s = SILENT_PATIENCE_S
        self.once = self.live and isinstance(location, Path) and descriptor_of(location) is not None
        self._input: Input | None = None
        self._display = Display()
        self._announced: Choice | None = None
        self._known = False
        self._ignores_stamps = False

    def connect(self) -> None:
        if self._input:
            return
        opened = Input(self._location, self.name, self._capture.certificate)
        if not self._known:
            opened = self._asked_twice(opened) if opened.short_reply and opened.kind == "file" else opened
            self._learn(opened)
        elif opened.short_reply or not str(self._location).startswith(("http", "rtsp")):
            opened.kind = "live" if self.live else "file"  # Pace is judged only once.
        elif self.live and opened.kind == "file":
            opened.close()
            raise DrypointError(f"{self.name} has ended, and now holds only a recording.")
        sound = opened.audio and opened.audio.codec_context
        # In MPEG-TS it has its headers in each packet, which a fragmented MP4 cannot take.
        if self.wants.packets and sound and sound.name == "aac" and sound.extradata:
            self.own_sound = Track(opened.audio)
        self._input = opened

    def _asked_twice(self, first: Input) -> Input:
        """A file gives the same answer again, and a camera does not."""
        try:
            second = Input(self._location, self.name, self._capture.certificate)
        except DrypointError:
            first.kind = "live"
            return first
        first.close()
        if second.short_reply != first.short_reply:
            second.kind = "live"
        return second

    def _learn(self, opened: Input) -> None:
        self._known = True
        self.live = opened.kind != "file"
        declared = exact(opened.video.guessed_rate), exact(opened.video.average_rate)
        self.rate = next((rate for rate in declared if 0 < rate < 1000), DEFAULT_RATE)
        if self._capture.rate and (opened.kind == "snapshot" or opened.is_clockless):
            self.rate = self._capture.frame_rate
            self._ignores_stamps = True
            self.throttled = False
        elif opened.kind == "snapshot":
            self.rate = SNAPSHOT_RATE
        if opened.audio is not None:
            self.audio = opened.audio.codec_context.sample_rate, opened.audio.codec_context.layout.name
        if opened.format != "hls":
            covers = av.stream.Disposition.attached_pic
            videos = [track for track in opened.container.streams.video if not track.disposition & covers]
            self._name_left_out("video", videos, opened.video)
            if self.wants.sound:
                self._name_left_out("sound", list(opened.container.streams.audio), opened.audio)

    def _name_left_out(self, kind: str, tracks: list[Any], kept: Any) -> None:
        left_out = [f"{number} ({_describe(track)})" for number, track in enumerate(tracks, 1) if track is not kept]
        if left_out:
            log.warning("Only one %s track of %s is kept. Left out: track %s.", kind, self.name, ", ".join(left_out))

    def frames(self, stop: threading.Event) -> Iterator[Frame]:
        self.connect()
        opened, self._input = self._input, None
        assert opened is not None
        if opened.kind == "snapshot":
            yield from self._poll(opened, stop)
            return
        with self._reading(opened) as connection:
            if self.live:
                yield from self._relay(opened, connection, stop)
            else:
                yield from self._play(connection, stop)

    def _reading(self, opened: Input) -> closing[Connection]:
        return closing(Connection(opened, self._display, self.rate, self.wants, self._ignores_stamps))

    def _pictures(self, connection: Connection, stop: threading.Event) -> Iterator[Stamped]:
        for picture in connection.pictures(stop):
            self.decoder = connection.decoder.choice
            if self.decoder.is_news:
                self._announced = self.decoder.announce(self._announced, f"Decoding {self.name}")
            yield picture

    def _poll(self, opened: Input, stop: threading.Event) -> Iterator[Frame]:
        asked = time.monotonic()
        while True:
            with self._reading(opened) as connection:
                picture = next(self._pictures(connection, stop), None)
                if picture is None:
                    raise DrypointError(f"{self.name} stopped: {connection.damage or 'it sent no picture'}.")
                frame = Frame(None, now_s(), 1 / self.rate, convert=picture.decoded.convert)
                frame.packets = connection.packets_until(picture.decoded, frame.time_s, frame.duration_s)
            yield frame
            asked = max(asked + 1 / self.rate, time.monotonic())
            if stop.wait(asked - time.monotonic()):
                return
            opened = Input(self._location, self.name, self._capture.certificate)

    def _relay(self, opened: Input, connection: Connection, stop: threading.Event) -> Iterator[Frame]:
        clock = connection.clock
        last = time.monotonic()
        started = None
        frame = None
        for decoded, stamp_s in self._pictures(connection, stop):
            now = time.monotonic()
            sounds = list(connection.soundtrack.until(None))
            is_stale = opened.is_clockless and started is not None and not connection.has_caught_up
            if opened.format == "hls":
                # Whole segments arrive at once, so they are timed as a file is, and let out at their own pace.
                time_s = clock.place(stamp_s)
                if started is None or now > started + time_s + REBUFFER_S:
                    started = now - time_s
                stop.wait(started + time_s - now)
            elif not opened.is_clockless:
                time_s = clock.place(stamp_s, now - last)
            elif is_stale:
                time_s = clock.squeeze()
            else:
                time_s = clock.place(now_s(), now - last)
                started = now
            duration_s = decoded.duration_s or 1 / self.rate
            packets = connection.packets_until(decoded, time_s, duration_s)
            if frame and frame.packets and packets is not None:
                packets[:0] = frame.packets
            frame = Frame(None, time_s, duration_s, sounds, convert=decoded.convert, packets=packets)
            if not is_stale:  # When a stale one really came is not known. Only its packet is needed, by the next.
                last = now
                yield frame
                frame = None
        if connection.damage or not self.once:
            raise DrypointError(f"{self.name} stopped: {connection.damage or 'the sender hung up'}.")

    def _play(self, connection: Connection, stop: threading.Event) -> Iterator[Frame]:
        """Each frame is held back until the next, which tells how long it lasts and which sound is its own."""
        clock = connection.clock
        held = None
        count = 0
        for decoded, stamp_s in self._pictures(connection, stop):
            if held:
                held = yield from _with_sound(held, connection.soundtrack.until(stamp_s), clock)
            frame = Frame(decoded.convert(), clock.place(stamp_s), decoded.duration_s or 1 / self.rate)
            frame.packets = connection.packets_until(decoded, frame.time_s, frame.duration_s)
            if held:
                held.duration_s = frame.time_s - held.time_s
                yield held
            held = frame
            count += 1
        if stop.is_set():
            return
        if connection.has_stray_sound:
            log.warning("The sound of %s is left out: it is stamped on another clock than its pictures.", self.name)
        if held:
            if held.packets is not None:
                held.packets += connection.last_packets()
            yield (yield from _with_sound(held, connection.soundtrack.rest(), clock))
        if connection.damage or not count:
            raise DrypointError(
                f"{self.name} is cut short or damaged: {connection.damage or 'it has no frames'}. "
                f"{count} frames could be read."
            )

    def close(self) -> None:
        opened, self._input = self._input, None
        if opened:
            opened.close()


def _describe(track: Any) -> str:
    if track.type == "video" and track.codec_context:
        return f"{track.codec_context.width}x{track.codec_context.height}"
    return track.language or "no language"


def _with_sound(frame: Frame, sounds: Iterator[Sound], clock: Clock) -> Generator[Frame, None, Frame]:
    """Give a frame its sound. Whenever it is full, yield it and go on with a repeat. Return the one in hand."""
    length_s = 0.0
    for sound in sounds:
        if length_s >= MAX_SOUND_S:
            picture = frame.picture if isinstance(frame.picture, Yuv) else frame.picture.copy()
            repeat = Frame(picture, clock.repeat(), frame.duration_s, packets=None if frame.packets is None else [])
            repeat.duration_s = max(frame.time_s + frame.duration_s - repeat.time_s, Fraction(1, 1000))
            frame.duration_s = repeat.time_s - frame.time_s
            yield frame
            frame = repeat
            length_s = 0.0
        frame.sounds.append(sound)
        length_s += seconds(sound.samples)
    return frame
