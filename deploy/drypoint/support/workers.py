"""The one kind of thread that a stream is made of."""

import atexit
import gc
import logging
import os
import threading
import time
from collections.abc import Callable, Generator, Iterator
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from ..errors import DrypointError, LoginRefused
from .queues import Queue

T = TypeVar("T")

POLL_S = 0.1
FIRST_PAUSE_S = 1.0
PATIENCE_S = 60.0
"""For a step that is sure to end, such as a run of the network. A thread left inside C++ aborts the process at exit."""

log = logging.getLogger("drypoint")

_running: set["Worker[Any]"] = set()
os.register_at_fork(after_in_child=_running.clear)
_collector = threading.local()
gc.callbacks.append(lambda phase, _: setattr(_collector, "is_running", phase == "start"))


class Stopped(Exception):
    """Ends a long step of a worker that has been told to stop. It is no failure."""


class Retry(NamedTuple):
    """While a worker's failures go on, its pause doubles from the first up to the longest."""

    longest_pause_s: float
    notice: str
    """What the log says after the cause."""
    first_pause_s: float | None = None


AFTER_REFUSAL = Retry(600.0, "Trying again ever less often, so as not to lock the account.", 10.0)


class Status:
    """How a worker is doing. Any thread may read it."""

    def __init__(self) -> None:
        self.state: Literal["starting", "working", "failing"] = "starting"
        """`starting` lasts until the first success, however many tries that takes."""
        self.since = time.monotonic()
        """When this state began."""
        self.cause = ""
        """The last failure, safe to show. It stays after the worker is back."""
        self.recoveries = 0
        self._notice = ""

    @property
    def problem(self) -> str:
        """The failure that it is in now, if any."""
        return "" if self.state == "working" else self.cause

    def succeed(self, name: str) -> None:
        if self.state == "working":
            return
        if self.state == "failing":
            self.recoveries += 1
            log.warning("%s is back.", name)
        elif self.cause:
            log.warning("%s has started.", name)
        self.since = time.monotonic()
        self.state = "working"

    def fail(self, cause: str, notice: str) -> None:
        is_news = not self.problem or (bool(notice) and notice != self._notice)
        self.cause = cause
        self._notice = notice
        if self.state == "working":
            self.since = time.monotonic()
            self.state = "failing"
        if is_news:
            log.warning("%s", f"{cause} {notice}".rstrip())


class Worker(threading.Thread, Generic[T]):
    """A thread with a bounded queue, of its results or of its tasks.

    While it has a `retry`, `work` is called again after each DrypointError. Any other error ends the worker, and is its
    `failure`. Once `stopping` is set, nobody waits for it longer than `patience_s`.
    """

    patience_s = PATIENCE_S

    def __init__(self, name: str, capacity: int = 1, stopping: threading.Event | None = None) -> None:
        super().__init__(name=f"drypoint-{name}", daemon=True)
        self.queue: Queue[T] = Queue(capacity)
        self.stopping = stopping or threading.Event()
        self.status = Status()
        self.failure: BaseException | None = None
        self._given_up = False

    def work(self) -> None:
        raise NotImplementedError

    def retry(self) -> Retry | None:
        return None

    def pause(self, seconds: float) -> None:
        """Between two tries."""
        self.stopping.wait(seconds)

    def finish(self) -> None:
        """Release what it holds. This runs last, on the worker's own thread."""

    def run(self) -> None:
        _running.add(self)
        for step in (self._keep_working, self.finish):
            try:
                step()
            except Stopped:
                pass
            except BaseException as error:
                self.failure = self.failure or error
        _running.discard(self)
        self.queue.close()

    def _keep_working(self) -> None:
        pause_s = 0.0
        while True:
            began = time.monotonic()
            try:
                return self.work()
            except DrypointError as error:
                if (retry := self.retry()) is None:
                    raise
                if isinstance(error, LoginRefused):
                    retry = AFTER_REFUSAL
                self.status.fail(str(error), "" if self.stopping.is_set() else retry.notice)
            if time.monotonic() - began > retry.longest_pause_s:
                pause_s = 0.0
            pause_s = min(max(2 * pause_s, retry.first_pause_s or FIRST_PAUSE_S), retry.longest_pause_s)
            self.pause(pause_s)
            if self.stopping.is_set():
                return None

    def wait_for(self, attempt: Callable[[float], bool]) -> bool:
        """Repeat an attempt that waits so many seconds for this worker. False if patience with it has run out."""
        left_s = self.patience_s
        while not attempt(0 if self._given_up else POLL_S):
            if self.stopping.is_set():
                left_s -= POLL_S
            if left_s <= 0 or self._given_up:
                self._given_up = True
                return False
        return True

    def wait(self) -> bool:
        """Whether it has ended."""

        def has_ended(seconds: float) -> bool:
            self.join(seconds)
            return not self.is_alive()

        # The garbage collector may close an abandoned stream on any thread, which may hold what this one needs.
        if threading.current_thread() is self or getattr(_collector, "is_running", False):
            return False
        return self.wait_for(has_ended)

    def stop(self) -> None:
        if not self.queue.closed:
            self.stopping.set()
            self.queue.close()
        self.wait()

    def results(self) -> Generator[T, None, None]:
        """Start it, and give what it puts in its queue. Leaving the loop stops it."""
        self.start()
        try:
            while self.wait_for(self.queue.wait_for_item) and (item := self.queue.get()) is not None:
                yield item
        finally:
            self.stop()
        if self.failure:
            raise self.failure


class Producer(Worker[T]):
    """Makes the next item while its taker works on this one.

    It starts on an item only once the last was taken. So memory stays flat, and a frame is never older than the steps
    that it has been through.
    """

    def __init__(self, name: str, items: Iterator[Any], stopping: threading.Event | None = None) -> None:
        super().__init__(name, stopping=stopping)
        self._items = items

    def make(self, item: Any) -> T:
        """Only this is tried again, with the next item."""
        return item

    def work(self) -> None:
        while self.queue.wait_for_room() and not self.queue.closed:
            try:
                item = next(self._items, None)
            except DrypointError as error:
                self.failure = error
                return
            if item is None:
                return
            self.queue.put(self.make(item))

    def finish(self) -> None:
        if isinstance(self._items, Generator):
            self._items.close()


def ahead(
    name: str, items: Iterator[T], stopping: threading.Event | None = None, patience_s: float = PATIENCE_S
) -> Generator[T, None, None]:
    """The same items, made on a thread of their own."""
    producer = Producer[T](name, items, stopping)
    producer.patience_s = patience_s
    return producer.results()


def interruptible(call: Callable[[], T], timeout_s: float | None = None) -> T:
    """Make a call that blocks in C on another thread, so that Ctrl-C and a time-out still reach this one."""
    worker = Producer[tuple[T]]("opening", ((call(),) for _ in range(1)))
    worker.patience_s = 0
    worker.start()
    if not worker.queue.wait_for_item(timeout_s):
        raise TimeoutError
    result = worker.queue.get()
    if result is None:
        raise worker.failure or Stopped
    return result[0]


def check_stop() -> None:
    """Raise `Stopped` on a worker's thread, once that worker has been told to stop."""
    thread = threading.current_thread()
    if isinstance(thread, Worker) and thread.stopping.is_set():
        raise Stopped


@atexit.register
def _stop_all() -> None:
    workers = list(_running)
    for worker in workers:
        worker.stopping.set()
        worker.queue.close()
    for worker in workers:
        worker.wait()
