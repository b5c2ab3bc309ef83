"""Where the engines that Drypoint builds for itself are kept."""

from pathlib import Path

from drypoint_kernels.cache import cache_folder

from ...model.sources import sha256
from ...support.gpu import find_gpu, gpu_key
from . import library
from .building import Plan


def cached_engine_path(plan: Plan) -> Path:
    """Keyed by the graph's content (so its weights, size, precision and head), the GPU and the TensorRT version."""
    machine = f"{find_gpu().name} {gpu_key()} {plan.flavour} {library.module(plan.flavour).__version__}"
    key = sha256(plan.graph().SerializeToString(deterministic=True) + machine.encode())[:24]
    return cache_folder("engines") / f"{plan.size[0]}x{plan.size[1]}-{plan.precision}-{key}.engine"
