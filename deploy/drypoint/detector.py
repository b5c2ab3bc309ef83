"""EdgeDetector: a picture in, its edges out, on any back end."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from drypoint_kernels.ops.resize import Region, Size

from .backends import BackendName, Precision, open_backend
from .backends.base import Backend, DeviceBackend, HostBackend, Settings
from .drawing.looks import VIEWS, Look, View
from .edges import Edges
from .errors import DrypointError, SettingError
from .graph.conventions import Conventions
from .graph.variant import HeadKind, Variant
from .model.sources import Model
from .pipeline.base import Pipeline
from .pipeline.geometry import Geometry, Scaling, arrange
from .pipeline.host import HostPipeline
from .session import Finding, Session
from .support.sizes import FULL, parse_size, region_text

log = logging.getLogger("drypoint")


class EdgeDetector:
    """Call it on a picture, from any thread. For a video, make a `session`.

    Args:
        model: A shipped name, `canny`, `sobel`, or a .safetensors, .onnx or .engine file.
        backend: `auto` takes the fastest usable one. A named one never falls back.
        precision: `auto` is FP16 on a GPU, bf16 or FP32 on a CPU, or whatever an FP16 or INT8 file holds.
        size: (width, height) or "WIDTHxHEIGHT": larger pictures are scaled down to fit, for the network alone. "full"
            never scales. By default, a model is given the largest size that it does well at.
        threshold: For the lines; by default the model's own.
        min_length: The fewest pixels in a connected piece of line; by default 16 of the network's.
        detail: A fixed eps: above 0 adds disputed edges, below 0 drops them.
        sample: Draw eps per pixel, afresh for each picture, from `seed`.
        head: `plugin` uses the fused CUDA head inside a TensorRT engine.
        threads: For CPU back ends; 0 uses every core.
        conventions: How another project's ONNX model is fed and read.
    """

    def __init__(
        self,
        model: str | Path | Model = "fast",
        *,
        backend: BackendName = "auto",
        precision: Precision = "auto",
        size: str | Size | None = None,
        threshold: float | None = None,
        min_length: float | None = None,
        detail: float = 0.0,
        sample: bool = False,
        seed: int = 0,
        head: HeadKind = "graph",
        threads: int = 0,
        conventions: Conventions = Conventions(),
    ) -> None:
        if not 0 <= seed < 2**64:
            raise SettingError(f"A seed is from 0 to 2**64 - 1, not {seed}.", "seed")
        self.size = None if size is None or size == FULL else parse_size(size)
        self.finding = Finding(threshold=threshold, min_length=min_length)
        self.model = model if isinstance(model, Model) else Model(model, conventions)
        variant = Variant(detail=detail, sample=sample, explain=True, kind=head)
        opened = open_backend(backend, self.model, Settings(precision, variant, threads))
        self.backend, self.precision, self.device, self.info = opened.name, opened.precision, opened.device, opened.info
        self.pipeline = _pipeline_for(opened, sample, seed)
        max_pixels = self.info.max_pixels if size is None else 0
        self._scaling = Scaling(self.size, max_pixels, opened.fixed_size, self.pipeline.tiling)
        self._will_say_scaling = size is None and not opened.fixed_size
        self._stills = self.session(steady=False)
        log.info("Running %s on %s (%s, %s).", self.model.name, self.backend, self.device, self.precision)

    @property
    def threshold(self) -> float:
        return self._stills.threshold

    @threshold.setter
    def threshold(self, value: float) -> None:
        self.finding = replace(self.finding, threshold=value)

    @property
    def views(self) -> tuple[View, ...]:
        """Those that this model can draw."""
        info, explains = self.info, not self.model.is_engine
        able = {
            "uncertainty": info.has_sigma,
            "rules": explains and info.rules,
            "strategy": explains and info.has_gates,
        }
        return tuple(view for view in VIEWS if able.get(view, True))

    def check_look(self, look: Look) -> None:
        if look.view not in self.views:
            raise DrypointError(f"{self.model.name} has no '{look.view}' view. It has: {', '.join(self.views)}.")
        if look.colour == "uncertainty" and not self.info.has_sigma:
            raise DrypointError(f"{self.model.name} has no uncertainty to colour by. Give a colour.")

    def check_explains(self) -> None:
        if self.model.is_engine:
            raise DrypointError("An engine cannot explain itself. Pass the model that it was built from.")

    def arrange(self, picture: Size, region: Region | None = None) -> Geometry:
        """How a picture of this size is run: its `scaled` is the size that the network sees."""
        geometry = arrange(picture, region, self._scaling)
        if self._will_say_scaling and geometry.scaled != geometry.region.size:
            self._will_say_scaling = False
            log.info(
                "The network sees %dx%d scaled to %dx%d, for better lines. --size full turns that off.",
                *geometry.region.size,
                *geometry.scaled,
            )
        return geometry

    def session(
        self, *, steady: bool = True, region: str | Sequence[int] | None = None, min_length: float | None = None
    ) -> Session:
        """One video. `steady` holds its lines still against noise. `region` is the (x, y, width, height) to run."""
        return Session(self, Finding(region=region_text(region), min_length=min_length), steady)

    def __call__(self, picture: Any, *, explain: bool = False, on_device: bool = False) -> Edges:
        """Detect on a uint8 RGB (H, W, 3) NumPy or CUDA array, `Nv12`, an av.VideoFrame, a PIL image or a path.

        `on_device` leaves the maps on the GPU. `explain` adds the rule firing and strategy maps.
        """
        return self._stills(picture, explain=explain, on_device=on_device)

    def draw(self, picture: Any, look: Look = Look()) -> Any:
        """Detect, and return the view as uint8: grey for `edges` and plain `thin`, RGBA on transparency, else RGB.

        `Nv12` or an av.VideoFrame gets its own kind back, in place of RGB.
        """
        return self._stills.draw(picture, look)

    def close(self) -> None:
        """Release the network and its buffers, now."""
        self.pipeline.close()

    def __enter__(self) -> "EdgeDetector":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _pipeline_for(backend: Backend, sample: bool, seed: int) -> Pipeline:
    if isinstance(backend, HostBackend):
        return HostPipeline(backend, seed if sample else None)
    assert isinstance(backend, DeviceBackend)
    from .pipeline.device import DevicePipeline  # It needs cuda-bindings, as the back end has just done.

    return DevicePipeline(backend, seed)
