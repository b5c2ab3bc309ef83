"""The builder's settings, on TensorRT-RTX, which builds real engines with no GPU."""

import logging
import os
import signal
import threading
import time
from types import SimpleNamespace

import pytest
import tensorrt_rtx as trt
from onnx.parser import parse_model

from drypoint import DrypointError
from drypoint.backends.tensorrt import compiling, library, progress
from drypoint.settings import CameraSettings, Detection, Run
from drypoint.streaming.site import Site


def graph(operator="Sigmoid", size=(64, 48)):
    shape = f"[1, {size[1]}, {size[0]}, 3]"
    return parse_model(f"""<ir_version: 9, opset_import: ["": 19]>
    small (uint8{shape} image) => (float{shape} probability) {{
        wide = Cast <to = 1> (image)
        probability = {operator}(wide)
    }}""").SerializeToString()


@pytest.fixture
def settings(monkeypatch):
    """What TensorRT's own config holds as the build starts."""
    seen = SimpleNamespace()

    def watch(trt, config, build):
        seen.workspace = config.get_memory_pool_limit(trt.MemoryPoolType.WORKSPACE)
        seen.user_allocation = config.get_flag(trt.BuilderFlag.REQUIRE_USER_ALLOCATION)
        seen.targets = [config.get_compute_capability(index) for index in range(config.num_compute_capabilities)]
        return progress.watch(trt, config, build)

    monkeypatch.setattr(compiling, "watch", watch)
    return seen


@pytest.mark.parametrize(("size", "gib"), [((64, 48), 1), ((1920, 1080), 1), ((3840, 2160), 4)])
def test_the_workspace_is_limited(settings, size, gib):
    assert compiling.compile_plan(graph(size=size), "tensorrt-rtx", False, None)
    assert settings.workspace == gib * 2**30


def test_an_rtx_engine_can_join_a_cuda_graph_and_be_built_for_turing(settings):
    assert compiling.compile_plan(graph(), "tensorrt-rtx", False, 75)
    assert settings.user_allocation
    assert settings.targets == [trt.ComputeCapability.SM75]


def test_a_target_that_the_builder_refuses_is_an_error(monkeypatch):
    monkeypatch.setattr(trt.IBuilderConfig, "set_compute_capability", lambda *_: False)
    with pytest.raises(DrypointError, match="refused to build for sm_75"):
        compiling.compile_plan(graph(), "tensorrt-rtx", False, 75)


def test_the_gpus_of_tensorrt_rtx_exclude_orin_and_the_h100():
    assert {75, 86, 89, 120} <= set(library.rtx_architectures())
    assert not {87, 90} & set(library.rtx_architectures())


def test_a_graph_that_cannot_be_built_gives_tensorrts_reason():
    with pytest.raises(DrypointError, match=r"cannot build this graph.*NoSuchOperator"):
        compiling.compile_plan(graph("NoSuchOperator"), "tensorrt-rtx", False, None)


def warn_in_the_build(monkeypatch, warnings):
    def watch(trt, config, build):
        for warning in warnings:
            library.logger("tensorrt-rtx").log(trt.ILogger.Severity.WARNING, warning)
        library.messages.clear()  # As an engine that runs in another thread does.
        return build()

    monkeypatch.setattr(compiling, "watch", watch)


def test_a_build_that_succeeds_shows_its_first_warnings_and_counts_the_rest(monkeypatch, caplog):
    monkeypatch.setattr(library, "log", logging.getLogger("library"), raising=False)
    warn_in_the_build(monkeypatch, [f"Tactic {number} needs more memory." for number in range(8)])
    assert compiling.compile_plan(graph(), "tensorrt-rtx", False, None)
    assert "Tactic 0 needs more memory" in caplog.messages[0]
    assert caplog.messages[5:] == ["tensorrt-rtx, building. It gave 3 more warnings."]


def test_a_warning_about_a_type_fails_the_build(monkeypatch):
    warn_in_the_build(monkeypatch, ["Unsupported data type"])
    with pytest.raises(DrypointError, match=r"would misread a type.*Unsupported data type"):
        compiling.compile_plan(graph(), "tensorrt-rtx", False, None)


def test_a_long_build_reports_its_longest_phase(monkeypatch, caplog):
    monkeypatch.setattr(progress, "REPORT_EVERY_S", 0.01)
    monkeypatch.setattr(progress, "log", logging.getLogger("progress"))
    caplog.set_level(logging.INFO, "progress")
    config = SimpleNamespace()

    def build():
        config.progress_monitor.phase_start("Building engine", None, 6)
        config.progress_monitor.phase_start("Timing graph nodes", "Building engine", 180)
        config.progress_monitor.step_complete("Timing graph nodes", 39)
        deadline = time.monotonic() + 30
        while "step 41" not in caplog.text and time.monotonic() < deadline:
            time.sleep(0.01)
        return b"plan"

    assert progress.watch(trt, config, build) == b"plan"
    assert "Timing graph nodes, step 41 of 180" in caplog.text


@pytest.mark.skipif(threading.current_thread() is not threading.main_thread(), reason="signals need the main thread")
def test_ctrl_c_ends_a_build():
    config, answers = SimpleNamespace(), []

    def build():
        time.sleep(0.1)
        os.kill(os.getpid(), signal.SIGINT)
        deadline = time.monotonic() + 30
        while config.progress_monitor.step_complete("Timing graph nodes", 0) and time.monotonic() < deadline:
            time.sleep(0.01)
        answers.append(config.progress_monitor.step_complete("Timing graph nodes", 1))

    # A job in a shell's background starts with SIGINT ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            progress.watch(trt, config, build)
    finally:
        signal.signal(signal.SIGINT, before)
    assert answers == [False]


def test_a_streams_stop_ends_a_build(monkeypatch):
    config, answers = SimpleNamespace(), []
    settings = CameraSettings(source="demo", detection=Detection(model="sobel"), run=Run(headless=True))

    def build():
        site.stop.set()
        deadline = time.monotonic() + 30
        while config.progress_monitor.step_complete("Timing graph nodes", 0) and time.monotonic() < deadline:
            time.sleep(0.01)
        answers.append(config.progress_monitor.step_complete("Timing graph nodes", 1))

    with Site([settings]) as site:
        pipeline = site.cameras[0].controls.detector.pipeline
        monkeypatch.setattr(pipeline, "start", lambda *_: progress.watch(trt, config, build))
        site.run()
    assert answers == [False]
    assert site.cameras[0].failure is None
