"""What is known of one segment, and whether its file is still as Drypoint left it."""

import contextlib
import functools
import json
import os
import stat
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import av

STORED = ("name", "series", "number", "order", "size", "mtime_ns", "digest", "start", "seconds", "boot", "busy_ns")
BLOCK_BYTES, BLOCKS = 65536, 64
WRITE_NS = 10**8
"""How long after it began a write that was under way at a kill may have landed."""
POWER_CUT_NS = 60 * 10**9
"""How far a list may trail its segment after a power cut."""


@dataclass(eq=False, slots=True)
class Entry:
    """Lists of 0.2.0 have only the fields down to `size`."""

    name: str
    """From the ledger's folder."""
    series: str
    """The name before its number was put in."""
    number: int
    order: int
    """The nanoseconds at which it began, raised if need be so that it rises with each of a camera's segments."""
    size: int | None = None
    """None where a run of 0.2.0 was killed."""
    mtime_ns: int | None = None
    digest: int | None = None
    start: float | None = None
    """When it began, in seconds since 1970."""
    seconds: float | None = None
    boot: str | None = None
    """Which start of the machine it is being written in. None once it is finished."""
    busy_ns: int | None = None
    """When the write that is under way began."""
    rows: list[tuple[int, int]] = field(default_factory=list)
    """The offset and length of each of its rows in the list."""

    def settle(self, descriptor: int) -> None:
        """Take the file as it is now for the finished segment."""
        status = os.fstat(descriptor)
        self.size = status.st_size
        self.mtime_ns = status.st_mtime_ns
        self.digest = _digest(descriptor, status.st_size)
        self.boot = self.busy_ns = None

    def is_at(self, path: Path, segment_s: float) -> bool:
        """Whether the file is there and unchanged. A killed run's is settled once it is known to be."""
        try:
            status = path.lstat()
            if not stat.S_ISREG(status.st_mode):
                return False
            if self.size is not None and self.boot is None:
                if status.st_size != self.size or self.mtime_ns in {None, status.st_mtime_ns}:
                    return status.st_size == self.size
                # Copying a file changes its time, and so can FAT and network shares.
                with path.open("rb") as file:
                    if _digest(file.fileno(), self.size) != self.digest:
                        return False
                self.mtime_ns = status.st_mtime_ns
                return True
            if not self._was_left_so(status, segment_s):
                return False
            with path.open("rb") as file:
                self.settle(file.fileno())
        except OSError:
            return False
        return True

    def _was_left_so(self, status: os.stat_result, segment_s: float) -> bool:
        """Whether an unfinished segment was last written by its own run."""
        if self.size is None or self.mtime_ns is None:
            return status.st_mtime_ns <= self.order + segment_s * 1e9 + POWER_CUT_NS
        if self.boot != this_boot():
            return abs(status.st_mtime_ns - self.mtime_ns) <= POWER_CUT_NS
        if self.busy_ns is not None and status.st_size >= self.size:
            return status.st_mtime_ns <= self.busy_ns + WRITE_NS
        return (status.st_size, status.st_mtime_ns) == (self.size, self.mtime_ns)

    def measure(self, path: Path) -> float:
        """Its seconds, from the file itself if the list does not say. Zero if that cannot be read."""
        if self.seconds is None:
            self.seconds = 0.0
            with contextlib.suppress(OSError, av.FFmpegError, ValueError, KeyError):
                self.seconds = _rows_seconds(path) if path.suffix.lower() == ".jsonl" else _video_seconds(path)
        return self.seconds


@functools.cache
def this_boot() -> str:
    with contextlib.suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
    return ""


def _digest(descriptor: int, size: int) -> int:
    """Of all of a file up to 4 MB, and of evenly spaced blocks of a larger one, from its first to its last."""
    count = min(BLOCKS, size // BLOCK_BYTES + 1)
    digest = 0
    for index in range(count):
        offset = index * max(0, size - BLOCK_BYTES) // max(1, count - 1)
        digest = zlib.crc32(os.pread(descriptor, BLOCK_BYTES, offset), digest)
    return digest


def _video_seconds(path: Path) -> float:
    with av.open(f"file:{path}", container_options={"protocol_whitelist": "file"}) as container:
        return (container.duration or 0) / av.time_base


def _rows_seconds(path: Path) -> float:
    with path.open("rb") as file:
        first = last = file.readline()
        count = 1
        for row in file:
            if row.endswith(b"\n"):
                last = row
                count += 1
    return float(json.loads(last)["time_s"] - json.loads(first)["time_s"]) * count / max(1, count - 1)
