"""List files: of pictures with their labels, and of the names in each split."""

import json
import re
from collections import defaultdict
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from ..errors import DrypointError
from ..media.tree import Tree, list_tree
from ..support.problems import refuse
from ..support.text import read_text
from .contents import Content, content_of
from .matlab import read_variables
from .names import SPLIT_WORDS, SPLITS, Role, role_of, split_of, words
from .sample import Sample
from .series import PICTURE_SUFFIXES

_SUFFIX = "|".join(suffix[1:] for suffix in sorted(PICTURE_SUFFIXES | {".mat", ".json", ".txt"}))
# A name ends at its suffix, so it may hold spaces and commas, and anything may separate two.
_FILE_NAME = re.compile(rf"""[^\s,;|"'][^\t"]*?\.(?:{_SUFFIX})(?=["']?(?:[\s,;|]|$))""", re.IGNORECASE)


def read_list(path: Path) -> list[Sample]:
    """Each row holds a picture and then its labels. In a list of pictures alone, the samples have no labels yet."""
    text = read_text(path)
    rows = _json_rows(path, text) if text.lstrip().startswith(("[", "{")) else _text_rows(text)
    rows = {place: [name.replace("\\", "/") for name in names] for place, names in rows.items()}
    if not any(rows.values()):
        raise DrypointError(f"{path} names no picture. Give a dataset's folder, a list, or a COCO or CVAT file.")
    if _labels_first(path, [names for names in rows.values() if names]):
        rows = {place: names[-1:] + names[:-1] for place, names in rows.items()}
    paired = any(len(names) > 1 for names in rows.values())
    picture_root = _root(path, [names[0] for names in rows.values() if names], Role.PICTURES)
    label_root = _root(path, [names[1] for names in rows.values() if names[1:]], Role.LABELS)
    labels: dict[Path, dict[Path, None]] = defaultdict(dict)
    problems = []
    for place, names in rows.items():
        if len(names) < (2 if paired else 1):
            problems.append(f"{place} needs a picture and its label.")
            continue
        picture, *files = picture_root / names[0], *(label_root / name for name in names[1:])
        problems += [f"{place}: {file} does not exist." for file in (picture, *files) if not file.is_file()]
        labels[picture].update(dict.fromkeys(files))
    refuse(problems, f"Cannot use {path}")
    return [Sample(picture.stem, picture, tuple(files)) for picture, files in labels.items()]


def _labels_first(path: Path, rows: list[list[str]]) -> bool:
    def rank(names: list[str], role: Role) -> tuple[bool, bool]:
        root = _root(path, names, role)
        is_photograph = content_of([root / name for name in names]) == Content.PHOTOGRAPH
        return role_of(*Path(names[0]).parent.parts) != Role.LABELS, is_photograph

    return rank([row[0] for row in rows], Role.PICTURES) < rank([row[-1] for row in rows], Role.LABELS)


def _text_rows(text: str) -> dict[str, list[str]]:
    rows: dict[str, list[str]] = {}
    for number, line in enumerate(text.splitlines(), 1):
        names = _FILE_NAME.findall(line)
        is_heading = not rows and not names
        if line.strip(" \t,;\"'\x1a") and not line.lstrip().startswith("#") and not is_heading:
            rows[f"line {number}"] = names
    return rows


def _json_rows(path: Path, text: str) -> dict[str, list[str]]:
    """From a list of lists, or of objects such as {"image": ..., "mask": ...}."""

    def names(entry: Any) -> list[str]:
        if isinstance(entry, dict):
            files: dict[Role, list[str]] = defaultdict(list)
            for key in entry:
                files[role_of(*words(key))] += filter(_FILE_NAME.fullmatch, names(entry[key]))
            other = files[Role.UNSAID] if len(files[Role.UNSAID]) == 1 else []
            return list(dict.fromkeys((files[Role.PICTURES] or other) + (files[Role.LABELS] or other)))
        if isinstance(entry, list):
            return [name for part in entry for name in names(part)]
        return [entry.strip()] if isinstance(entry, str) else []

    try:
        entries = json.loads(text)
    except ValueError as error:
        raise DrypointError(f"Cannot read {path} as JSON: {error}.") from error
    if isinstance(entries, dict):
        return {f"entry {key}": [key, *names(value)] for key, value in entries.items() if _FILE_NAME.fullmatch(key)}
    return {f"entry {number}": names(entry) for number, entry in enumerate(entries, 1)}


def _root(path: Path, names: list[str], role: Role) -> Path:
    """The folder that a column's names start from: the list's own, or one near it, as in BIPED."""

    def holds(folder: Path) -> bool:
        return any((folder / name).is_file() for name in names[:5])

    if not names or holds(path.parent):
        return path.parent

    def rank(folder: Path) -> tuple[bool, bool]:
        return role_of(*folder.parts) == role, split_of(folder) == split_of(Path(path.stem))

    below = sorted((folder for folder in list_tree(path.parent) if holds(path.parent / folder)), key=rank)
    above = filter(holds, path.resolve().parents[1:3])
    return path.parent / below[-1] if below else next(above, path.parent)


def listed_splits(tree: Tree, samples: list[Sample]) -> tuple[dict[str, str], Path | None]:
    """Each name's split, from files such as PASCAL VOC's train.txt or NYUD's eccv14-splits.mat; and where they are."""
    known = {sample.name for sample in samples}
    best: tuple[dict[str, str], Path | None] = {}, None
    for files in tree.values():
        listed: dict[str, set[str]] = defaultdict(set)
        for file in files:
            if file.suffix.lower() in {".txt", ".lst"} and file.stem.lower() in SPLIT_WORDS:
                rows = [_FILE_NAME.findall(line) or line.split() for line in read_text(file).splitlines()]
                paths = [PureWindowsPath(row[0]) for row in rows if row]
                stems = {path.stem if path.suffix.lower() in PICTURE_SUFFIXES else path.name for path in paths}
                listed[SPLIT_WORDS[file.stem.lower()]] |= stems & known
            elif file.suffix.lower() == ".mat" and file.stem.endswith("splits"):
                numbered = {int(match[0]): name for name in known if (match := re.search(r"\d+$", name))}
                for key, numbers in read_variables(file).items():
                    if key in SPLIT_WORDS:
                        listed[SPLIT_WORDS[key]] |= {numbered[n] for n in np.ravel(numbers).tolist() if n in numbered}
        # The later splits win, as trainval holds val.
        splits = {name: split for split in SPLITS for name in listed[split]}
        if len(splits) > len(best[0]):
            best = splits, files[0].parent
    return best
