"""A camera's newest frame in a viewer's own view and threshold, which nothing else sees."""

import threading
import time
from dataclasses import replace
from typing import NamedTuple

from ..drawing.looks import Look, View
from ..errors import DrypointError
from ..media.sinks.base import Shot
from ..session import Finding, Session
from ..support.sharing import Recent, Turns
from .camera import Camera
from .controls import THRESHOLD_VIEWS

NETWORK_SHARE = 0.25
"""Of the time, for all the viewers of a site together."""
MAX_REST_S = 30.0
"""A drawing may have waited minutes for another camera's engine."""
MAX_SESSIONS = 8
MAX_WAITING = 16


class Busy(DrypointError):
    pass


class Viewing(NamedTuple):
    look: Look
    finding: Finding


def own_viewing(camera: Camera, shot: Shot, view: View | None, threshold: float | None) -> Viewing | None:
    """None if the shot shows that already."""
    controls = camera.controls
    if view is None and threshold is None:
        return None
    look = replace(controls.look, view=view or controls.look.view)
    controls.detector.check_look(look)
    finding = replace(controls.finding, threshold=controls.threshold if threshold is None else threshold)
    if look.view not in THRESHOLD_VIEWS:
        finding = replace(finding, threshold=controls.threshold)
    is_cameras = look == controls.look and finding.threshold == controls.threshold
    return None if is_cameras and shot.frame.arrived > controls.changed_at else Viewing(look, finding)


class _Drawing:
    """Shared by the viewers who look at one camera in one way."""

    def __init__(self, camera: Camera, viewing: Viewing) -> None:
        steady = camera.settings.run.steady and camera.source.continuous
        self._session = Session(camera.controls.detector, viewing.finding, steady)
        self._look = viewing.look
        self._newest: Shot | None = None

    def at_least(self, shot: Shot) -> Shot | None:
        newest = self._newest
        return newest if newest and newest.index >= shot.index else None

    def draw(self, shot: Shot) -> Shot:
        result = self._session.start(shot.frame.picture, self._look, maps=False, rgb=True).result()
        self._newest = Shot(shot.frame, shot.index, result.picture)
        return self._newest


class Redrawer:
    """It draws on the viewers' threads, one picture at a time, and rests after each."""

    def __init__(self) -> None:
        self._drawings: Recent[_Drawing] = Recent(MAX_SESSIONS // 2, MAX_SESSIONS)
        self._places = threading.Semaphore(MAX_WAITING)
        self._turns = Turns()
        self._rested_at = 0.0
        self._closed = threading.Event()

    def draw(self, camera: Camera, shot: Shot, viewing: Viewing) -> Shot:
        """This shot or a newer one."""
        drawing = self._drawings.get((camera.name, viewing), lambda: _Drawing(camera, viewing))
        if drawn := drawing.at_least(shot):
            return drawn
        if not self._places.acquire(blocking=False):
            raise Busy("Too many viewers are waiting for views of their own. Try again.")
        try:
            with self._turns:
                return drawing.at_least(shot) or self._draw_newest(camera, drawing)
        finally:
            self._places.release()

    def _draw_newest(self, camera: Camera, drawing: _Drawing) -> Shot:
        if self._closed.wait(self._rested_at - time.monotonic()):
            raise Busy("Drypoint is stopping.")
        assert camera.newest
        began = time.monotonic()
        try:
            return drawing.draw(camera.newest)
        finally:
            ended = time.monotonic()
            self._rested_at = ended + min((ended - began) * (1 / NETWORK_SHARE - 1), MAX_REST_S)

    def close(self) -> None:
        """Wait for the drawing that is under way, since a thread left inside the network aborts the process at exit."""
        self._closed.set()
        with self._turns:
            self._drawings.clear()
