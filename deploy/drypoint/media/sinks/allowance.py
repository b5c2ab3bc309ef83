"""The room on disk that a camera's recordings share."""

import logging
import threading
import time
from typing import Protocol

from .ledger import Ledger

RECOUNTS_PER_S = 100
"""How many files a second are checked, on average, to see whether they are still there."""

log = logging.getLogger("drypoint")


class Member(Protocol):
    ledger: Ledger | None
    open_bytes: int
    step_bytes: int
    """The most that its file has grown by at once."""


class Allowance:
    """Each member writes on its own thread, and holds `lock` while it changes its ledger."""

    def __init__(self, keep_bytes: int | None = None) -> None:
        self._keep_bytes = keep_bytes
        self.members: list[Member] = []
        self.lock = threading.RLock()
        self._recount_at = 0.0

    @property
    def _ledgers(self) -> list[Ledger]:
        return [member.ledger for member in self.members if member.ledger]

    @property
    def used_bytes(self) -> int:
        return sum(member.open_bytes + (member.ledger.bytes if member.ledger else 0) for member in self.members)

    @property
    def is_outgrown(self) -> bool:
        """An open file cannot be removed, so it must be cut short before it can take the whole allowance."""
        return self._keep_bytes is not None and sum(member.open_bytes for member in self.members) > self._keep_bytes / 2

    def recount(self) -> None:
        """Segments that were moved away take no room."""
        with self.lock:
            if time.monotonic() >= self._recount_at:
                for ledger in self._ledgers:
                    ledger.recount()
                files = sum(len(ledger.entries) for ledger in self._ledgers)
                self._recount_at = time.monotonic() + files / RECOUNTS_PER_S

    def make_room(self) -> None:
        """Remove the oldest segments until all fit. The newest of each output always stays."""
        if self._keep_bytes is None:
            return
        with self.lock:
            # Room is made ahead of the next writes, so that the folder is never seen over its size.
            ahead = 2 * sum(member.step_bytes for member in self.members)
            limit = self._keep_bytes - min(self._keep_bytes // 4, ahead + sum(one.own_bytes for one in self._ledgers))
            if self.used_bytes > limit:
                self.recount()
            while self.used_bytes > limit:
                with_old = [ledger for ledger in self._ledgers if len(ledger.entries) > 1]
                if not with_old:
                    return
                try:
                    min(with_old, key=lambda ledger: ledger.entries[0].order).remove_oldest()
                except OSError as error:
                    log.warning("Cannot remove the old segment %s: %s.", error.filename, error.strerror)
