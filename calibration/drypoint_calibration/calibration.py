"""The whole calibration: frames, ranges, sensitive layers, bias correction and the verdict."""

import logging
import tempfile
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from onnx import ModelProto

from drypoint.errors import DrypointError
from drypoint.graph.editing import prune, with_recent_opset, write_info
from drypoint.graph.targets import streamlined
from drypoint.labels import LabelOptions
from drypoint.media.capture import Capture
from drypoint.model.sources import Model
from drypoint.pipeline.geometry import Scaling
from drypoint.support.files import write_bytes, write_json
from drypoint.support.spacing import spread
from drypoint_kernels.ops.resize import Size

from .frames import crop, gather, read
from .placement import activations, quantise, with_biases
from .ranges import Method, measure_ranges
from .tuning import closest, correct_biases, hurtful, sensitivities
from .verdict import Verdict, judge

SENSITIVITY_FRAMES, BIAS_FRAMES, TUNING_SIDE = 8, 32, 192

log = logging.getLogger("drypoint")


@dataclass(frozen=True)
class Options:
    method: Method = "percentile"
    frames: int = 200
    size: Size | Literal["full"] | None = None
    """As the detector's `size` will be."""
    max_ods_loss: float = 0.01
    min_agreement: float = 0.85
    capture: Capture = Capture()
    labels: LabelOptions = LabelOptions()


@dataclass(frozen=True)
class Calibration:
    graph: ModelProto
    options: Options
    frames: int
    sensitivity: dict[str, float]
    float_layers: list[str]
    verdict: Verdict

    @property
    def failure(self) -> str:
        return self.verdict.failure(self.options.max_ods_loss, self.options.min_agreement)

    def to_json(self) -> dict[str, Any]:
        verdict = asdict(self.verdict)
        speed = verdict.pop("speed")
        return (
            verdict
            | speed
            | {
                "passed": not self.failure,
                "method": self.options.method,
                "frames": self.frames,
                "convolutions": len(self.sensitivity),
                "int8_convolutions": len(self.sensitivity) - len(self.float_layers),
                "float_layers": self.float_layers,
                "sensitivity": self.sensitivity,
            }
        )

    def summary(self) -> str:
        verdict, total = self.verdict, len(self.sensitivity)
        narrow = total - len(self.float_layers)
        lines = [
            f"{narrow} of {total} convolutions are in INT8, from {self.frames} frames ({self.options.method}).",
            f"On {verdict.held_out_frames} held-out frames, lines agree {verdict.agreement:.3f} with FP32's, "
            f"and the probability differs by {verdict.mean_error:.4f} on average.",
            verdict.speed.summary(),
        ]
        if verdict.ods_float is not None:
            lines.insert(2, f"ODS is {verdict.ods_int8:.4f}, against {verdict.ods_float:.4f} in FP32.")
        return "\n".join(lines)

    def check(self) -> None:
        if self.failure:
            raise DrypointError(
                f"INT8 loses too much and was not kept: {self.failure}. Try other frames, --method or fp16."
            )

    def save(self, out: Path, report: Path | None = None) -> None:
        """The report is written in any case, and the graph only if it passed."""
        if report:
            write_json(report, self.to_json())
        self.check()
        write_bytes(out, self.graph.SerializeToString())


def calibrate(model: Model, data: str, options: Options = Options()) -> Calibration:
    if model.info.precision != "fp32":
        raise DrypointError(f"{model.name} is already {model.info.precision}. Calibrate the FP32 model.")
    scaling = Scaling() if options.size == "full" else Scaling(options.size, model.info.max_pixels)
    with tempfile.TemporaryDirectory(prefix="drypoint-") as folder:
        frames = gather(data, options.frames, scaling, Path(folder), options.capture, options.labels)
        log.info("Calibrating %s on %d frames.", model.name, len(frames.calibration))
        graph = with_biases(streamlined(with_recent_opset(model.graph, "Calibration")))
        limits = measure_ranges(graph, activations(graph), read(frames.calibration), options.method)
        random = np.random.default_rng(0)
        crops = [crop(rgb, TUNING_SIDE, random) for rgb in read(spread(frames.calibration, BIAS_FRAMES))]
        errors = sensitivities(graph, limits, spread(crops, SENSITIVITY_FRAMES))
        float_layers = hurtful(errors)
        layers = errors.keys() - set(float_layers)
        plain = quantise(graph, layers, limits)
        # Correcting biases undoes rounding, but spreads over every pixel what clipping took from a few.
        quantised = prune(closest(graph, [plain, correct_biases(graph, plain, layers, crops)], crops))
        write_info(quantised, replace(model.info, precision="int8"))
        verdict = judge(model, Model.from_graph(f"{model.name} in INT8", quantised), frames, options.size)
    return Calibration(quantised, options, len(frames.calibration), errors, float_layers, verdict)
