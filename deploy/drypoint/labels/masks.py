"""One way from a mask of any depth, colours and polarity to edges."""

from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from ..errors import DrypointError
from ..media.picture_files import Stored
from ..media.tones import to_8_bit
from .options import LabelOptions
from .regions import filled_share, outlines, outlines_across

NOISE = 0.1
"""Contrast under this share of the greatest is compression ringing."""
LARGEST_CLASS_NUMBER = 40
"""Levels up to this are too dark to have been meant as greys."""
LOSSY = frozenset({".jpg", ".jpeg", ".jfif", ".jpe", ".avif"})
WHITES = (255, 65535)


class Mask:
    def __init__(self, path: Path, stored: Stored, options: LabelOptions) -> None:
        self.path, self._options = path, options
        self._samples, self._is_opacity = _visible_samples(stored)
        self._ids = _as_ids(self._samples)
        self.size = self._ids.size
        if _is_photograph(self._samples, self._ids):
            raise DrypointError(f"{path} looks like a photograph, not a mask. Are pictures and labels swapped?")
        self._lossy = path.suffix.lower() in LOSSY
        # The values that --ignore speaks of: palette numbers, or grey levels.
        self._numbers = stored.indices
        if self._numbers is None and self._samples.ndim == 2 and not self._is_opacity:
            self._numbers = self._samples
        self._ignored = np.zeros(self._ids.shape, bool)
        if isinstance(options.ignore, int) and self._numbers is not None:
            self._ignored = self._numbers == options.ignore

    @property
    def is_blank(self) -> bool:
        return not self._marked.any()

    def edges(self) -> np.ndarray:
        """uint8 (H, W): 255 on an edge, and less where the mask gives the share of annotators."""
        if self._options.ignore == "auto" and self.void is not None:
            raise DrypointError(
                f"{self.path} holds class numbers and also {self.void}. Give --ignore {self.void} if that marks "
                "unlabelled pixels, or --ignore none if it is a class."
            )
        if self._options.labels == "regions":
            return self._outlines().view(np.uint8) * np.uint8(255)
        return self._lines(self.has_shares)

    @cached_property
    def void(self) -> int | None:
        """The value, far from the class numbers, that by custom would mark unlabelled pixels."""
        if self._numbers is None or self._lossy:
            return None
        levels, ground = np.unique(self._numbers[self._marked]), self._numbers[self._ground].item()
        if len(levels) < 2:
            return None
        if abs(ground) > LARGEST_CLASS_NUMBER:
            mostly_void = ground in WHITES and levels[0] == 0 and levels[-1] <= LARGEST_CLASS_NUMBER
            return int(ground) if mostly_void else None
        if levels[-1] in WHITES and levels[-2] <= LARGEST_CLASS_NUMBER:
            return int(levels[-1])
        return int(levels[0]) if levels[0] < 0 <= levels[1] else None

    def filled_share(self, only: int | None = None, without: int | None = None) -> float | None:
        """How far the marks, or those with or without one value, are filled shapes. None if there are none."""
        if not self._is_flat:
            marked = self._lines(shares=True) >= 128
        else:
            # Objects that touch are judged one by one.
            marked = self._marked & ~(outlines(self._ids) & ~outlines(self._marked))
        if only is not None:
            marked = marked & (self._numbers == only)
        if without is not None:
            marked = marked & (self._numbers != without)
        return filled_share(marked) if marked.any() else None

    def filled_value(self) -> str | None:
        """Where a mask of a few values has lines in some and only filled areas in one, that one."""
        if not self._is_flat or not 2 <= len(self._levels) <= 8:
            return None
        shares = [filled_share(self._marked & (self._ids == level)) for level in self._levels]
        if max(shares) < 0.9 or min(shares) > 0.1:
            return None
        at = np.unravel_index((self._ids == self._levels[np.argmax(shares)]).argmax(), self._ids.shape)
        return str((self._samples if self._numbers is None else self._numbers)[at].tolist())

    @cached_property
    def has_shares(self) -> bool:
        """Whether the levels of the lines are strengths, rather than classes that are all edges."""
        if self._options.greys != "auto":
            return self._options.greys == "shares"
        if self._lossy:
            return True
        if self._samples.ndim == 3 or len(self._levels) < 2:
            return False
        brightest = max(self._levels[-1], self._ids[self._ground])
        is_white = brightest in WHITES or (self._ids.dtype.kind == "f" and brightest <= 1)
        if self._is_flat:
            return bool(is_white) and not self._is_opacity
        if not is_white and brightest <= LARGEST_CLASS_NUMBER:
            raise DrypointError(
                f"{self.path} has lines whose values, up to {brightest}, change along them. Give --greys shares if "
                "they count annotators, or --greys classes if each is an edge."
            )
        return True

    @cached_property
    def _ground(self) -> tuple[int, int]:
        """A pixel of the background, which is the commonest value."""
        step = 1 + int(np.sqrt(self._ids.size) / 1000)
        rows, columns = np.nonzero(~self._ignored[::step, ::step])
        if not len(rows):
            return 0, 0
        _, first, counts = np.unique(self._ids[rows * step, columns * step], return_index=True, return_counts=True)
        at = first[counts.argmax()]
        return int(rows[at]) * step, int(columns[at]) * step

    @cached_property
    def _marked(self) -> np.ndarray:
        return np.asarray((self._ids != self._ids[self._ground]) & ~self._ignored)

    @cached_property
    def _levels(self) -> np.ndarray:
        return np.unique(self._ids[self._marked])

    @cached_property
    def _is_flat(self) -> bool:
        """Whether marks keep their value from pixel to pixel, as classes do and blurred or averaged marks do not."""
        if self._lossy or len(self._levels) < 2:
            return not self._lossy
        ids, marked, pairs, changes = self._ids, self._marked, 0, 0
        for here, there in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
            both = marked[here] & marked[there]
            pairs += int(np.count_nonzero(both))
            changes += int(np.count_nonzero(both & (ids[here] != ids[there])))
        return changes <= 0.15 * pairs

    def _lines(self, shares: bool) -> np.ndarray:
        marked, ground = self._marked, self._samples[self._ground].astype(np.float32)
        if self._samples.shape[2:] == (4,) and ground[3]:
            marked = marked & (self._samples[..., 3] > 0)  # A transparent margin round opaque paper.
        lines = np.zeros(marked.shape, np.uint8)
        if not marked.any():
            return lines
        contrast = np.abs(self._samples[marked].astype(np.float32) - ground).reshape(-1, ground.size).max(axis=1)
        if ground.max() > LARGEST_CLASS_NUMBER and contrast.max() <= NOISE * ground.max():
            return lines
        contrast /= contrast.max()
        if shares:
            lines[marked] = np.rint(contrast * (contrast >= NOISE) * 255)
        elif self._samples.ndim == 3 and not self._is_flat:
            lines[marked] = np.where(contrast >= 2.5 * NOISE, 255, 0)  # Coloured strokes with a soft rim.
        else:
            lines[marked] = 255
        return lines

    def _outlines(self) -> np.ndarray:
        if not self._lossy and (self._ignored.any() or not _is_blurred(self._ids)):
            return outlines_across(self._ids, self._ignored)
        # Blurred or compressed regions have no exact values, so their steps are found as in a picture.
        shown = cv2.normalize(to_8_bit(self._samples), np.empty(0), 0, 255, cv2.NORM_MINMAX)
        return cv2.Canny(cv2.GaussianBlur(shown, (0, 0), 1), 30, 60, L2gradient=True) > 0


