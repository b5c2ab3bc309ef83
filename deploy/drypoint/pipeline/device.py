"""The pipeline on a GPU: one upload, one CUDA graph and one download a frame.

Each of the three has a stream, so one frame's transfers overlap another's compute. Buffers come from pools, so nothing
is allocated once a video is under way, and no frame waits for another's result to be read.
"""

import math
import sys
import threading
import time
import weakref
from functools import partial
from typing import Any

import numpy as np

from drypoint_kernels.cuda.driver import Event, Stream, current, gpu
from drypoint_kernels.cuda.layout import ALIGNMENT
from drypoint_kernels.cuda.memory import DeviceArray, Loan, Pinned, Pool, copy, download, upload
from drypoint_kernels.ops.grid import Skeleton
from drypoint_kernels.ops.resize import Size
from drypoint_kernels.ops.yuv import Colours

from ..backends.base import DeviceBackend, DeviceNetwork
from ..errors import DrypointError
from ..media.yuv import Nv12, Picture, Yuv, arrays_of, is_on_device
from ..support.sharing import Recent, Turns
from .base import CLOSED, Pending, Pipeline, Result, Task, make_edges
from .device_graph import FrameGraph, description_bytes
from .device_plan import Plan, history_layout
from .geometry import Geometry, tiling_for

LEGACY_STREAM = 1
BYTES_PER_PIXEL = 1024
"""A picture is run whole if the GPU has this much memory for each pixel: ample for a network, with room for others."""
MAX_WHOLE_PIXELS = 7680 * 4320
MAX_PINNED_BYTES = 512 << 20
"""Results are views of pinned memory, which spares a copy. Once callers hold this much, they get copies."""


class _Slot:
    """Carries one frame's description and picture up, and marks its progress."""

    def __init__(self, nbytes: int) -> None:
        self.nbytes, self.host, self.device = nbytes, Pinned(nbytes), DeviceArray.of_bytes(nbytes)
        self.events = {stage: (Event(), Event()) for stage in ("upload", "compute")}
        self.events["download"] = Event(), Event(sleeps=True)
        self.in_use: object = None
        """What the GPU may still be reading or writing for the last frame, if nobody waited for it."""

    def stage(self, picture: Picture, offset: int) -> Picture:
        """Copy a host picture into pinned memory. Returns it as it will lie on the GPU."""
        staging = np.asarray(self.host)[offset:]
        if not isinstance(picture, Yuv):
            np.copyto(staging[: picture.nbytes].reshape(picture.shape), picture)
            return DeviceArray(picture.shape, np.uint8, self.device, offset)
        width, height = picture.size
        shape = height * 3 // 2, width
        picture.copy(into=staging[: math.prod(shape)].reshape(shape))
        return _as_nv12(DeviceArray(shape, np.uint8, self.device, offset), picture.colours)

    def wait(self) -> None:
        if self.in_use is not None:
            self.events["download"][1].wait()
            self.in_use = None


class _History:
    def __init__(self) -> None:
        self.scaled: Size | None = None
        self.block: DeviceArray | None = None


class _Flight:
    """One frame's buffers. They go back to their pools when it is dropped."""

    plan: Plan
    results: Loan[DeviceArray]
    landing: Loan[Pinned] | None = None

    def __init__(self, graph: FrameGraph, slot: Loan[_Slot]) -> None:
        self.graph, self._loan, self.slot = graph, slot, slot.buffer


