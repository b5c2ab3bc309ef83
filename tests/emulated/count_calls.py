"""A frame's calls to the driver, which only the stand-in can count. test_on_emulator.py starts this file."""

import gc

import numpy as np
import pytest

from drypoint import Look
from drypoint.bench import calls
from drypoint.drawing.looks import VIEWS
from drypoint.pipeline.geometry import Tiling
from drypoint_kernels.cuda import driver
from drypoint_kernels.cuda.memory import DeviceArray
from stand_ins import DeviceTerrain, cost, counts, detector_on

ONE_OF_EACH = {"uploads": 1, "graph_launches": 1, "downloads": 1}


def test_every_view_of_a_4k_frame_is_one_upload_one_launch_and_one_download(monkeypatch):
    backend, rgb = DeviceTerrain(), np.zeros((2160, 3840, 3), np.uint8)
    session = detector_on(backend, monkeypatch, size="480x270").session()
    session.start(rgb, Look()).result()
    for view in VIEWS:
        assert cost(lambda view=view: session.draw(rgb, Look(view))) == ONE_OF_EACH
    assert len(backend.networks) == 1


def test_a_thread_sleeps_while_it_waits_for_its_frame(monkeypatch):
    waits = []
    create, wait = driver.cuda.cuEventCreate, driver.Event.wait
    flags = {}

    def noting_flags(flag):
        status, handle = create(flag)
        flags[int(handle)] = flag
        return status, handle

    monkeypatch.setattr(driver.cuda, "cuEventCreate", noting_flags)
    monkeypatch.setattr(driver.Event, "wait", lambda event: (waits.append(flags[int(event.handle)]), wait(event))[1])
    detector_on(DeviceTerrain(), monkeypatch)(np.zeros((30, 40, 3), np.uint8))
    assert waits == [driver.cuda.CUevent_flags.CU_EVENT_BLOCKING_SYNC.value]


def test_tiles_share_one_network_and_one_graph(monkeypatch):
    backend, rgb = DeviceTerrain(), np.zeros((150, 200, 3), np.uint8)
    detect = detector_on(backend, monkeypatch, Tiling(100, 64, 32))
    detect(rgb, explain=True)
    assert cost(lambda: detect(rgb, explain=True).lines) == ONE_OF_EACH
    assert len(backend.networks) == 1


@pytest.mark.parametrize(("size", "tiles"), [((3840, 2160), 1), ((7680, 4320), 24)])
def test_a_16_gb_gpu_tiles_only_what_it_cannot_hold(monkeypatch, size, tiles):
    assert len(detector_on(DeviceTerrain(), monkeypatch).arrange(size).tiles) == tiles


def test_results_left_on_the_device_need_no_download_and_no_new_memory(monkeypatch):
    detect, frame = detector_on(DeviceTerrain(), monkeypatch), DeviceArray.from_numpy(np.zeros((30, 40, 3), np.uint8))
    detect(frame, on_device=True)
    assert cost(lambda: detect(frame, on_device=True)) == {"uploads": 1, "graph_launches": 1}


def test_close_frees_all_memory_at_once(monkeypatch):
    gc.collect()
    gc.disable()
    try:
        before, detect = counts(), detector_on(DeviceTerrain(), monkeypatch)
        sessions = [detect.session() for _ in range(2)]
        for width, session in zip((40, 50), sessions, strict=True):
            session(np.zeros((30, width, 3), np.uint8))
            session.start(np.zeros((30, width, 3), np.uint8))
        assert counts()["device_bytes"] > before["device_bytes"]
        detect.close()
        assert counts()["device_bytes"] == before["device_bytes"]
        assert counts()["pinned_bytes"] == before["pinned_bytes"]
    finally:
        gc.enable()


def test_the_gpu_benchmarks_table_has_a_time_for_every_call(monkeypatch):
    detect = detector_on(DeviceTerrain(), monkeypatch)
    times = calls.time_calls(detect, (48, 32), 0, DeviceArray.from_numpy)
    assert {
        calls.DEVICE,
        "A CUDA array in, results left there",
        *(f"`draw`, `{view}`" for view in VIEWS),
    } <= times.keys()
    spent = cost(lambda: calls.overlapped_fps(detect, calls.frames_of((48, 32)), 5, videos=4))
    assert spent["graph_launches"] == 1 + 4 * 5
