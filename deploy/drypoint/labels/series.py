"""A dataset's files, in series: those of one folder that end alike, and so hold the same kind of thing."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from functools import cached_property
from pathlib import Path

from ..errors import DrypointError
from ..media.pictures import READABLE, UNREADABLE
from ..media.tree import Tree
from .contents import Content, content_of
from .names import CUSTOMARY, Role, chosen_role, role_of, split_of, without_split
from .options import LabelOptions

PICTURE_SUFFIXES = READABLE | UNREADABLE
SUFFIXES = PICTURE_SUFFIXES | {".mat", ".json", ".txt", ".xml"}
_ENDING = re.compile(r"[-_. ]\d?[^\W\d_][^\W_]*$")
_START = re.compile(rf"^(?:{'|'.join(CUSTOMARY)})(?![a-z])[-_. ]?|^", re.IGNORECASE)


class Series:
    """`folder` is relative to the root. `ending`, such as `_color.png` or `.jpg`, sets it apart from its neighbours."""

    def __init__(self, folder: Path, ending: str, files: list[Path], chosen: Role) -> None:
        self.folder = folder
        self.ending = ending
        self.files = files
        self.chosen = chosen
        self.role = chosen or role_of(*folder.parts, ending.rpartition(".")[0])
        self.is_picture_format = files[0].suffix.lower() in PICTURE_SUFFIXES
        self.content = content_of(files) if self.is_picture_format else Content.LABELS
        self.split = split_of(folder if self.is_picture_format else folder / ending)
        # Of two series with the same names, the one of higher rank holds the pictures.
        self.rank = self.is_picture_format, self.role, self.content
        # The labels of every split and annotator have one home.
        unsplit = Path(*map(without_split, folder.parts))
        self.home = next((above for above in unsplit.parents if role_of(above.name) == Role.LABELS), unsplit)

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
    for role, choice in ((Role.PICTURES, options.picture_folder), (Role.LABELS, options.label_folder)):
        if choice and not any(chosen == role for _, _, chosen, _ in groups):
            raise DrypointError(f"The dataset has no {role.name.lower()} in a folder, or with an ending, '{choice}'.")
    return [Series(folder, ending, files, role) for (folder, ending, role, _), files in groups.items()]
