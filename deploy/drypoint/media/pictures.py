"""Finding pictures, reading them as upright 8-bit RGB, and writing results."""

import glob
import logging
import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from ..errors import DrypointError
from ..support.files import write_bytes
from ..support.problems import listed
from ..support.spacing import spread
from .picture_files import Stored, check_size, from_channels, from_pillow, read_stored
from .tones import Span, render, shown_span, span_of
from .yuv import Picture, Yuv

SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp", ".ppm", ".pgm"})
"""The formats that can be written."""
WITH_ALPHA = frozenset({".png", ".tif", ".tiff", ".webp"})
ANIMATIONS = frozenset({".gif", ".apng"})
READABLE = SUFFIXES | ANIMATIONS | {
    ".avif", ".btf", ".dib", ".ico", ".j2c", ".j2k", ".jfif", ".jp2", ".jpe", ".jpf", ".jpx", ".mpo", ".pbm", ".pcx",
    ".pfm", ".pnm", ".qoi", ".ras", ".sgi", ".tga",
}  # fmt: skip
UNREADABLE = frozenset({
    ".arw", ".cr2", ".cr3", ".czi", ".dcm", ".dng", ".exr", ".fit", ".fits", ".hdr", ".heic", ".heif", ".hif", ".jxl",
    ".jxr", ".nd2", ".nef", ".orf", ".pam", ".pef", ".psd", ".raf", ".raw", ".rw2", ".srw", ".svg", ".xcf",
})  # fmt: skip
VIDEO_SUFFIXES = frozenset({
    ".3gp", ".asf", ".avi", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".m4v", ".mjpeg", ".mkv", ".mov", ".mp4",
    ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".webm", ".wmv", ".y4m",
})  # fmt: skip
SURVEYED_FRAMES = 9

log = logging.getLogger("drypoint")


def is_video_frame(picture: object) -> bool:
    """Without loading PyAV, which only those who have its frames need."""
    return isinstance(picture, getattr(sys.modules.get("av"), "VideoFrame", ()))


def as_picture(given: Any) -> Picture:
    """Anything that a detector may be called on, as the pipelines take it. Nothing is copied that need not be."""
    if isinstance(given, Yuv):
        return given
    if is_video_frame(given):
        from .video_frames import from_video_frame

        return from_video_frame(given)
    interface = getattr(given, "__cuda_array_interface__", None)
    if interface is None:
        return as_rgb(given)
    shape = tuple(interface["shape"])
    if interface["typestr"][1:] != "u1" or shape[2:] != (3,):
        raise DrypointError(
            f"Expected uint8 RGB of shape (H, W, 3), got a CUDA array of {interface['typestr']} and shape {shape}."
        )
    check_size(shape[1], shape[0], "The picture")
    return given


def as_rgb(picture: np.ndarray | Image.Image | str | os.PathLike[str]) -> np.ndarray:
    """A contiguous uint8 (H, W, 3) array from a grey, RGB or RGBA uint8 array, a PIL image or a path."""
    if isinstance(picture, np.ndarray):
        if picture.dtype != np.uint8 or picture.ndim < 2 or picture.shape[2:] not in {(), (1,), (3,), (4,)}:
            raise DrypointError(f"Expected uint8 RGB of shape (H, W, 3), got {picture.dtype} of shape {picture.shape}.")
        check_size(picture.shape[1], picture.shape[0], "The picture")
        return np.ascontiguousarray(picture) if picture.shape[2:] == (3,) else render(from_channels(picture))
    if isinstance(picture, Image.Image):
        return render(from_pillow(picture))
    if isinstance(picture, str | os.PathLike):
        return read_picture(Path(picture))
    raise DrypointError(
        "Expected a NumPy array, a PIL image, a path, a CUDA array, Nv12 or an av.VideoFrame, "
        f"got {type(picture).__name__}."
    )


def read_picture(path: Path) -> np.ndarray:
    """Upright uint8 RGB, (H, W, 3). Pages that are left out are logged."""
    return render(_read_first_page(path))


