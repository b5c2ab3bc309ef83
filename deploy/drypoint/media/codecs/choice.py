"""Which codec ran, and why it was not a faster one."""

import ctypes
import logging
from typing import NamedTuple

import av

from drypoint_kernels import CudaError

from ...errors import BackendUnavailable, DrypointError

FAULTS = (DrypointError, CudaError, av.FFmpegError, OSError, ValueError, RuntimeError)
"""All the ways in which PyAV, GStreamer and CUDA say that a codec cannot be used."""

log = logging.getLogger("drypoint")


class Choice(NamedTuple):
    name: str
    reason: str = ""
    """Why hardware was passed over. Safe to show."""
    is_news: bool = False
    """Whether this machine has that hardware, so that its owner would want to know."""

    @classmethod
    def after(cls, name: str, passed_over: str, error: BaseException) -> "Choice":
        cause = getattr(error, "strerror", None) or str(error).rstrip(".")
        return cls(name, f"{passed_over}: {cause}", not isinstance(error, BackendUnavailable))

    def announce(self, before: "Choice | None", task: str) -> "Choice":
        """A fall back is logged once, however often a camera reconnects."""
        if self.is_news and self != before:
            log.warning("%s with %s, and not with %s.", task, self.name, self.reason)
        return self


def require_nvidia_driver() -> None:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise BackendUnavailable("there is no NVIDIA driver") from None
