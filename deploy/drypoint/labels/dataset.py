"""Opening a dataset: a folder of any layout, a list, or a COCO or CVAT file."""

import logging
import os
import random
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from ..errors import DrypointError
from .finding import NotADataset, pair_file, pair_tree
from .lists import listed_splits
from .names import SPLITS
from .options import LabelOptions
from .pairing import Pairing
from .sample import Sample
from .series import Tree, list_tree
from .survey import survey

Task = Literal["boundaries", "edges"]
FILE_SUFFIXES = frozenset({".lst", ".txt", ".csv", ".tsv", ".json", ".xml", ".yaml", ".yml"})

log = logging.getLogger("drypoint")


@dataclass(frozen=True)
class Dataset:
    name: str
    splits: dict[str, list[Sample]]
    """Some of train, val and test, or the one split `all`."""
    notes: list[str] = field(default_factory=list)
    """Sentences that say what was found, what was left out, and how the labels are read."""

    @property
    def scored_split(self) -> str:
        """Test, or else the nearest to it that has labels."""
        return list(self.splits)[-1]

    def split(self, name: str | None = None) -> list[Sample]:
        """One split, or `all`; by default the scored one."""
        name = name or self.scored_split
        if name == "all":
            return [sample for samples in self.splits.values() for sample in samples]
        if name not in self.splits:
            raise DrypointError(f"{self.name} has no labelled split '{name}'. It has: {', '.join(self.splits)}.")
        return self.splits[name]


def is_dataset(path: Path, options: LabelOptions = LabelOptions()) -> bool:
    """Whether the path is for `open_dataset`, rather than plain pictures or a video."""
    if not os.path.isdir(path):
        return path.suffix.lower() in FILE_SUFFIXES and os.path.isfile(path)
    try:
        samples = find_dataset(path, options=options).split("all")
    except NotADataset:
        return False
    except DrypointError:
        return True  # Opening it says what is wrong.
    return samples[0].picture.exists()


def open_dataset(
    path: Path, task: Task = "boundaries", trial: int = 1, options: LabelOptions = LabelOptions()
) -> Dataset:
    """Pair pictures with labels, settle how the labels are read, and log both.

    `task` and `trial` (1 to 3) choose Multicue's labels and its 80/20 split.
    """
    found = find_dataset(path, task, trial, options)
    settled, notes = survey([replace(sample, options=options) for sample in found.split("all")], options)
    splits = {name: [replace(one, options=settled) for one in samples] for name, samples in found.splits.items()}
    dataset = Dataset(found.name, splits, found.notes + notes)
    log.info("%s", "\n".join(dataset.notes))
    return dataset


def find_dataset(
    path: Path, task: Task = "boundaries", trial: int = 1, options: LabelOptions = LabelOptions()
) -> Dataset:
    """Only the pairing of `open_dataset`: no mask is read and nothing is logged."""
    if not path.exists():
        raise NotADataset(f"There is no dataset at {path}.")
    if path.suffix.lower() in {".yaml", ".yml"}:
        path = path.parent  # YOLO's users name a dataset by the file at its top.
    if path.is_file():
        pairing = pair_file(path, options)
        splits = {"all": [sample for _, sample in pairing.samples]}
    elif (path / "ground-truth" / "images" / task).is_dir():
        pairing = pair_tree(path, list_tree(path), replace(options, label_folder=f"images/{task}"))
        splits = _multicue_splits([sample for _, sample in pairing.samples], trial)
    else:
        tree = list_tree(path)
        pairing = pair_tree(path, tree, options)
        splits = _splits(tree, pairing)
    name = path.resolve().name
    return Dataset(name, splits, _describe(name, splits, pairing))


def _splits(tree: Tree, pairing: Pairing) -> dict[str, list[Sample]]:
    found = pairing.samples
    if not any(split for split, _ in found):
        listed, place = listed_splits(tree, [sample for _, sample in found])
        if not listed:
            return {"all": [sample for _, sample in found]}
        pairing.passed_over.append(f"The splits are those listed in {place}.")
        found = [(listed.get(sample.name), sample) for _, sample in found]
    by_split = defaultdict(list)
    for split, sample in found:
        by_split[split].append(sample)
    if by_split[None] and not by_split["train"]:
        by_split["train"] = by_split[None]
    elif by_split[None]:
        pairing.passed_over.append(f"{_some([one.picture for one in by_split[None]])} in no split, and left out.")
    return {split: by_split[split] for split in SPLITS if by_split[split]}


def _multicue_splits(samples: list[Sample], trial: int) -> dict[str, list[Sample]]:
    # random() is the one method whose sequence Python keeps from version to version.
    draw = random.Random(trial).random
    samples.sort(key=lambda _: draw())
    cut = round(0.8 * len(samples))
    return {"train": samples[:cut], "test": samples[cut:]}


def _some(pictures: list[Path]) -> str:
    named = ", ".join(map(str, pictures[:3]))
    if len(pictures) == 1:
        return f"1 picture ({named}) is"
    return f"{len(pictures)} pictures ({named}{', ...' if pictures[3:] else ''}) are"


def _describe(name: str, splits: dict[str, list[Sample]], pairing: Pairing) -> list[str]:
    first = pairing.samples[0][1]
    counts = ", ".join(f"{len(samples)} in {split}" for split, samples in splits.items())
    labels = " and ".join(map(str, first.labels))
    notes = [f"{name} has labelled pictures: {counts}. {first.picture} is labelled by {labels}."]
    if pairing.unlabelled:
        notes.append(f"{_some(pairing.unlabelled)} unlabelled, and left out.")
    if pairing.unfinished:
        notes.append(
            f"{_some(pairing.unfinished)} listed with no finished shape, and left out (see --keep-unlabelled)."
        )
    forms = {sample.form_of(sample.labels[0]) for _, sample in pairing.samples} - {"mask", "MATLAB"}
    notes += [f"The {form} shapes are read as outlines and polylines." for form in sorted(forms)]
    return notes + pairing.passed_over
