"""A camera's one encoder, whose packets go to every output."""

import itertools
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import datetime

from ..codecs.encoders import Encoder
from ..codecs.sound import SoundEncoder
from ..frames import Sound, Source
from ..packets import Packet, Track
from ..sources.clock import seconds
from .base import Parcel, Shot
from .cutting import Cutter
from .feed import Done, Feed

MAX_EARLY_SOUNDS = 500


def _nothing() -> None:
    pass


class Fanout:
    """It starts the feeds, and closes them. One thread writes, and any may call `rest`.

    Args:
        feeds: The outputs.
        source: Connected, so that its rate and sound are known.
        cutter: Decides the segments.
        copies_sound: Whether the source's own sound packets are used, if it has any.
    """

    def __init__(self, feeds: Sequence[Feed], source: Source, cutter: Cutter, copies_sound: bool = False) -> None:
        self.feeds = feeds
        self._source = source
        self._cutter = cutter
        self._copies_sound = copies_sound and source.own_sound is not None
        has_video = any(feed.takes_packets for feed in feeds)
        self.encoder = Encoder(source.rate) if has_video else None
        encodes_sound = has_video and not self._copies_sound
        self._sound_encoder = SoundEncoder(*source.audio) if source.audio and encodes_sound else None
        self._in_encoder: deque[tuple[Shot, Done]] = deque()
        self._sounds: deque[Packet] = deque()
        self._lock = threading.Lock()
        self._is_resting = True
        for feed in feeds:
            feed.start()

    def write(self, shot: Shot, done: Done = _nothing) -> None:
        """`done` is called once the last output that is waited for has the shot."""
        frame = shot.frame
        with self._lock:
            self._hear(frame.sounds)
            if self.encoder is None:
                self._send(shot, None, done)
                return
            cuts = self._cutter.is_due(frame.time_s)
            if cuts and not self.encoder.fits(shot.picture):
                self._send_encoded(self.encoder.flush())
            self._in_encoder.append((shot, done))
            self._send_encoded(self.encoder.encode(shot.picture, frame.time_s, frame.duration_s, key=cuts))

    def copy(self, packets: list[Packet], sounds: list[Sound]) -> None:
        """In place of `write`, for video that is encoded already."""
        with self._lock:
            self._hear(sounds)
            for packet in packets:
                self._send(None, packet, _nothing)

    def _hear(self, sounds: list[Sound]) -> None:
        if self._sound_encoder:
            self._sounds.extend(self._sound_encoder.encode(sounds))
        elif track := self._sound_track:
            self._sounds.extend(
                Packet(track, sound.packet, sound.time_s, seconds(sound.samples)) for sound in sounds if sound.packet
            )

    @property
    def _sound_track(self) -> Track | None:
        if self._sound_encoder:
            return self._sound_encoder.track
        return self._source.own_sound if self._copies_sound else None

    def _send_encoded(self, packets: list[Packet]) -> None:
        for packet in packets:
            shot, done = self._in_encoder.popleft()
            self._send(shot, packet, done)

    def _send(self, shot: Shot | None, packet: Packet | None, done: Done) -> None:
        self._is_resting = False
        bare = Parcel(shot, packet)
        time_s = bare.timing.time_s
        if bare.is_key:
            self._cutter.advance(time_s)
        sounds = []
        # Sound waits for its picture, so that each piece goes into the right segment.
        while self._sounds and (self._sounds[0].time_s < time_s or len(self._sounds) > MAX_EARLY_SOUNDS):
            sounds.append(self._sounds.popleft())
        now = datetime.now().astimezone()
        self._offer(Parcel(shot, packet, sounds, self._sound_track, self._cutter.number, now), done)

    def _offer(self, parcel: Parcel, done: Done) -> None:
        waited_for = sum(feed.is_waited_for for feed in self.feeds)
        count = itertools.count()

        def count_down() -> None:
            if next(count) == waited_for:
                done()

        for feed in self.feeds:
            feed.offer(parcel, count_down if feed.is_waited_for else _nothing)
        count_down()

    def rest(self) -> None:
        """Complete the open segments, so that the last moments of a lost camera play."""
        if self._cutter.segment_s and self._lock.acquire(blocking=False):
            try:
                self._flush()
            finally:
                self._lock.release()

    def _flush(self) -> None:
        if self._is_resting or any(feed.failure for feed in self.feeds):
            return
        if self.encoder:
            self._send_encoded(self.encoder.flush())
        self._offer(Parcel(sounds=list(self._sounds)), _nothing)
        self._sounds.clear()
        self._is_resting = True

    def close(self) -> None:
        with self._lock, ExitStack() as stack:
            for feed in self.feeds:
                stack.callback(feed.close)
            if self._sound_encoder:
                self._sounds.extend(self._sound_encoder.flush())
            self._flush()
