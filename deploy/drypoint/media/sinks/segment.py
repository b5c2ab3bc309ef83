"""One file being written, kept on disk and whole."""

import contextlib
import errno
import os
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

from ...support.workers import Worker
from .base import Parcel
from .formats import Writer

SYNC_S = 1.0


class Syncer(Worker[None]):
    """Left alone, Linux holds half a minute of writes in memory, which a power cut would take."""

    def __init__(self, descriptor: int) -> None:
        super().__init__("sync")
        self._descriptor = os.dup(descriptor)
        self.frames = 0
        """In the file."""
        self.synced_frames = 0

    def work(self) -> None:
        ended = False
        while not ended:
            ended = self.queue.wait_for_item(SYNC_S)
            frames = self.frames
            try:
                os.fsync(self._descriptor)
            except OSError as error:
                if error.errno not in {errno.EINVAL, errno.ENOTSUP}:  # Some file systems cannot.
                    raise
            self.synced_frames = frames

    def finish(self) -> None:
        os.close(self._descriptor)


class Segment:
    """It owns `file` and `writer`. `path` is None for a pipe or a device."""

    def __init__(self, path: Path | None, file: BinaryIO, writer: Writer) -> None:
        self.path = path
        self._file = file
        self.writer = writer
        self.descriptor = os.dup(file.fileno())
        """Open until `release`."""
        self.size = 0
        self.frames = 0
        self.safe_frames = 0
        """Those that are known to be in the file."""
        self._span_s: tuple[Fraction, Fraction] | None = None
        self.syncer = Syncer(self.descriptor) if path else None
        if self.syncer:
            self.syncer.start()

    @property
    def seconds(self) -> float:
        return float(self._span_s[1] - self._span_s[0]) if self._span_s else 0.0

    def write(self, parcel: Parcel) -> os.stat_result:
        self.frames += 1
        self.writer.write(parcel)
        timing = parcel.timing
        start_s, end_s = self._span_s or (timing.time_s, timing.time_s)
        self._span_s = start_s, max(end_s, timing.time_s + timing.duration_s)
        status = os.fstat(self.descriptor)
        if self.syncer is None:
            self.safe_frames = self.frames
            return status
        self._check(status)
        if status.st_size > self.size:
            self.size = status.st_size
            self.safe_frames = self.syncer.frames = self.frames - self.writer.lag
        return status

    def _check(self, status: os.stat_result) -> None:
        """Writes to a deleted file succeed, and a failing disk shows only when it is synced."""
        if self.syncer and not status.st_nlink:
            self.safe_frames = 0
            raise OSError(errno.ENOENT, "it was deleted while it was being written")
        if self.syncer and self.syncer.failure:
            self.safe_frames = self.syncer.synced_frames
            raise self.syncer.failure

    def finish(self) -> None:
        self._check(os.fstat(self.descriptor))
        self.writer.finish()
        self._file.close()
        if self.syncer:
            self.syncer.frames = self.frames

    def salvage(self) -> int:
        """After a failure, cut the file back to its last whole part, or remove it. Returns the frames that are lost."""
        self.writer.abandon()
        with contextlib.suppress(OSError):
            self._file.close()
        if self.path:
            with contextlib.suppress(OSError):
                os.ftruncate(self.descriptor, self.size)
                is_empty = self.syncer and not self.syncer.frames
                if is_empty and os.path.samestat(self.path.lstat(), os.fstat(self.descriptor)):
                    self.path.unlink()
        return self.frames - self.safe_frames

    def release(self) -> None:
        """Its syncer goes on for one more sync."""
        os.close(self.descriptor)
        if self.syncer:
            self.syncer.queue.close()
