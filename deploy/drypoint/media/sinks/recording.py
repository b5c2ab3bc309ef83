"""A video or JSON Lines output: one file, or a series of segments."""

import contextlib
import itertools
from collections.abc import Iterable
from datetime import datetime
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

import av

from ...errors import DrypointError
from ...support.files import open_channel, real_path
from ...support.workers import Retry
from .allowance import Allowance
from .base import Parcel, Sink
from .formats import LinesWriter, VideoWriter, Writer
from .ledger import Ledger
from .naming import COUNTER, counted, dated
from .outputs import Recorded
from .segment import Segment
from .storage import Storage

# A fault that lasts must not fill the folder with scraps.
RETRY = Retry(30.0, "The stream goes on, and writing resumes when it can.")


class Recording(Sink):
    """After a failure it goes on in a new file, from the next key frame."""

    def __init__(self, output: Recorded, storage: Storage, allowance: Allowance, inputs: Iterable[Path] = ()) -> None:
        """`inputs` are being read, and are never removed."""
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
        self.ledger = Ledger(self._path, inputs) if output.rotates and storage.segment else None
        self.open_bytes = 0
        self.step_bytes = 0
        if self.ledger and self.ledger.entries:
            self._series = self.ledger.folder / self.ledger.entries[-1].series, self.ledger.entries[-1].number
        allowance.members.append(self)

    def write(self, parcel: Parcel) -> None:
        if self.finished:
            return
        written = self.written
        try:
            if self._segment:
                self._segment.writer.write_sounds(parcel.sounds)
                if self._ends_before(parcel):
                    self._finish()
            if parcel.is_frame:
                self._write_frame(parcel)
        except (av.FFmpegError, OSError, DrypointError) as error:
            self.missed += parcel.is_frame and self.written == written
            self._fail(error)
        self._allowance.make_room()

    def _ends_before(self, parcel: Parcel) -> bool:
        assert self._segment
        if not parcel.is_frame:
            return self.ledger is not None
        is_cut = self.ledger is not None and parcel.segment != self._number
        return parcel.is_key and (is_cut or (self.folder is not None and not self._segment.writer.suits(parcel)))

    def _write_frame(self, parcel: Parcel) -> None:
        if self._segment is None and not parcel.is_key:
            self.missed += 1
            return
        if self._segment is None:
            self._allowance.recount()
            self._allowance.make_room()
            self._segment = self._start(parcel)
            self._number = parcel.segment
        self.written += 1
        self._segment.write(parcel)
        self.is_working = self._segment.safe_frames > 0
        self.step_bytes = max(self.step_bytes, self._segment.size - self.open_bytes)
        self.open_bytes = self._segment.size

    def _start(self, parcel: Parcel) -> Segment:
        path, file = self._create(parcel.when) if self.folder else (None, open_channel(self._path))
        writer: Writer
        if parcel.packet:
            origin_s = parcel.time_s if self._files or self.ledger else Fraction(0)
            writer = VideoWriter(path or self._path, None if path else file, origin_s)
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
        for number in itertools.count(last_number + 1 if has_counter or name == last_name else 0):
            path = counted(name, number) if number or always_numbered else name
            mode = "wb" if self._overwrite and path == self._path and not self._output.rotates else "xb"
            with contextlib.suppress(FileExistsError):
                file = (path if self._output.rotates else real_path(path)).open(mode)
                break
        if self.ledger:
            try:
                with self._allowance.lock:
                    self.ledger.start(path, name, number)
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
        self._segment.finish()
        self._forget_segment()

    def _forget_segment(self) -> None:
        with self._allowance.lock:
            self._segment = None
            self.open_bytes = 0
            if self.ledger:
                self.ledger.finish()

    def _fail(self, error: OSError | av.FFmpegError | DrypointError) -> None:
        """Keep what can be kept, and raise, unless this is a pipe whose reader has simply had enough."""
        self.is_working = False
        if self._segment:
            lost = self._segment.salvage()
            self.written -= lost
            self.missed += lost
            self._forget_segment()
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
        except (av.FFmpegError, OSError) as error:
            self._fail(error)
        self._allowance.make_room()
