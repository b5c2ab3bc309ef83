"""One picture with the labels of each of its annotators."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..errors import DrypointError
from ..media.picture_files import read_stored
from ..media.tones import render
from .annotations import FORMATS_OF_MANY, FORMATS_OF_ONE_PICTURE, read_shapes
from .masks import Mask
from .matlab import read_ground_truth
from .options import LabelOptions
from .shapes import Shapes


@dataclass(frozen=True)
class Sample:
    name: str
    picture: Path
    labels: tuple[Path, ...]
    options: LabelOptions = LabelOptions()
    shapes: Shapes | None = field(default=None, compare=False, repr=False)
    """This picture's part of a file that labels many."""

    @property
    def thin(self) -> bool:
        """Whether the labels are a benchmark's own lines, which are scored as they are."""
        return all(self.form_of(path) == "MATLAB" for path in self.labels)

    def form_of(self, label: Path) -> str:
        """mask, MATLAB, labelme, YOLO, COCO or CVAT."""
        suffix = label.suffix.lower()
        if self.shapes:
            return FORMATS_OF_MANY[suffix]
        return "MATLAB" if suffix == ".mat" else FORMATS_OF_ONE_PICTURE.get(suffix, "mask")

    def is_unfinished(self, keep_empty: bool) -> bool:
        """An export lists every picture, labelled or not. A picture's own empty file was saved on purpose."""
        if self.shapes:
            return self.shapes.only_boxes if keep_empty else self.shapes.is_empty
        if not keep_empty and self.form_of(self.labels[0]) == "labelme":
            with suppress(DrypointError):  # It is named with the other problems.
                shapes = read_shapes(self.labels[0])
                return shapes.is_empty and shapes.unfinished > 0
        return False

    def read_picture(self) -> np.ndarray:
        return render(read_stored(self.picture))

    def read_labels(self) -> np.ndarray:
        """uint8 (annotators, H, W): 255 on an edge, and less where one mask holds an average of several people's."""
        maps = [one for path in self.labels for one in self._read(path)]
        if len({one.shape for one in maps}) != 1:
            raise DrypointError(f"The labels of {self.name} differ in size: {', '.join(map(str, self.labels))}")
        return np.stack(maps)

    def masks(self) -> Iterator[Mask]:
        """Those labels that are pictures."""
        return (Mask(path, read_stored(path), self.options) for path in self.labels if self.form_of(path) == "mask")

    def _read(self, path: Path) -> list[np.ndarray]:
        form = self.form_of(path)
        if form == "mask":
            return [Mask(path, read_stored(path), self.options).edges()]
        if form == "MATLAB":
            return read_ground_truth(path, as_regions=self.options.labels == "regions")
        shapes = self.shapes or read_shapes(path)
        if shapes.only_boxes:
            raise DrypointError(f"{path} holds only boxes or points, which do not follow edges.")
        width, height = shapes.size or read_stored(self.picture).samples.shape[1::-1]
        return [shapes.draw(width, height)]
