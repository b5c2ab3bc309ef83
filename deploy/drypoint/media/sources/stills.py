"""Sources made of pictures: files, and the demo."""

import re
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from ...errors import DrypointError
from ...support.problems import refuse
from ..capture import Capture
from ..demo import FRAMES, SIZE, demo_frame
from ..frames import Frame, Source
from ..pictures import SequenceReader, read_picture

THUMBNAIL = (16, 16)
NOISE = 2
"""The grey levels by which thumbnails of a flat scene may differ."""


class Pictures(Source):
    continuous = False

    def __init__(self, name: str, files: Sequence[Path], capture: Capture) -> None:
        self.name, self.files, self.rate = name, tuple(files), capture.frame_rate

    def connect(self) -> None:
        self.continuous = _are_frames(self.files)

    def frames(self, stop: threading.Event) -> Iterator[Frame]:
        problems: list[str] = []
        reader = SequenceReader(self.files)
        for index, path in enumerate(self.files):
            try:
                rgb = reader.read(path)
            except DrypointError as error:
                problems.append(str(error))
                continue
            yield Frame(rgb, (index - len(problems)) / self.rate, 1 / self.rate, name=path.name)
        refuse(problems, "These pictures were left out")


def _are_frames(files: Sequence[Path]) -> bool:
    """Whether these are the frames of one video. Photographs are numbered too, so neighbours must also look alike."""
    if len(files) < 2:
        return False
    last = len(files) - 2
    votes = [_alike(files[index], files[index + 1]) for index in {0, last // 2, last}]
    return 2 * sum(votes) > len(votes)


def _alike(one: Path, other: Path) -> bool:
    if re.sub(r"\d+", "0", one.name) != re.sub(r"\d+", "0", other.name):
        return False
    try:
        pair = read_picture(one), read_picture(other)
    except DrypointError:
        return False
    if pair[0].shape != pair[1].shape:
        return False
    first, second = (cv2.resize(rgb, THUMBNAIL, interpolation=cv2.INTER_AREA).astype(np.float32) for rgb in pair)
    contrast = np.abs(first - first.mean(axis=(0, 1))).mean()
    return bool(np.abs(first - second).mean() <= NOISE + contrast / 2)


class Demo(Source):
    name = "demo"

    def __init__(self, capture: Capture) -> None:
        self.rate = capture.frame_rate
        self._size = (capture.width, capture.height) if capture.width and capture.height else SIZE

    def frames(self, stop: threading.Event) -> Iterator[Frame]:
        for index in range(FRAMES):
            yield Frame(demo_frame(index, self._size), index / self.rate, 1 / self.rate)
