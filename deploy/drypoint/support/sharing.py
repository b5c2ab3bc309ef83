"""Sharing things that are costly or that serve one caller at a time."""

import os
import threading
import time
import weakref
from collections import OrderedDict, deque
from collections.abc import Callable
from typing import Generic, TypeVar

from ..errors import DrypointError

T = TypeVar("T")
IDLE_S = 5.0


class Turns:
    """A lock that is granted in the order of asking. A plain one lets a busy thread take it again and again."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._queue: deque[int] = deque()
        self._is_lost = False
        _all_turns.add(self)

    def after_fork(self) -> None:
        """The child has none of the other threads, and whatever one of them was doing is left half done."""
        self._changed = threading.Condition()
        self._is_lost = self._is_lost or any(thread != threading.get_ident() for thread in self._queue)

    def __enter__(self) -> None:
        if self._is_lost:
            raise DrypointError(
                "This process was forked while another thread was using this detector. Make a new one here, or start "
                "processes with multiprocessing's 'spawn'."
            )
        me = threading.get_ident()
        with self._changed:
            self._queue.append(me)
            try:
                self._changed.wait_for(lambda: self._queue[0] == me)
            except BaseException:
                self._leave()
                raise

    def __exit__(self, *exception: object) -> None:
        with self._changed:
            self._leave()

    def _leave(self) -> None:
        self._queue.remove(threading.get_ident())
        self._changed.notify_all()


_all_turns: weakref.WeakSet[Turns] = weakref.WeakSet()


def _after_fork() -> None:
    for turns in _all_turns:
        turns.after_fork()


os.register_at_fork(after_in_child=_after_fork)


class Recent(Generic[T]):
    """The things last made for a picture size. Each holds buffers for that size, so they cannot all be kept.

    Past `limit`, those that have been idle are dropped. Things are made one at a time, and making one holds up no
    thread that wants one which is ready.
    """

    def __init__(self, limit: int = 4, hard_limit: int = 32) -> None:
        self._items: OrderedDict[object, tuple[T, float]] = OrderedDict()
        self._limit, self._hard_limit = limit, hard_limit
        self._lock = Turns()
        self._making = Turns()

    def get(self, key: object, make: Callable[[], T]) -> T:
        if (item := self._use(key)) is not None:
            return item
        with self._making:
            if (item := self._use(key)) is None:
                self._make_room()
                item = make()
                with self._lock:
                    self._items[key] = item, time.monotonic()
        return item

    def _use(self, key: object) -> T | None:
        with self._lock:
            if key not in self._items:
                return None
            item, _ = self._items.pop(key)
            self._items[key] = item, time.monotonic()
            return item

    def _make_room(self) -> None:
        with self._lock:
            for key, (_, used) in list(self._items.items()):
                idle = time.monotonic() - used > IDLE_S
                if len(self._items) >= (self._limit if idle else self._hard_limit):
                    del self._items[key]

    def clear(self) -> None:
        with self._making, self._lock:
            self._items.clear()
