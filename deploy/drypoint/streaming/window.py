"""A window for each camera, with keys for the view and the threshold."""

import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Sequence

import cv2
import numpy as np

from .camera import Camera
from .controls import Controls
from .health import headline, health_of

TITLE = "Drypoint"
KEYS = "v or 1-6: view, + and -: threshold, q: quit"
REFRESH_S = 0.25
KEY_WAIT_MS = 4


def no_display() -> str:
    """Why no window can open, or nothing if one can."""
    if re.search(r"GUI:\s+NONE", cv2.getBuildInformation()):
        return "this OpenCV was built without windows"
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return "there is no display"
    # Qt aborts the process when a display does not answer, so another process tries first.
    trial = subprocess.run(
        [sys.executable, "-I", "-c", f"import sys; sys.path = {sys.path!r}; import cv2; cv2.namedWindow('a')"],
        capture_output=True,
        check=False,
    )
    return "the display does not answer" if trial.returncode else ""


class Windows:
    """Use it from the main thread. A key applies to all of them, since OpenCV does not say which one had it."""

    def __init__(self, cameras: Sequence[Camera], stop: threading.Event, named: bool) -> None:
        self._stop = stop
        self._windows = [_Window(camera, f"{TITLE} {camera.name}" if named else TITLE) for camera in cameras]

    def tick(self) -> None:
        """Show what is new, and wait a moment for a key."""
        if not self._windows:
            return
        for window in self._windows:
            window.refresh()
        key = chr(cv2.waitKey(KEY_WAIT_MS) & 0xFF)
        if key in "q\x1b" or any(window.was_closed() for window in self._windows):
            self._stop.set()
        for window in self._windows:
            _press(window.camera.controls, key)

    def close(self) -> None:
        if self._windows:
            cv2.destroyAllWindows()


def _press(controls: Controls, key: str) -> None:
    views = controls.detector.views
    if key == "v":
        controls.change(view=views[(views.index(controls.look.view) + 1) % len(views)])
    elif key in "123456789"[: len(views)]:
        controls.change(view=views[int(key) - 1])
    elif key in "+=-":
        step = -0.02 if key == "-" else 0.02
        controls.change(threshold=min(0.99, max(0.01, controls.threshold + step)))


class _Window:
    def __init__(self, camera: Camera, name: str) -> None:
        self.camera, self._name = camera, name
        self._index: int | None = None
        self._shape: tuple[int, ...] = ()
        self._due, self._seen = 0.0, False
        cv2.namedWindow(name, cv2.WINDOW_NORMAL | cv2.WINDOW_GUI_NORMAL)

    def refresh(self) -> None:
        shot, overdue = self.camera.newest, time.monotonic() >= self._due
        if shot and shot.index != self._index:
            self._index = shot.index
            self._show(shot.opaque)
        if not overdue:
            return
        self._due, health, controls = time.monotonic() + REFRESH_S, health_of(self.camera), self.camera.controls
        if not health.up:
            self._show(_with_notice(shot.opaque if shot else np.zeros((360, 640), np.uint8), headline(health)))
        state = f"{controls.look.view}, threshold {controls.threshold:.2f}, {headline(health)}"
        cv2.setWindowTitle(self._name, f"{self._name}: {state} ({KEYS})")

    def _show(self, picture: np.ndarray) -> None:
        height, width = picture.shape[:2]
        if (height, width) != self._shape:
            self._shape, scale = (height, width), min(1.0, 1600 / width, 900 / height)
            cv2.resizeWindow(self._name, max(1, round(width * scale)), max(1, round(height * scale)))
        cv2.imshow(self._name, picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))

    def was_closed(self) -> bool:
        # GTK always reports -1 here, so only a window that was once seen can count as closed.
        visible = cv2.getWindowProperty(self._name, cv2.WND_PROP_VISIBLE) >= 1
        self._seen = self._seen or visible
        return self._seen and not visible


def _with_notice(picture: np.ndarray, text: str) -> np.ndarray:
    """A dimmed copy with the text across its middle."""
    dimmed, font = picture // 3, cv2.FONT_HERSHEY_SIMPLEX
    height, width = picture.shape[:2]
    scale = 0.6 * width / cv2.getTextSize(text, font, 1, 2)[0][0]
    place, thickness = (round(0.2 * width), height // 2), max(1, round(2 * scale))
    cv2.putText(dimmed, text, place, font, scale, (255, 255, 255), thickness, cv2.LINE_AA)
    return dimmed
