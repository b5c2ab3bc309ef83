"""From decoded frames to what a player would show: upright 8-bit pictures with square pixels."""

import contextlib
import functools
import struct
from collections import deque
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import av
import av.filter

from ..packets import exact
from ..picture_files import check_size
from ..tones import Exposure
from ..video_frames import AS_STORED, UNTAGGED, colours_of, from_video_frame, tags_of
from ..yuv import Picture

PQ, HLG = 16, 18
DEINTERLACE = ("bwdif", "mode=send_frame:deint=interlaced")
TRANSPOSE = ("transpose", "cclock_flip")
# PyAV's wheels have no zscale. The perceptual intent rolls highlights off, where the default would clip their edges.
TONE_MAP = ("scale", "out_transfer=bt709:out_primaries=bt709:intent=perceptual")


class Decoded(NamedTuple):
    convert: Callable[[], Picture]
    """Left to the taker, since most of a fast camera's frames may be dropped. Call it from one thread only."""
    pts: int | None
    duration_s: Fraction
    """Zero where it is not stated."""
    is_plain: bool = False
    """Whether it is 8-bit 4:2:0 that is shown as it is stored."""


class Display:
    """Ordinary video passes through no filter. One is kept for each source, since a tone map takes seconds to build."""

    def __init__(self) -> None:
        self._converter = av.video.reformatter.VideoReformatter()
        self._exposure = Exposure()
        self._filters: list[tuple[str, str]] = []
        self._graph: Any = None
        self._kind: object = None
        self._inside: deque[tuple[int | None, Fraction, Fraction]] = deque()
        """The pts, duration and pixel shape of each frame that has not yet come out."""

    def show(self, frame: Any, stream: Any) -> Iterator[Decoded]:
        """Deinterlacing holds each picture back until the next."""
        if int(frame.colorspace) == UNTAGGED and not frame.format.is_rgb and (colours := colours_of(frame)):
            frame.colorspace = tags_of(colours)[0]  # Now, since a filter may turn it on its side.
        kind = frame.width, frame.height, frame.format.name, frame.color_trc, frame.rotation
        if kind != self._kind or (frame.interlaced_frame and DEINTERLACE not in self._filters):
            yield from self.flush()
            check_size(frame.width, frame.height, "A frame")
            self._kind, self._filters = kind, _filters(frame)
            self._graph = _graph(frame, self._filters) if self._filters else None
        duration_s = (frame.duration or 0) * exact(stream.time_base)
        self._inside.append((frame.pts, duration_s, exact(stream.sample_aspect_ratio)))
        if self._graph is None:
            yield self._picture(frame)
        else:
            yield from self._filter(frame)

    def flush(self) -> Iterator[Decoded]:
        if self._inside:
            self._kind = None
            yield from self._filter(None)
            self._inside.clear()

    def _filter(self, frame: Any) -> Iterator[Decoded]:
        self._graph.push(frame)
        with contextlib.suppress(BlockingIOError, EOFError):
            while self._inside:
                yield self._picture(self._graph.pull())

    def _picture(self, frame: Any) -> Decoded:
        pts, duration_s, aspect = self._inside.popleft()
        width, height = frame.width, frame.height
        if 0.1 < aspect < 10 and TRANSPOSE in self._filters:
            height = max(1, round(height * aspect))
        elif 0.1 < aspect < 10:
            width = max(1, round(width * aspect))
        is_plain = (
            not self._filters
            and (width, height) == (frame.width, frame.height)
            and not (width % 2 or height % 2)
            and frame.format.name in AS_STORED
            and colours_of(frame) is not None
        )
        convert = functools.partial(from_video_frame, frame, (width, height), self._exposure, self._converter)
        return Decoded(convert, pts, duration_s, is_plain)


def _filters(frame: Any) -> list[tuple[str, str]]:
    filters = [DEINTERLACE] if frame.interlaced_frame else []
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
        # A pixel at (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
        if abs(b) > abs(a):
            filters.append(TRANSPOSE)
            a, d = c, b
        if a < 0:
            filters.append(("hflip", ""))
        if d < 0:
            filters.append(("vflip", ""))
    if frame.color_trc in {PQ, HLG}:
        filters += [TONE_MAP, ("format", "rgb24")]
    return filters


def _graph(frame: Any, filters: list[tuple[str, str]]) -> Any:
    graph = av.filter.Graph()
    source = (
        f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/1000"
        f":colorspace={int(frame.colorspace)}:range={int(frame.color_range)}"
    )
    nodes = [graph.add(name, settings or None) for name, settings in [("buffer", source), *filters, ("buffersink", "")]]
    graph.link_nodes(*nodes).configure()
    return graph
