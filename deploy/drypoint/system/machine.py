"""What this machine is, for benchmarks and bug reports."""

import contextlib
import platform
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

from .. import __version__
from ..support.cores import cores
from ..support.gpu import find_gpu, has_gpu, package_version

PACKAGES = (
    "numpy",
    "av",
    "onnx",
    "onnxruntime",
    "openvino",
    "tensorrt",
    "tensorrt-cu12",
    "tensorrt-rtx",
    "polygraphy",
    "cuda-bindings",
    "torch",
    "numba",
)
SENSORS = Path("/sys/class/hwmon")
INPUT_RAILS = ("VDD_IN", "VIN")
"""All that the board draws: on Orin Nano and NX, and on the Thor developer kit."""
MODULE_RAILS = (("VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0"), ("VDD_GPU", "VDD_CPU_SOC_MSS", "VIN_SYS_5V0"))
"""Rails that together feed the module: on AGX Orin, and on Thor."""


def power_mode() -> str | None:
    """A Jetson's nvpmodel mode."""
    if not shutil.which("nvpmodel"):
        return None
    found = re.search(
        r"Power Mode:\s*(\S+)", subprocess.run(["nvpmodel", "-q"], capture_output=True, text=True, check=False).stdout
    )
    return found[1] if found else None


def _rails(sensors: Path) -> dict[str, float]:
    """Watts by name. An INA3221 gives millivolts and milliamps for three rails, and an INA238 microwatts for one."""
    rails = {}
    for label in sensors.glob("hwmon*/in[1-3]_label"):
        channel = label.name[2]
        with contextlib.suppress(OSError, ValueError):
            millivolts = int(label.with_name(f"in{channel}_input").read_text())
            milliamps = int(label.with_name(f"curr{channel}_input").read_text())
            rails[label.read_text().strip()] = millivolts * milliamps / 1e6
    for label in sensors.glob("hwmon*/label"):
        with contextlib.suppress(OSError, ValueError):
            rails[label.read_text().strip()] = int(label.with_name("power1_input").read_text()) / 1e6
    return rails


def watts(sensors: Path = SENSORS) -> float | None:
    """A Jetson's draw: its input rail, or else the sum of the module's rails. None unless all of one set are read."""
    rails = _rails(sensors)
    for name in INPUT_RAILS:
        if name in rails:
            return rails[name]
    for names in MODULE_RAILS:
        if all(name in rails for name in names):
            return sum(rails[name] for name in names)
    return None


def describe() -> dict[str, Any]:
    import cv2

    cpuinfo, board = Path("/proc/cpuinfo"), Path("/proc/device-tree/model")
    processor = re.search(r"model name\s*:\s*(.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    gpu = find_gpu() if has_gpu() else None
    versions = {"drypoint": __version__, "python": platform.python_version(), "opencv": cv2.__version__}
    return {
        "platform": platform.platform(),
        "board": board.read_text().strip("\0\n") if board.exists() else None,
        "processor": processor[1] if processor else platform.machine(),
        "cores": cores(),
        "gpu": gpu and f"{gpu.name} (sm_{gpu.architecture})",
        "multiprocessors": gpu and gpu.multiprocessors,
        "cuda_driver": gpu and gpu.driver_version,
        "power_mode": power_mode(),
        "versions": versions | {name: version for name in PACKAGES if (version := package_version(name))},
    }
