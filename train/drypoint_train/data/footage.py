"""Gathering unlabelled frames from folders, videos and cameras into the store."""

import glob
import heapq
import json
import logging
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from drypoint.errors import DrypointError
from drypoint.holdout.copies import HeldOut
from drypoint.media.capture import Capture
from drypoint.media.pictures import VIDEO_SUFFIXES, find_pictures, read_picture
from drypoint.media.tree import list_tree
from drypoint.pipeline.geometry import Scaling
from drypoint.support.files import write_json

from .duplicates import Seen, thumbnail
from .scaling import scaled_picture
from .store import Shape, Store, to_planes

PLANES = 5
"""A frame's RGB, and the teacher's two maps."""
MIN_SIDE = 16
REPORT_EVERY_S = 30

log = logging.getLogger("drypoint")


class Kept(NamedTuple):
    number: int
    """Its place among all the frames read."""
    shape: Shape
    continuous: bool
    """Whether it is from a video or a camera, and so resembles its neighbours."""

    @property
    def name(self) -> str:
        return f"frame-{self.number}"


def videos_of(source: str) -> list[Path]:
    """The videos in a folder and below it, or that a path or a pattern matches."""
    if os.path.exists(source):
        found = [Path(source), *(file for files in list_tree(Path(source)).values() for file in files)]
    else:
        found = list(map(Path, glob.glob(source, recursive=True)))
    return sorted(path for path in found if path.suffix.lower() in VIDEO_SUFFIXES and path.is_file())


def _files_of(source: str) -> list[Path]:
    """The pictures and videos in a folder and below it, or that a pattern matches. Empty for any other source."""
    if Path(source).is_dir():
        folders = sorted(Path(source) / folder for folder in list_tree(Path(source)))
        pictures = [picture for folder in folders for picture in find_pictures(folder)]
    elif "://" not in source and not Path(source).exists():
        pictures = find_pictures(source)
    else:
        return []
    return pictures + videos_of(source)


def _play(source: str | Path, watch_s: float, stop: Callable[[], bool]) -> Iterator[tuple[np.ndarray, bool]]:
    """Each frame, and whether it follows from the last. A live source is watched for `watch_s`, or until `stop()`."""
    # Imported here, so that training from labels needs no video stack.
    from drypoint.media.sources.opening import open_source
    from drypoint.media.sources.reading import read

    done = threading.Event()

    def end_watch(deadline: float) -> None:
        while not done.wait(0.1):
            if stop() or time.monotonic() > deadline:
                done.set()

    with closing(open_source(source)) as opened:
        if opened.live:
            log.info("Watching %s for %.0f seconds.", opened.name, watch_s)
            threading.Thread(target=end_watch, args=(time.monotonic() + watch_s,), daemon=True).start()
        frames = read(opened, Capture(), done)
        try:
            for frame in frames:
                if not opened.live:
                    _end_if(stop)
                yield frame.rgb, opened.continuous
        finally:
            done.set()
            frames.close()


class Stopped(DrypointError):
    pass


def _end_if(stop: Callable[[], bool]) -> None:
    if stop():
        raise Stopped("Stopped while reading the footage, before any training.")


def _frames(source: str, watch_s: float, stop: Callable[[], bool]) -> Iterator[tuple[np.ndarray, bool]]:
    """A damaged file among many is named and passed over, as is the damaged end of a video."""
    files = _files_of(source)
    parts: Sequence[Path | str] = files if files else [source]
    for one in parts:
        any_read = False
        try:
            if isinstance(one, Path) and one.suffix.lower() not in VIDEO_SUFFIXES:
                _end_if(stop)
                yield read_picture(one), False
                continue
            for frame in _play(one, watch_s, stop):
                any_read = True
                yield frame
        except DrypointError as error:
            if isinstance(error, Stopped) or not (files or any_read):
                raise
            log.warning("Left out: %s", error)


def gather(
    sources: Sequence[str],
    held_out: HeldOut,
    store: Store,
    scaling: Scaling,
    room_bytes: float,
    watch_s: float,
    stop: Callable[[], bool],
) -> None:
    """Store the frames that are new and not held out, and their index. With more than there is room for, an even
    sample is kept."""
    random, seen, counts = np.random.default_rng(0), Seen(), Counter[str]()
    heap: list[tuple[float, Kept]] = []
    used, lowest, reported = 0, 0.0, time.monotonic()
    frames = (frame for source in sources for frame in _frames(source, watch_s, stop))
    for number, (original, continuous) in enumerate(frames):
        counts["read"] += 1
        if time.monotonic() - reported > REPORT_EVERY_S:
            log.info("Read %d frames so far, and kept %d.", number, len(heap))
            reported = time.monotonic()
        # Each frame draws a lot, and the highest lots stay.
        if (lot := random.random()) < lowest:
            counts["past the room that disk_gb gives"] += 1
            continue
        rgb = scaled_picture(original, scaling)
        if min(rgb.shape[:2]) < MIN_SIDE:
            counts["too small"] += 1
        elif seen.has(small := thumbnail(rgb)):
            counts["near-duplicates"] += 1
        elif held_out.has(rgb):
            counts["copies of held-out pictures"] += 1
        else:
            kept = Kept(number, (rgb.shape[0], rgb.shape[1]), continuous)
            store.write(kept.name, to_planes(rgb))
            seen.add(number, small)
            heapq.heappush(heap, (lot, kept))
            used += PLANES * kept.shape[0] * kept.shape[1]
        while used > room_bytes and len(heap) > 2:
            lowest, dropped = heapq.heappop(heap)
            store.path(dropped.name).unlink()
            seen.remove(dropped.number)
            used -= PLANES * dropped.shape[0] * dropped.shape[1]
            counts["past the room that disk_gb gives"] += 1
    read = counts.pop("read", 0)
    left_out = ", ".join(f"{count} {reason}" for reason, count in counts.items()) or "none"
    log.info("Kept %d of %d frames (%.2f GB with their labels). Left out: %s.", len(heap), read, used / 1e9, left_out)
    write_json(store.index, sorted(kept for _, kept in heap))


def gathered(store: Store) -> list[Kept]:
    try:
        return [Kept(number, tuple(shape), flag) for number, shape, flag in json.loads(store.index.read_bytes())]
    except (OSError, ValueError) as error:
        raise DrypointError(
            f"The frames of this run are missing from {store.folder}. Start from its model with --init and a new --out."
        ) from error
