"""Telling pictures from labels by what the files hold."""

from enum import IntEnum
from pathlib import Path

import cv2
import numpy as np

from ..errors import BackendUnavailable, DrypointError
from ..media.picture_files import read_stored
from ..media.pictures import UNREADABLE
from ..support.spacing import spread
from .annotations import read_shapes
from .masks import LARGEST_CLASS_NUMBER, NOISE
from .matlab import read_ground_truth

BLOCK_PX = 8
LEAST_STEPS = 3
VARIED_SHARE = 0.8
GENTLE_SHARE = 0.1


class Content(IntEnum):
    LABELS = 0  # Black and white, class numbers, or a file of shapes.
    FLAT = 1  # Areas of plain colour, which a mask and a drawing both have.
    PHOTOGRAPH = 2


def content_of(pictures: list[Path]) -> Content:
    """The most like a photograph of a few, as some may be blank."""
    first, *others = spread(pictures, 3)
    content = _content(first)
    return content if content == Content.PHOTOGRAPH else max([content, *map(_content, others)])


def _content(picture: Path) -> Content:
    try:
        stored = read_stored(picture)
    except DrypointError:  # It is named with the other problems.
        return Content.FLAT if picture.suffix.lower() not in UNREADABLE else Content.PHOTOGRAPH
    samples = np.nan_to_num(stored.samples).astype(np.float32)
    # JPEG blurs colour across blocks, but not brightness.
    grey = np.rint(cv2.cvtColor(samples, cv2.COLOR_RGB2GRAY)) if samples.ndim == 3 else samples
    grey = grey if stored.alpha is None else grey * (stored.alpha > 0)
    has_greys = np.any((grey > LARGEST_CLASS_NUMBER) & (grey < 255))
    return Content.PHOTOGRAPH if _is_photograph(grey) else Content.FLAT if has_greys else Content.LABELS


def _is_photograph(grey: np.ndarray) -> bool:
    """Whether nearly all blocks vary, or many vary gently. A mask's are plain or hold a step, even in a JPEG."""
    rows, columns = (side // BLOCK_PX for side in grey.shape)
    blocks = grey[: rows * BLOCK_PX, : columns * BLOCK_PX].reshape(rows, BLOCK_PX, columns, BLOCK_PX)
    step = 1 + min(rows, columns) // 64
    values = np.sort(blocks[::step, :, ::step].swapaxes(1, 2).reshape(-1, BLOCK_PX**2))
    varies = np.count_nonzero(np.diff(values), axis=1) >= LEAST_STEPS
    is_gentle = values[:, -1] - values[:, 0] < NOISE * max(grey.max(), 128)  # A night scene has its noise too.
    return bool(varies.sum() > VARIED_SHARE * len(values) or (varies & is_gentle).sum() > GENTLE_SHARE * len(values))


def why_no_labels(files: list[Path]) -> str | None:
    """Judged by a few of the files, since captions, notes and measurements are named as labels are."""
    reason = None
    for file in spread([file for file in files if file.stat().st_size], 12):
        try:
            if file.suffix.lower() == ".mat":
                read_ground_truth(file, as_regions=False)
            elif file.suffix.lower() in {".json", ".txt", ".xml"} and read_shapes(file).only_boxes:
                raise DrypointError(f"{file} holds only boxes, which do not follow edges.")
            return None
        except BackendUnavailable:
            return None  # Reading the labels asks for the extra.
        except DrypointError as error:
            reason = reason or str(error)
    return reason
