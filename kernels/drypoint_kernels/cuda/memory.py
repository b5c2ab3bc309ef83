"""Device and pinned memory. Make and copy it inside `driver.current()`."""

import math
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

import numpy as np
from cuda.bindings import driver as cuda
from numpy.typing import DTypeLike

from .driver import call, current, release_with

MAX_SPARES = 32


class Pinned:
    """Page-locked host memory, which the GPU can copy to and from while it computes."""

    def __init__(self, nbytes: int) -> None:
        self.nbytes, self.address = nbytes, int(call(cuda.cuMemHostAlloc, nbytes, 0))
        release_with(self, cuda.cuMemFreeHost, self.address)

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return {"shape": (self.nbytes,), "typestr": "|u1", "data": (self.address, False), "version": 3}


class DeviceArray:
    """A contiguous array on the GPU. PyTorch, CuPy and PyCUDA take it through `__cuda_array_interface__`."""

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike, within: Any = None, offset: int = 0) -> None:
        """With `within`, which has an `address`, it is a view that keeps that memory alive."""
        self.shape, self.dtype, self._within = shape, np.dtype(dtype), within
        self.nbytes = math.prod(shape) * self.dtype.itemsize
        if within is None:
            self.address = int(call(cuda.cuMemAlloc, self.nbytes))
            release_with(self, cuda.cuMemFree, self.address)
        else:
            self.address = within.address + offset

    @classmethod
    def of_bytes(cls, nbytes: int) -> "DeviceArray":
        return cls((nbytes,), np.uint8)

    @classmethod
    def from_numpy(cls, values: np.ndarray) -> "DeviceArray":
        with current():
            array = cls(values.shape, values.dtype)
            array.fill(values)
        return array

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {
            "shape": self.shape,
            "typestr": self.dtype.str,
            "data": (self.address, False),
            "strides": None,
            "version": 3,
        }

    def fill(self, values: np.ndarray) -> None:
        """Copy from the host, and wait."""
        values = np.ascontiguousarray(values)
        call(cuda.cuMemcpyHtoD, self.address, values.ctypes.data, self.nbytes)
        # A copy from pageable memory may return before it lands, and our streams do not wait for the default one.
        call(cuda.cuStreamSynchronize, 0)

    def numpy(self) -> np.ndarray:
        """A copy on the host. Work that writes the array must have finished."""
        values = np.empty(self.shape, self.dtype)
        with current():
            call(cuda.cuMemcpyDtoH, values.ctypes.data, self.address, self.nbytes)
        return values


def strides_of(interface: Mapping[str, Any]) -> tuple[int, ...]:
    """Of a uint8 array's `__cuda_array_interface__`, which leaves them out where it is contiguous."""
    shape = interface["shape"]
    return tuple(interface.get("strides") or (math.prod(shape[axis + 1 :]) for axis in range(len(shape))))


def to_numpy(array: Any) -> np.ndarray:
    """A copy on the host of any uint8 CUDA array, with its strides. It waits for the stream that the array names."""
    interface = array.__cuda_array_interface__
    strides = strides_of(interface)
    reaches = [(length - 1) * stride for length, stride in zip(interface["shape"], strides, strict=True)]
    before = -sum(reach for reach in reaches if reach < 0)
    span = np.empty(sum(map(abs, reaches)) + 1, np.uint8)
    with current():
        call(cuda.cuStreamSynchronize, interface.get("stream") or 0)
        call(cuda.cuMemcpyDtoH, span.ctypes.data, interface["data"][0] - before, span.nbytes)
    return np.ndarray(interface["shape"], np.uint8, span, before, strides)


def upload(target: DeviceArray, source: Pinned, nbytes: int, stream: int) -> None:
    call(cuda.cuMemcpyHtoDAsync, target.address, source.address, nbytes, stream)


def download(target: Pinned, source: DeviceArray, nbytes: int, stream: int) -> None:
    call(cuda.cuMemcpyDtoHAsync, target.address, source.address, nbytes, stream)


def copy(target: DeviceArray, source: DeviceArray, stream: int) -> None:
    copy_from(target, source.address, stream)


def copy_from(target: DeviceArray, address: int, stream: int) -> None:
    """As many bytes as the target holds, from elsewhere on the device."""
    call(cuda.cuMemcpyDtoDAsync, target.address, address, target.nbytes, stream)


Buffer = TypeVar("Buffer", bound=Any)


class Pool(Generic[Buffer]):
    """Buffers that are used again. It has no lock, because the garbage collector gives buffers back at any moment."""

    def __init__(self, make: Callable[[int], Buffer]) -> None:
        self._make = make
        self._spares: deque[Buffer] = deque(maxlen=MAX_SPARES)

    def take(self, nbytes: int) -> Buffer:
        """One of at least this size. A spare that is too small is freed, so spares grow to fit what is asked."""
        try:
            spare = self._spares.pop()
        except IndexError:
            return self._make(nbytes)
        return spare if spare.nbytes >= nbytes else self._make(nbytes)

    def give_back(self, buffer: Buffer) -> None:
        self._spares.append(buffer)

    def close(self) -> None:
        """Free the spares now, and each other buffer as it comes back."""
        self._spares = deque(maxlen=0)


class Loan(Generic[Buffer]):
    """A pool's buffer, which goes back when nothing refers to the loan. Arrays that view a loan refer to it."""

    def __init__(self, pool: Pool[Buffer], nbytes: int) -> None:
        self.buffer: Buffer = pool.take(nbytes)
        self._pool = pool

    @property
    def address(self) -> int:
        return int(self.buffer.address)

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return dict(self.buffer.__array_interface__)

    def __del__(self) -> None:
        if hasattr(self, "_pool"):
            self._pool.give_back(self.buffer)
