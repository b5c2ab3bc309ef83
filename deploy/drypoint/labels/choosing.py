"""Settling on one picture for each label and one set of labels for each picture, or asking the user to."""

import shlex
from collections import defaultdict
from collections.abc import Iterable
from difflib import SequenceMatcher
from pathlib import Path

from ..errors import DrypointError
from ..support.problems import listed
from .matching import Match
from .names import Role, role_of, without_split
from .series import Series


def one_picture_each(matches: list[list[Match]], choice: str | None) -> list[Match]:
    """Folders with pictures of the same names need no choice if each has its own labels, as in augmented sets."""
    pairs = {(match.labels, match.pictures) for rivals in matches for match in rivals}
    likeness = {(one, other): SequenceMatcher(None, str(one.folder), str(other.folder)).ratio() for one, other in pairs}
    placed = [max(rivals, key=lambda match: likeness[match.labels, match.pictures]) for rivals in matches]
    taken = {match.picture for match in placed}
    for number, rivals in enumerate(matches):
        if not taken.issuperset(match.picture for match in rivals):
            names = _names([match.pictures for match in rivals], rivals[0].labels)
            if names.count(Path(choice or "")) != 1:
                question = f"{rivals[0].label} could label {rivals[0].picture} or {rivals[1].picture}."
                raise _offer(question, "--picture-folder", names)
            placed[number] = rivals[names.index(Path(choice or ""))]
    return placed


def rejected_labels(matches: list[Match], choice: str | None) -> set[Series]:
    """Those that give way to another set of labels of the same pictures."""
    by_picture = defaultdict(list)
    for match in matches:
        by_picture[match.pictures, match.picture].append(match.labels)
    contests = {(pictures, *some): list(dict.fromkeys(some)) for (pictures, _), some in by_picture.items()}
    rejected = set()
    undecided: dict[Path, Series] = {}
    for (pictures, *_), rivals in contests.items():
        names = _names(rivals, pictures)
        if chosen := _evident(rivals, names, Path(choice or "")):
            rejected |= set(rivals) - set(chosen)
        else:
            undecided |= dict(zip(names, rivals, strict=True))
    if undecided:
        examples = " and ".join(str(series.files[0]) for series in list(undecided.values())[:2])
        raise _offer(f"The same pictures have several sets of labels, such as {examples}.", "--label-folder", undecided)
    return rejected


def _evident(rivals: list[Series], names: list[Path], choice: Path) -> list[Series]:
    """The set that is named exactly; or the annotators of `masks/WHO`; or the customary one of several formats."""
    if names.count(choice) == 1:
        return [rivals[names.index(choice)]]
    above = names[0].parent
    kinds = {(name.parent, series.ending) for name, series in zip(names, rivals, strict=True)}
    is_named = role_of(above.name) == Role.LABELS or above.name == choice.name != ""
    if len(rivals) == 1 or (is_named and len(kinds) == 1 and len(set(names)) == len(names)):
        return rivals
    formats = [series.is_picture_format or series.files[0].suffix for series in rivals]
    customary = [series for series in rivals if series.role == Role.LABELS]
    return customary if len(customary) == 1 and formats.count(formats[rivals.index(customary[0])]) == 1 else []


def _names(rivals: list[Series], partner: Series) -> list[Path]:
    """What chooses each in every split and scene: the folders that its partner lacks, and if need be its ending."""
    own = ([name for name in series.folder.parts if name not in partner.folder.parts] for series in rivals)
    folders = [Path(*map(without_split, names)) for names in own]
    return [
        folder if folder.parts and folders.count(folder) == 1 else folder / series.ending
        for folder, series in zip(folders, rivals, strict=True)
    ]


def _offer(question: str, option: str, names: Iterable[Path]) -> DrypointError:
    """Each choice on a line of its own, as it is typed in a shell."""
    typed = sorted({f"./{name}" if str(name).startswith("-") else name.as_posix() for name in names})
    if len(typed) == 1:
        return DrypointError(f"{question} Rename one, or pair the files in a list.")
    return DrypointError(listed([f"{option} {shlex.quote(name)}" for name in typed], f"{question} Choose one"))