def refuse_video(path: Path) -> None:
    if path.suffix.lower() in VIDEO_SUFFIXES:
        raise DrypointError(f"{path} is a video, and this takes pictures. Use: drypoint stream VIDEO OUTPUT")


def _read_first_page(path: Path) -> Stored:
    refuse_video(path)
    stored = read_stored(path)
    if stored.more_pages:
        log.warning("%s holds several pages, frames or channels. The first is read, and the rest are left out.", path)
    return stored


class SequenceReader:
    """Reads the frames of one sequence on one scale, so that 16-bit and float frames do not pulse in brightness."""

    def __init__(self, files: Sequence[Path]) -> None:
        self._files = files
        self._shown: dict[np.dtype, Span] = {}

    def read(self, path: Path) -> np.ndarray:
        """As `read_picture`."""
        stored = _read_first_page(path)
        dtype = stored.samples.dtype
        if dtype != np.uint8 and dtype not in self._shown:
            self._shown[dtype] = self._survey(stored.samples)
        return render(stored, self._shown.get(dtype))

    def _survey(self, first: np.ndarray) -> Span:
        spans = [span_of(first)]
        for path in {*spread(self._files, SURVEYED_FRAMES), *self._files[-1:]}:
            with suppress(DrypointError):  # It is named when its turn comes.
                samples = read_stored(path).samples
                if samples.dtype == first.dtype:
                    spans.append(span_of(samples))
        # A blank frame, as from a closed shutter, says nothing of the scene.
        spans = [span for span in spans if span.low < span.high] or spans
        return shown_span(Span(min(span.low for span in spans), max(span.high for span in spans)), first.dtype)


def write_picture(path: Path, picture: np.ndarray, sync: bool = True) -> None:
    """Write uint8 grey, RGB or RGBA in the format that the suffix names. `sync` waits for the disk."""
    suffix, channels = path.suffix.lower(), picture.shape[2] if picture.ndim == 3 else 1
    if suffix not in SUFFIXES:
        raise DrypointError(f"Cannot tell the picture format of {path}. End its name in .png.")
    if channels == 4 and suffix not in WITH_ALPHA:
        raise DrypointError(f"A {suffix} file cannot hold transparency. End the name of {path} in .png.")
    if channels > 1:
        picture = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR if channels == 3 else cv2.COLOR_RGBA2BGRA)
    try:
        written, encoded = cv2.imencode(suffix, picture)
    except cv2.error:
        written = False
    if not written:
        raise DrypointError(f"This picture cannot be stored as {suffix}. End the name of {path} in .png.")
    write_bytes(path, encoded.tobytes(), sync=sync)


def is_picture(path: Path) -> bool:
    """Whether a file that is named alone is a still picture, and so not for the video decoder."""
    return path.suffix.lower() in READABLE - ANIMATIONS and not path.name.startswith(".")


def in_numeric_order(paths: Iterable[Path]) -> list[Path]:
    def order(path: Path) -> tuple[list[int | str], Path]:
        return [int(part) if odd % 2 else part for odd, part in enumerate(re.split(r"(\d+)", str(path)))], path

    return sorted(paths, key=order)


def find_pictures(source: str | Path, quiet: bool = False) -> list[Path]:
    """The pictures in a folder or matching a glob, in numeric order. Those in formats that are not read are logged."""
    found = Path(source).iterdir() if os.path.isdir(source) else map(Path, glob.glob(str(source), recursive=True))
    # macOS leaves a "._name.jpg" beside each file that it copies.
    files = in_numeric_order(path for path in found if not path.name.startswith(".") and not path.is_dir())
    left_out = [str(path) for path in files if path.suffix.lower() in UNREADABLE]
    if left_out and not quiet:
        log.warning("%s", listed(left_out, "These are left out for their format. Convert them to JPEG, PNG or TIFF"))
    return [path for path in files if path.suffix.lower() in READABLE]
