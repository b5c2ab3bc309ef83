"""Back ends whose networks ignore the picture, and give a fixed terrain of ridges, gaps, forks and ripples."""

import ctypes
import weakref
from collections import Counter

import cv2
import numpy as np

from drypoint import EdgeDetector
from drypoint.backends.base import DeviceBackend, HostBackend
from drypoint.graph.metadata import ModelInfo
from drypoint_kernels.cuda import driver
from drypoint_kernels.cuda.launch import FusedHead
from drypoint_kernels.cuda.memory import DeviceArray
from drypoint_kernels.ops.head import Rules, sigmoid

RULES = Rules.from_array([[x1, x2, 0.25, 0.35, 8 * x2 - 4, 0.5, 6] for x2 in (0.9, 0.1) for x1 in (0.5, 0.1)])
NAMES = ("uploads", "downloads", "graph_launches", "kernel_launches", "allocations", "device_bytes", "pinned_bytes")
MODEL = {"family": "realtime", "uncertainty": True, "mixture": True}
INFO = ModelInfo(0.5, RULES, recipe={"model": MODEL})


def terrain(width, height):
    """The logits, and the network's maps."""
    noise = np.random.default_rng(width).standard_normal((3, height, width), np.float32)
    one, other, ripples = (cv2.GaussianBlur(part, (0, 0), blur) for part, blur in zip(noise, (4, 5, 1.2), strict=True))
    mu = (1.2 - 70 * np.minimum(np.abs(one), np.abs(other)) + 3 * ripples).astype(np.float32)
    y, x = np.indices((height, width), np.float32)
    waves = 0.5 + 0.5 * np.cos(x / 5 + y / 7)
    maps = {"probability": sigmoid(mu), "uncertainty": waves / 2, "x1": waves, "x2": sigmoid(mu)}
    maps |= {"strategy_0": waves[::2, ::2], "strategy_1": waves[::4, ::4]}
    return mu, {name: np.ascontiguousarray(values, np.float32)[None, None] for name, values in maps.items()}


class HostTerrain(HostBackend):
    name, precision, info = "host", "fp32", INFO

    def __init__(self, fixed_size=None):
        self.fixed_size = fixed_size

    def network(self, size):
        mu, maps = terrain(*size)

        def run(inputs):
            if "noise" not in inputs:
                return maps
            return maps | {"probability": sigmoid(mu + maps["uncertainty"] * inputs["noise"])}

        return run


class TerrainNetwork:
    def __init__(self, size, sample):
        mu, maps = terrain(*size)
        self.image = DeviceArray((1, *size[::-1], 3), np.uint8)
        self.outputs = {name: DeviceArray.from_numpy(values) for name, values in maps.items()}
        self._mu, self._head, self._sample = DeviceArray.from_numpy(mu), FusedHead(None), sample

    def enqueue(self, stream, noise_state):
        if self._sample:
            probability, sigma = (self.outputs[name].address for name in ("probability", "uncertainty"))
            self._head(stream, self._mu.nbytes // 4, self._mu.address, probability, sigma, state=noise_state)

    def capture(self, stream, work):
        return driver.capture(stream, work)


class DeviceTerrain(DeviceBackend):
    name, precision, info, device = "device", "fp32", INFO, "gpu"
    sample = False

    def __init__(self, fixed_size=None):
        self.fixed_size, self.networks = fixed_size, []

    def network(self, size):
        network = TerrainNetwork(size, self.sample)
        self.networks.append(weakref.ref(network))
        return network


def detector_on(backend, monkeypatch, tiling=None, **options):
    backend.sample = options.get("sample", False)
    with monkeypatch.context() as patch:
        patch.setattr("drypoint.detector.open_backend", lambda *_: backend)
        if tiling:
            for module in ("host", "device"):
                patch.setattr(f"drypoint.pipeline.{module}.tiling_for", lambda *_: tiling)
        return EdgeDetector(**options)


def points_of(edges):
    return [(line.points.tolist(), line.closed, line.probability, line.uncertainty) for line in edges.lines]


def counts():
    """Of the calls to the stand-in for the driver."""
    find = ctypes.CDLL("libcuda.so.1").emulated_counts
    find.restype = ctypes.POINTER(ctypes.c_longlong * len(NAMES))
    return Counter(dict(zip(NAMES, find().contents, strict=True)))


def cost(work):
    before = counts()
    work()
    return dict(counts() - before)
