"""The worker that writes one output."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace

from ...errors import DrypointError
from ...support.workers import POLL_S, Retry, Worker
from .base import Parcel, Sink
from .outputs import Output

QUEUED_PACKETS, QUEUED_ROWS, QUEUED_LEAST = 64, 8, 2
LIVE_WAIT_S = 1.0
DISK_PATIENCE_S, READER_PATIENCE_S = 30.0, 3.0

Done = Callable[[], None]


class Feed(Worker[tuple[Parcel, Done]]):
    """A file waits for it. A live source waits up to a second for a disk, and not at all for a reader."""

    def __init__(self, output: Output, sink: Sink, live: bool, stopping: threading.Event) -> None:
        self.takes_packets = output.needs == "packets"
        self.is_waited_for = output.is_waited_for and (sink.folder is not None or not live)
        capacity = QUEUED_LEAST
        if self.takes_packets and (live or not self.is_waited_for):
            capacity = QUEUED_PACKETS
        elif not self.is_waited_for:
            capacity = QUEUED_ROWS
        super().__init__("output", capacity, stopping)
        self.output = output
        self.sink = sink
        self.patience_s = DISK_PATIENCE_S if sink.folder else READER_PATIENCE_S
        self._live = live
        self._is_behind = False
        self.refused = 0
        """Frames for which there was no room."""
        self._skipped = 0

    @property
    def missed(self) -> int:
        return self.sink.missed + self.refused + self._skipped

    def offer(self, parcel: Parcel, done: Done) -> None:
        """`done` is called once the parcel is written or left out."""
        if self.failure:
            raise self.failure
        # What waits in the queue holds only what this output needs.
        parcel = replace(parcel, shot=None) if self.takes_packets else replace(parcel, packet=None, sounds=[])
        if self._put(parcel, done):
            self._is_behind = self._is_behind and not parcel.is_frame
            return
        if parcel.is_frame:
            self._is_behind = True
            self.refused += 1
        done()

    def _put(self, parcel: Parcel, done: Done) -> bool:
        if self._is_behind and not parcel.is_key:
            return False
        if self.is_waited_for and not self._live:
            return self.wait_for(self.queue.wait_for_room) and self.queue.put((parcel, done), 0)
        if not self.queue.wait_for_room(LIVE_WAIT_S if self.is_waited_for and not self._is_behind else 0):
            self.status.fail(f"{self.sink.name} is not keeping up.", "The stream goes on without it.")
        return self.queue.put((parcel, done), 0)

    def retry(self) -> Retry | None:
        return self.sink.retry

    def work(self) -> None:
        while item := self.queue.get():
            parcel, done = item
            try:
                self.sink.write(parcel)
            finally:
                done()
            if self.sink.is_working and parcel.is_frame and not (self.status.problem and self.queue):
                self.status.succeed(self.sink.name)

    def pause(self, seconds: float) -> None:
        """Frames are left out meanwhile, and for as long as the disk is full."""
        until = time.monotonic() + seconds
        while self.queue or not self.queue.closed:
            if time.monotonic() >= until and self.sink.has_room():
                return
            if item := self.queue.get(POLL_S):
                self._skip(*item)

    def _skip(self, parcel: Parcel, done: Done) -> None:
        self._skipped += parcel.is_frame
        done()

    def finish(self) -> None:
        self.queue.close()
        while item := self.queue.get(0):
            self._skip(*item)
        try:
            self.sink.close()
        except DrypointError as error:
            if not self.retry():
                raise
            self.status.fail(str(error), "")

    def close(self) -> None:
        """Wait until all that was offered is written, and raise what went wrong."""
        self.queue.close()
        if not self.wait():
            self.refused += len(self.queue)
            self.status.fail(f"{self.sink.name} has stopped taking frames.", "It is left unfinished.")
        if self.failure:
            raise self.failure
