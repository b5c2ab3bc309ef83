"""The time of each Python call, beside the network's own. It needs no video stack, so it runs on any back end."""

import itertools
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from drypoint_kernels.ops.resize import Size

from ..detector import EdgeDetector
from ..drawing.looks import Look
from ..media.demo import demo_frame
from ..support.workers import ahead

NETWORK, DEVICE = "The network alone", "The device's own part: upload, graph, download"
DRAWING, TRACING = "Finding and drawing lines alone", "Tracing alone"


def frames_of(size: Size) -> list[np.ndarray]:
    return [demo_frame(index, size) for index in (0, 1, 2, 1)]


def elapsed_ms(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return 1000 * (time.perf_counter() - started)


def network_timer(detector: EdgeDetector, size: Size) -> Callable[[], float]:
    """Each call runs the network once, on what it would see of a picture of this size, and gives the milliseconds."""
    session, rgb = detector.session(steady=False), demo_frame(0, detector.arrange(size).scaled)
    return lambda: session.time_stages(rgb, Look("edges"))["compute"]


def time_calls(
    detector: EdgeDetector, size: Size, seconds: float, to_device: Callable[[np.ndarray], Any] | None = None
) -> dict[str, float]:
    """Median milliseconds, one call at a time. Calls take turns, to share any change in the machine's speed."""
    frames, session, network = frames_of(size), detector.session(), network_timer(detector, size)

    def read_maps(find: Callable[[np.ndarray], Any], rgb: np.ndarray) -> object:
        edges = find(rgb)
        return edges.probability, edges.thin, edges.uncertainty

    def tracing(rgb: np.ndarray) -> float:
        edges = session(rgb)
        return elapsed_ms(lambda: edges.lines)

    def device_part(rgb: np.ndarray) -> float:
        stages = session.time_stages(rgb)
        return sum(stages.values()) - stages["total"]

    timers: dict[str, Callable[[np.ndarray], float]] = {
        NETWORK: lambda rgb: network(),
        DRAWING: lambda rgb: session.time_stages(rgb)["drawing"],
        TRACING: tracing,
    }
    if to_device:
        resident = to_device(frames[0])
        timers[DEVICE] = device_part
        timers["A CUDA array in, results left there"] = lambda rgb: elapsed_ms(
            lambda: detector(resident, on_device=True)
        )
    timers["`detect`, reading its three maps"] = partial(elapsed_ms, read_maps, detector)
    timers["A session, the same"] = partial(elapsed_ms, read_maps, session)
    timers["A session, reading `lines`"] = partial(elapsed_ms, lambda rgb: session(rgb).lines)
    for view in detector.views:
        timers[f"`draw`, `{view}`"] = partial(elapsed_ms, partial(detector.draw, look=Look(view)))

    samples: dict[str, list[float]] = {name: [] for name in timers}
    until = 0.0
    for turn, rgb in enumerate(itertools.cycle(frames)):
        for name, timer in timers.items():
            samples[name].append(timer(rgb))
        if turn == 0:  # It pays for building the network.
            until = time.perf_counter() + seconds
        elif turn >= 3 and time.perf_counter() > until:
            break
    return {name: statistics.median(times[1:]) for name, times in samples.items()}


def overlapped_fps(detector: EdgeDetector, frames: Sequence[np.ndarray], count: int, videos: int = 1) -> float:
    """Host frames to host overlays, in all. In each video one thread starts frames while another collects them."""

    def play(_: int) -> None:
        with detector.session() as session:
            started = (session.start(frames[index % len(frames)], Look(), maps=False) for index in range(count))
            for pending in ahead("bench", started):
                pending.result()

    detector.draw(frames[0])
    with ThreadPoolExecutor(videos) as pool:
        return 1000 * count * videos / elapsed_ms(lambda: list(pool.map(play, range(videos))))
