"""Telling pictures from labels by what the files hold."""

from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path

import numpy as np

from ..errors import BackendUnavailable, DrypointError
from ..media.picture_files import read_stored
from ..media.pictures import UNREADABLE
from ..support.spacing import spread
from .annotations import read_shapes
from .masks import LARGEST_CLASS_NUMBER, NOISE, is_photograph
from .matlab import read_ground_truth

BLOCK_PX = 8
SHADED_SHARE = 0.1


class Content(IntEnum):
    LABELS = 0
    """Black and white, class numbers, or a file of shapes."""
    FLAT = 1
    """Areas of plain colour, which a mask and a drawing both have."""
    PHOTOGRAPH = 2


def content_of(pictures: Sequence[Path]) -> Content:
    """The most like a photograph of a few, as some may be blank."""
    first, *others = spread(pictures, 3)
    content = _content(first)
    return content if content == Content.PHOTOGRAPH else max([content, *map(_content, others)])


def _content(picture: Path) -> Content:
    try:
        stored = read_stored(picture)
    except DrypointError:  # It is named with the other problems.
        return Content.FLAT if picture.suffix.lower() not in UNREADABLE else Content.PHOTOGRAPH
    is_visible = True if stored.alpha is None else stored.alpha > 0
    samples = np.nan_to_num(np.atleast_3d(stored.samples)).max(axis=2) * is_visible
    if is_photograph(samples, samples) or _is_shaded(samples):
        return Content.PHOTOGRAPH
    is_grey = (samples > LARGEST_CLASS_NUMBER) & (samples < 255)
    return Content.FLAT if is_grey.any() else Content.LABELS


def _is_shaded(samples: np.ndarray) -> bool:
    """Whether many blocks vary gently. A mask's are plain or hold a step, even in a JPEG."""
    rows, columns = (side // BLOCK_PX for side in samples.shape)
    blocks = samples[: rows * BLOCK_PX, : columns * BLOCK_PX].reshape(rows, BLOCK_PX, columns, BLOCK_PX)
    step = 1 + min(rows, columns) // 64
    values = np.sort(blocks[::step, :, ::step].swapaxes(1, 2).reshape(-1, BLOCK_PX**2).astype(np.float32))
    levels = 1 + np.count_nonzero(np.diff(values), axis=1)
    is_gentle = values[:, -1] - values[:, 0] < NOISE * float(samples.max())
    return bool(np.count_nonzero(is_gentle & (levels > 3)) > SHADED_SHARE * len(values))


def why_no_labels(files: Sequence[Path]) -> str | None:
    """Judged by a few of the files, since captions, notes and measurements are named as labels are."""
    reasons = []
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
            reasons.append(str(error))
    return reasons[0] if reasons else None
