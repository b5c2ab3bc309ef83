"""A camera's segments, as the page lists and serves them."""

import bisect
import contextlib
import os
import stat
import threading
import time
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
from urllib.parse import quote, unquote_to_bytes, urlencode

from ..media.sinks.ledger import Clip
from .camera import Camera
from .reports import iso

PREFIX = "/recordings/"
MEDIA_TYPES = {
    ".mp4": "video/mp4",
    ".mov": "video/quicktime",
    ".mkv": "video/x-matroska",
    ".ts": "video/mp2t",
    ".jsonl": "application/jsonl",
}
LISTING_SHARE = 0.05
"""A list is used again until making it has taken only this share of the time."""
MAX_LIST_AGE_S = 5.0


class Listed(NamedTuple):
    clip: Clip
    folder: Path
    """The output's own. It may be a link, but nothing below it may."""
    steps: tuple[str, ...]
    """From there to the file."""

    @property
    def media_type(self) -> str:
        return MEDIA_TYPES[self.clip.path.suffix.lower()]

    def open(self) -> BinaryIO:
        """Raises OSError unless the file is still the segment."""
        with contextlib.ExitStack() as stack:
            descriptor = os.open(self.folder, os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, descriptor)
            for step in self.steps:
                descriptor = os.open(step, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor)
                stack.callback(os.close, descriptor)
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode) or not (self.clip.is_open or status.st_size == self.clip.size):
                raise FileNotFoundError(self.clip.path)
            return os.fdopen(os.dup(descriptor), "rb")


class Archive:
    """Any thread may call it."""

    def __init__(self, camera: Camera) -> None:
        self._camera = camera
        folders = [ledger.folder for ledger in camera.allowance.ledgers.values()]
        self._folders = sorted(enumerate(folders), key=lambda pair: -len(pair[1].parts))
        self._lock = threading.Lock()
        self._listed: dict[bytes, Listed] = {}
        self._stale_at = 0.0

    def records(self, before: datetime | None = None, limit: int | None = None) -> list[dict[str, Any]]:
        """By time: the last `limit` that began before that time, and any more that began with the first of those."""
        pairs = list(self._list().items())
        starts = [listed.clip.start for _, listed in pairs]
        end = len(pairs) if before is None else bisect.bisect_left(starts, before)
        first = bisect.bisect_left(starts, starts[end - limit]) if limit and limit < end else 0
        query = urlencode({"camera": self._camera.name})
        return [
            {
                "name": "/".join(listed.steps),
                "url": f"{PREFIX}{quote(key)}?{query}",
                "start": iso(listed.clip.start),
                "seconds": listed.clip.seconds,
                "bytes": listed.clip.size,
                "type": listed.media_type,
                "open": listed.clip.is_open,
            }
            for key, listed in pairs[first:end]
        ]

    def find(self, url_path: str) -> Listed | None:
        return self._list().get(unquote_to_bytes(url_path.removeprefix(PREFIX)))

    def _list(self) -> dict[bytes, Listed]:
        with self._lock:
            began = time.monotonic()
            if began >= self._stale_at:
                clips = sorted(self._camera.allowance.clips(), key=lambda clip: clip.start)
                self._listed = dict(filter(None, map(self._place, clips)))
                ended = time.monotonic()
                self._stale_at = ended + min((ended - began) / LISTING_SHARE, MAX_LIST_AGE_S)
            return self._listed

    def _place(self, clip: Clip) -> tuple[bytes, Listed] | None:
        """Its key and its place. None if a damaged list names what no output could have made."""
        parts = clip.path.parts
        for number, folder in self._folders:
            depth = len(folder.parts)
            steps = parts[depth:]
            is_inside = parts[:depth] == folder.parts and {"..", clip.path.anchor}.isdisjoint(steps)
            if is_inside and clip.path.suffix.lower() in MEDIA_TYPES:
                return os.fsencode("/".join([str(number), *steps])), Listed(clip, folder, steps)
        return None
