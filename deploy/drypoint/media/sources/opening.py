"""Opening a source from its name, in the spelling of jetson-utils."""

import glob
import os
import re
from collections.abc import Iterable
from numbers import Integral
from pathlib import Path
from typing import Any

from ...errors import DrypointError
from ...support.files import is_channel
from ...support.redaction import refuse_address, safe_name
from ...support.workers import interruptible
from ..capture import Capture
from ..frames import Source, Wants
from ..pictures import find_pictures, is_picture
from .addresses import SCHEMES, check_address
from .cameras import UsbCamera
from .pipelines import GstreamerSource, csi_pipeline
from .stills import Demo, Pictures
from .supplied import Supplied
from .video import Video

STDIN = Path("/dev/stdin")


def open_source(
    source: str | int | Path | Iterable[Any],
    capture: Capture = Capture(),
    *,
    wants: Wants = Wants(),
    wait: bool = False,
) -> Source:
    """Open a source, so that a bad one is refused before anything is written.

    Args:
        source: A name, a camera's number, or an iterable of pictures.
        capture: How to read it.
        wants: What its frames are to carry.
        wait: Return at once from a camera or an address, which `read` then tries until it answers. Its rate and
            sound are settled from its first frame on. A name that could never work is still refused.
    """
    opened = _choose(source, capture)
    opened.wants = wants
    if wait and opened.live:
        return opened
    if opened.live and isinstance(opened, Video):
        interruptible(opened.connect)
    else:
        opened.connect()
    return opened


def locate_source(name: str) -> tuple[Path, ...]:
    """The files that a source would read. This opens nothing, but refuses a name that could never work."""
    return _choose(name, Capture(), quiet=True).files


def is_read_once(name: str) -> bool:
    """Whether reading a source uses it up, as with standard input."""
    return _choose(name, Capture(), quiet=True).once


def _choose(source: str | int | Path | Iterable[Any], capture: Capture, quiet: bool = False) -> Source:
    if not isinstance(source, str | Integral | os.PathLike):
        return Supplied(source, capture)
    name = os.fspath(source) if isinstance(source, os.PathLike) else str(source)
    if isinstance(source, os.PathLike) or name.startswith("file://"):
        return _open_files(name.removeprefix("file://"), capture, quiet)
    if name == "-":
        return Video(STDIN, capture)
    if name == "demo":
        return Demo(capture)
    if match := re.fullmatch(r"(?:v4l2://)?(?:(\d{1,3})|(/dev/(?:video|v4l/)[^!]*))", name):
        return UsbCamera(name, match[2] or int(match[1]), capture)
    if match := re.fullmatch(r"csi://(\d{1,3})", name):
        return GstreamerSource(name, csi_pipeline(int(match[1]), capture), capture)
    if match := re.match(r"(\w+)(://.*)", name, re.DOTALL):
        if match[1].lower() not in SCHEMES:
            raise DrypointError(
                f"Cannot read {safe_name(name)}. An address is csi://NUMBER, or its scheme is one of: "
                f"{', '.join(SCHEMES)}."
            )
        check_address(name)
        return Video(match[1].lower() + match[2], capture)
    if " ! " in name and not os.path.exists(name):
        return GstreamerSource(name, name, capture)
    return _open_files(name, capture, quiet)


def _open_files(name: str, capture: Capture, quiet: bool) -> Source:
    path = Path(name)
    if os.path.isfile(path):
        return Pictures(name, [path], capture) if is_picture(path) else Video(path, capture)
    if is_channel(path) and os.path.exists(path):
        return Video(path, capture)
    if not os.path.isdir(path):
        refuse_address(name, "An address starts with its scheme, as in rtsp://, with nothing before it.")
    if pictures := find_pictures(name, quiet):
        return Pictures(name, pictures, capture)
    if os.path.isdir(path) or glob.has_magic(name):
        raise DrypointError(f"There are no pictures in {safe_name(name)}.")
    raise DrypointError(
        f"There is no file at {safe_name(name)}. "
        "A source is a file, a folder, a camera such as 0, an address or 'demo'."
    )
