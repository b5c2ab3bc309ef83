"""The list of the segments that one output has made, which lets a later run tell them from the user's files."""

import contextlib
import hashlib
import json
import os
import time
from collections import deque
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from ...errors import DrypointError
from ...support.files import real_path, write_bytes
from .entries import STORED, Entry, this_boot
from .naming import fixed_folder

SLACK_ROWS = 10
SPARE_BYTES = 80
"""An open segment's row has this much room to grow, since it is written over where it lies."""
MAX_AWAY = 10_000
"""So many segments that were moved or changed are remembered, in case they come back."""


class Clip(NamedTuple):
    """A segment that is on disk."""

    path: Path
    start: datetime
    seconds: float
    size: int
    is_open: bool


class Ledger:
    """A hidden file beside the segments, with a row for each. Only adding a row needs room on the disk.

    Its user must hold one lock around every call.
    """

    def __init__(self, pattern: Path, segment_s: float, inputs: Iterable[Path] = ()) -> None:
        """`inputs` are being read, and are never removed."""
        self.folder = fixed_folder(pattern)
        key = hashlib.sha256(os.fsencode(pattern.relative_to(self.folder))).hexdigest()[:12]
        self._path = self.folder / f".drypoint-segments-{key}"
        self._segment_s = segment_s
        self._inputs = {real_path(path) for path in inputs}
        self.kept: deque[Entry] = deque()
        """The finished segments that are there and unchanged, oldest first."""
        self._away: list[Entry] = []
        self.open: Entry | None = None
        self._open_row: tuple[int, int, int] | None = None
        """A descriptor of the list, and the open segment's offset and length in it."""
        self.newest: Entry | None = None
        self.bytes = 0
        """In `kept`."""
        self.seconds = 0.0
        """In those of `kept` whose length is known."""
        self._seen: tuple[int, int, int] | None = None
        """The list's device, inode and size, as last read or written."""
        self._dead_rows = 0
        self.recount()

    @property
    def own_bytes(self) -> int:
        """The size of the list itself."""
        return self._seen[2] if self._seen else 0

    @property
    def count(self) -> int:
        return len(self.kept) + len(self._away)

    @property
    def can_remove(self) -> bool:
        """The newest segment always stays."""
        return len(self.kept) > (self.open is None)

    def recount(self) -> None:
        """Look again at which segments are there and unchanged."""
        self._reread()
        entries = sorted([*self.kept, *self._away], key=lambda entry: entry.order, reverse=True)
        names = {self.open.name} if self.open else set()
        self.kept = deque()
        self._away = []
        for entry in entries:
            was_unfinished = entry.boot is not None
            if entry.name not in names and entry.is_at(self.folder / entry.name, self._segment_s):
                names.add(entry.name)
                self.kept.appendleft(entry)
                if was_unfinished:
                    self._overwrite(entry, _row(entry))
            else:
                self._away.append(entry)
        while self._seen and len(self._away) > MAX_AWAY:
            self._strike_out(self._away.pop())
        self.bytes = sum(entry.size or 0 for entry in self.kept)
        self.seconds = sum(entry.seconds or 0 for entry in self.kept)

    def measure(self) -> None:
        """Find the lengths that the list does not give."""
        self.seconds = sum(entry.measure(self.folder / entry.name) for entry in self.kept)

    def _identity(self) -> tuple[int, int, int] | None:
        with contextlib.suppress(OSError):
            status = self._path.stat()
            return status.st_dev, status.st_ino, status.st_size
        return None

    def _reread(self) -> None:
        """A folder that has been away may come back with another list, or with none."""
        if (found := self._identity()) == self._seen:
            return
        self._seen = found
        self._dead_rows = 0
        known = {(entry.name, entry.order): entry for entry in (*self.kept, *self._away, self.open) if entry}
        for entry in known.values():
            entry.rows = []
        added: dict[tuple[str, int], Entry] = {}
        offset = 0
        with contextlib.suppress(OSError), self._path.open("rb") as file:
            for row in file:
                try:
                    entry = msgspec.convert(json.loads(row), Entry)
                except (ValueError, msgspec.ValidationError):  # It was struck out, or torn by a power cut.
                    self._dead_rows += 1
                else:
                    key = entry.name, entry.order
                    earlier = known.get(key) or added.get(key)
                    entry.rows = [*(earlier.rows if earlier else []), (offset, len(row.rstrip(b"\n")))]
                    if key in known:
                        known[key].rows = entry.rows
                    else:
                        added[key] = entry
                offset += len(row)
        self._away += added.values()
        self.newest = max([*known.values(), *added.values()], key=lambda entry: entry.order, default=self.newest)

    def start(self, path: Path, series: Path, number: int, order: int, when: datetime) -> None:
        entry = Entry(str(path.relative_to(self.folder)), str(series.relative_to(self.folder)), number, order, size=0)
        entry.mtime_ns = entry.busy_ns = time.time_ns()
        entry.start = round(when.timestamp(), 3)
        entry.seconds = 0.0
        entry.boot = this_boot()
        self._reread()
        if self._dead_rows > self.count + SLACK_ROWS:
            with contextlib.suppress(DrypointError):
                write_bytes(self._path, b"".join(b"\n" + _row(one) for one in (*self._away, *self.kept)))
                self._reread()
        unlisted = [one for one in (*self._away, *self.kept) if not one.rows]
        try:
            with self._path.open("ab") as file:
                for one in [*unlisted, entry]:
                    row = _row(one) + b" " * (SPARE_BYTES if one.boot is not None else 0)
                    # The line break comes first, so that a torn row never spoils the next.
                    one.rows = [(file.tell() + 1, len(row))]
                    file.write(b"\n" + row)
            self._open_row = os.open(self._path, os.O_WRONLY), *entry.rows[0]
        except OSError:
            self._seen = None
            raise
        self._seen = self._identity()
        self.open = self.newest = entry

    def note_write(self) -> None:
        """Before each write to the open segment, so that after a kill it can be told from one that the user changed."""
        assert self.open
        self.open.busy_ns = time.time_ns()
        self._save_open()

    def note_written(self, status: os.stat_result, seconds: float) -> None:
        assert self.open
        self.open.size = status.st_size
        self.open.mtime_ns = status.st_mtime_ns
        self.open.seconds = round(seconds, 3)
        self.open.busy_ns = None
        self._save_open()

    def _save_open(self) -> None:
        assert self.open
        assert self._open_row
        descriptor, offset, length = self._open_row
        with contextlib.suppress(OSError):
            os.pwrite(descriptor, _row(self.open).ljust(length), offset)

    def finish(self, descriptor: int) -> None:
        """`descriptor` is the open segment's, which has been written to its end or removed."""
        entry = self.open
        assert entry
        assert self._open_row
        with contextlib.suppress(OSError):
            entry.settle(descriptor)
        self._save_open()
        os.close(self._open_row[0])
        self.open = self._open_row = None
        if entry.is_at(self.folder / entry.name, self._segment_s):
            self.kept.append(entry)
            self.bytes += entry.size or 0
            self.seconds += entry.seconds or 0
        elif os.fstat(descriptor).st_nlink:
            self._away.append(entry)
        else:
            self._strike_out(entry)

    def remove_oldest(self) -> int:
        """Remove its file, and any dated folder that this leaves empty. Returns the bytes that are freed."""
        entry = self.kept.popleft()
        self.bytes -= entry.size or 0
        self.seconds -= entry.seconds or 0
        path = self.folder / entry.name
        self._away.append(entry)
        if not entry.is_at(path, self._segment_s) or real_path(path) in self._inputs:
            return 0
        path.unlink()
        self._strike_out(self._away.pop())
        with contextlib.suppress(OSError):
            for folder in list(Path(entry.name).parents)[:-1]:
                (self.folder / folder).rmdir()
        return entry.size or 0

    def _strike_out(self, entry: Entry) -> None:
        self._dead_rows += len(entry.rows)
        self._overwrite(entry, b"")

    def _overwrite(self, entry: Entry, row: bytes) -> None:
        if self._identity() == self._seen and all(len(row) <= length for _, length in entry.rows):
            with contextlib.suppress(OSError), self._path.open("r+b", buffering=0) as file:
                for offset, length in entry.rows:
                    os.pwrite(file.fileno(), row.ljust(length), offset)

    def clip(self, entry: Entry) -> Clip:
        """This needs no lock."""
        path = self.folder / entry.name
        start = datetime.fromtimestamp(entry.start or entry.order / 1e9).astimezone()
        return Clip(path, start, entry.measure(path), entry.size or 0, entry is self.open)


def _row(entry: Entry) -> bytes:
    stored = {name: value for name in STORED if (value := getattr(entry, name)) is not None}
    return json.dumps(stored, separators=(",", ":")).encode()
