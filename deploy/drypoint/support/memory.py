"""Giving freed memory back to the system."""

import ctypes
import time

INTERVAL_S = 5.0

_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
_due = 0.0


def give_back() -> None:
    """glibc keeps what each thread has freed, so a process whose threads and codecs come and go would seem to leak."""
    global _due
    if _trim and time.monotonic() >= _due:
        _due = time.monotonic() + INTERVAL_S
        _trim(0)
