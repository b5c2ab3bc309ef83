"""Where `predict` writes each picture's result."""

import os
from collections import Counter
from pathlib import Path
from typing import Literal

from ..errors import DrypointError
from ..media.pictures import SUFFIXES, find_pictures, refuse_video

Format = Literal["png", "jpg", "tif", "webp", "svg", "json"]
VECTOR_SUFFIXES = frozenset({".svg", ".json"})


def output_stems(pictures: list[Path]) -> list[str]:
    """Each picture's stem, keeping the old extension, and then the folders, only where names would collide."""
    root = Path(os.path.commonpath([picture.absolute().parent for picture in pictures]))
    names = [picture.stem for picture in pictures]
    for longer in (
        [picture.name for picture in pictures],
        ["_".join(picture.absolute().relative_to(root).parts) for picture in pictures],
        [f"{picture.name}-{index}" for index, picture in enumerate(pictures)],
    ):
        uses = Counter(name.casefold() for name in names)  # Many file systems fold case.
        names = [other if uses[name.casefold()] > 1 else name for name, other in zip(names, longer, strict=True)]
    return names


def pair_up(source: str, output: Path, format: Format | None) -> dict[Path, Path]:
    """Each picture of a file, a folder or a glob, with the file that its result goes to."""
    single = os.path.isfile(source)
    if single:
        refuse_video(Path(source))
    pictures = [Path(source)] if single else find_pictures(source)
    if not pictures:
        raise DrypointError(f"There are no pictures at {source}. For a video or a camera, use 'drypoint stream'.")
    suffix, writable = output.suffix.lower(), SUFFIXES | VECTOR_SUFFIXES
    if single and suffix and not output.is_dir():
        if suffix not in writable:
            raise DrypointError(f"Cannot tell the format of {output}. End its name in .png, .svg or .json.")
        if format and suffix != f".{format}":
            raise DrypointError(f"--format is for a folder of results. The name {output} already gives the format.")
        return {pictures[0]: output}
    if not output.is_dir() and (output.exists() or suffix in writable):
        if single:
            raise DrypointError(f"Cannot tell the format of {output}. End its name in .png, .svg or .json.")
        raise DrypointError(f"{output} names one file, but the input is a folder or a glob. Give a folder.")
    stems = output_stems(pictures)
    return {picture: output / f"{stem}.{format or 'png'}" for picture, stem in zip(pictures, stems, strict=True)}
