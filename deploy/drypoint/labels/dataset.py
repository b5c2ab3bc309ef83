"""Opening a dataset: a folder of any layout, a list, or a COCO or CVAT file."""

import logging
import os
import random
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from ..errors import DrypointError
from ..media.tree import Tree, list_tree
from .annotations import FORMATS_OF_MANY, read_document
from .lists import listed_splits, read_list
from .names import SPLITS
from .options import LabelOptions
from .pairing import NotADataset, Pairing, pair
from .sample import Sample
from .series import PICTURE_SUFFIXES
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
    is_multicue = (path / "ground-truth" / "images" / task).is_dir()
    options = replace(options, label_folder=f"images/{task}") if is_multicue else options
    tree = list_tree(path)
    pairing = _pair_file(path, options) if path.is_file() else pair(path, tree, options)
    if unfinished := {one: one.picture for one in pairing.splits if one.is_unfinished(options.keep_unlabelled)}:
        pairing.notes.append(f"{_some([*unfinished.values()])} not labelled yet, and left out (see --keep-unlabelled).")
        pairing.splits = {sample: split for sample, split in pairing.splits.items() if sample not in unfinished}
    if not pairing.splits:
        raise DrypointError(f"{path} holds no polygon, polyline or mask.")
    splits = _multicue_splits(list(pairing.splits), trial) if is_multicue else _splits(tree, pairing)
    name = path.resolve().name
    return Dataset(name, splits, _describe(name, splits, pairing))


def _pair_file(path: Path, options: LabelOptions) -> Pairing:
    if path.suffix.lower() in FORMATS_OF_MANY and read_document(path):
        # The pictures are below the file's folder or, if that has none, below the one above.
        is_beside = any(file.suffix.lower() in PICTURE_SUFFIXES for file in path.parent.rglob("*"))
        root = path.parent if is_beside and not options.picture_folder else path.absolute().parent.parent
        tree = list_tree(root)
        for files in tree.values():
            files[:] = [one for one in files if one.suffix.lower() in PICTURE_SUFFIXES or one.samefile(path)]
        pairing = pair(root, tree, replace(options, label_folder=path.name))
        return replace(pairing, splits=dict.fromkeys(pairing.splits))
    samples = read_list(path)
    if samples[0].labels:
        return Pairing(dict.fromkeys(samples))
    nearby = {sample.picture.resolve(): sample for sample in pair(path.parent, list_tree(path.parent), options).splits}
    listed = {sample.picture: nearby.get(sample.picture.resolve()) for sample in samples}
    if not any(listed.values()):
        raise DrypointError(f"{path} names pictures alone, and they have no labels. Put each label after its picture.")
    return Pairing({one: None for one in listed.values() if one}, [name for name, one in listed.items() if not one])


def _splits(tree: Tree, pairing: Pairing) -> dict[str, list[Sample]]:
    found = pairing.splits
    if not any(found.values()):
        listed, place = listed_splits(tree, list(found))
        if not listed:
            return {"all": list(found)}
        pairing.notes.append(f"The splits are those listed in {place}.")
        found = {sample: listed.get(sample.name) for sample in found}
    by_split = {split: [sample for sample in found if found[sample] == split] for split in (*SPLITS, None)}
    if by_split[None] and not by_split["train"]:
        by_split["train"] = by_split[None]
    elif by_split[None]:
        pairing.notes.append(f"{_some([one.picture for one in by_split[None]])} in no split, and left out.")
    return {split: by_split[split] for split in SPLITS if by_split[split]}


def _multicue_splits(samples: list[Sample], trial: int) -> dict[str, list[Sample]]:
    # random() is the one method whose sequence Python keeps from version to version.
    draw = random.Random(trial).random
    samples.sort(key=lambda _: draw())
    cut = round(0.8 * len(samples))
    return {"train": samples[:cut], "test": samples[cut:]}


def _some(pictures: list[Path]) -> str:
    named = ", ".join(map(str, pictures[:3]))
    more = ", ..." if pictures[3:] else ""
    return f"{len(pictures)} pictures ({named}{more}) are" if pictures[1:] else f"1 picture ({named}) is"


def _describe(name: str, splits: dict[str, list[Sample]], pairing: Pairing) -> list[str]:
    first = next(iter(pairing.splits))
    counts = ", ".join(f"{len(samples)} in {split}" for split, samples in splits.items())
    labels = " and ".join(map(str, first.labels))
    notes = [f"{name} has labelled pictures: {counts}. {first.picture} is labelled by {labels}."]
    if pairing.unlabelled:
        notes.append(f"{_some(pairing.unlabelled)} unlabelled, and left out.")
    forms = {sample.form_of(sample.labels[0]) for sample in pairing.splits} - {"mask", "MATLAB"}
    notes += [f"The {form} shapes are read as outlines and polylines." for form in sorted(forms)]
    if skipped := sum(sample.shapes.skipped for sample in pairing.splits if sample.shapes):
        notes.append(f"{skipped} boxes and points are left out, as they do not follow edges.")
    return notes + pairing.notes
