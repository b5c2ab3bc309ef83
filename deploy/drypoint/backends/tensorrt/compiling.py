"""From ONNX bytes to a strongly typed plan: precision lives in the graph, so one recipe serves 10.3 to 11.x and RTX."""

import re
from pathlib import Path
from typing import Any

from drypoint_kernels import plugin

from ...errors import DrypointError, load
from ...support.gpu import gpu_key
from . import library
from .progress import watch
from .saved import read_saved, save, saved_path

TYPE_WARNING = re.compile(r"uint8|zero.?point|type mismatch|unsupported (data ?)?type", re.IGNORECASE)


def workspace_bytes(width: int, height: int) -> int:
    """1 GiB up to 1920x1080. TensorRT's default is all of the GPU's memory, which a Jetson shares with the system.

    Beyond that size it grows, because a fused network keeps its activations there.
    """
    return (1 << 30) * max(width * height, 1920 * 1080) // (1920 * 1080)


def compile_plan(graph: bytes, flavour: library.Flavour, with_plugin: bool, architecture: int | None) -> bytes:
    """`architecture` is the SM version to build for: this GPU's, or with TensorRT-RTX any, or None for its default."""
    with library.reporting(flavour, "building") as warnings:
        plan = _compile(graph, flavour, with_plugin, architecture)
        # A type that TensorRT cannot honour draws a mere warning, and the engine then misreads its tensors.
        if doubts := [message for message in warnings if TYPE_WARNING.search(message)]:
            raise DrypointError(f"{flavour} would misread a type in this graph: {doubts[0]}")
    return plan


def _compile(graph: bytes, flavour: library.Flavour, with_plugin: bool, architecture: int | None) -> bytes:
    trt = library.module(flavour)
    settings = load("polygraphy.config", library.EXTRAS[flavour])
    settings.USE_TENSORRT_RTX = flavour == "tensorrt-rtx"
    from polygraphy.backend.trt import EngineBytesFromNetwork, NetworkFromOnnxBytes, util
    from polygraphy.exception import PolygraphyException
    from polygraphy.logger import G_LOGGER

    if util.trt.__version__ != trt.__version__:
        raise DrypointError("One process can build with TensorRT or TensorRT-RTX, but not both. Run them separately.")
    util.TRT_LOGGER = library.logger(flavour)
    if with_plugin:
        plugin.register(trt)
    try:
        with G_LOGGER.verbosity(G_LOGGER.CRITICAL + 1):
            with library.starting(flavour):
                builder, network, parser = NetworkFromOnnxBytes(graph, strongly_typed=True)()
            config = builder.create_builder_config()
            _, height, width, _ = network.get_input(0).shape
            config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, workspace_bytes(width, height))
            config.profiling_verbosity = trt.ProfilingVerbosity.DETAILED  # Names each kernel, for logs and profilers.
            timings = None
            if flavour == "tensorrt":
                config.clear_flag(trt.BuilderFlag.TF32)  # Or an FP32 engine would not be FP32.
                timings = _attach_timings(config, read_saved(_timings_path(trt)))
            else:
                _configure_rtx(trt, config, architecture)
            plan = bytes(watch(trt, config, EngineBytesFromNetwork((builder, network, parser), config)))
    except PolygraphyException as error:
        cause = library.last_words() if library.messages else str(error).splitlines()[0]
        raise DrypointError(f"{flavour} {trt.__version__} cannot build this graph: {cause}") from error
    if timings is not None:
        save(_timings_path(trt), timings)
    return plan


def _timings_path(trt: Any) -> Path:
    return saved_path(f"{trt.__version__}-{gpu_key()}.timings")


def _attach_timings(config: Any, saved: bytes) -> Any:
    """The kernel timings of earlier builds, which are most of a build's work. The cache must outlive the build.

    It is empty if TensorRT refuses those, and None if it refuses an empty one too.
    """
    for content in (saved, b""):
        timings = config.create_timing_cache(content)
        if timings is not None and config.set_timing_cache(timings, ignore_mismatch=False):
            return timings
    return None


def _configure_rtx(trt: Any, config: Any, architecture: int | None) -> None:
    config.set_flag(trt.BuilderFlag.REQUIRE_USER_ALLOCATION)  # An engine that allocates cannot join a CUDA graph.
    if architecture is not None:
        config.num_compute_capabilities = 1
        if not config.set_compute_capability(getattr(trt.ComputeCapability, f"SM{architecture}"), 0):
            raise DrypointError(f"TensorRT-RTX refused to build for sm_{architecture}: {library.last_words()}")
