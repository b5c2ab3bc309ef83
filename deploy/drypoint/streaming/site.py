"""Running any number of cameras in one process."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from ..detector import EdgeDetector
from ..errors import DrypointError, blaming
from ..media.sinks.outputs import STDOUT, Output, Recorded, refuse_expanded_glob
from ..media.sources.opening import locate_source
from ..settings import CameraSettings, Detection, PageSettings
from ..support.console import reserved_stdout
from ..support.files import check_outputs, claim, refuse_overwrite, write_json
from .camera import Camera
from .health import health_of
from .outages import SILENT_S
from .reports import closing_record
from .server import Page
from .watchdog import Watchdog, notify
from .window import Windows

TICK_S = 0.02

log = logging.getLogger("drypoint")


class Site(ExitStack):
    """Making one checks everything and takes what it needs, but writes nothing. Use it from the main thread.

    Args:
        cameras: Their settings.
        page: Where to serve the page, if anywhere.
        patient: Wait for cameras and servers that are not there at the start, outlast a camera's or a disk's
            failure, and record beside what an earlier start has left.
        report: A file for the closing figures of all the cameras.
        inputs: More files that no output may replace.
    """

    def __init__(
        self,
        cameras: Sequence[CameraSettings],
        page: PageSettings = PageSettings(),
        *,
        patient: bool = False,
        report: Path | None = None,
        inputs: Sequence[Path] = (),
    ) -> None:
        super().__init__()
        self.stop = threading.Event()
        self.cameras: list[Camera] = []
        self.page: Page | None = None
        self._report = report
        self._patient = patient
        try:
            self._take_outputs(cameras, inputs)
            if page.serve is not None:
                with blaming("serve"):
                    self.page = self.enter_context(closing(Page(page)))
            self._open_cameras(cameras)
            if self.page:
                self.page.serve(self.cameras)
        except BaseException:
            self.close()
            raise

    def _take_outputs(self, cameras: Sequence[CameraSettings], more_inputs: Sequence[Path]) -> None:
        inputs = list(more_inputs)
        for camera in cameras:
            with blaming("source", camera.name):
                inputs += [*locate_source(camera.source), *camera.other_inputs]
        taken: list[Path] = []

        def take(paths: Sequence[Path]) -> None:
            taken.extend(paths[:1])
            refuse_overwrite(taken, [])
            for path in paths:
                self.enter_context(claim(path))

        addresses: set[str] = set()
        for camera in cameras:
            if not self._patient:
                refuse_expanded_glob(camera.outputs)
            for output in camera.all_outputs:
                with blaming("input_save" if output is camera.saved_input else "outputs", camera.name):
                    take(output.claims)
                    if not output.claims and output.given in addresses:
                        raise DrypointError(f"{output.name} is given for two outputs. Give each its own address.")
                    addresses.add(output.given)
                    output.check_inputs(inputs)
                    if not self._patient:
                        output.check_writable()
                    if not self._patient and not camera.storage.overwrite:
                        output.check_new()
        for name, report in [*((camera.name, camera.run.json) for camera in cameras), (None, self._report)]:
            if report:
                with blaming("json", name):
                    take([report])
                    refuse_overwrite([report], inputs)
                    if not self._patient:
                        check_outputs([report])

    def _with_stdout_reserved(self, output: Output) -> Output:
        if isinstance(output, Recorded) and output.path == STDOUT:
            return replace(output, path=self.enter_context(reserved_stdout()))
        return output

    def _open_cameras(self, cameras: Sequence[CameraSettings]) -> None:
        outputs = [list(map(self._with_stdout_reserved, settings.outputs)) for settings in cameras]
        # The detectors come before the sources, because calibration may need the same camera.
        detectors: dict[tuple[Detection, str | None], EdgeDetector] = {}
        for settings in cameras:
            if (key := (settings.detection, settings.run.data)) not in detectors:
                with blaming("model", settings.name):
                    detectors[key] = self.enter_context(settings.open_detector())
        for settings, own in zip(cameras, outputs, strict=True):
            detector = detectors[settings.detection, settings.run.data]
            with blaming("source", settings.name):
                camera = Camera(settings, own, detector, self.page is not None, self._patient)
            self.callback(camera.source.close)
            self.cameras.append(camera)

    def run(self, on_tick: Callable[[], None] = lambda: None) -> None:
        """Block until `stop` is set or every camera has ended. Then write the reports, and raise what went wrong."""
        for camera in self.cameras:
            camera.start()
        try:
            self._watch(on_tick)
        finally:
            notify("STOPPING=1")
            for camera in self.cameras:
                camera.stopping.set()
            for camera in self.cameras:
                camera.wait()
            self._write_reports()
        self._raise_failures()

    def _note_ends(self, running: list[Camera]) -> None:
        """Take the cameras that have ended off the list."""
        for camera in [camera for camera in running if camera.ended]:
            running.remove(camera)
            # Nothing is known to be sound after an unforeseen error, and a GPU's last until the process ends.
            if not running or (camera.failure and not isinstance(camera.failure, DrypointError)):
                self.stop.set()
            elif camera.failure:
                log.error("%s has stopped: %s", camera.name, camera.failure)

    def _watch(self, on_tick: Callable[[], None]) -> None:
        watchdog, shown = Watchdog(), [camera for camera in self.cameras if camera.has_window]
        running = list(self.cameras)
        check_at = 0.0
        notify("READY=1")
        with closing(Windows(shown, self.stop, named=len(self.cameras) > 1)) as windows:
            while not self.stop.wait(0 if shown else TICK_S):
                self._note_ends(running)
                windows.tick()
                if time.monotonic() >= check_at:
                    check_at = time.monotonic() + watchdog.beat_s
                    self._check(watchdog)
                on_tick()

    def _check(self, watchdog: Watchdog) -> None:
        healths = [health_of(camera) for camera in self.cameras]
        watchdog.beat(healths, building=any(camera.stream.building for camera in self.cameras))
        for camera, health in zip(self.cameras, healths, strict=True):
            if health.state == "lost" and health.quiet_s > SILENT_S:
                camera.finish_segments()

    def _write_reports(self) -> None:
        records = {camera.name: closing_record(camera) for camera in self.cameras}
        reports = [(camera.settings.run.json, records[camera.name]) for camera in self.cameras]
        with ExitStack() as each:  # One that cannot be written does not cost the others.
            for path, record in [*reports, (self._report, {"cameras": records})]:
                if path:
                    each.callback(write_json, path, record)

    def _raise_failures(self) -> None:
        failed = [camera for camera in self.cameras if camera.failure]
        for camera in failed:
            if camera.failure and (len(self.cameras) == 1 or not isinstance(camera.failure, DrypointError)):
                raise camera.failure
        if failed:
            raise DrypointError("\n".join(f"{camera.name}: {camera.failure}" for camera in failed))
