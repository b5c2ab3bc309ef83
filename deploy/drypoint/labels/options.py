"""What a user can settle about a dataset."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class LabelOptions:
    labels: Literal["auto", "lines", "regions"] = "auto"
    """What the masks show: lines, or filled regions, classes or instances whose outlines are the edges."""
    greys: Literal["auto", "classes", "shares"] = "auto"
    """What the levels of a line mask are: classes that are all edges, or the share of annotators who drew each."""
    ignore: int | Literal["auto", "none"] = "auto"
    """The mask value that marks unlabelled pixels, such as 255."""
    label_folder: str | None = None
    """The folder that holds the labels, or the ending of their names such as _labelIds.png, where several could."""
    picture_folder: str | None = None
    """Likewise for the pictures."""
    # Not in the repr, by which a run is known when it resumes: its list of pictures shows this already.
    keep_unlabelled: bool = field(default=False, repr=False)
    """Keep the pictures that an export lists with no shape, as having no edges."""
