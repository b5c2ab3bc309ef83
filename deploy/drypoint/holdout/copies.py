"""Telling whether a picture is a copy of one that is held out of training, be it labelled or a frame of footage."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

SIDE = 128
PATTERN_SIDE = 16
LIKENESS = 0.75
"""The correlation of two high-passed thumbnails above which one picture may be cut from the other."""
MOST_COMPARED = 4
"""Only this many of the likeliest are then aligned and compared in detail."""
DETAIL_LIKENESS = 0.85
CHANGE_DEVIATIONS = 0.3
SPANS = [slice(0, SIDE)] + [
    slice(round(start * SIDE), round((start + length) * SIDE))
    for length, count in ((0.96, 3), (0.92, 3), (0.85, 3), (0.76, 5), (0.66, 7))
    for start in np.linspace(0, 1 - length, count).tolist()
]
CROPS = [(rows, columns) for rows in SPANS for columns in SPANS]
"""The parts of a picture that a copy may have been cropped to. The whole is first."""
MAX_CROPPED = 300
"""Only this many pictures are also looked for in part, since each takes half a megabyte."""


class HeldOut:
    """Pictures that must not be trained on, nor their scaled, recompressed, cropped, mirrored or turned copies."""

    def __init__(self, pictures: Iterable[np.ndarray] = ()) -> None:
        self._greys: list[np.ndarray] = []
        self._patterns: list[np.ndarray] = []
        for rgb in pictures:
            self.add(rgb)

    def add(self, rgb: np.ndarray) -> None:
        grey = _grey(rgb)
        crops = CROPS if len(self._greys) < MAX_CROPPED else CROPS[:1]
        self._greys.append(grey)
        self._patterns.append(np.stack([_pattern(grey[crop]).ravel() for crop in crops]))

    def has(self, rgb: np.ndarray) -> bool:
        return next(self.originals(rgb), None) is not None

    def originals(self, rgb: np.ndarray) -> Iterator[int]:
        """The pictures that this one is a copy of, numbered as they were added."""
        if not self._greys:
            return
        grey = _grey(rgb)
        posed = np.stack([pose.ravel() for pose in _poses(_pattern(grey))], axis=1)
        candidates = []
        for number, patterns in enumerate(self._patterns):
            likeness = patterns @ posed
            is_same_view = likeness[0, 0] >= likeness.max() - 0.015
            for pose in np.flatnonzero(likeness.max(axis=0) >= LIKENESS):
                crop = likeness[:, pose].argmax()
                candidates.append((likeness[crop, pose], number, pose, crop, is_same_view))
        for _, number, pose, crop, is_same_view in sorted(candidates, reverse=True)[:MOST_COMPARED]:
            held = self._greys[number]
            # Every frame of a fixed camera has the same view. It is a copy only if nothing in it has changed.
            if is_same_view and pose == 0 and _changed(grey, held):
                continue
            if _shares_detail(_poses(grey)[pose], held, *CROPS[crop]):
                yield number


def _small(grey: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(grey, (side, side), interpolation=cv2.INTER_AREA)


def _grey(rgb: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(_small(rgb, SIDE), cv2.COLOR_RGB2GRAY).astype(np.float32)


def _poses(square: np.ndarray) -> list[np.ndarray]:
    return [np.rot90(side, turns) for side in (square, square.T) for turns in range(4)]


def _pattern(grey: np.ndarray) -> np.ndarray:
    """A high-passed thumbnail of length 1. A plain one would match any two pictures of sky over ground."""
    small = _small(grey, PATTERN_SIDE)
    detail = small - cv2.GaussianBlur(small, (0, 0), 1.5)
    detail -= detail.mean()
    return detail / (np.linalg.norm(detail) + 1)


def _standardised(grey: np.ndarray) -> np.ndarray:
    small = cv2.blur(_small(grey, SIDE // 2), (3, 3))
    return (small - small.mean()) / (small.std() + 1)


def _changed(grey: np.ndarray, held: np.ndarray) -> bool:
    """Whether some part differs by more than a slight shift would explain."""
    grey = _standardised(grey)
    held = _standardised(held)
    around = np.ones((5, 5), np.uint8)
    beyond = np.maximum(grey - cv2.dilate(held, around), cv2.erode(held, around) - grey)
    return bool(beyond.max() > CHANGE_DEVIATIONS)


def _shares_detail(grey: np.ndarray, held: np.ndarray, rows: slice, columns: slice) -> bool:
    """Pictures of one kind, such as retinas, have the same pattern. Only copies agree in fine detail, once aligned."""
    small = _small(grey, SIDE // 2)
    warp = np.zeros((2, 3), np.float32)
    warp[0] = (columns.stop - columns.start) / SIDE, 0, columns.start / 2
    warp[1] = 0, (rows.stop - rows.start) / SIDE, rows.start / 2
    until = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 1e-4
    try:
        _, found = cv2.findTransformECC(small, _small(held, SIDE // 2), warp, cv2.MOTION_AFFINE, until)
    except cv2.error:  # They cannot be aligned.
        return False
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    aligned = cv2.warpAffine(held, found * (1, 1, 2), (SIDE, SIDE), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    likeness = cv2.matchTemplate(_detail(small), _detail(_small(aligned, SIDE // 2)), cv2.TM_CCOEFF_NORMED)
    return bool(likeness.item() > DETAIL_LIKENESS)


def _detail(grey: np.ndarray) -> np.ndarray:
    """Limited, so that one strong outline does not outweigh all the rest."""
    return np.asarray(np.tanh(cv2.GaussianBlur(grey, (0, 0), 0.7) - cv2.GaussianBlur(grey, (0, 0), 1.5)))
