"""The little that is read from the name of a folder: a split, and the customary names for pictures and labels."""

import re
from enum import IntEnum
from pathlib import PurePath

SPLITS = ("train", "val", "test")
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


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
