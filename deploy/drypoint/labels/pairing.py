"""One rule for a tree of any layout: files pair when their names match once each series' constant ending is taken off.

Their contents tell which is the label. Where that leaves several candidates, the user chooses.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import DrypointError
from ..media.pictures import in_numeric_order
from ..media.tree import Tree
from ..support.problems import refuse
from .choosing import one_picture_each, rejected_labels
from .contents import Content, why_no_labels
from .matching import Match, match_series
from .names import Role
from .options import LabelOptions
from .sample import Sample
from .series import Series, list_series

EXPECTED = (
    "Expected pictures and masks with the same names, as in images/ and masks/, or labelme, YOLO, COCO or CVAT "
    "polygons. Name a folder of labels that was not recognised with --label-folder, or give a list as --data."
)


class NotADataset(DrypointError):
    """No labels were found at all."""


@dataclass
class Pairing:
    splits: dict[Sample, str | None]
    """Each sample, with the split that its path names."""
    unlabelled: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def pair(root: Path, tree: Tree, options: LabelOptions) -> Pairing:
    found = list_series(tree, options)
    pictures, matches, notes = match_series(found, options)
    unused = {series for series in (*found, *matches) if options.label_folder and series.chosen != Role.LABELS}
    wanted = [rivals for series in matches if series not in unused for rivals in matches[series]]
    placed = one_picture_each(wanted, options.picture_folder)
    unused |= rejected_labels(placed, options.label_folder)
    used = [match for match in placed if match.labels not in unused]
    if not used:
        return _labels_alone(root, [series for series in found if series not in unused], pictures, notes)
    _refuse_poses(tree, {match.label.parent for match in used if match.label.suffix.lower() == ".txt"})
    folders = {match.pictures.folder for match in used}
    shown = {series for series in pictures if series.folder in folders or series.role == Role.PICTURES}
    unlabelled = in_numeric_order({file for series in shown for file in series.files} - {one.picture for one in used})
    if strays := [f"{file} has no picture." for file in _strays(set(found) - shown - unused, used)]:
        refuse(strays + [f"{file} has no label." for file in unlabelled], "Pictures and labels do not pair up")
    if others := [series.files[0] for series in matches if series in unused]:
        notes.append(f"Other labels, such as {others[0]}, are not used (see --label-folder).")
    return Pairing(_samples(used), unlabelled, notes)


def _samples(matches: Iterable[Match]) -> dict[Sample, str | None]:
    by_picture = defaultdict(list)
    for match in matches:
        by_picture[match.picture].append(match)
    samples = {}
    for picture in in_numeric_order(by_picture):
        first = by_picture[picture][0]
        labels = tuple(in_numeric_order(match.label for match in by_picture[picture]))
        samples[Sample(picture.stem, picture, labels, shapes=first.shapes)] = first.labels.split or first.pictures.split
    return samples


def _strays(others: set[Series], used: list[Match]) -> list[Path]:
    """The labels with no picture that lie with those in use. Lists of classes, and notes, lie there too."""
    homes = {match.labels.home for match in used if not match.shapes}
    beside = [series for series in others if series.home in homes and series.content < Content.PHOTOGRAPH]
    files = {file for series in beside if not why_no_labels(series.files) for file in series.files}
    files -= {match.label for match in used}
    return in_numeric_order(file for file in files if file.stat().st_size and not why_no_labels([file]))


def _refuse_poses(tree: Tree, yolo_folders: set[Path]) -> None:
    """Key points of two numbers each look like a polygon. Only the dataset's YAML file tells them apart."""
    for file in (file for files in tree.values() for file in files if file.suffix.lower() in {".yaml", ".yml"}):
        is_above = any(folder.is_relative_to(file.parent) for folder in yolo_folders)
        if is_above and re.search(rb"(?m)^[^#\n]*\bkpt_shape\s*:", file.read_bytes()):
            raise NotADataset(f"{file} gives a kpt_shape, so the labels are poses' key points, which follow no edge.")


def _labels_alone(root: Path, found: list[Series], pictures: list[Series], reasons: list[str]) -> Pairing:
    """Labels with no pictures are enough to score maps. Each is matched to a picture that does not exist."""
    labels = [series for series in found if series.role == Role.LABELS and not why_no_labels(series.files)]
    if not labels:
        raise NotADataset("\n".join([f"{root} is not a dataset.", *reasons[:5], EXPECTED]))
    if any(one.role == Role.PICTURES for one in pictures) or len({(one.home, one.ending) for one in labels}) > 1:
        refuse([f"{series.files[0]} has no picture." for series in labels], "Pictures and labels do not pair up")
    folders = {series: root / "images" / (series.split or "") for series in labels}
    return Pairing(_samples(Match(one, file, one, folders[one] / file.name) for one in labels for file in one.files))
