"""One camera of a site, from its source to its outputs."""

import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial

from ..detector import EdgeDetector
from ..drawing.vectors import to_json
from ..errors import DrypointError
from ..media.codecs.choice import Choice
from ..media.frames import Frame, Wants
from ..media.sinks.allowance import Allowance
from ..media.sinks.base import Shot
from ..media.sinks.fanout import Fanout
from ..media.sinks.feed import Feed
from ..media.sinks.opening import Opener
from ..media.sinks.outputs import Output
from ..media.sinks.saving import InputSaver
from ..media.sources.opening import open_source
from ..settings import CameraSettings
from ..support.workers import Worker
from .controls import Controls
from .outages import Outages
from .statistics import Statistics
from .stream import Needs, Stream, StreamFrame


class Camera(Worker[None]):
    """Any thread may read the attributes.

    Args:
        settings: Its own.
        outputs: Those of the settings, with stdout's real path.
        detector: It may be shared.
        has_page: Whether a page shows it.
        patient: Wait for a source or server that is not there yet.
    """

    def __init__(
        self, settings: CameraSettings, outputs: Sequence[Output], detector: EdgeDetector, has_page: bool, patient: bool
    ) -> None:
        self.controls = Controls(detector, settings)
        super().__init__("camera", stopping=self.controls.stop)
        self.name = settings.name
        self.settings = settings
        self._outputs = outputs
        self.has_window = not settings.run.headless
        is_watched = has_page or self.has_window
        needed = {output.needs for output in outputs}
        self.needs = Needs(
            lines="row" in needed,
            picture=is_watched or needed != {"row"},
            rgb="picture" in needed or (self.has_window and "packets" not in needed),
            paced=is_watched or not all(output.is_waited_for for output in outputs),
            patience=patient,
        )
        saves = settings.saved_input is not None
        on_device = detector.device != "cpu" and not settings.capture.changes_pictures
        wants = Wants(sound=saves or "packets" in needed, packets=saves, on_device=on_device)
        self.source = open_source(settings.source, settings.capture, wants=wants, wait=patient)
        self.source_name = self.source.name
        if patient and self.source.live:  # With their secrets hidden, a recorder's channels all look alike in a log.
            self.source.name = f"{settings.name} ({self.source_name})"
        self.stream = Stream(self.source, self.controls, settings, self.needs)
        saved = [settings.saved_input] if settings.saved_input else []
        self.allowance = Allowance(settings.storage, [*outputs, *saved], self.source.files)
        self._opener = Opener(
            source=self.source,
            storage=settings.storage,
            allowance=self.allowance,
            stop=self.stopping,
            loops=settings.capture.loop == -1,
            paced=self.needs.paced,
            patient=patient,
            certificate=settings.capture.certificate,
        )
        self._fanout: Fanout | None = None
        self._saver = InputSaver(settings.saved_input, self._opener) if settings.saved_input else None
        self.statistics = Statistics()
        self.outages = Outages(self.source)
        self.stream.tap = self._tap
        self.newest: Shot | None = None
        self.created = self.delivered_at = time.perf_counter()
        self._changed = threading.Condition()

    @property
    def ended(self) -> bool:
        return self.queue.closed

    @property
    def failure_text(self) -> str:
        """Safe to show, as the text of an unforeseen error may not be."""
        return str(self.failure) if isinstance(self.failure, DrypointError) else type(self.failure).__name__

    @property
    def _fanouts(self) -> list[Fanout]:
        return [fanout for fanout in (self._fanout, self._saver and self._saver.fanout) if fanout]

    @property
    def feeds(self) -> list[Feed]:
        """Those that have been opened, in the order of the settings."""
        return [feed for fanout in self._fanouts for feed in fanout.feeds]

    @property
    def encoder(self) -> Choice | None:
        return next((choice for fanout in self._fanouts if (choice := fanout.encoder and fanout.encoder.choice)), None)

    def work(self) -> None:
        with ExitStack() as stack:
            if self._saver:
                self._saver.start()
                stack.callback(self._saver.close)
            for frame in stack.enter_context(closing(iter(self.stream))):
                if self._fanout is None:  # Only now are the source's rate and sound known.
                    self._fanout = stack.enter_context(closing(self._opener.open(self._outputs)))
                shot = self._shot(frame)
                self._announce(shot)
                self._fanout.write(shot, partial(self._count, frame.source.arrived))
                if self._saver and self._saver.failure:
                    raise self._saver.failure
                if self.feeds and not self.needs.paced and all(feed.sink.finished for feed in self.feeds):
                    break
        self._refuse_gaps()

    def finish_segments(self) -> None:
        """So that the last moments of a lost camera play. Any thread may call it."""
        if self._fanout:
            self._fanout.rest()
        # A camera that is only silent may go on with no key frame, and a new file could not start.
        if self._saver and self._saver.fanout and self.source.status.problem:
            self._saver.fanout.rest()

    def _tap(self, frame: Frame) -> None:
        self.outages.note(frame)
        if self._saver:
            self._saver.take(frame)

    def _shot(self, frame: StreamFrame) -> Shot:
        head = {"index": frame.index, "time_s": round(frame.time_s, 6)}
        row = partial(to_json, frame.edges, self.settings.tracing.simplify, head)
        return Shot(frame.source, frame.index, frame.result.picture, row)

    def _refuse_gaps(self) -> None:
        """A file is promised every frame."""
        for feed in self.feeds:
            if feed.sink.folder and feed.missed and not self._opener.is_endless:
                raise DrypointError(f"{feed.missed} frames could not be written to {feed.sink.name}.")

    def _count(self, arrived: float) -> None:
        self.delivered_at = time.perf_counter()
        self.statistics.add(arrived, self.delivered_at)

    def _announce(self, shot: Shot) -> None:
        with self._changed:
            self.newest = shot
            self._changed.notify_all()

    def wait_for_shot(self, other_than: int | None, timeout_s: float) -> Shot | None:
        """The newest shot, once it is not the one with this index."""
        with self._changed:
            return self._changed.wait_for(
                lambda: self.newest if self.newest and self.newest.index != other_than else None, timeout_s
            )