class DevicePipeline(Pipeline):
    def __init__(self, backend: DeviceBackend, seed: int) -> None:
        self._backend: DeviceBackend | None = backend
        self._seed, self._rules = seed, backend.info.rules
        self.tiling = tiling_for(backend.info.family, min(gpu().memory_bytes // BYTES_PER_PIXEL, MAX_WHOLE_PIXELS))
        self._turns = Turns()
        self._networks: weakref.WeakValueDictionary[Size, DeviceNetwork] = weakref.WeakValueDictionary()
        self._graphs: Recent[FrameGraph] = Recent()
        self._plans: Recent[Plan] = Recent(64, 256)
        self._slots, self._results, self._landings = Pool(_Slot), Pool(DeviceArray.of_bytes), Pool(Pinned)
        self._histories: weakref.WeakSet[_History] = weakref.WeakSet()
        self._lent: weakref.WeakSet[Loan[Pinned]] = weakref.WeakSet()
        self._lending = threading.Lock()
        self._working: DeviceArray | None = None
        with current():
            self._upload, self._compute, self._download = Stream(), Stream(), Stream()

    def history(self) -> _History:
        return _History()

    def start(self, picture: Picture, task: Task, history: _History | None = None) -> Pending:
        return Pending(partial(self._finish, self._submit(picture, task, history), task))

    def _submit(self, picture: Picture, task: Task, history: _History | None) -> _Flight:
        geometry, on_host = task.geometry, not is_on_device(picture)
        header = -(-description_bytes(len(geometry.tiles)) // ALIGNMENT) * ALIGNMENT
        nbytes = header + sum(array.nbytes for array in arrays_of(picture)) if on_host else header
        with current():
            graph = self._graphs.get((geometry.network, len(geometry.tiles)), partial(self._make_graph, geometry))
            flight = _Flight(graph, Loan(self._slots, nbytes))
            slot = flight.slot
            slot.wait()
            source = slot.stage(picture, header) if on_host else picture
            with self._turns:
                description = self._prepare(flight, source, task, history)
                np.asarray(slot.host)[: len(description)] = np.frombuffer(description, np.uint8)
                # The caller's stream may be writing the picture, or reading results whose memory is about to be reused.
                if not on_host or task.wanted.on_device:
                    for stream in {_callers_stream(array) for array in arrays_of(source)}:
                        slot.events["upload"][0].record(stream).hold_back(self._upload.handle)
                self._enqueue(flight, nbytes)
                slot.in_use = flight.graph, history and history.block, None if on_host else picture
        return flight

    def _prepare(self, flight: _Flight, picture: Picture, task: Task, history: _History | None) -> bytes:
        """Find the frame its memory, and describe it."""
        if self._backend is None:
            raise DrypointError(CLOSED)
        geometry, wanted = task.geometry, task.wanted
        outputs = tuple(flight.graph.network.outputs)
        flight.plan = plan = self._plans.get((geometry, wanted), partial(Plan, geometry, wanted, outputs, self._rules))
        if self._working is None or self._working.nbytes < plan.working.nbytes:
            self._compute.wait()
            # With room for the two float maps that another view may add.
            self._working = DeviceArray.of_bytes(plan.working.nbytes + 8 * math.prod(geometry.scaled) + 2 * ALIGNMENT)
        flight.results = Loan(self._results, max(1, plan.results.nbytes))
        if plan.results.parts and not wanted.on_device:
            flight.landing = Loan(self._landings, plan.results.nbytes)
        places = plan.working.addresses(self._working.address) | plan.results.addresses(flight.results.address)
        continues = history is not None and history.scaled == geometry.scaled
        if history is not None:
            layout = history_layout(geometry.scaled)
            if history.block is None or not continues:
                history.scaled, history.block = geometry.scaled, DeviceArray.of_bytes(layout.nbytes)
                self._histories.add(history)
            places |= layout.addresses(history.block.address)
        return plan.describe(task, picture, places, continues, self._seed)

    def _make_graph(self, geometry: Geometry) -> FrameGraph:
        """Other sessions run on while an engine is built, and wait only for the capture."""
        backend = self._backend
        if backend is None:
            raise DrypointError(CLOSED)
        network = self._networks.get(geometry.network)
        if network is None:
            network = self._networks[geometry.network] = backend.network(geometry.network)
        with self._turns:
            return FrameGraph(network, len(geometry.tiles), self._compute)

    def _enqueue(self, flight: _Flight, nbytes: int) -> None:
        slot, (up, compute, down) = flight.slot, (self._upload.handle, self._compute.handle, self._download.handle)
        slot.events["upload"][0].record(up)
        upload(slot.device, slot.host, nbytes, up)
        slot.events["upload"][1].record(up).hold_back(compute)
        slot.events["compute"][0].record(compute)
        copy(flight.graph.description, slot.device, compute)
        flight.graph.launch()
        slot.events["compute"][1].record(compute).hold_back(down)
        slot.events["download"][0].record(down)
        if flight.landing:
            download(flight.landing.buffer, flight.results.buffer, flight.plan.results.nbytes, down)
        slot.events["download"][1].record(down)

    def _finish(self, flight: _Flight, task: Task) -> Result:
        with current():
            flight.slot.wait()
        layout = flight.plan.results
        arrays: dict[str, Any]
        if flight.landing is None:
            arrays = layout.on_device(flight.results)
        else:
            block = np.asarray(flight.landing)[: layout.nbytes]
            with self._lending:
                if sum(loan.buffer.nbytes for loan in self._lent) < MAX_PINNED_BYTES:
                    self._lent.add(flight.landing)
                else:
                    block = block.copy()
            arrays = layout.on_host(block)
        view: Any = arrays.pop("view", None)
        skeleton = partial(_skeleton, arrays.pop("points", None))
        if task.wanted.nv12:
            view = _as_nv12(view, task.wanted.nv12)
        edges = make_edges(task, arrays, skeleton, "scaled_uncertainty" in flight.plan.working.parts)
        return Result(edges, lambda: view)

    def time_stages(self, picture: np.ndarray, task: Task, history: _History | None) -> dict[str, float]:
        """The graph has no clock inside, so what follows the network is run again to be timed."""
        started = time.perf_counter()
        flight = self._submit(picture, task, history)
        self._finish(flight, task)
        total = 1000 * (time.perf_counter() - started)
        with self._turns, current():
            times = {stage: end.ms_since(start) for stage, (start, end) in flight.slot.events.items()}
            start, end = flight.slot.events["compute"]
            copy(flight.graph.description, flight.slot.device, self._compute.handle)
            start.record(self._compute.handle)
            flight.graph.enqueue_finishing()
            end.record(self._compute.handle).wait()
            drawing = end.ms_since(start)
        return times | {"compute": times["compute"] - drawing, "drawing": drawing, "total": total}

    def close(self) -> None:
        with self._turns, current():
            backend, self._backend = self._backend, None
            for stream in (self._upload, self._compute, self._download):
                stream.wait()
            for history in self._histories:
                history.block = None
            for pool in (self._slots, self._results, self._landings):
                pool.close()
            self._working = None
        self._graphs.clear()
        if backend:
            backend.close()


def _as_nv12(packed: np.ndarray | DeviceArray, colours: Colours) -> Nv12:
    if isinstance(packed, np.ndarray):
        return Nv12.from_packed(packed, colours)
    height, width = packed.shape[0] * 2 // 3, packed.shape[1]
    y = DeviceArray((height, width), np.uint8, packed)
    return Nv12(y, DeviceArray((height // 2, width // 2, 2), np.uint8, packed, y.nbytes), *colours)


def _skeleton(points: np.ndarray | DeviceArray | None) -> Skeleton:
    if points is None:
        raise DrypointError("This frame's lines were not asked for. Start it with maps=True or lines=True.")
    return Skeleton.from_map(points.numpy() if isinstance(points, DeviceArray) else points)


def _callers_stream(array: Any) -> int:
    """The stream that an array names, or else PyTorch's current one, since its arrays name none; or the default."""
    if stream := array.__cuda_array_interface__.get("stream"):
        return int(stream)
    if type(array).__module__.partition(".")[0] == "torch":
        return int(sys.modules["torch"].cuda.current_stream(array.device).cuda_stream) or LEGACY_STREAM
    return LEGACY_STREAM
