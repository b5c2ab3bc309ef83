"""Choosing the frames to calibrate on and to judge by. They wait on disk, so memory does not grow with their number."""

import itertools
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from drypoint.errors import DrypointError
from drypoint.holdout.samples import VALIDATION_SHARE, hold_out
from drypoint.labels import LabelOptions, Sample, find_dataset, is_dataset, open_dataset
from drypoint.media.capture import Capture
from drypoint.media.sources import reading
from drypoint.media.sources.opening import locate_source, open_source
from drypoint.media.sources.stills import Pictures
from drypoint.pipeline.geometry import Scaling, arrange
from drypoint.support.spacing import spread
from drypoint_kernels.ops.resize import shrink, size_of

MIN_FRAMES = 8
MAX_HELD_OUT = 40
MAX_SIDE = 320
BLANK_SPREAD = 4.0
LIVE_INTERVAL_S = 0.1


@dataclass(frozen=True)
class Frames:
    calibration: list[Path]
    held_out: list[Path]
    labelled: list[Sample]
    """The held-out pictures again, where they have labels."""


def read(paths: Sequence[Path]) -> Iterator[np.ndarray]:
    return map(np.load, paths)


def crop(rgb: np.ndarray, side: int, random: np.random.Generator) -> np.ndarray:
    """A crop, since scaling a frame would change the statistics that the network meets."""
    top, left = (random.integers(max(0, length - side) + 1) for length in rgb.shape[:2])
    return np.ascontiguousarray(rgb[top : top + side, left : left + side])


def files_of(data: str, labels: LabelOptions = LabelOptions()) -> list[Path]:
    """The pictures or the video that `data` names, and its list of them. A camera or an address has none."""
    path = Path(data)
    if is_dataset(path, labels):
        files = [path, *(sample.picture for sample in find_dataset(path, options=labels).split("all"))]
    else:
        files = list(locate_source(data))
    return [file for file in files if file.is_file()]


def gather(
    data: str,
    limit: int,
    scaling: Scaling,
    folder: Path,
    capture: Capture = Capture(),
    labels: LabelOptions = LabelOptions(),
) -> Frames:
    """Up to `limit` frames to calibrate on, and others held out. A dataset's test split is never touched."""
    if limit < MIN_FRAMES:
        raise DrypointError(f"Calibration needs at least {MIN_FRAMES} frames, not {limit}.")
    labelled: list[Sample] = []
    if is_dataset(Path(data), labels):
        chosen, labelled = hold_out(open_dataset(Path(data), options=labels), MAX_HELD_OUT, most_trained=limit)
        calibration, held_out = (
            _spool((sample.read_picture() for sample in samples), len(samples), scaling, folder / name)
            for name, samples in (("calibration", chosen), ("held", labelled))
        )
    else:
        total = limit + min(MAX_HELD_OUT, limit // 4)
        paths = _spool(_source_frames(data, total, capture), total, scaling, folder / "all")
        held_out = spread(paths, min(MAX_HELD_OUT, round(VALIDATION_SHARE * len(paths))))
        calibration = [path for path in paths if path not in held_out]
    if len(calibration) + len(held_out) < MIN_FRAMES or not calibration or not held_out:
        raise DrypointError(
            f"Calibration needs at least {MIN_FRAMES} frames that are not black or blank, and found "
            f"{len(calibration) + len(held_out)}. Give it a few hundred, like those that the model will see."
        )
    return Frames(spread(calibration, limit), held_out, labelled)


def _source_frames(data: str, count: int, capture: Capture) -> Iterator[np.ndarray]:
    stop = threading.Event()
    with closing(open_source(data, capture)) as source:
        if isinstance(source, Pictures):
            source.files = tuple(spread(source.files, count))
        # A file is read once, to its end, and as fast as it decodes.
        pace = capture if source.live else replace(capture, rate=None, loop=1)
        with closing(reading.read(source, pace, stop)) as frames:
            for frame in itertools.islice(frames, count if source.live else None):
                yield frame.rgb
                if source.live:
                    stop.wait(LIVE_INTERVAL_S)


def _spool(pictures: Iterator[np.ndarray], count: int, scaling: Scaling, folder: Path) -> list[Path]:
    """Keep a uniform sample of the frames that show something, in their order, scaled as the network will see them."""
    folder.mkdir()
    random, kept, seen = np.random.default_rng(0), {}, 0
    for rgb in pictures:
        if rgb[::4, ::4].std(axis=(0, 1)).max() < BLANK_SPREAD:
            continue
        seen += 1
        place = seen - 1 if seen <= count else int(random.integers(seen))
        if place < count:
            kept[place] = seen
            scaled = shrink(rgb, arrange(size_of(rgb), None, scaling).scaled)
            np.save(folder / f"{place}.npy", crop(scaled, MAX_SIDE, random))
    return [folder / f"{place}.npy" for place in sorted(kept, key=kept.__getitem__)]
