"""The little that is read from the name of a folder: a split, a customary name, or one that the user gave."""

import re
from enum import IntEnum
from pathlib import PurePath

from .options import LabelOptions

SPLITS = ("train", "val", "test")
SPLIT_WORDS = {split: split for split in SPLITS}
SPLIT_WORDS |= {"training": "train", "trainval": "train", "valid": "val", "validation": "val", "testing": "test"}


class Role(IntEnum):
    LABELS = -1
    UNSAID = 0
    PICTURES = 1


CUSTOMARY = {
    **dict.fromkeys(("image", "images", "img", "imgs", "photos", "rgb"), Role.PICTURES),
    **dict.fromkeys(("mask", "masks", "label", "labels", "gt", "groundtruth"), Role.LABELS),
}


def words(name: str | PurePath) -> list[str]:
    """`groundTruth/val2017` gives ground, truth, val and 2017."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\dA-Za-z_]+", str(name))]


def split_of(path: str | PurePath) -> str | None:
    return next((SPLIT_WORDS[word] for word in reversed(words(path)) if word in SPLIT_WORDS), None)


def without_split(name: str) -> str:
    """`train_edge` gives `edge`."""
    return "_".join(word for word in words(name) if word not in SPLIT_WORDS) if split_of(name) else name


def role_of(*names: str) -> Role:
    """By the last of the names that is a customary one, apart from any split or number in it."""
    letters = (re.sub(r"[\W\d_]", "", without_split(name)).lower() for name in reversed(names))
    return next((CUSTOMARY[name] for name in letters if name in CUSTOMARY), Role.UNSAID)


def chosen_role(path: tuple[str, ...], options: LabelOptions) -> Role:
    """By --label-folder or --picture-folder, whichever names the deeper part of a file's path."""
    labels = _depth_of(options.label_folder, path)
    pictures = _depth_of(options.picture_folder, path)
    return Role.LABELS if labels > pictures else Role.PICTURES if pictures else Role.UNSAID


def _depth_of(choice: str | None, path: tuple[str, ...]) -> int:
    """Where the last of the choice's folders, or its ending, is found after the others. 0 if it is not."""
    wanted = list(PurePath(choice).parts) if choice else []
    for depth, name in enumerate(path, 1) if wanted else ():
        is_ending = depth == len(path) and "." in wanted[0] and name.lower().endswith(wanted[0].lower())
        if is_ending or wanted[0] in {name, without_split(name)}:
            del wanted[0]
        if not wanted:
            return depth
    return 0
