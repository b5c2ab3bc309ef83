"""The CUDA driver: one GPU's primary context, which PyTorch, CuPy and TensorRT use too, with its streams and graphs."""

import ctypes
import functools
import gc
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from cuda.bindings import driver as cuda

from .. import CudaError


def call(function: Any, *arguments: object) -> Any:
    status, *results = function(*arguments)
    if status != cuda.CUresult.CUDA_SUCCESS:
        raise CudaError(f"{function.__name__} failed: {status.name}.")
    return results[0] if len(results) == 1 else results


class Gpu(NamedTuple):
    name: str
    architecture: int
    multiprocessors: int
    driver_version: str
    context: Any
    memory_bytes: int


@functools.cache
def gpu() -> Gpu:
    """The first GPU that CUDA_VISIBLE_DEVICES leaves."""
    try:
        call(cuda.cuInit, 0)
    except (RuntimeError, CudaError) as error:
        cause = error if isinstance(error, CudaError) else "libcuda does not load."
        raise CudaError(f"There is no usable NVIDIA driver or GPU: {cause}") from error
    device = call(cuda.cuDeviceGet, 0)
    major, minor, multiprocessors = (
        call(cuda.cuDeviceGetAttribute, getattr(cuda.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}"), device)
        for name in ("COMPUTE_CAPABILITY_MAJOR", "COMPUTE_CAPABILITY_MINOR", "MULTIPROCESSOR_COUNT")
    )
    name = call(cuda.cuDeviceGetName, 128, device).split(b"\0")[0].decode()
    version = call(cuda.cuDriverGetVersion)
    context = call(cuda.cuDevicePrimaryCtxRetain, device)
    release = f"{version // 1000}.{version % 1000 // 10}"
    return Gpu(name, 10 * major + minor, multiprocessors, release, context, int(call(cuda.cuDeviceTotalMem, device)))


@contextmanager
def current() -> Iterator[None]:
    """Make the context current in this thread, and put the caller's own back afterwards."""
    call(cuda.cuCtxPushCurrent, gpu().context)
    try:
        yield
    finally:
        call(cuda.cuCtxPopCurrent)


def release_with(owner: object, function: Any, handle: object) -> None:
    """Free a handle along with its owner. At exit that is left to the driver, which may already be unloading."""

    def release() -> None:
        with current():
            function(handle)

    weakref.finalize(owner, release).atexit = False


def used_bytes() -> int:
    with current():
        free, total = call(cuda.cuMemGetInfo)
    return int(total - free)


class Event:
    def __init__(self, sleeps: bool = False) -> None:
        """With `sleeps`, a thread that waits for it gives up its core. Otherwise it spins, and wakes sooner."""
        self.handle = call(cuda.cuEventCreate, cuda.CUevent_flags.CU_EVENT_BLOCKING_SYNC.value if sleeps else 0)
        release_with(self, cuda.cuEventDestroy, self.handle)

    def record(self, stream: int) -> "Event":
        call(cuda.cuEventRecord, self.handle, stream)
        return self

    def hold_back(self, stream: int) -> None:
        """Make later work on the stream wait for this event."""
        call(cuda.cuStreamWaitEvent, stream, self.handle, 0)

    def wait(self) -> None:
        call(cuda.cuEventSynchronize, self.handle)

    def ms_since(self, start: "Event") -> float:
        return float(call(cuda.cuEventElapsedTime, start.handle, self.handle))


class Stream:
    def __init__(self) -> None:
        self.handle = int(call(cuda.cuStreamCreate, cuda.CUstream_flags.CU_STREAM_NON_BLOCKING.value))
        release_with(self, cuda.cuStreamDestroy, self.handle)

    def wait(self) -> None:
        call(cuda.cuStreamSynchronize, self.handle)


def capture(stream: int, work: Callable[[], None]) -> Callable[[], None]:
    """Record what `work` puts on the stream as a CUDA graph, and return a function that replays it there."""
    gc.collect()  # Memory that the collector freed in mid-capture would spoil it.
    call(cuda.cuStreamBeginCapture, stream, cuda.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)
    try:
        work()
    finally:
        graph = call(cuda.cuStreamEndCapture, stream)
    try:
        executable = call(cuda.cuGraphInstantiate, graph, 0)
    finally:
        cuda.cuGraphDestroy(graph)

    def replay() -> None:
        call(cuda.cuGraphLaunch, executable, stream)

    release_with(replay, cuda.cuGraphExecDestroy, executable)
    return replay


class Kernel:
    """One function of a cubin. Kernels loop over their work, so any grid is correct."""

    BLOCK = 256

    def __init__(self, cubin: bytes, name: str) -> None:
        with current():
            module = call(cuda.cuModuleLoadData, cubin)
            self._function = call(cuda.cuModuleGetFunction, module, name.encode())
        release_with(self, cuda.cuModuleUnload, module)

    def __call__(self, stream: int, *arguments: Any, threads: int | None = None) -> None:
        """`arguments` are ctypes values. With no `threads`, the grid fills the GPU once."""
        blocks = max(1, -(-threads // self.BLOCK)) if threads is not None else 8 * gpu().multiprocessors
        pointers = (ctypes.c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
        call(
            cuda.cuLaunchKernel,
            self._function,
            blocks,
            1,
            1,
            self.BLOCK,
            1,
            1,
            0,
            stream,
            ctypes.addressof(pointers),
            0,
        )
