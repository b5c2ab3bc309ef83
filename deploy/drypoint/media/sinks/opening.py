"""Opening a camera's outputs."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..frames import Source
from .allowance import Allowance
from .base import Sink
from .cutting import Cutter
from .fanout import Fanout
from .feed import Feed
from .outputs import Output, PictureFiles, Recorded
from .pictures import NumberedPictures
from .publishing import Publisher
from .recording import RETRY, Recording
from .storage import Storage


@dataclass(kw_only=True)
class Opener:
    """What all of one camera's outputs have in common."""

    source: Source
    storage: Storage
    allowance: Allowance
    stop: threading.Event
    paced: bool = False
    loops: bool = False
    """Whether a file is played for ever."""
    patient: bool = False
    """Whether it is part of a site, which outlasts any output's failure."""
    certificate: str | Path | None = None
    """One to trust for an RTSP server."""

    @property
    def is_endless(self) -> bool:
        return self.source.live or self.loops

    def open(self, outputs: Sequence[Output], copies_sound: bool = False) -> Fanout:
        """Call it once the source has given a frame."""
        feeds = [Feed(output, self._sink(output), self.source.live, self.stop) for output in outputs]
        return Fanout(feeds, self.source, Cutter(self.storage.segment, self.allowance), copies_sound)

    def _sink(self, output: Output) -> Sink:
        sink: Sink
        if isinstance(output, PictureFiles):
            sink = NumberedPictures(output.path, self.storage.overwrite)
        elif isinstance(output, Recorded):
            sink = Recording(output, self.storage, self.allowance, self.is_endless)
        else:
            return Publisher(output.given, self.patient, self.certificate)
        # Converting a file with nobody watching has nothing to go on for once its output fails.
        if sink.folder and (self.source.live or self.paced or self.storage.segment or self.patient):
            sink.retry = RETRY
        return sink
