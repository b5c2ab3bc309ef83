"""A dataset's files, in series: those of one folder that end alike, and so hold the same kind of thing."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..errors import DrypointError
from ..media.pictures import READABLE, UNREADABLE, in_numeric_order
from .annotations import FORMATS_OF_ONE_PICTURE
from .contents import Content, content_of
from .names import CUSTOMARY, Role, role_of, split_of, without_split
from .options import LabelOptions

DEEPEST = 8
PICTURE_SUFFIXES = READABLE | UNREADABLE
LABEL_SUFFIXES = {".mat", *FORMATS_OF_ONE_PICTURE}
_ENDING = re.compile(r"[-_. ]\d?[^\W\d_][^\W_]*$|$")
_START = re.compile(rf"^(?:{'|'.join(CUSTOMARY)})(?![a-z])[-_. ]?|^")

Tree = dict[Path, list[Path]]
"""Each folder, relative to the root, with its files."""


@dataclass(eq=False)
class Series:
    folder: Path
    """Relative to the root."""
    ending: str
    """What sets it apart from the others in its folder, such as `_color.png` or `.jpg`."""
    files: list[Path]
    chosen: Role = Role.UNSAID
    """By --label-folder or --picture-folder."""

    @property
    def is_picture_format(self) -> bool:
        return self.files[0].suffix.lower() in PICTURE_SUFFIXES

    @cached_property
    def split(self) -> str | None:
        return split_of(self.folder)

    @cached_property
    def role(self) -> Role:
        return self.chosen or role_of(*self.folder.parts, self.ending.rpartition(".")[0])

    @cached_property
    def content(self) -> Content:
        return content_of(self.files) if self.is_picture_format else Content.LABELS

    @cached_property
    def rank(self) -> tuple[bool, Role, Content]:
        """Of two series with the same names, the higher holds the pictures."""
        return self.is_picture_format, self.role, self.content

    @cached_property
    def _constant_endings(self) -> list[str]:
        """Shortest first. The number that ends a lone file's name is no ending."""
        shared = os.path.commonprefix([_plain(file)[::-1] for file in self.files])[::-1]
        endings = [shared[separator.start() :] for separator in re.finditer(r"[-_. ]", shared)]
        return [ending for ending in endings[::-1] if len(self.files) > 1 or any(map(str.isalpha, ending))]

    def names(self, file: Path) -> list[str]:
        """What the file may share with its partner, fullest first: the last for `mask_7_final.2.png` is `7`."""
        stem = _plain(file)
        names = [stem, *(stem.removesuffix(ending) for ending in self._constant_endings)]
        return [file.stem, *names, *(_START.sub("", name) for name in names)]


def _plain(file: Path) -> str:
    """The stem with no annotator's number, nor a picture's suffix as in `a.jpg.png`."""
    stem = unicodedata.normalize("NFC", file.stem).lower()  # macOS stores accents apart from their letters.
    name, last = os.path.splitext(stem)
    return name if last in PICTURE_SUFFIXES or re.fullmatch(r"\.\d{1,2}", last) else stem


def list_tree(root: Path) -> Tree:
    tree = {}
    for top, folders, files in os.walk(root, followlinks=True):
        here = Path(top)
        relative = here.relative_to(root)
        # A link to a folder above would go round for ever.
        if len(relative.parts) > DEEPEST or (relative.parts and here.parent.resolve().is_relative_to(here.resolve())):
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        tree[relative] = in_numeric_order(here / name for name in files if not name.startswith("."))
    return {folder: tree[folder] for folder in in_numeric_order(tree)}


def list_series(tree: Tree, options: LabelOptions) -> list[Series]:
    found = [series for folder, files in tree.items() for series in _series_in(folder, files)]
    depths: dict[Series, int] = defaultdict(int)
    for role, choice in ((Role.PICTURES, options.picture_folder), (Role.LABELS, options.label_folder)):
        for series in found if choice else ():
            # Where both options name a series, the deeper name counts.
            if (depth := _depth_of(str(choice), series)) > depths[series]:
                series.chosen = role
                depths[series] = depth
        if choice and not any(series.chosen == role for series in found):
            raise DrypointError(f"The dataset has no {role.name.lower()} in a folder or with an ending '{choice}'.")
    return found


def _depth_of(choice: str, series: Series) -> int:
    """How far down its path the choice's last folder or ending is found, after the others. 0 if it is not."""
    wanted = list(Path(choice).parts)
    for depth, name in enumerate(series.folder.parts, 1):
        if wanted and wanted[0] in {name, without_split(name)}:
            del wanted[0]
            if not wanted:
                return depth
    name = _plain(series.files[0]) + series.files[0].suffix.lower()
    is_ending = len(wanted) == 1 and "." in wanted[0] and name.endswith(wanted[0].lower())
    return len(series.folder.parts) + 1 if is_ending else 0


def _series_in(folder: Path, files: list[Path]) -> list[Series]:
    """A last word sets a series apart if it is all that tells some two names apart, as in `7` and `7_edges`."""
    suffixes = PICTURE_SUFFIXES | LABEL_SUFFIXES
    stems = {file: _plain(file) for file in files if file.suffix.lower() in suffixes}
    heads = {stem: _ENDING.sub("", stem) for stem in stems.values()}
    uses = Counter(head for stem, head in heads.items() if head != stem) + Counter(heads.keys())
    telling = {"_mask"} | {stem.removeprefix(head) for stem, head in heads.items() if uses[head] > 1}
    groups = defaultdict(list)
    for file, stem in stems.items():
        ending = stem.removeprefix(heads[stem])
        groups[_START.findall(stem)[0], (ending if ending in telling else "") + file.suffix.lower()].append(file)
    return [Series(folder, ending, group) for (_, ending), group in groups.items()]
