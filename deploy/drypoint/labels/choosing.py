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


def offer(question: str, option: str, choices: Iterable[Path]) -> str:
    """Each choice on a line of its own, as it is typed in a shell."""
    typed = {f"./{choice}" if str(choice).startswith("-") else choice.as_posix() for choice in choices}
    return listed([f"{option} {shlex.quote(choice)}" for choice in sorted(typed)], f"{question} Choose one")


def own_part(series: Series, partner: Path) -> Path:
    """What sets its folder apart from its partner, and is the same in every split and scene."""
    return Path(*(without_split(name) for name in series.folder.parts if name not in partner.parts))


def choose_picture(label: str, rivals: list[tuple[Series, Path]], label_folder: Path, choice: str | None) -> int:
    """The place of the one that --picture-folder names exactly."""
    parts = [own_part(series, label_folder) for series, _ in rivals]
    choices = [
        part if part.parts and parts.count(part) == 1 else part / series.ending
        for part, (series, _) in zip(parts, rivals, strict=True)
    ]
    question = f"{label} could label {rivals[0][1]} or {rivals[1][1]}."
    if len(set(choices)) < len(choices):
        raise DrypointError(f"{question} Rename one, or pair them in a list.")
    if not choice or Path(choice) not in choices:
        raise DrypointError(offer(question, "--picture-folder", choices))
    return choices.index(Path(choice))


def one_picture_each(matches: list[list[Match]], choice: str | None) -> list[Match]:
    """Folders with pictures of the same names need no choice if each has its own labels, as in augmented sets."""
    pairs = {(match.labels, match.pictures) for rivals in matches for match in rivals}
    likeness = {pair: SequenceMatcher(None, *(str(series.folder) for series in pair)).ratio() for pair in pairs}
    placed = [max(rivals, key=lambda match: likeness[match.labels, match.pictures]) for rivals in matches]
    taken = {match.picture for match in placed}
    for number, rivals in enumerate(matches):
        if not taken.issuperset(match.picture for match in rivals):
            pictures = [(match.pictures, match.picture) for match in rivals]
            placed[number] = rivals[choose_picture(str(rivals[0].label), pictures, rivals[0].labels.folder, choice)]
    return placed


def in_own_scene(matches: list[Match]) -> list[Match]:
    """`masks/day/1.png` is no label of `images/night/1.jpg`, which has `masks/night/1.png`."""
    keys = [(match.picture, own_part(match.labels, match.pictures.folder).parts[:1]) for match in matches]
    shared = [len({*match.labels.folder.parts} & {*match.pictures.folder.parts}) for match in matches]
    most = dict(sorted(zip(keys, shared, strict=True), key=lambda pair: pair[1]))
    return [match for match, key, count in zip(matches, keys, shared, strict=True) if count == most[key]]


def one_set_each(matches: list[Match], choice: str | None) -> list[Match]:
    by_folder = defaultdict(list)
    for match in matches:
        by_folder[match.pictures.folder].append(match)
    used = []
    undecided: dict[Path, list[Match]] = {}
    for own in by_folder.values():
        sets = _sets_of_labels(own, Path(choice or ""))
        if name := Path(choice) if choice and Path(choice) in sets else _evident(sets):
            used += sets[name]
        else:
            undecided |= sets
    if undecided:
        examples = " and ".join(str(some[0].label) for some in list(undecided.values())[:2])
        raise DrypointError(offer(f"There are several sets of labels, with {examples}.", "--label-folder", undecided))
    return used


def _sets_of_labels(matches: list[Match], choice: Path) -> dict[Path, list[Match]]:
    """By the value of --label-folder that chooses each. The annotators of `masks/WHO` are one set."""
    parts = [own_part(match.labels, match.pictures.folder) for match in matches]
    is_exact = bool(choice.name) and choice in parts
    by_part = defaultdict(list)
    for part, match in zip(parts, matches, strict=True):
        is_annotator = role_of(part.parent.name) == Role.LABELS or part.parent.name == choice.name != ""
        by_part[part.parent if is_annotator and not is_exact else part].append(match)
    sets = defaultdict(list)
    for part, some in by_part.items():
        endings = {(match.picture, match.labels.ending) for match in some}
        needs_ending = len(endings) > len({match.picture for match in some}) or (not part.parts and len(by_part) > 1)
        seen: dict[tuple[Path, Path, str], Match] = {}
        for match in some:
            other = seen.setdefault((match.picture, match.labels.folder, match.labels.ending), match)
            if other.labels is not match.labels:
                raise DrypointError(
                    f"{other.label} and {match.label} label one picture. Give each kind its own folder."
                )
            sets[part / match.labels.ending if needs_ending else part].append(match)
    return sets


def _evident(sets: dict[Path, list[Match]]) -> Path | None:
    """The only set, or else the one with a customary name if the others are in other formats, as benchmarks ship them."""
    formats = {name: some[0].labels.is_picture_format or some[0].labels.ending for name, some in sets.items()}
    customary = [name for name, some in sets.items() if len(sets) == 1 or some[0].labels.role == Role.LABELS]
    if len(customary) == 1 and list(formats.values()).count(formats[customary[0]]) == 1:
        return customary[0]
    return None
