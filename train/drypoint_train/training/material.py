"""What a run learns from and is judged by, from the sources that the user names."""

import logging
import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from drypoint.errors import DrypointError
from drypoint.holdout.copies import HeldOut
from drypoint.holdout.samples import hold_out
from drypoint.labels import LabelOptions, check_samples, is_dataset, open_dataset
from drypoint.pipeline.geometry import Scaling
from drypoint.support.problems import listed
from drypoint.support.spacing import spread

from ..data import footage
from ..data.pools import Drawn, Labelled, Pool, Taught, is_bsds
from ..data.scaling import scaled_picture, scaled_shape
from ..data.store import Store, to_planes
from .recipe import Recipe
from .teaching import Teacher
from .validation import Check, labelled_check, taught_check

FRAMES_PER_HELD = 30
NEIGHBOURS = 1
"""This many frames on each side of a held-out one are not trained on either."""

log = logging.getLogger("drypoint")


@dataclass(frozen=True)
class Lessons:
    pools: list[tuple[Pool, float]]
    """Each with its share of the crops."""
    checks: Callable[[], Iterator[Check]]
    pictures: int
    held: int


def _name_of(source: str) -> str:
    """For a model's metadata, which travels: no folder above it, and no address."""
    if not os.path.exists(source) and ("://" in source or " ! " in source or source.isdigit()):
        return "a camera"
    return Path(source).resolve().name


def _is_in_bsds(source: str) -> bool:
    path = Path(source).resolve()
    return "bsds" in path.name.lower() or any(re.search(r"bsds\d*$", part.lower()) for part in path.parts)


def _name_unused_videos(datasets: Sequence[str], used: Sequence[str]) -> None:
    """A video in a dataset may show its test pictures or its labels, so it is footage only if the user says so."""
    read = {video.resolve() for source in used for video in footage.videos_of(source)}
    unused = [video for source in datasets for video in footage.videos_of(source) if video.resolve() not in read]
    if unused:
        options = [f"--data {shlex.quote(str(video))}" for video in unused]
        log.warning("%s", listed(options, "Videos in a labelled dataset are left out. To learn from them too, add"))


class Material:
    """The sources, sorted into labelled datasets and footage. Every label is checked here, before any work."""

    def __init__(
        self,
        sources: Sequence[str],
        recipe: Recipe,
        options: LabelOptions,
        student: bool,
        scaling: Scaling,
        store: Store,
    ) -> None:
        self._recipe, self._scaling, self._store = recipe, scaling, store
        self.footage = [source for source in sources if student and not is_dataset(Path(source), options)]
        labelled = [source for source in sources if source not in self.footage]
        datasets = [open_dataset(Path(source), recipe.data.task, recipe.data.trial, options) for source in labelled]
        if student:
            _name_unused_videos(labelled, self.footage)
        parts = [hold_out(dataset, recipe.data.validation_pictures) for dataset in datasets]
        self.training = [sample for training, _ in parts for sample in training]
        self.held = [sample for _, held in parts for sample in held]
        self._test = [sample for dataset in datasets for sample in dataset.splits.get("test", [])]
        self._shapes = check_samples(self.training + self.held)[: len(self.training)] if datasets else []
        names = list(dict.fromkeys(map(_name_of, sources)))
        self.name = " and ".join(names) if len(names) < 4 else f"{names[0]} and {len(names) - 1} other sources"
        self.bsds = any(map(is_bsds, self.training)) or any(map(_is_in_bsds, sources))
        self.identity = [[sample.name for sample in part] for part in (self.training, self.held)]
        self.identity.append([repr(options), *sorted(map(_name_of, self.footage))])

    def gather(self, watch_s: float, stop: Callable[[], bool]) -> None:
        """Read the footage into the store. A run does this once."""
        if not self.footage:
            return
        held_out = HeldOut(sample.read_picture() for sample in self.held + self._test if sample.picture.exists())
        existing = next(folder for folder in self._store.folder.resolve().parents if folder.exists())
        room = min(self._recipe.data.disk_gb * 1e9, shutil.disk_usage(existing).free / 2)
        footage.gather(self.footage, held_out, self._store, self._scaling, room, watch_s, stop)

    def lessons(self, teacher: Teacher | None) -> Lessons:
        store, distil = self._store, self._recipe.distil

        def labelled_checks() -> Iterator[Check]:
            return (labelled_check(sample, self._scaling) for sample in self.held)

        if teacher is None:
            own = Labelled(self.training, self._shapes, self._recipe, store, self._scaling)
            return Lessons([(own, 1.0)], labelled_checks, len(self.training), len(self.held))

        frames = footage.gathered(store) if self.footage else []
        held = frames[:0]
        if not self.held:
            frames, held = _hold_out_frames(frames, self._recipe.data.validation_pictures)
        if self.footage and not frames:
            raise DrypointError("No frame of the footage is left to train on. Give footage that is not held out.")
        pools: list[tuple[Pool, float]] = []
        if self.training:
            relabelled = self._relabelled(teacher)
            own = Labelled(self.training, self._shapes, self._recipe, store, self._scaling)
            pools.append((relabelled if distil.relabel else own, distil.labelled_share))
        pools.append((Drawn(None if distil.exact_outlines else teacher, store), distil.drawn_share))
        # Frames are labelled in this order as training goes, so the first few must stand for all.
        shuffled = [frames[index] for index in np.random.default_rng(0).permutation(len(frames))]
        main = self._taught("training", shuffled, teacher) if frames else relabelled
        pools.append((main, max(0.0, 1 - sum(share for _, share in pools))))
        judged = self._taught("held", held, teacher)

        def taught_checks() -> Iterator[Check]:
            return (taught_check(judged[index], teacher.info.threshold) for index in range(len(held)))

        checks = labelled_checks if self.held else taught_checks
        return Lessons(pools, checks, len(self.training) + len(frames), len(self.held) + len(held))

    def _taught(self, name: str, frames: Sequence[footage.Kept], teacher: Teacher) -> Taught:
        def read(index: int) -> np.ndarray:
            return self._store.read(frames[index].name, frames[index].shape)

        return Taught(name, [frame.shape for frame in frames], read, teacher, self._store)

    def _relabelled(self, teacher: Teacher) -> Taught:
        """The labelled pictures, with the teacher's maps in place of their labels."""
        order = np.random.default_rng(0).permutation(len(self.training)).tolist()
        shapes = [scaled_shape(self._shapes[index], self._scaling) for index in order]

        def read(index: int) -> np.ndarray:
            def decode() -> np.ndarray:
                return to_planes(scaled_picture(self.training[order[index]].read_picture(), self._scaling))

            return self._store.get(f"picture-{index}", shapes[index], decode)

        return Taught("picture", shapes, read, teacher, self._store)


def _hold_out_frames(frames: list[footage.Kept], limit: int) -> tuple[list[footage.Kept], list[footage.Kept]]:
    """Frames to train on, and frames from all through the footage to compare with the teacher on."""
    if len(frames) < 2:
        raise DrypointError(
            f"Training needs at least two frames that differ, as one is held out, and the footage has {len(frames)}. "
            "Give more footage, in which something changes."
        )
    count = min(limit, max(1, len(frames) // FRAMES_PER_HELD, min(3, len(frames) // 8)))
    places = spread(range(len(frames)), count)
    unused = set(places)
    if len(frames) >= FRAMES_PER_HELD:
        near = (place + offset for place in places for offset in range(-NEIGHBOURS, NEIGHBOURS + 1))
        unused.update(place for place in near if frames[place].continuous)
    return [frame for place, frame in enumerate(frames) if place not in unused], [frames[place] for place in places]
