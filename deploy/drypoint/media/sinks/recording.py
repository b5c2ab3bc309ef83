"""A video or JSON Lines output: one file, or a series of segments."""

import contextlib
import errno
import itertools
import os
from datetime import datetime
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

import av

from ...errors import DrypointError
from ...support.files import open_channel, real_path
from ...support.memory import give_back
from ...support.workers import Retry
from .allowance import Allowance
from .base import Parcel, Sink
from .formats import LinesWriter, VideoWriter, Writer
from .naming import COUNTER, counted, dated
from .outputs import Recorded
from .segment import Segment, Syncer
from .storage import Storage

# A fault that lasts must not fill the folder with scraps.
RETRY = Retry(30.0, "The stream goes on, and writing resumes when it can.")


class Recording(Sink):
    """After a failure it goes on in a new file, from the next key frame."""

    def __init__(self, output: Recorded, storage: Storage, allowance: Allowance, is_endless: bool = False) -> None:
        self.name = output.name
        self.folder = output.folder
        self._output = output
        self._path = output.path
        self._overwrite = storage.overwrite
        self._allowance = allowance
        self._segment: Segment | None = None
        self._number = -1
        self._series: tuple[Path | None, int] = None, -1
        """The last file's name before its number was put in, and that number."""
        self._files = 0
        self._is_endless = is_endless and not storage.segment
        self._syncers: list[Syncer] = []
        """Of the finished files whose last sync has not been heard of."""
        self.ledger = allowance.ledgers.get(output)
        self.open_bytes = 0
        self.step_bytes = 0
        allowance.members.append(self)

    def write(self, parcel: Parcel) -> None:
        if self.finished:
            return
        is_counted = not parcel.is_frame
        try:
            self._check_syncs()
            if self._segment:
                self._note_write()
                self._segment.writer.write_sounds(parcel.sounds)
                if self._ends_before(parcel):
                    self._finish()
            if parcel.is_frame and (segment := self._segment_for(parcel)):
                is_counted = True
                self._write_frame(segment, parcel)
        except (av.FFmpegError, OSError, DrypointError) as error:
            self._fail(error)
        finally:
            self.missed += not is_counted

    def has_room(self) -> bool:
        self._make_room()
        return super().has_room()

    def _make_room(self, written: int = 0, is_full: bool = False) -> None:
        if self.folder:
            self._allowance.make_room(self.folder, written, is_full)

    def _note_write(self) -> None:
        if self.ledger:
            with self._allowance.lock:
                self.ledger.note_write()

    def _check_syncs(self) -> None:
        for syncer in [syncer for syncer in self._syncers if not syncer.is_alive()]:
            self._syncers.remove(syncer)
            if syncer.failure:
                self._count_lost(syncer.frames - syncer.synced_frames)
                raise syncer.failure

    def _count_lost(self, frames: int) -> None:
        self.written -= frames
        self.missed += frames

    def _ends_before(self, parcel: Parcel) -> bool:
        assert self._segment
        if not parcel.is_frame:
            return self.ledger is not None
        is_cut = self.ledger is not None and parcel.segment != self._number
        return parcel.is_key and (is_cut or (self.folder is not None and not self._segment.writer.suits(parcel)))

    def _segment_for(self, parcel: Parcel) -> Segment | None:
        if self._segment is None and parcel.is_key:
            self._allowance.recount()
            self._make_room()
            self._segment = self._start(parcel)
            self._number = parcel.segment
        return self._segment

    def _write_frame(self, segment: Segment, parcel: Parcel) -> None:
        self.written += 1
        status = segment.write(parcel)
        if self.ledger:
            with self._allowance.lock:
                self.ledger.note_written(status, segment.seconds)
        self.is_working = segment.safe_frames > 0
        grown = segment.size - self.open_bytes
        self.step_bytes = max(self.step_bytes, grown)
        self.open_bytes = segment.size
        self._make_room(grown)

    def _start(self, parcel: Parcel) -> Segment:
        path, file = self._create(parcel.when) if self.folder else (None, open_channel(self._path))
        writer: Writer
        if parcel.packet:
            origin_s = parcel.packet.time_s if self._files or self.ledger else Fraction(0)
            writer = VideoWriter(path or self._path, None if path else file, origin_s, self._is_endless)
        else:
            writer = LinesWriter(file)
        self._files += 1
        return Segment(path and real_path(path), file, writer)

    def _create(self, when: datetime) -> tuple[Path, BinaryIO]:
        """Make a file that is ours alone. Only the one plain name that --overwrite covers may have existed."""
        name = dated(self._path, when) if self._output.rotates else self._path
        real_path(name).parent.mkdir(parents=True, exist_ok=True)
        has_counter = self._output.rotates and COUNTER.search(name.name) is not None
        always_numbered = has_counter or (self._output.rotates and name == self._path)
        last_name, last_number = self._series
        if self.ledger and (newest := self.ledger.newest):
            last_name, last_number = self.ledger.folder / newest.series, newest.number
        for number in itertools.count(last_number + 1 if has_counter or name == last_name else 0):
            path = counted(name, number) if number or always_numbered else name
            mode = "w+b" if self._overwrite and path == self._path and not self._output.rotates else "x+b"
            with contextlib.suppress(FileExistsError):
                file = (path if self._output.rotates else real_path(path)).open(mode)
                break
        if self.ledger:
            try:
                with self._allowance.lock:
                    self.ledger.start(path, name, number, self._allowance.next_order(), when)
            except OSError:
                file.close()
                path.unlink()
                raise
        elif not self._files:
            self.name = str(path)
        self._series = name, number
        return path, file  # type: ignore[return-value]

    def _finish(self) -> None:
        assert self._segment
        self._note_write()
        self._segment.finish()
        if self._segment.syncer:
            self._syncers.append(self._segment.syncer)
        self._forget_segment()

    def _forget_segment(self) -> None:
        assert self._segment
        with self._allowance.lock:
            if self.ledger:
                self.ledger.finish(self._segment.descriptor)
            grown = max(0, os.fstat(self._segment.descriptor).st_size - self.open_bytes)
            self._segment.release()
            self._segment = None
            self.open_bytes = 0
        self._make_room(grown)
        give_back()

    def _fail(self, error: OSError | av.FFmpegError | DrypointError) -> None:
        """Keep what can be kept, and raise, unless this is a pipe whose reader has simply had enough."""
        self.is_working = False
        if self._segment:
            self._count_lost(self._segment.salvage())
            self._forget_segment()
        if getattr(error, "errno", None) in {errno.ENOSPC, errno.EDQUOT}:
            self._make_room(is_full=True)
        if self.folder is None and isinstance(error, BrokenPipeError):
            self.finished = True
            self.missed = 0
            return
        kept = " What was recorded before that is kept." if self.written else ""
        raise DrypointError(f"Cannot write {self.name}: {getattr(error, 'strerror', error)}.{kept}") from error

    def close(self) -> None:
        try:
            if self._segment:
                self._finish()
            for syncer in self._syncers:
                syncer.wait()
            self._check_syncs()
        except (av.FFmpegError, OSError) as error:
            self._fail(error)
