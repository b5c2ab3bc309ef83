"""What a window or a page may change while a stream runs."""

import threading
import time
from dataclasses import replace

from ..detector import EdgeDetector
from ..drawing.looks import View
from ..errors import blaming
from ..settings import CameraSettings

THRESHOLD_VIEWS: tuple[View, ...] = ("overlay", "thin")
"""The others show maps, on which the threshold has no effect."""


class Controls:
    """One camera's look and threshold. A change takes effect with the next frame."""

    def __init__(self, detector: EdgeDetector, settings: CameraSettings) -> None:
        with blaming("colour" if settings.look.view in detector.views else "view"):
            detector.check_look(settings.look)
        self.detector = detector
        self.look = settings.look
        self.finding = settings.finding
        self.changed_at = 0.0
        """By time.perf_counter."""
        self.stop = threading.Event()
        """Setting it ends the reading. Frames already read still come out."""

    @property
    def threshold(self) -> float:
        return self.finding.threshold or self.detector.threshold

    @property
    def summary(self) -> str:
        return f"{self.look.view} at threshold {self.threshold:g}"

    def change(self, view: View | None = None, threshold: float | None = None) -> None:
        """Apply both, or raise and apply neither."""
        look = self.look if view is None else replace(self.look, view=view)
        self.detector.check_look(look)
        if threshold is not None:
            self.finding = replace(self.finding, threshold=threshold)
        self.look = look
        self.changed_at = time.perf_counter()
