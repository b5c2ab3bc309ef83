"""Whether there is a GPU to use."""

import functools
import importlib.metadata
import logging
import platform
from typing import Any

from drypoint_kernels import CudaError

from ..errors import BackendUnavailable, load

FIRST_DRIVER = {12: 525, 13: 580}
"""The first driver release that runs each major version of CUDA."""

log = logging.getLogger("drypoint")


class DriverTooOld(BackendUnavailable):
    """There is a GPU, but its driver cannot run the CUDA that the installed packages were built for."""


def is_jetson() -> bool:
    return "tegra" in platform.release()


def package_version(name: str) -> str | None:
    return next((one.version for one in importlib.metadata.distributions(name=name)), None)


def find_gpu(runtime: str | None = None) -> Any:
    """The first GPU, as `drypoint_kernels.cuda.driver.Gpu`. Raises BackendUnavailable, with the cause, without one.

    `runtime` names a package, such as tensorrt, that the driver must be able to run too.
    """
    try:
        gpu = load("drypoint_kernels.cuda.driver:gpu", "tensorrt")()
    except CudaError as error:
        raise BackendUnavailable(
            f"{error} Check nvidia-smi; in a container, pass the GPU in. The CPU back ends need none."
        ) from error
    _check_driver(gpu.driver_version, runtime)
    return gpu


def gpu_key() -> str:
    """For the names of what is tuned to this GPU. A Jetson's power mode changes its number of multiprocessors."""
    gpu = find_gpu()
    return f"sm{gpu.architecture}x{gpu.multiprocessors}"


def _check_driver(version: str, runtime: str | None) -> None:
    """Without this, a driver that is too old shows only later, as a null builder or a kernel that does not load."""
    have = int(version.partition(".")[0])
    package, needed = "cuda-bindings", int(load("cuda.bindings:__version__", "tensorrt").partition(".")[0])
    if needed <= have and runtime and package_version(f"{runtime}-cu{have + 1}-libs"):
        package, needed = runtime, have + 1
    if needed <= have:
        return
    remedy = f"Update the driver to {FIRST_DRIVER[needed]} or later" if needed in FIRST_DRIVER else "Update the driver"
    if have == 12:
        remedy += ", or in a new virtual environment install '.[tensorrt-cu12]' ('.[jetson6]' on JetPack 6)"
    raise DriverTooOld(f"The NVIDIA driver runs CUDA {version}, but {package} is built for CUDA {needed}. {remedy}.")


@functools.cache
def _warn_once(message: str) -> None:
    log.warning("Not using the GPU. %s", message)


def has_gpu() -> bool:
    try:
        find_gpu()
    except DriverTooOld as error:
        _warn_once(str(error))
        return False
    except BackendUnavailable:
        return False
    return True
