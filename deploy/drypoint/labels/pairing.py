"""Making samples of matched files, and naming the labels and pictures that are left over."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from ..media.pictures import in_numeric_order
from ..support.problems import refuse
from .choosing import in_own_scene, one_picture_each, one_set_each
from .contents import Content, why_no_labels
from .matching import Match
from .names import Role, role_of, without_split
from .options import LabelOptions
from .sample import Sample
from .series import Series


@dataclass
class Pairing:
    samples: list[tuple[str | None, Sample]] = field(default_factory=list)
    """Each with the split that its path names."""
    unlabelled: list[Path] = field(default_factory=list)
    unfinished: list[Path] = field(default_factory=list)
    """Pictures that an export lists, and that nobody has labelled yet."""
    passed_over: list[str] = field(default_factory=list)
    """Sentences on labels that were found and not used."""


def pair(found: list[Series], pictures: list[Series], matches: list[list[Match]], options: LabelOptions) -> Pairing:
    unwanted = {one for one in found if options.label_folder and one.chosen != Role.LABELS}
    wanted = [rivals for rivals in matches if rivals[0].labels not in unwanted]
    placed = in_own_scene(one_picture_each(wanted, options.picture_folder))
    used = one_set_each(placed, options.label_folder)
    labels = defaultdict(list)
    splits = {}
    for match in used:
        labels[match.picture].append(match.label)
        splits[match.picture] = match.pictures.split or match.labels.split
    pairing = Pairing()
    folders = {match.pictures.folder for match in used}
    shown = {series for series in pictures if series.folder in folders or series.role == Role.PICTURES}
    for picture in in_numeric_order(file for series in shown for file in series.files):
        if picture in labels:
            sample = Sample(picture.stem, picture, tuple(in_numeric_order(labels[picture])))
            pairing.samples.append((splits[picture], sample))
        else:
            pairing.unlabelled.append(picture)
    rejected = {match.labels for match in placed} - {match.labels for match in used}
    if strays := _strays(set(found) - shown - unwanted - rejected, used):
        problems = [f"{file} has no picture." for file in strays]
        refuse(
            problems + [f"{file} has no label." for file in pairing.unlabelled], "Pictures and labels do not pair up"
        )
    if others := [
        rivals[0].label for rivals in matches if rivals[0].labels in unwanted or rivals[0].labels in rejected
    ]:
        pairing.passed_over.append(f"Other labels, such as {others[0]}, are not used (see --label-folder).")
    return pairing


def _strays(others: set[Series], used: list[Match]) -> list[Path]:
    """The labels with no picture that lie with those in use, in any split."""
    homes = {_home(series) for series in {match.labels for match in used}}
    paired = {match.label for match in used}
    strays = []
    for series in others:
        if _home(series) not in homes or series.content == Content.PHOTOGRAPH:
            continue
        left = [file for file in series.files if file not in paired]
        if series.is_picture_format:
            strays += left
        elif not why_no_labels(left):  # Lists of classes, and notes, lie among the labels.
            strays += [file for file in left if file.stat().st_size and not why_no_labels([file])]
    return in_numeric_order(strays)


def _home(series: Series) -> Path:
    """Its folder with no split, or the folder of labels above it."""
    folder = Path(*map(without_split, series.folder.parts))
    return next((above for above in (folder, *folder.parents) if role_of(above.name) == Role.LABELS), folder)


def labels_alone(root: Path, found: list[Series], options: LabelOptions) -> Pairing:
    """Labels with no pictures are enough to score maps. They are matched to the pictures that they would have."""
    plain = [one for one in found if one.role == Role.LABELS or one.rank < (True, Role.UNSAID, Content.FLAT)]
    labels = [one for one in plain if one.is_picture_format or not why_no_labels(one.files)]
    matches = []
    for series in labels:
        folder = Path("images", series.split or "")
        missing = Series(folder, ".jpg", [root / folder / f"{file.stem}.jpg" for file in series.files])
        matches += [
            [Match(series, label, missing, picture)] for label, picture in zip(series.files, missing.files, strict=True)
        ]
    pairing = pair(labels, list({rivals[0].pictures for rivals in matches}), matches, options)
    pairing.unlabelled.clear()
    return pairing
