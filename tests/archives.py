"""Segments that an earlier run has left."""

import os
from datetime import timedelta

from drypoint.media.sinks.ledger import Ledger


def add_segment(ledger, path, content, start):
    number = ledger.count
    with path.open("w+b", buffering=0) as file:
        ledger.start(path, path, number, round(start.timestamp() * 1e9), start)
        file.write(content)
        ledger.note_written(os.fstat(file.fileno()), 60)
        ledger.finish(file.fileno())


def write_archive(pattern, count, content, start):
    """One a minute, numbered from 0. Returns their paths."""
    pattern.parent.mkdir(parents=True, exist_ok=True)
    ledger = Ledger(pattern, 60)
    for number in range(count):
        path = pattern.with_name(pattern.name % number)
        add_segment(ledger, path, content, start + timedelta(minutes=number))
    return sorted(pattern.parent.glob(f"*{pattern.suffix}"))
