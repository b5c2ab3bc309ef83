"""Building an engine, and holding it to ONNX Runtime before it is kept."""

import logging
import os
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from onnx import ModelProto

from drypoint_kernels.ops.noise import gaussian_noise
from drypoint_kernels.ops.resize import Size

from ...errors import BackendUnavailable, DrypointError
from ...graph.head import with_head
from ...graph.targets import for_tensorrt
from ...graph.variant import Variant
from ...media.demo import photo
from ...model.conversion import in_precision
from ...model.int8 import in_int8
from ...model.sources import SHIPPED, Model, sha256
from ...support.cores import cores_off, onnxruntime_starts
from ...support.gpu import find_gpu, has_gpu
from ...support.redaction import safe_name
from ..base import Settings
from ..onnxruntime import OnnxRuntime
from . import library
from .compiling import compile_plan
from .manifest import Manifest, write_engine

MEAN_ERROR_LIMITS = {"fp32": 1e-3, "fp16": 5e-3, "int8": 2e-2}

log = logging.getLogger("drypoint")


@dataclass(frozen=True)
class Plan:
    model: Model
    flavour: library.Flavour
    size: Size
    precision: str
    variant: Variant = Variant()
    architecture: int | None = None
    """The one SM version that TensorRT-RTX builds for."""
    this_gpu: bool = False
    data: str | None = None
    """Frames to calibrate the model on first."""

    def graph(self) -> ModelProto:
        graph = with_head(in_precision(self.model, self.precision), self.variant)
        return for_tensorrt(graph, *self.size)


def _architecture(plan: Plan) -> int | None:
    """The SM version to build for, or None for TensorRT-RTX's default range."""
    if plan.flavour == "tensorrt" and plan.architecture is not None:
        raise DrypointError("--gpu is for TensorRT-RTX. TensorRT builds for the GPU that it runs on.")
    if plan.flavour == "tensorrt" or plan.this_gpu:
        try:
            library.check_runs_here(plan.flavour)
        except BackendUnavailable as error:
            raise BackendUnavailable(f"{plan.flavour} cannot build for this machine's GPU. {error}") from error
        return find_gpu().architecture
    supported = library.rtx_architectures()
    if plan.architecture is not None:
        if plan.architecture not in supported:
            raise DrypointError(f"--gpu is one of {', '.join(map(str, supported))}, not {plan.architecture}.")
        return plan.architecture
    local = find_gpu().architecture if has_gpu() else None
    # The default range would leave out the very card that the engine is built beside.
    return local if local in supported and local < library.RTX_DEFAULT_OLDEST else None


def _runs_here(manifest: Manifest) -> bool:
    try:
        library.check_runs_here(manifest.flavour)
    except BackendUnavailable:
        return False
    return manifest.runs_on(find_gpu().architecture)


def build_engine(plan: Plan, path: Path) -> Manifest:
    library.check_head(plan.flavour, plan.variant.kind)
    architecture, source = _architecture(plan), plan.model
    plan = replace(plan, model=in_int8(source, plan.data, plan.size))
    content = compile_plan(plan.graph().SerializeToString(), plan.flavour, plan.variant.kind == "plugin", architecture)
    local = has_gpu() and find_gpu().architecture == architecture
    manifest = Manifest(
        source=source.name if source.name in SHIPPED else str(Path(source.name).resolve()),
        source_sha256=sha256(source.graph.SerializeToString(deterministic=True)),
        engine_sha256=sha256(content),
        flavour=plan.flavour,
        version=library.module(plan.flavour).__version__,
        gpu=find_gpu().name if local else "",
        architectures=[architecture] if architecture else [],
        multiprocessors=find_gpu().multiprocessors if plan.flavour == "tensorrt" else None,
        width=plan.size[0],
        height=plan.size[1],
        precision=plan.precision,
        head=plan.variant.kind,
        detail=plan.variant.detail,
        sample=plan.variant.sample,
        checked_error=None,
        model=plan.model.info.to_strings(),
        lines=plan.variant.lines,
        data=plan.data and (os.path.abspath(plan.data) if os.path.exists(plan.data) else safe_name(plan.data)),
    )
    if _runs_here(manifest):
        manifest = _checked(plan, content, manifest, path)
    write_engine(path, content, manifest)
    return manifest


def _checked(plan: Plan, content: bytes, manifest: Manifest, path: Path) -> Manifest:
    """Run the engine on a photograph, and return the manifest with the result."""
    from drypoint_kernels.cuda.driver import Stream, current

    from ..trial import Trial
    from .network import EngineNetwork

    rgb = cv2.resize(photo(), plan.size, interpolation=cv2.INTER_AREA)
    with current():
        actual = Trial(EngineNetwork(content, manifest, path), Stream())(rgb)
    if not np.isfinite(actual).all():
        raise DrypointError(f"The new {plan.precision} engine gives NaN or infinity, so it was not kept. Try fp32.")
    if not onnxruntime_starts():
        unchecked = f"It runs, but its result is unchecked: ONNX Runtime crashes here, where {cores_off()}."
        log.warning("The engine is built. %s", unchecked)
        return replace(manifest, unchecked=unchecked)
    inputs = {"image": rgb[None]}
    if plan.variant.sample:
        inputs["noise"] = gaussian_noise((1, 1, *rgb.shape[:2]), 0, 0)
    settings = Settings(variant=replace(plan.variant, kind="graph", lines=False))
    reference = OnnxRuntime(plan.model, settings).network(plan.size)
    error = float(np.abs(actual - reference(inputs)["probability"]).mean())
    if not error <= MEAN_ERROR_LIMITS[plan.precision]:
        raise DrypointError(
            f"The new {plan.precision} engine differs from ONNX Runtime by {error:.2g} on average, over the limit of "
            f"{MEAN_ERROR_LIMITS[plan.precision]:g}, so it was not kept. Run drypoint doctor."
        )
    return replace(manifest, checked_error=error, unchecked="")
