"""The room on disk that a camera's recordings share, and which old segments are removed to stay within it."""

import contextlib
import logging
import shutil
import threading
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Protocol

from .base import MIN_FREE_BYTES
from .ledger import Clip, Ledger
from .outputs import Output, Recorded
from .storage import Storage

RECOUNTS_PER_S = 100
"""How many files a second are checked, on average, to see whether they are still there."""
RESERVE_SHARE, MAX_RESERVE_BYTES = 0.01, 32_000_000
"""Cameras start to make room while this much more is still free, which is the same for all that share a disk."""
FIRST_WAIT_S = 60.0
WRITTEN_PER_LOST = 4

log = logging.getLogger("drypoint")


class Member(Protocol):
    open_bytes: int
    step_bytes: int
    """The most that its file has grown by at once."""


class _Debt:
    """What a camera has freed on a full disk and not yet written. Room that others take must not cost its archive."""

    def __init__(self) -> None:
        self.bytes = 0
        self._written = 0
        self._wait_s = FIRST_WAIT_S
        self._retry_at: float | None = None

    def repay(self, written: int) -> None:
        self.bytes = max(0, self.bytes - written)
        self._written += written
        if not self.bytes:
            self._start_over(FIRST_WAIT_S)

    def reconsider(self) -> None:
        """Let it off if it is small beside what was written. If not, see ever more seldom if the taker has stopped."""
        if self._written >= WRITTEN_PER_LOST * self.bytes:
            self._start_over(FIRST_WAIT_S)
        elif self._retry_at is None:
            self._retry_at = time.monotonic() + self._wait_s
        elif time.monotonic() >= self._retry_at:
            self._start_over(2 * self._wait_s)

    def _start_over(self, wait_s: float) -> None:
        self.bytes = self._written = 0
        self._wait_s = wait_s
        self._retry_at = None


class Allowance:
    """Each member writes on its own thread, and holds `lock` while it uses its ledger."""

    def __init__(self, storage: Storage, outputs: Sequence[Output], inputs: Iterable[Path] = ()) -> None:
        """`inputs` are being read, and are never removed."""
        self._keep_bytes = storage.keep_bytes
        self._keep_s = storage.keep_s
        self._removes = storage.keep is not None
        self.ledgers: dict[Output, Ledger] = {
            output: Ledger(output.path, storage.segment, inputs)
            for output in outputs
            if isinstance(output, Recorded) and output.rotates and storage.segment
        }
        self.members: list[Member] = []
        self.lock = threading.RLock()
        self.note = ""
        """Says so once the disk, and not `keep`, has decided what is removed."""
        self._free_bytes: int | None = None
        self._debt = _Debt()
        self._recount_at = 0.0

    @property
    def _open_bytes(self) -> int:
        return sum(member.open_bytes for member in self.members)

    @property
    def used_bytes(self) -> int:
        return self._open_bytes + sum(ledger.bytes for ledger in self.ledgers.values())

    @property
    def is_outgrown(self) -> bool:
        """An open file cannot be removed, so it must be cut short before it can take all the room."""
        on_disk = None if self._free_bytes is None else self.used_bytes + self._free_bytes
        return any(self._open_bytes > room / 2 for room in (self._keep_bytes, on_disk) if room is not None)

    def next_order(self) -> int:
        newest = [ledger.newest.order + 1 for ledger in self.ledgers.values() if ledger.newest]
        return max([time.time_ns(), *newest])

    def clips(self) -> list[Clip]:
        """The camera's segments that are on disk, oldest first. Any thread may call it."""
        with self.lock:
            self.recount()
            found = [(entry, one) for one in self.ledgers.values() for entry in (*one.kept, one.open) if entry]
        return [ledger.clip(entry) for entry, ledger in sorted(found, key=lambda pair: pair[0].order)]

    def recount(self) -> None:
        """Segments that were moved away take no room, and count again when they are back."""
        with self.lock:
            if time.monotonic() < self._recount_at:
                return
            for ledger in self.ledgers.values():
                ledger.recount()
                if self._keep_s:
                    ledger.measure()
            self._recount_at = time.monotonic() + sum(one.count for one in self.ledgers.values()) / RECOUNTS_PER_S

    def make_room(self, folder: Path, written: int = 0, is_full: bool = False) -> None:
        """Remove the oldest segments until all fit.

        Args:
            folder: Where a member writes.
            written: The bytes that it has just added there.
            is_full: Whether a write has failed for lack of room, whatever the disk says, as under a quota.
        """
        if not self._removes:
            return
        with self.lock:
            self._debt.repay(written)
            # Room is made ahead of the next writes, so that the folder is never seen over its size.
            ahead = 2 * sum(member.step_bytes for member in self.members)
            if self._keep_bytes:
                lists = sum(ledger.own_bytes for ledger in self.ledgers.values())
                self._keep_within(self._keep_bytes - min(self._keep_bytes // 4, ahead + lists))
            if self._keep_s:
                self._keep_newest(self._keep_s)
            with contextlib.suppress(OSError):  # The folder may not be there yet.
                self._keep_disk_free(folder, max(MIN_FREE_BYTES, ahead), is_full)

    def _keep_within(self, limit: int) -> None:
        if self.used_bytes > limit:
            self.recount()
        while self.used_bytes > limit and (ledger := _with_oldest(self.ledgers.values())):
            _remove_oldest(ledger)

    def _keep_newest(self, seconds: float) -> None:
        def has_more(ledger: Ledger) -> bool:
            in_open = (ledger.open and ledger.open.seconds) or 0
            return ledger.can_remove and ledger.seconds + in_open - (ledger.kept[0].seconds or 0) >= seconds - 1e-6

        if any(map(has_more, self.ledgers.values())):
            self.recount()
        while ledger := _with_oldest(filter(has_more, self.ledgers.values())):
            _remove_oldest(ledger)

    def _keep_disk_free(self, folder: Path, needed: int, is_full: bool) -> None:
        total, _, free = shutil.disk_usage(folder)
        most_owed = needed
        wanted = max(needed, MIN_FREE_BYTES + min(RESERVE_SHARE * total, MAX_RESERVE_BYTES))
        if is_full:
            needed = wanted = max(needed, free + 1)
        self._free_bytes = free

        def may_free() -> bool:
            # While there is still room to write, it first uses all that it has freed, so that cameras take turns.
            return free < wanted and (not self._debt.bytes or (free < needed and self._debt.bytes < most_owed))

        if free < needed and not may_free():
            self._debt.reconsider()
        if not may_free():
            return
        self.recount()
        device = folder.stat().st_dev
        near = [one for one in self.ledgers.values() if one.kept and one.folder.stat().st_dev == device]
        while may_free() and (ledger := _with_oldest(near)):
            if not self.note:
                self.note = f"The disk of {folder} is full, so the oldest segments are removed sooner than keep says."
                log.warning("%s", self.note)
            freed = _remove_oldest(ledger)
            self._debt.bytes += freed
            self._free_bytes = free = free + freed


def _with_oldest(ledgers: Iterable[Ledger]) -> Ledger | None:
    return min((one for one in ledgers if one.can_remove), key=lambda one: one.kept[0].order, default=None)


def _remove_oldest(ledger: Ledger) -> int:
    try:
        return ledger.remove_oldest()
    except OSError as error:
        log.warning("Cannot remove the old segment %s: %s.", error.filename, error.strerror)
        return 0
