"""Finding, for each label, the pictures whose names fit it equally well."""

from collections import defaultdict
from itertools import combinations
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from ..support.problems import refuse
from .annotations import read_documents
from .contents import Content, why_no_labels
from .names import Role
from .options import LabelOptions
from .series import Series
from .shapes import Shapes


class Match(NamedTuple):
    labels: Series
    label: Path
    pictures: Series
    picture: Path
    shapes: Shapes | None = None


Rivals = list[list[Match]]


class _Pictures:
    def __init__(self) -> None:
        self.series: list[Series] = []
        self.named: dict[str, dict[Path, list[tuple[Series, Path]]]] = defaultdict(dict)
        self._folders_with: dict[tuple[str, ...], set[Path]] = defaultdict(set)

    def add(self, series: Series) -> None:
        self.series.append(series)
        for file in series.files:
            for name in {file.name, *series.names(file)}:
                self.named[name].setdefault(series.folder, []).append((series, file))
        for count in range(len(series.folder.parts) + 1):
            for parts in combinations(sorted(series.folder.parts), count):
                self._folders_with[parts].add(series.folder)

    def match(self, labels: Series) -> Rivals:
        """In the folders whose paths share most with the labels', so that none goes to another scene."""
        for count in range(len(labels.folder.parts), -1, -1):
            shared = combinations(sorted(labels.folder.parts), count)
            folders = {folder for parts in shared for folder in self._folders_with[parts]}
            if found := [rivals for file in labels.files if (rivals := self._called(labels, file, folders))]:
                return found
        return []

    def _called(self, labels: Series, label: Path, folders: set[Path]) -> list[Match]:
        """A picture whose whole name the label holds comes first: `7_mask` labels `7`, not `7_mask_overlay`."""
        fits = {}
        for name in reversed(labels.names(label)):
            for folder in self.named[name].keys() & folders:
                for series, file in self.named[name][folder]:
                    whole = len(name) if name in {file.name, *series.names(file)[:2]} else 0
                    if series.rank > labels.rank and len({series.split, labels.split} - {None}) < 2:
                        fits[series, file] = series.rank, whole, name == file.stem
        return [Match(labels, label, *one) for one in _best(fits)]

    def match_document(self, labels: Series, document: dict[str, Shapes]) -> Rivals:
        """The longest shared end of the path decides, and then the COCO or CVAT file's own split and folder."""
        path = labels.files[0]
        found = {}
        for name, shapes in document.items():
            parts = PureWindowsPath(name).parts
            fits = {}
            for series, file in (one for some in self.named[parts[-1]].values() for one in some):
                shared = sum(file.parts[-count:] == parts[-count:] for count in range(1, len(parts) + 1))
                fits[series, file] = shared, series.split == labels.split, file.is_relative_to(path.parent), series.rank
            found[name] = [Match(labels, path, *one, shapes) for one in _best(fits)]
        missing = [f"{path} labels {name}, which is not in the dataset." for name in found if not found[name]]
        refuse(missing, "Pictures and labels do not pair up")
        return list(found.values())


def _best(fits: dict[tuple[Series, Path], Any]) -> list[tuple[Series, Path]]:
    best = max(fits.values(), default=None)
    return sorted((one for one in fits if fits[one] == best), key=lambda one: one[1])


def match_series(found: list[Series], options: LabelOptions) -> tuple[list[Series], dict[Series, Rivals], list[str]]:
    """The series that hold pictures, the matches of those that hold labels, and why others are of no use."""
    pictures = _Pictures()
    matches = {}
    reasons = []
    for series in sorted(found, key=lambda series: series.rank, reverse=True):
        own = pictures.match(series) if series.content < Content.PHOTOGRAPH or series.role == Role.LABELS else []
        if reason := why_no_labels([rivals[0].label for rivals in own]):
            reasons.append(reason)
        elif own:
            matches[series] = own
        elif series.is_picture_format and (series.chosen == Role.PICTURES or not options.picture_folder):
            pictures.add(series)
    offered = [series for series in found if series.chosen == Role.LABELS or not options.label_folder]
    if any(series.role == Role.LABELS for series in offered if series in matches):
        return pictures.series, matches, []
    spare = {file: series for series in offered if series not in matches for file in series.files}
    documents, unread = read_documents([file for file in spare if not pictures.named[file.stem]])
    for file, document in documents.items():
        labels = Series(spare[file].folder, file.name, [file], spare[file].chosen)
        matches[labels] = pictures.match_document(labels, document)
    return pictures.series, matches, unread if matches else reasons + unread
