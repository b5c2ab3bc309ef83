"""What /health, /state and the closing figures say of each camera."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from ..media.codecs.choice import Choice
from .camera import Camera
from .controls import THRESHOLD_VIEWS
from .health import headline, health_of
from .outages import clock_time
from .output_health import is_recording, output_records, recording_problem


def iso(when: datetime) -> str:
    return when.isoformat(timespec="milliseconds")


def health_record(camera: Camera) -> dict[str, Any]:
    newest = camera.newest
    health = health_of(camera)
    return {
        "up": health.up,
        "state": health.state,
        "headline": headline(health),
        "cause": health.cause,
        "frame_age_s": round(health.quiet_s, 3) if newest else None,
        "frame_time": iso(clock_time(newest.frame.arrived)) if newest else None,
        "fps": health.fps,
        "latency_ms": health.latency_ms,
        "outages": [
            {"start": iso(outage.start), "seconds": round(outage.seconds, 3), "cause": outage.cause}
            for outage in camera.outages.recent.copy()
        ],
        "outputs": output_records(camera),
        "recording": is_recording(camera, health.state == "live"),
        "recording_problem": recording_problem(camera),
        "disk_note": camera.allowance.note,
    }


def site_health(cameras: Iterable[Camera]) -> dict[str, Any]:
    records = {camera.name: health_record(camera) for camera in cameras}
    up = all(record["up"] and not record["recording_problem"] for record in records.values())
    return {"up": up, "cameras": records}


def state_record(camera: Camera) -> dict[str, Any]:
    detector = camera.controls.detector
    settings = camera.settings
    return health_record(camera) | {
        "name": camera.name,
        "source": camera.source_name,
        "frames": camera.statistics.frames,
        "dropped": camera.source.dropped,
        "reconnections": camera.source.status.recoveries,
        "backend": f"{detector.backend}, {detector.precision}",
        "view": camera.controls.look.view,
        "views": detector.views,
        "threshold": camera.controls.threshold,
        "threshold_views": THRESHOLD_VIEWS,
        "configured": {"view": settings.look.view, "threshold": settings.finding.threshold or detector.threshold},
        "has_segments": bool(camera.allowance.ledgers),
    }


def _codec(role: str, choice: Choice | None) -> dict[str, str | None]:
    return {role: choice.name if choice else None, f"{role}_reason": choice.reason if choice else ""}


def closing_record(camera: Camera) -> dict[str, Any]:
    detector, source, statistics = camera.controls.detector, camera.source, camera.statistics
    return {
        "source": camera.source_name,
        "model": detector.model.name,
        "backend": detector.backend,
        "device": detector.device,
        "precision": detector.precision,
        **_codec("decoder", source.decoder),
        **_codec("encoder", camera.encoder),
        "frames": statistics.frames,
        "dropped": source.dropped,
        "reconnections": source.status.recoveries,
        "fps": statistics.fps,
        "paced": camera.needs.paced and not source.live,
        "latency_ms": statistics.percentiles_ms(),
        "outputs": output_records(camera),
    }
