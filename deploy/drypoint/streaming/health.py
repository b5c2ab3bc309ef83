"""The state of a camera, and how to say it in a few words."""

import time
from dataclasses import dataclass
from typing import Literal

from .camera import Camera
from .outages import is_silence

STALLED_S = 15.0
"""Frames that go in and do not come out for this long, and for five times their usual latency, are stalled."""

State = Literal["connecting", "starting", "live", "lost", "stalled", "failed", "ended"]


@dataclass(frozen=True)
class Health:
    state: State
    cause: str
    """Why it is down. Safe to show."""
    quiet_s: float
    """Since its newest delivered frame arrived, or else since the start."""
    fps: float
    latency_ms: float

    @property
    def up(self) -> bool:
        return self.state in {"live", "ended"}


def health_of(camera: Camera) -> Health:
    now, newest = time.perf_counter(), camera.newest
    fps, latency_ms = camera.statistics.recent(now)
    state, cause = _state(camera, now, latency_ms / 1000)
    quiet_s = max(0.0, now - (newest.frame.arrived if newest else camera.created))
    if state != "live":
        return Health(state, cause, quiet_s, 0.0, 0.0)
    return Health(state, cause, quiet_s, fps, latency_ms)


def _state(camera: Camera, now: float, latency_s: float) -> tuple[State, str]:
    source, status, newest = camera.source, camera.source.status, camera.newest
    if camera.failure:
        return "failed", camera.failure_text
    if camera.ended:
        return "ended", ""
    if status.state != "working":
        return "connecting" if status.state == "starting" else "lost", status.cause
    arrival = source.last_arrival or now
    if is_silence(source, now - arrival):
        return "lost", f"{source.name} has stopped sending frames."
    if camera.stream.status.problem:
        return "failed", camera.stream.status.problem
    if newest is None or camera.stream.building:
        return "starting", "The network is being prepared."
    waited_s = min(now - camera.delivered_at, time.monotonic() - status.since)
    if arrival > newest.frame.arrived and waited_s > max(STALLED_S, 5 * latency_s):
        return "stalled", "Frames arrive, but none comes out."
    return "live", ""


def ago(seconds: float) -> str:
    """A length of time in its one largest unit."""
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit}"
    return f"{seconds // 1:.0f} s"


def headline(health: Health) -> str:
    """A few words for a tile, a title or a status line."""
    if health.state == "live":
        return f"{health.fps:.1f} FPS, latency {health.latency_ms:.0f} ms"
    if health.state == "lost":
        return f"Lost {ago(health.quiet_s)} ago"
    if health.state in {"ended", "failed"}:
        return health.state.capitalize()
    return f"{health.state.capitalize()} for {ago(health.quiet_s)}"
