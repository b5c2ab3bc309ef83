"""Finding each label's picture: the nearest file of the same name, once constant endings are taken off."""

from collections import defaultdict
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from .contents import Content, why_no_labels
from .names import Role
from .options import LabelOptions
from .series import Series


class Match(NamedTuple):
    labels: Series
    label: Path
    pictures: Series
    picture: Path


class _Pictures:
    def __init__(self) -> None:
        self.series: set[Series] = set()
        self._named: dict[Path, dict[str, list[tuple[Series, Path]]]] = defaultdict(lambda: defaultdict(list))
        self._folders_with: dict[tuple[str, ...], set[Path]] = defaultdict(set)

    def add(self, series: Series) -> None:
        self.series.add(series)
        for file in series.files:
            for name in set(series.names(file)):
                self._named[series.folder][name].append((series, file))
        for count in range(len(series.folder.parts) + 1):
            for parts in combinations(sorted(series.folder.parts), count):
                self._folders_with[parts].add(series.folder)

    def nearest(self, labels: Series) -> list[list[Match]]:
        """Each label's possible pictures, in the folders whose paths share most with its own."""
        for count in range(len(labels.folder.parts), -1, -1):
            shared = combinations(sorted(labels.folder.parts), count)
            folders = sorted({folder for parts in shared for folder in self._folders_with.get(parts, ())})
            if folders and (found := [one for file in labels.files if (one := self._called(labels, file, folders))]):
                return found
        return []

    def _called(self, labels: Series, label: Path, folders: list[Path]) -> list[Match]:
        for name in labels.names(label):
            named = [Match(labels, label, *one) for folder in folders for one in self._named[folder].get(name, ())]
            named = [match for match in named if len({match.pictures.split, labels.split} - {None}) < 2]
            if named := [match for match in named if match.pictures.rank > labels.rank]:
                best = max((match.pictures.rank, match.picture.stem == name) for match in named)
                return [match for match in named if (match.pictures.rank, match.picture.stem == name) == best]
        return []


def match_files(found: list[Series], options: LabelOptions) -> tuple[list[Series], list[list[Match]]]:
    """The series that hold pictures, and for each label the pictures that it could belong to."""
    pictures = _Pictures()
    matches = []
    for series in sorted(found, key=lambda series: series.rank, reverse=True):
        own = pictures.nearest(series) if series.content < Content.PHOTOGRAPH or series.role == Role.LABELS else []
        if own and (series.is_picture_format or not why_no_labels([rivals[0].label for rivals in own])):
            matches += own
        elif series.is_picture_format and (series.chosen == Role.PICTURES or not options.picture_folder):
            pictures.add(series)
    return [series for series in found if series in pictures.series], matches
