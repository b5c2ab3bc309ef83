"""One file being written, kept on disk and whole."""

import contextlib
import os
import threading
from pathlib import Path
from typing import BinaryIO

from .base import Parcel
from .formats import Writer

SYNC_S = 1.0


class Segment:
    """It owns `file` and `writer`. `path` is None for a pipe or a device."""

    def __init__(self, path: Path | None, file: BinaryIO, writer: Writer) -> None:
        self.path = path
        self._file = file
        self.writer = writer
        self.size = self.frames = 0
        self.safe_frames = 0
        """Those that are known to be in the file."""
        self._ended = threading.Event()
        if path:
            self._descriptor = os.dup(file.fileno())
            threading.Thread(target=self._keep_on_disk, name="drypoint-sync", daemon=True).start()

    def _keep_on_disk(self) -> None:
        """Left alone, Linux holds half a minute of writes in memory, which a power cut would take."""
        ended = False
        while not ended:
            ended = self._ended.wait(SYNC_S)
            with contextlib.suppress(OSError):
                os.fsync(self._descriptor)
        os.close(self._descriptor)

    def write(self, parcel: Parcel) -> None:
        self.frames += 1
        self.writer.write(parcel)
        if self.path is None:
            self.safe_frames = self.frames
        elif (size := os.fstat(self._descriptor).st_size) > self.size:
            self.size = size
            self.safe_frames = self.frames - self.writer.lag

    def finish(self) -> None:
        self.writer.finish()
        self._file.close()
        self._ended.set()

    def salvage(self) -> int:
        """After a failure, cut the file back to its last whole part, or remove it. Returns the frames that are lost."""
        self.writer.abandon()
        with contextlib.suppress(OSError):
            self._file.close()
        if self.path is None:
            return self.frames - self.safe_frames
        with contextlib.suppress(OSError):
            os.ftruncate(self._descriptor, self.size)
            if not self.safe_frames:
                self.path.unlink()
        self._ended.set()
        return self.frames - self.safe_frames
