"""How the command line spells the settings, and options that several commands share."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

from ..drawing.looks import Look
from ..drawing.vectors import Tracing
from ..media.capture import Capture
from ..media.sinks.storage import Storage
from ..session import Finding
from ..settings import Detection, PageSettings, Run
from .foreign_options import Foreign


def _not_negative(_: object, value: int) -> None:
    if value < 0:
        raise ValueError("It must be 0 or more.")


Threads = Annotated[int, Parameter(validator=_not_negative)]
FLAT = Parameter(name="*")
FindingOptions = Annotated[Finding, FLAT]
TracingOptions = Annotated[Tracing, FLAT]
StorageOptions = Annotated[Storage, FLAT]
PageOptions = Annotated[PageSettings, FLAT]
CaptureOptions = Annotated[Capture, Parameter(name="*", name_transform=lambda name: f"input-{name}")]


@FLAT
@dataclass(frozen=True, kw_only=True)
class DetectionOptions(Detection):
    conventions: Foreign = Foreign()


@FLAT
@dataclass(frozen=True, kw_only=True)
class LookOptions(Look):
    colour: Annotated[str | None, Parameter(alias="--color")] = None


@FLAT
@dataclass(frozen=True, kw_only=True)
class RunOptions(Run):
    steady: Annotated[bool, Parameter(negative="--no-steady")] = True


@contextmanager
def stopping_on_signals(stop: threading.Event) -> Iterator[None]:
    """The first Ctrl-C or TERM asks for a clean end. A second one ends the process at once."""
    numbers = signal.SIGINT, signal.SIGTERM

    def handle(*_: object) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
        # From a thread, since the interrupted code may hold the event's lock.
        threading.Thread(target=stop.set).start()

    earlier = [signal.signal(number, handle) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, earlier, strict=True):
            signal.signal(number, handler)
