"""What `stream` and `run` print while a site runs, and when it ends."""

import sys
import time
from typing import Any

from ..streaming.camera import Camera
from ..streaming.health import headline, health_of
from ..streaming.reports import closing_record
from ..streaming.site import Site
from .options import stopping_on_signals

TERMINAL_INTERVAL_S, LOG_INTERVAL_S = 0.5, 10.0
MAX_LOG_INTERVAL_S = 600.0


def watch(site: Site, named: bool) -> None:
    """Run the site until it ends or is told to stop. `named` puts each camera's name before its figures."""
    if site.page:  # Not through the log, which would hide the token.
        print(f"Watch at {site.page.link}", file=sys.stderr, flush=True)
        if site.page.recordings_link and any(camera.allowance.ledgers for camera in site.cameras):
            print(f"For the recordings too, open {site.page.recordings_link}", file=sys.stderr, flush=True)
    status = _StatusLine(site.cameras, named)
    try:
        with stopping_on_signals(site.stop):
            site.run(status.tick)
    finally:
        status.clear()
        for camera in site.cameras:
            if camera.statistics.frames or named:
                print(_label(camera, named) + _summary(closing_record(camera)))
    for camera in site.cameras:
        for feed in camera.feeds:
            if feed.sink.written:
                print(f"Wrote {feed.sink.name}" + (f", less {feed.missed} frames" if feed.missed else ""))


def _label(camera: Camera, named: bool) -> str:
    return f"{camera.name}: " if named else ""


class _StatusLine:
    """A terminal gets one line that changes. A log gets a line now and then, ever less often."""

    def __init__(self, cameras: list[Camera], named: bool) -> None:
        self._cameras, self._named, self._terminal = cameras, named, sys.stderr.isatty()
        self._interval_s = TERMINAL_INTERVAL_S if self._terminal else LOG_INTERVAL_S
        self._shown = time.monotonic()

    def tick(self) -> None:
        if time.monotonic() - self._shown < self._interval_s:
            return
        self._shown = time.monotonic()
        text = "; ".join(_label(camera, self._named) + self._status(camera) for camera in self._cameras)
        if self._terminal:  # With wrapping off, since a line that wraps cannot be written over.
            print(f"\033[?7l{text}\033[K\033[?7h", end="\r", file=sys.stderr, flush=True)
        else:
            print(text, file=sys.stderr, flush=True)
            self._interval_s = min(1.5 * self._interval_s, MAX_LOG_INTERVAL_S)

    def _status(self, camera: Camera) -> str:
        health = health_of(camera)
        if self._terminal and len(self._cameras) > 1:
            return f"{health.fps:.1f} FPS" if health.state == "live" else headline(health)
        return f"{camera.statistics.frames} frames, {headline(health)}, {camera.source.dropped} dropped"

    def clear(self) -> None:
        if self._terminal:
            print("\033[K", end="", file=sys.stderr, flush=True)


def _summary(report: dict[str, Any]) -> str:
    text = f"{report['frames']} frames, {report['dropped']} dropped"
    if report["fps"] is None:
        return text
    latency = ", ".join(f"{name} {value:.1f}" for name, value in report["latency_ms"].items())
    pace = " (held to the source's own rate for viewing)" if report["paced"] else ""
    runtime = f"{report['backend']} in {report['precision']}"
    codecs = "".join(f" {role.capitalize()}: {report[role]}." for role in ("decoder", "encoder") if report[role])
    return f"{text}, {report['fps']:.1f} FPS end to end{pace} on {runtime}. Latency in ms: {latency}.{codecs}"
