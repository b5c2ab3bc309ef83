"""One row of the benchmark. Each lives in a process of its own, so its memory is its own and a crash ends only it."""

import itertools
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from drypoint_kernels.ops.resize import Size

from ..backends import BackendName, Precision
from ..detector import EdgeDetector
from ..errors import DrypointError, load
from ..graph.conventions import Conventions
from ..graph.variant import HeadKind
from ..labels import Sample
from ..media.capture import Capture
from ..media.demo import demo_frame
from ..media.frames import Frame, Source
from ..media.sources.opening import open_source
from ..model.sources import Model
from ..settings import CameraSettings
from ..streaming.controls import Controls
from ..streaming.statistics import Statistics
from ..streaming.stream import Needs, Stream
from ..support.cores import cores
from ..support.sizes import FULL
from ..system.machine import watts

WARM_UP_S = 0.3


@dataclass(frozen=True)
class Entry:
    model: str
    backend: BackendName
    precision: Precision
    head: HeadKind
    size: Size
    threads: int = 0
    source: str = "demo"
    conventions: Conventions = field(default_factory=Conventions)
    """For those rows that are another project's model."""
    calibrated: Path | None = None
    """The INT8 graph to run in the model's place."""
    error: str = ""
    """Why it cannot run, where that is known already."""

    def open(self) -> Model:
        model = Model(self.model)
        return Model(self.model, self.conventions) if self.conventions.given and model.is_foreign else model


class _Repeat(Source):
    name = "memory"

    def __init__(self, frames: list[np.ndarray]) -> None:
        self._frames = frames

    def frames(self, stop: threading.Event) -> Iterator[Frame]:
        for index, rgb in enumerate(itertools.cycle(self._frames)):
            yield Frame(rgb, index / self.rate, 1 / self.rate)


class Contestant:
    def __init__(self, entry: Entry) -> None:
        self._entry, self._model = entry, Model(entry.calibrated) if entry.calibrated else entry.open()
        self._frames = [demo_frame(index, entry.size) for index in (0, 1, 2, 1)]
        # Every network sees the whole frame, or those that are scaled down by default would seem faster.
        self._detector = EdgeDetector(
            self._model,
            backend=entry.backend,
            precision=entry.precision,
            head=entry.head,
            threads=entry.threads,
            size=FULL,
        )
        if self._model.own_size and self._model.own_size != entry.size:
            own = "{}x{}".format(*self._model.own_size)
            raise DrypointError(f"{entry.model} takes only {own}. Pass --size {own}.")
        self._on_gpu = self._detector.device != "cpu"
        used_bytes = load("drypoint_kernels.cuda.driver:used_bytes", "tensorrt") if self._on_gpu else lambda: 0
        before = used_bytes()
        self._session = self._detector.session()
        self._session.draw(self._frames[0])
        self.latency(WARM_UP_S)
        # The count is the whole GPU's, so it is read before the next row is prepared.
        self._gpu_bytes = used_bytes() - before

    def latency(self, seconds: float) -> dict[str, list[float]]:
        """One frame at a time, from a host frame to a host overlay."""
        samples, until = [], time.perf_counter() + seconds
        for count, rgb in enumerate(itertools.cycle(self._frames)):
            samples.append(self._session.time_stages(rgb))
            if time.perf_counter() > until and count >= 3:
                break
        # The first frame after another row's turn finds cold caches.
        measured = {name: [sample[name] for sample in samples[1:]] for name in samples[0]}
        return measured | {"watts": [power] if (power := watts()) else []}

    def rate(self, seconds: float, decode: bool) -> float | None:
        """Frames a second through the stream's overlapped stages, from memory or from the source."""
        capture = Capture(*self._entry.size, loop=-1)
        settings = CameraSettings(capture=capture)
        statistics = Statistics()
        until = time.perf_counter() + seconds
        with closing(open_source(self._entry.source, capture) if decode else _Repeat(self._frames)) as source:
            for frame in Stream(source, Controls(self._detector, settings), settings, Needs()):
                statistics.add(frame.source.arrived, time.perf_counter())
                if time.perf_counter() > until and statistics.frames > 5:
                    break
        return statistics.fps

    def facts(self) -> dict[str, Any]:
        detector, path = self._detector, self._model.path
        status = Path("/proc/self/status")
        peak_kb = int(status.read_text().partition("VmHWM:")[2].split()[0]) if status.exists() else None
        notes, network = list(self._model.notes), detector.arrange(self._entry.size)
        if self._model.is_engine and network.network != self._entry.size:
            notes.append("The engine runs at {}x{}, the size that it was built for.".format(*network.network))
        return {
            "sha256": Model(self._entry.model).sha256,
            "notes": notes,
            "backend": detector.backend,
            "precision": detector.precision,
            "device": detector.device,
            "threads": self._entry.threads or cores(),
            "peak_memory_mb": peak_kb and peak_kb * 1024 / 1e6,
            "gpu_memory_mb": self._gpu_bytes / 1e6 if self._on_gpu else None,
            "file_mb": path and path.stat().st_size / 1e6,
        }

    def accuracy(self, samples: list[Sample]) -> dict[str, float]:
        from ..scoring.evaluation import score_detector

        evaluation = score_detector(self._detector, samples)
        assert evaluation.drawn
        return {
            "ods": evaluation.scores.ods.f,
            "f_as_drawn": evaluation.drawn.f,
            "loose_ends_per_1000_px": evaluation.drawn.loose_ends_per_1000_px,
        }
