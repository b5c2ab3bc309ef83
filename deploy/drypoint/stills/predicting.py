"""Many pictures through one session. Reading, the network and writing overlap."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..drawing.looks import Look, ground_for, pen_for
from ..drawing.vectors import to_json, to_svg
from ..errors import DrypointError
from ..media.pictures import WITH_ALPHA, read_picture, write_picture
from ..pipeline.base import Pending, Result
from ..pipeline.geometry import OutsideError
from ..session import Session
from ..support.files import write_bytes
from ..support.workers import ahead
from .targets import VECTOR_SUFFIXES


class Writer:
    """Writes results in the format that a suffix names."""

    def __init__(self, suffix: str, look: Look, tolerance_px: float, sync: bool) -> None:
        self._suffix, self._look, self._tolerance_px, self._sync = suffix.lower(), look, tolerance_px, sync
        self.look = None if self._suffix in VECTOR_SUFFIXES else look
        """What the session is to draw."""
        if self.look and look.is_transparent and self._suffix not in WITH_ALPHA:
            raise DrypointError(f"A {suffix} file cannot hold transparency. Use .png.")

    def write(self, path: Path, result: Result, sigma_range: float) -> None:
        if result.picture is not None:
            write_picture(path, result.picture, sync=self._sync)
        elif self._suffix == ".json":
            write_bytes(path, to_json(result.edges, self._tolerance_px) + b"\n", sync=self._sync)
        else:
            look = replace(self._look, view="overlay", background=self._look.background or "transparent")
            ground = None if look.is_transparent else ground_for(look)
            drawing = to_svg(result.edges, pen_for(look, sigma_range), ground, self._tolerance_px)
            write_bytes(path, drawing.encode(), sync=self._sync)


def predict_all(session: Session, targets: Mapping[Path, Path], writer: Writer, sigma_range: float) -> list[str]:
    """Write each picture's result to its target. Returns why some were left out."""
    problems = []

    def read() -> Iterator[tuple[Path, np.ndarray]]:
        for path in targets:
            try:
                yield path, read_picture(path)
            except DrypointError as error:
                problems.append(str(error))

    def started() -> Iterator[tuple[Path, Pending]]:
        with closing(ahead("reading", read())) as pictures:
            for path, rgb in pictures:
                try:
                    yield path, session.start(rgb, writer.look, maps=False, lines=writer.look is None)
                except OutsideError as error:
                    problems.append(f"{path}: {error}")

    with closing(ahead("network", started())) as in_flight:
        for path, pending in in_flight:
            writer.write(targets[path], pending.result(), sigma_range)
    return problems
