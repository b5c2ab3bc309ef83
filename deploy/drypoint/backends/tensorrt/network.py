"""An engine as the device pipeline's network."""

import ctypes
import logging
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from drypoint_kernels import CudaError, plugin
from drypoint_kernels.cuda import driver
from drypoint_kernels.cuda.launch import kernel
from drypoint_kernels.cuda.memory import DeviceArray, copy_from

from ...support.gpu import gpu_key
from . import library
from .manifest import Manifest
from .saved import read_saved, save, saved_path

TYPES = {"image": np.uint8, "thin": np.uint8, "state": np.int32}
"""The other tensors are float32."""

log = logging.getLogger("drypoint")


class EngineNetwork:
    """Make it inside `driver.current()`, which also proves a driver: without one, deserialising segfaults."""

    def __init__(self, content: bytes, manifest: Manifest, path: Path) -> None:
        trt, gpu = library.module(manifest.flavour), driver.gpu()
        if trt.__version__ != manifest.version:
            raise manifest.mismatch(
                path, f"was built with {manifest.flavour} {manifest.version}, but {trt.__version__} is installed"
            )
        if not manifest.runs_on(gpu.architecture):
            cause = f"was built for {manifest.built_for}, but this is {gpu.name} (sm_{gpu.architecture})"
            raise replace(manifest, architectures=[gpu.architecture]).mismatch(path, cause)
        if manifest.multiprocessors and manifest.multiprocessors > gpu.multiprocessors:
            raise manifest.mismatch(
                path,
                f"was built for {manifest.multiprocessors} multiprocessors, and may deadlock on this {gpu.name}, which "
                f"has {gpu.multiprocessors} (on a Jetson, the power mode decides that)",
            )
        if manifest.head == "plugin":
            plugin.register(trt)
        self._rtx = manifest.flavour == "tensorrt-rtx"
        with library.reporting(manifest.flavour, f"loading {path.name}"):
            self._load(trt, content, manifest, path)
        names = [self._engine.get_tensor_name(index) for index in range(self._engine.num_io_tensors)]
        # Each has an allocation of its own, since TensorRT needs addresses that are multiples of 256.
        self._arrays = {
            name: DeviceArray(tuple(self._engine.get_tensor_shape(name)), TYPES.get(name, np.float32)) for name in names
        }
        for name, array in self._arrays.items():
            if not self._context.set_tensor_address(name, array.address):
                raise CudaError(f"TensorRT refused the address of {name} in {path.name}: {library.last_words()}")
        self.image = self._arrays["image"]
        self._noise = self._arrays.get("noise")
        self._state = self._arrays.get("state")
        # `thin` is for other programs: the pipeline finds its own lines, at the picture's size and any threshold.
        self.outputs = {name: array for name, array in self._arrays.items() if name not in {"noise", *TYPES}}

    def _load(self, trt: Any, content: bytes, manifest: Manifest, path: Path) -> None:
        with library.starting(manifest.flavour):
            self._runtime = trt.Runtime(library.logger(manifest.flavour))
        self._engine = self._runtime.deserialize_cuda_engine(content)
        self._context: Any = None
        if self._engine is not None and self._rtx:
            self._compile_kernels(saved_path(f"{manifest.engine_sha256[:24]}-{gpu_key()}.kernels"))
        elif self._engine is not None:
            self._context = self._engine.create_execution_context()
        if self._context is None:
            raise manifest.mismatch(path, f"does not load ({library.last_words()})")

    def _compile_kernels(self, path: Path) -> None:
        """TensorRT-RTX compiles an engine's kernels as it makes the context, unless its runtime cache has them."""
        self._config = self._engine.create_runtime_config()
        self._kernels = self._config.create_runtime_cache()
        if saved := read_saved(path):
            self._kernels.deserialize(saved)
        cached = self._config.set_runtime_cache(self._kernels)
        if not cached:
            log.warning("TensorRT-RTX refused its cache, so the engine's kernels are compiled at each start.")
        self._context = self._engine.create_execution_context(self._config)
        if cached and self._context is not None:
            save(path, self._kernels)

    def enqueue(self, stream: int, noise_state: int) -> None:
        if self._state:
            copy_from(self._state, noise_state, stream)
        if self._noise:
            addresses = map(ctypes.c_uint64, (noise_state, self._noise.address))
            kernel("noise", "fill_noise")(stream, *addresses, ctypes.c_int(math.prod(self._noise.shape)))
        library.messages.clear()
        if not self._context.execute_async_v3(stream):
            raise CudaError(f"TensorRT could not run the engine: {library.last_words()}")

    def capture(self, stream: int, work: Callable[[], None]) -> Callable[[], None]:
        if self._rtx and not self._context.is_stream_capturable(stream):
            raise CudaError("TensorRT-RTX cannot capture this engine. One that is built again may allow it.")
        return driver.capture(stream, work)

    def __del__(self) -> None:
        # Each must go before what it was made from: the context, its cache, their settings, the engine, the runtime.
        for name in ("_context", "_kernels", "_config", "_engine"):
            setattr(self, name, None)
