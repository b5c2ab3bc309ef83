"""A bounded queue with an end."""

import threading
from collections import deque
from typing import Generic, TypeVar

T = TypeVar("T")


class Queue(Generic[T]):
    """Any thread may close it. It then takes no more, and still gives what it holds. A wait of None has no limit."""

    def __init__(self, capacity: int) -> None:
        self._items: deque[T] = deque()
        self._capacity = capacity
        self._changed = threading.Condition()
        self.closed = False

    def __len__(self) -> int:
        return len(self._items)

    def wait_for_room(self, wait_s: float | None = None) -> bool:
        """Whether a `put` would now return at once."""
        with self._changed:
            return self._changed.wait_for(lambda: self.closed or len(self._items) < self._capacity, wait_s)

    def put(self, item: T, wait_s: float | None = None) -> bool:
        """Whether it was taken."""
        with self._changed:
            if not self.wait_for_room(wait_s) or self.closed:
                return False
            self._items.append(item)
            self._changed.notify_all()
            return True

    def wait_for_item(self, wait_s: float | None = None) -> bool:
        """Whether a `get` would now return at once."""
        with self._changed:
            return self._changed.wait_for(lambda: self.closed or bool(self._items), wait_s)

    def get(self, wait_s: float | None = None) -> T | None:
        """The oldest item, or None if none came."""
        with self._changed:
            self.wait_for_item(wait_s)
            if not self._items:
                return None
            self._changed.notify_all()
            return self._items.popleft()

    def close(self) -> None:
        with self._changed:
            self.closed = True
            self._changed.notify_all()
