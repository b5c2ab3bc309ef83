"""The settings of a camera and of the page. The command line, a site file and Python each fill these.

Each part checks itself when it is made, and its errors name the setting. A field's docstring is its help.
"""

import os
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from .backends import BackendName, Precision
from .detector import EdgeDetector
from .drawing.looks import Look
from .drawing.vectors import Tracing
from .errors import SettingError, blaming, option
from .graph.conventions import Conventions
from .media.capture import Capture
from .media.sinks.naming import has_time
from .media.sinks.outputs import Output, PictureFiles, VideoFile, parse_output
from .media.sinks.storage import Storage
from .model.int8 import in_int8, needs_calibration
from .model.sources import Model
from .session import Finding
from .support.redaction import refuse_address
from .support.sizes import FULL, parse_size

TOKEN_VARIABLE = "DRYPOINT_TOKEN"


@dataclass(frozen=True, kw_only=True)
class Detection:
    """How the model runs. Cameras for which this is equal share one detector."""

    model: str = "fast"
    """A shipped name (fast, accurate, uaed, smoe, canny, sobel), or a .safetensors, .onnx or .engine file."""
    backend: BackendName = "auto"
    """The runtime. A named one never falls back."""
    precision: Precision = "auto"
    """The arithmetic. Auto is FP16 on a GPU and bf16 or FP32 on a CPU."""
    size: str | None = None
    """WIDTHxHEIGHT that larger pictures are scaled to fit for the network, or full. Results keep the input's size."""
    detail: float = 0.0
    """Above 0 adds the disputed edges and below 0 drops them."""
    sample: bool = False
    """Draw each pixel's logit from the model's Gaussian."""
    seed: int = 0
    """The seed for --sample."""
    threads: int = 0
    """CPU threads for the network; 0 is every core."""
    conventions: Conventions = Conventions()

    def __post_init__(self) -> None:
        if self.threads < 0:
            raise SettingError(f"{option('threads')} must be 0 or more.", "threads")
        if self.size is not None and self.size != FULL:
            with blaming("size"):
                object.__setattr__(self, "size", "{}x{}".format(*parse_size(self.size)))

    def find_model(self) -> Model:
        with blaming("model"):
            return Model(self.model, self.conventions)

    def open(self, data: str | None = None, capture: Capture = Capture()) -> EdgeDetector:
        """`data` is what INT8 is calibrated on."""
        model = self.find_model()
        if self.precision == "int8":
            model = in_int8(model, data, self.size, capture)
        arguments: dict[str, Any] = vars(self) | {"model": model}
        return EdgeDetector(**arguments)


@dataclass(frozen=True, kw_only=True)
class Run:
    """How a camera's frames go through."""

    steady: bool = True
    """Hold lines still against sensor noise."""
    max_frames: int | None = None
    """Stop after this many frames."""
    headless: bool = False
    """Open no window."""
    data: str | None = None
    """The frames that --precision int8 calibrates on. By default, the source."""
    json: Path | None = None
    """Write the closing figures to this file."""

    def __post_init__(self) -> None:
        if self.max_frames is not None and self.max_frames < 1:
            raise SettingError(f"{option('max_frames')} must be 1 or more.", "max_frames")
        if self.json:
            with blaming("json"):
                refuse_address(str(self.json), "Name a file for the figures.")


@dataclass(frozen=True, kw_only=True)
class CameraSettings:
    name: str = "camera"
    source: str = ""
    output_names: tuple[str, ...] = ()
    detection: Detection = Detection()
    finding: Finding = Finding()
    look: Look = Look()
    tracing: Tracing = Tracing()
    capture: Capture = Capture()
    storage: Storage = Storage()
    run: Run = Run()

    def __post_init__(self) -> None:
        if self.run.data and self.detection.precision != "int8":
            message = f"{option('data')} is for calibrating. Set {option('precision')} to int8, or leave it out."
            raise SettingError(message, "data")
        if self.saved_input and not isinstance(self.saved_input, VideoFile):
            raise SettingError(f"{option('input_save')} takes a video file, such as camera.mp4.", "input_save")
        for output in self.outputs:
            if isinstance(output, PictureFiles) and (self.storage.segment or has_time(output.path)):
                raise SettingError(
                    f"{output.given} names pictures, and {option('segment')}, {option('keep')} and time codes are for "
                    "video and .jsonl files. End its name in .mp4, or leave those out.",
                    "outputs",
                )
            if self.look.is_transparent and output.loses_transparency:
                remedy = f"Write PNG pictures, or give {option('background')} a colour."
                raise SettingError(f"{output.name} cannot hold transparency. {remedy}", "background")

    @cached_property
    def outputs(self) -> list[Output]:
        with blaming("outputs"):
            return [parse_output(name, bool(self.storage.segment)) for name in self.output_names]

    @cached_property
    def saved_input(self) -> Output | None:
        name = self.storage.input_save
        with blaming("input_save"):
            return None if name is None else parse_output(name, bool(self.storage.segment))

    @property
    def all_outputs(self) -> list[Output]:
        return [*self.outputs, self.saved_input] if self.saved_input else self.outputs

    @property
    def other_inputs(self) -> list[Path]:
        """Files besides the source that no output may replace."""
        read = self.detection.find_model().path, self.run.data, self.capture.certificate
        return [Path(path) for path in read if path]

    @property
    def calibrates_on_source(self) -> bool:
        lacks_data = self.detection.precision == "int8" and not self.run.data
        return lacks_data and needs_calibration(self.detection.find_model())

    def open_detector(self) -> EdgeDetector:
        if self.run.data:
            return self.detection.open(self.run.data)
        return self.detection.open(self.source, replace(self.capture, loop=1))


@dataclass(frozen=True, kw_only=True)
class PageSettings:
    serve: int | None = None
    """Serve a browser page, /health and /metrics at this port."""
    serve_host: str = "127.0.0.1"
    """The address that the page listens on. Beyond loopback, as with 0.0.0.0, it needs a token."""
    serve_token: str | None = field(default=None, repr=False)
    """The page's token. By default $DRYPOINT_TOKEN, or beyond loopback a random one that is printed."""
    serve_public: bool = False
    """Let anyone who reaches the page watch and drive it. Recordings still need the token."""

    def __post_init__(self) -> None:
        if self.serve is None:
            return
        if not 0 <= self.serve <= 65535:
            raise SettingError(f"A port is from 0 to 65535, not {self.serve}.", "serve")
        if self.token is not None and not re.fullmatch(r"[!-~]{1,512}", self.token):
            raise SettingError("A token is 1 to 512 ASCII letters, digits and marks, with no spaces.", "serve_token")

    @property
    def token(self) -> str | None:
        """Without one, a page beyond loopback makes its own."""
        if self.serve_token is not None:
            return self.serve_token
        return os.environ.get(TOKEN_VARIABLE) or None
