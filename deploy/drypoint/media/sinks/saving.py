"""Recording a source as it came, before the network has seen it."""

import itertools

from ...support.workers import Worker
from ..frames import Frame
from .base import Shot
from .fanout import Fanout
from .opening import Opener
from .outputs import Output

QUEUED_LIVE, QUEUED_FILE = 16, 2


class InputSaver(Worker[Frame]):
    """Copies the source's own packets, or encodes its pictures if it has none."""

    def __init__(self, output: Output, opener: Opener) -> None:
        super().__init__("input-save", QUEUED_LIVE if opener.source.live else QUEUED_FILE, opener.stop)
        self._output = output
        self._opener = opener
        self.fanout: Fanout | None = None

    def take(self, frame: Frame) -> None:
        if frame.packets is None and self._opener.source.live:
            if not self.queue.put(frame, 0) and self.fanout:  # It came faster than it could be encoded.
                self.fanout.feeds[0].refused += 1
        elif self.wait_for(self.queue.wait_for_room):
            self.queue.put(frame, 0)

    def work(self) -> None:
        for index in itertools.count():
            if (frame := self.queue.get()) is None:
                return
            self.fanout = self.fanout or self._opener.open([self._output], copies_sound=True)
            if frame.packets is None:
                self.fanout.write(Shot(frame, index, frame.picture))
            else:
                self.fanout.copy(frame.packets, frame.sounds)

    def finish(self) -> None:
        if self.fanout:
            self.fanout.close()

    def close(self) -> None:
        self.queue.close()
        self.wait()
        if self.failure:
            raise self.failure