def _visible_samples(stored: Stored) -> tuple[np.ndarray, bool]:
    """(H, W), RGB or RGBA with every transparent pixel alike; and whether the samples are the opacity alone."""
    samples, alpha = stored.samples, stored.alpha
    if samples.dtype.kind == "f":
        samples = np.nan_to_num(samples, posinf=0, neginf=0)
    if samples.ndim == 3 and all(np.array_equal(samples[..., 0], samples[..., channel]) for channel in (1, 2)):
        samples = samples[..., 0]
    if alpha is None:
        return samples, False
    visible = alpha > NOISE * alpha.max()
    colours = samples[visible]
    if (colours == colours[:1]).all():
        return alpha, True
    if visible.all():
        return samples, False
    rgba = np.zeros((*alpha.shape, 4), samples.dtype)
    rgba[visible, :3], rgba[visible, 3] = colours.reshape(len(colours), -1), colours.max()
    return rgba, False


def _as_ids(samples: np.ndarray) -> np.ndarray:
    """(H, W) numbers that are equal where the colours are."""
    if samples.ndim == 2:
        return samples
    packed = np.zeros((*samples.shape[:2], 4), samples.dtype if samples.itemsize <= 2 else np.float16)
    packed[..., : samples.shape[2]] = samples
    return packed.view(f"u{4 * packed.itemsize}")[..., 0]


def _is_photograph(samples: np.ndarray, ids: np.ndarray) -> bool:
    """Whether most pixels differ from the next one, and also lie far from the median."""
    step = 1 + len(ids) // 100
    if np.count_nonzero(ids[::step, 1:] != ids[::step, :-1]) <= ids[::step].size / 2:
        return False
    rows = samples[::step].astype(np.float32)
    contrast = np.abs(rows - np.median(rows, axis=(0, 1)))
    return bool(np.median(contrast) > NOISE * contrast.max())


def _is_blurred(ids: np.ndarray) -> bool:
    """Whether many pixels on the outlines have values that fill no area."""
    on_outline = outlines(ids)
    inner = cv2.erode((~on_outline).view(np.uint8), np.ones((2, 2), np.uint8)).view(bool)
    # Each run of inner pixels has one value, so its first pixel stands for it.
    inner[:, 1:] &= ~inner[:, :-1]
    if not on_outline.any() or not inner.any():
        return False
    return bool(np.isin(ids[on_outline], np.unique(ids[inner])).mean() < 0.75)
