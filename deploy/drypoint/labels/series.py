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
from .contents import Content, content_of
from .names import CUSTOMARY, Role, chosen_role, role_of, split_of, without_split
from .options import LabelOptions

DEEPEST = 8
PICTURE_SUFFIXES = READABLE | UNREADABLE
SUFFIXES = PICTURE_SUFFIXES | {".mat", ".json", ".txt", ".xml"}
_ENDING = re.compile(r"[-_. ]\d?[^\W\d_][^\W_]*$")
_START = re.compile(rf"^(?:{'|'.join(CUSTOMARY)})(?![a-z])[-_. ]?|^", re.IGNORECASE)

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

    @cached_property
    def is_picture_format(self) -> bool:
        return self.ending.endswith(tuple(PICTURE_SUFFIXES))

    @cached_property
    def split(self) -> str | None:
        return split_of(self.folder if self.is_picture_format else self.folder / self.ending)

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
    def home(self) -> Path:
        """Its folder with no split, or the folder of labels above it."""
        folder = Path(*map(without_split, self.folder.parts))
        return next((above for above in folder.parents if role_of(above.name) == Role.LABELS), folder)

    @cached_property
    def _constant_endings(self) -> list[str]:
        """Shortest first. The number that ends a lone file's name is no ending."""
        stems = list(map(_plain, self.files))
        endings = [stems[0][separator.start() :] for separator in re.finditer(r"[-_. ]", stems[0])]
        endings = [ending for ending in endings if stems[1:] or any(map(str.isalpha, ending))]
        return [ending for ending in reversed(endings) if all(stem.endswith(ending) for stem in stems)]

    def names(self, file: Path) -> list[str]:
        """What the file may share with its partner, fullest first: the last for `mask_7_final.2.png` is `7`."""
        names = [_plain(file).removesuffix(ending).lower() for ending in ("", *self._constant_endings)]
        return [file.stem, *names, *(_START.sub("", name) for name in names)]


def _plain(file: Path) -> str:
    """The stem with no annotator's number, nor a picture's suffix as in `a.jpg.png`."""
    stem = unicodedata.normalize("NFC", file.stem)  # macOS stores accents apart from their letters.
    name, last = os.path.splitext(stem)
    return name if last.lower() in PICTURE_SUFFIXES or re.fullmatch(r"\.\d{1,2}", last) else stem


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
    """A last word sets a series apart if it is all that tells some two names apart, as in `7` and `7_edges`."""
    groups = defaultdict(list)
    for folder, files in tree.items():
        stems = {file: _plain(file) for file in files if file.suffix.lower() in SUFFIXES}
        heads = {stem: _ENDING.sub("", stem) for stem in stems.values()}
        uses = Counter(part for stem, head in heads.items() for part in {stem, head})
        telling = {"_mask"} | {stem.removeprefix(head) for stem, head in heads.items() if uses[head] > 1}
        for file, stem in stems.items():
            word = stem.removeprefix(heads[stem])
            ending = (word if word in telling else "") + file.suffix.lower()
            role = chosen_role((*folder.parts, stem + file.suffix.lower()), options)
            groups[folder, ending, role, _START.findall(stem)[0]].append(file)
    found = [Series(folder, ending, files, role) for (folder, ending, role, _), files in groups.items()]
    for role, choice in ((Role.PICTURES, options.picture_folder), (Role.LABELS, options.label_folder)):
        if choice and not any(series.chosen == role for series in found):
            raise DrypointError(f"The dataset has no {role.name.lower()} in a folder, or with an ending, '{choice}'.")
    return found
