"""A site's figures for Prometheus. They are read when asked for, so they cost the frames nothing."""

from collections.abc import Iterator, Sequence

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from ..support.files import free_bytes
from .camera import Camera
from .health import health_of
from .output_health import problem_of

LATENCY_BOUNDS_S = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0)


def registry_of(cameras: Sequence[Camera]) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_Cameras(cameras))
    return registry


def _counter(name: str, meaning: str, *labels: str) -> CounterMetricFamily:
    return CounterMetricFamily(f"drypoint_{name}", meaning, labels=["camera", *labels])


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"drypoint_{name}", meaning, labels=["camera", *labels])


class _Cameras(Collector):
    def __init__(self, cameras: Sequence[Camera]) -> None:
        self._cameras = cameras

    def collect(self) -> Iterator[Metric]:
        yield from self._of_frames()
        yield from self._of_disks()
        yield from self._of_outputs()

    def _of_frames(self) -> list[Metric]:
        up = _gauge("camera_up", "1 while the camera delivers frames, or once its file has ended.")
        frames = _counter("frames", "Frames delivered to the outputs.")
        dropped = _counter("dropped_frames", "Frames of a live source that were skipped for newer ones.")
        reconnections = _counter("reconnections", "Returns from a loss.")
        age = _gauge("frame_age_seconds", "Since the newest delivered frame arrived, or else since the start.")
        latency = HistogramMetricFamily(
            "drypoint_latency_seconds", "From a frame's decoding to its last output.", labels=["camera"]
        )
        for camera in self._cameras:
            labels, health, statistics = [camera.name], health_of(camera), camera.statistics
            up.add_metric(labels, health.up)
            frames.add_metric(labels, statistics.frames)
            dropped.add_metric(labels, camera.source.dropped)
            reconnections.add_metric(labels, camera.source.status.recoveries)
            age.add_metric(labels, health.quiet_s)
            buckets = zip(
                [*map(str, LATENCY_BOUNDS_S), "+Inf"], statistics.counts_within(LATENCY_BOUNDS_S), strict=True
            )
            latency.add_metric(labels, list(buckets), statistics.latency_total_s)
        return [up, frames, dropped, reconnections, age, latency]

    def _of_disks(self) -> list[Metric]:
        used = _gauge("disk_used_bytes", "In the camera's recordings: its segments, or the files being written.")
        free = _gauge("disk_free_bytes", "On the fullest disk that the camera writes to.")
        for camera in self._cameras:
            used.add_metric([camera.name], camera.allowance.used_bytes)
            if folders := [output.folder for output in camera.settings.all_outputs if output.folder]:
                free.add_metric([camera.name], min(map(free_bytes, folders)))
        return [used, free]

    def _of_outputs(self) -> list[Metric]:
        up = _gauge("output_up", "0 while the output is leaving frames out, as on a full disk.", "output")
        missed = _counter("output_missed_frames", "Delivered frames that the output left out.", "output")
        for camera in self._cameras:
            feeds = camera.feeds
            names = [feed.output.name for feed in feeds]
            for place, (name, feed) in enumerate(zip(names, feeds, strict=True)):
                # Two addresses may look alike once their secrets are hidden.
                labels = [camera.name, f"{name} ({place + 1})" if name in names[:place] else name]
                up.add_metric(labels, not problem_of(feed))
                missed.add_metric(labels, feed.missed)
        return [up, missed]
